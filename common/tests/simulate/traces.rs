//! Reading traces, and refusing those that cannot have happened.

use mixtrace_common::Result;
use mixtrace_common::simulate::Observation;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::folder::{Folder, assert_refused};

const THRESHOLD: &str = "network.mixes = 3|network.mix = { kind = 'threshold', threshold = 2 }";
const TIMED: &str = "network.mixes = 3|network.mix = { kind = 'timed', period = 10 }";
const POISSON: &str = "network.mixes = 3|network.mix = { kind = 'poisson', mean_delay = 1 }";
const POOL: &str = "network.mixes = 3|network.mix = { kind = 'pool', threshold = 2, leave = 0.5 }";

fn read(network: &str, trace: &str) -> Result<Observation> {
    Folder::with(&[("t.csv", trace)]).observe(&format!("{network}|traffic.trace = 't.csv'"))
}

/// Each round as its arrivals' names, then each departure's name with how many arrivals it could be.
fn rounds(network: &str, trace: &str) -> Vec<String> {
    let trace = read(network, trace).unwrap().trace;
    let describe = |round: &mixtrace_common::trace::Round| {
        let arrivals = round.arrivals.iter().map(|&link| trace.link_name(link).into_owned());
        let departures = round.departures.iter().zip(&round.arrived);
        let departures = departures.map(|(&link, arrived)| format!("{}/{arrived}", trace.link_name(link)));
        arrivals.chain([">".to_owned()]).chain(departures).collect::<Vec<_>>().join(" ")
    };
    trace.rounds.iter().map(describe).collect()
}

#[test]
fn a_threshold_mix_takes_its_arrivals_in_turn() {
    // M1 receives its third message before it has flushed its first two.
    let trace = "from,to|a,M1|b,M0|c,M0|M0,M1|M0,M1|M1,x|M1,y";
    assert_eq!(rounds(THRESHOLD, trace), ["2 3 > 4/2 5/2", "1 4 > 6/2 7/2", "5 >"]);
}

#[test]
fn rows_are_sorted_by_time_and_keep_their_names() {
    let trace = "time,from,to|5,M0,x|1,b,M0|5,M0,y|0,a,M0";
    assert_eq!(rounds(THRESHOLD, trace), ["4 2 > 1/2 3/2"]);
    assert_eq!(read(THRESHOLD, trace).unwrap().trace.senders, ["a", "b"]);
    let trace = "ID;Time;From;To|p;5;M0;x|q;1;b;M0|r;5;M0;y|s;0,5;a;M0";
    assert_eq!(rounds(THRESHOLD, trace), ["s q > p/2 r/2"]);
}

#[test]
fn two_spellings_of_a_user_are_joined_or_refused() {
    let mail = "from,to|Ann <Ann@x>,M0|ann@x,M0|M0,bo|M0,ANN@x";
    let trace = read(THRESHOLD, mail).unwrap().trace;
    assert_eq!((trace.senders.join(" "), trace.receivers.join(" ")), ("ann@x".into(), "bo ann@x".into()));
    let error = |keys: &str, trace| read(&format!("{THRESHOLD}{keys}"), trace).err().unwrap().to_string();
    assert!(error("|senders.'Ann <Ann@x>'.mixes.M0 = 1", mail).contains("or display name"));
    assert!(error("", "from,to|ann,M0|bo,M0|M0,Ann|M0,cy").contains("t.csv:4: \"Ann\" differs only"));
}

#[test]
fn a_pool_splits_where_it_was_empty() {
    let trace = "from,to|a,M0|b,M0|M0,x|c,M0|M0,y|M0,z|d,M0|e,M0|M0,x";
    for network in [POISSON, POOL] {
        assert_eq!(rounds(network, trace), ["1 2 4 > 3/2 5/3 6/3", "7 8 > 9/2"]);
    }
}

#[test]
fn a_message_that_arrives_on_the_tick_may_wait_or_leave() {
    let start = "time,from,to|1,a,M0|2,b,M1|10,M0,M1|10,M1,x";
    assert_eq!(rounds(TIMED, &format!("{start}|20,M1,y")), ["1 > 3/1", "2 > 4/1", "3 > 5/1"]);
    assert_eq!(rounds(TIMED, &format!("{start}|10,M1,y")), ["1 > 3/1", "2 3 > 4/2 5/2"]);
}

#[test]
fn timed_rounds_need_no_real_clock() {
    let links = ["a,M0", "b,M0", "c,M0", "M0,x", "M0,y", "M0,z", "d,M0", "M0,x", "e,M0"];
    let numbered: Vec<_> = links.iter().zip(1..).map(|(link, time)| format!("{time},{link}")).collect();
    for trace in [format!("from,to|{}", links.join("|")), format!("time,from,to|{}", numbered.join("|"))] {
        for period in ["0.1", "3", "10", "'12h'"] {
            let network = TIMED.replace("10", period);
            assert_eq!(rounds(&network, &trace), ["1 2 3 > 4/3 5/3 6/3", "7 > 8/1", "9 >"]);
        }
    }
}

#[test]
fn a_message_on_its_way_cannot_leave() {
    let trace = "time,from,to|0,a,M0|1,b,M0|2,M0,x|9,M0,y";
    assert_eq!(rounds(POISSON, trace), ["1 2 > 3/2 4/2"]);
    assert_eq!(rounds(&format!("{POISSON}|network.latency = 1.5"), trace), ["1 > 3/1", "2 > 4/1"]);
    assert_refused(read(&format!("{POISSON}|network.latency = 3"), trace), &["t.csv:4", "on its way"]);
    let overtaken = "time,from,to,arrival|0,a,M0,5|1,b,M0,1.5|2,M0,x,|9,M0,y,9.5";
    assert_eq!(rounds(POISSON, overtaken), ["2 > 3/1", "1 > 4/1"]);
    assert_refused(read(POISSON, "time,from,to,arrival|3,a,M0,2"), &["t.csv:2", "arrives before"]);
    assert_refused(read(&format!("{POISSON}|network.latency = 1"), "from,to|a,M0"), &["column named time"]);
}

#[test]
fn a_corrupt_mix_shows_its_matching() {
    let corrupt = &format!("{THRESHOLD}|network.corrupt = ['M0']");
    let trace = |first, second| format!("from,to,previous|a,M0,|b,M0,|M0,x,{first}|M0,y,{second}|c,M0,");
    assert_eq!(rounds(corrupt, &trace("2", "1.0")), ["1 > 4/1", "2 > 3/1", "5 >"]);
    assert_eq!(read(corrupt, &trace("2", "1")).unwrap().summary.compromised, Some(1.0));
    assert_eq!(read(THRESHOLD, &trace("2", "1")).unwrap().summary.unused_matchings, 2);
    assert_refused(read(corrupt, &trace("2", "")), &["t.csv:5", "M0 is corrupt"]);
    assert_refused(read(corrupt, &trace("2", "2")), &["t.csv:5", "as row 3"]);
    assert_refused(read(corrupt, &trace("2", "5")), &["t.csv:5", "could not send"]);
    assert_refused(read(corrupt, &trace("2", "9")), &["t.csv:5", "previous is 9"]);
    let unsorted = "id,time,from,to,previous|p,3,M0,x,s|q,4,M0,y,r|r,2,a,M0,|s,1,b,M0,";
    assert_eq!(rounds(corrupt, unsorted), ["s > p/1", "r > q/1"]);
}

#[test]
fn the_observation_printed_for_figure_1_is_impossible() {
    let network =
        "network.mixes = ['mix1', 'mix2', 'mix3']|network.mix = { kind = 'threshold', threshold = 2 }";
    let trace =
        "from,to|Sen0,mix1|Sen1,mix1|Sen2,mix2|mix1,mix3|mix3,mix2|mix3,mix2|mix2,Rec2|mix3,Rec0|mix3,Rec1";
    assert_refused(read(network, trace), &["t.csv:7", "row 6", "more leaves mix3", "sends 4 and receives 1"]);
}

#[test]
fn impossible_counts_name_the_row_and_the_cause() {
    let cases = [
        (POISSON, "from,to|M0,x|a,M0", "t.csv:2", "traffic.running"),
        (POOL, "from,to|a,M0|b,M0|M0,x|M0,y|M0,z", "t.csv:6", "dummies"),
        (POOL, "from,to|a,M0|M0,x", "t.csv:3", "below the threshold"),
        (THRESHOLD, "from,to|a,M0|M0,x|b,M0|M0,y", "t.csv:3", "below the threshold"),
        (THRESHOLD, "from,to|a,M0|b,M0|M0,x", "t.csv:4", "sends 1, below the threshold"),
        (THRESHOLD, "from,to|a,M0|b,M0|c,M1", "t.csv:3", "never flushes"),
        (TIMED, "time,from,to|1,a,M0|2,b,M0|10,M0,x", "t.csv:4", "sends all that it holds"),
        (TIMED, "time,from,to|1,a,M0|2,b,M0|10,M0,x|11,c,M0|20,M0,y|20,M0,z", "t.csv:4", "holds 2"),
    ];
    for (network, trace, line, cause) in cases {
        assert_refused(read(network, trace), &[line, "impossible", cause]);
    }
}

#[test]
fn links_must_follow_the_layers() {
    let network = "network.layers = [1, 1, 1]|network.mix = { kind = 'poisson', mean_delay = 1 }";
    read(network, "from,to|a,M0|M0,M1|M1,M2|M2,x").unwrap();
    assert_refused(read(network, "from,to|a,M1"), &["row 1", "from a sender to layer 2"]);
    assert_refused(read(network, "from,to|a,M0|M0,M2"), &["row 2", "must be layer 2"]);
    assert_refused(read(network, "from,to|a,M0|M0,M1|M1,x"), &["row 3", "to a receiver"]);
}

#[test]
fn a_row_with_the_id_and_the_ends_of_another_is_its_copy() {
    let trace = "id,from,to|p,a,M0|p,a,M0|q,b,M0|r,M0,x|s,M0,y|r,M0,x";
    assert_eq!(rounds(THRESHOLD, trace), ["p q > r/2 s/2"]);
    assert_eq!(read(THRESHOLD, trace).unwrap().trace.estimates.doubled, 2);
}

#[test]
fn a_mix_is_never_taken_for_a_user() {
    assert_refused(read(POISSON, "from,to|a,M0|M0,M3|M3,M1"), &["t.csv:3", "no mix named M3"]);
    assert_refused(read(POISSON, "from,to|a,M0|M0,m1"), &["t.csv:3", "letter case"]);
    assert_refused(read(POISSON, "from,to|a,b"), &["t.csv:2", "both users"]);
    assert_refused(read(POISSON, "id,from,to|7,a,M0|7,M0,x"), &["t.csv:3", "also that of row 1"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_rows_give_sound_rounds_or_a_refusal(
        network in prop::sample::select(vec![THRESHOLD, TIMED, POISSON, POOL]),
        extra in prop::sample::select(vec!["", "", "network.latency = 1", "network.corrupt = ['M1']"]),
        rows in prop::collection::vec((0..4u32, 0..7usize, 0..4usize, 1..4u32), 1..9),
    ) {
        let mut time = 0;
        let row = |&(step, from, to, previous): &(u32, usize, usize, u32)| {
            time += step * step;
            let from = ["M0", "M0", "M1"].get(from).unwrap_or(&"a");
            format!("|{time},{from},{},{previous}", if *from == "a" { ["M0", "M1"][to / 3] } else { ["M0", "M1", "x", "x"][to] })
        };
        let text = "time,from,to,previous".to_owned() + &rows.iter().map(row).collect::<String>();
        match read(&format!("{network}|{extra}"), &text) {
            Err(error) => prop_assert!(error.is_bad_input()),
            Ok(Observation { trace, .. }) => {
                let mut ends = 0;
                for round in &trace.rounds {
                    prop_assert!(round.arrived.is_sorted());
                    for ((left, &departure), &arrived) in (0..).zip(&round.departures).zip(&round.arrived) {
                        prop_assert!(arrived > left);
                        prop_assert!(round.arrivals[..arrived as usize].iter().all(|&link| link < departure));
                    }
                    ends += round.arrivals.len() + round.departures.len();
                }
                prop_assert_eq!(ends, trace.links.iter().flat_map(|link| [link.from.mix(), link.to.mix()]).flatten().count());
            }
        }
    }
}
