//! Files of sends and receipts against the mix that is stated for them.

use mixtrace_common::Seed;
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::support::Sandbox;
use crate::{run, threshold, try_run};

const SIZE: usize = 20;
const POOL: &str = "kind = 'pool', threshold = 20, leave = 0.8";
const TIMED: &str = "kind = 'timed', period = 20";

/// The time, the round, and the rest of the row.
type Row = (f64, usize, String);

/// About one send a second. Each sender writes to the receiver of her own number, a tenth of a second away.
fn observe(mix: &str) -> Vec<Row> {
    let mut rng = Seed::new(7).rng();
    let (mut rows, mut pool, mut time, mut round) = (Vec::new(), Vec::new(), 0.0, 0);
    for sent in 0..8000 {
        let next = time + 2.0 * rng.random::<f64>();
        let flush = if mix == TIMED { 20.0 * (round + 1) as f64 + 0.3 } else { time };
        if if mix == TIMED { next > flush } else { sent > 0 && sent % SIZE == 0 } {
            let left = pool.extract_if(.., |_| mix != POOL || rng.random_bool(0.8));
            rows.extend(left.map(|user| (flush + 0.1, round, format!("receive,r{user}"))));
            round += 1;
        }
        time = next;
        pool.push(rng.random_range(0..12));
        rows.push((time, round, format!("send,s{}", pool[pool.len() - 1])));
    }
    rows
}

fn timed(rows: &[Row]) -> String {
    rows.iter()
        .fold("time,event,user\n".to_owned(), |text, (time, _, rest)| text + &format!("{time},{rest}\n"))
}

fn numbered(rows: &[Row]) -> String {
    rows.iter()
        .fold("round,event,user\n".to_owned(), |text, (_, round, rest)| text + &format!("{round},{rest}\n"))
}

/// The mean share that LSDA gives a sender's one true receiver.
fn true_share(mix: &str, text: String) -> f64 {
    let sandbox = Sandbox::new();
    run(sandbox.write("seen.csv", text), "out", mix, "observed = 'seen.csv'", "attacks = ['lsda']");
    let rows = sandbox.table("out/profiles.csv");
    let own = rows.iter().filter(|row| row.text("sender")[1..] == row.text("receiver")[1..]);
    own.map(|row| row.number("probability")).sum::<f64>() / 12.0
}

#[test]
fn sound_files_give_the_truth_on_any_clock_with_ties_in_any_order() {
    for (mix, ticks) in
        [(&*threshold(SIZE), [1.0, 8.0, 50.0]), (POOL, [0.001, 1.0, 8.0]), (TIMED, [0.001, 0.5, 1.0])]
    {
        let rows = observe(mix);
        let mut shares = vec![true_share(mix, timed(&rows)), true_share(mix, numbered(&rows))];
        for tick in ticks {
            let mut coarse: Vec<Row> =
                rows.iter().map(|(time, _, rest)| ((time / tick).floor() * tick, 0, rest.clone())).collect();
            coarse.shuffle(&mut Seed::new(1).rng());
            shares.push(true_share(mix, timed(&coarse)));
        }
        // The mean of twelve estimates has a standard error of up to 0.012.
        assert!(shares.iter().all(|share| (share - 1.0).abs() < 0.05), "{mix}: {shares:?}");
    }
}

#[test]
fn sends_that_never_arrive_are_taken_for_dummies() {
    let mut rows = observe(TIMED);
    let mut rng = Seed::new(2).rng();
    rows.retain(|(.., rest)| rest.starts_with("send") || rng.random_bool(0.5));
    assert!((true_share(TIMED, numbered(&rows)) - 1.0).abs() < 0.08);
}

#[test]
fn misfits_are_refused_with_their_cause() {
    let (pool, batch, periodic) = (observe(POOL), observe(&threshold(SIZE)), observe(TIMED));
    let send = |from: usize| (from..).find(|&row| pool[row].2.starts_with("send")).unwrap();
    let lost = |row: usize| timed(&[&pool[..row], &pool[row + 1..]].concat());
    let doubled = |row: usize| timed(&[&pool[..=row], &pool[row..]].concat());
    let coarse: Vec<Row> =
        pool.iter().map(|(time, _, rest)| ((time / 60.0).floor(), 0, rest.clone())).rev().collect();
    let cases = [
        (lost(send(8000)), POOL, "missing or doubled"),
        (lost(send(200)), POOL, "missing or doubled"),
        (doubled(send(5000)), POOL, "missing or doubled"),
        (doubled(send(280)), POOL, "missing or doubled"),
        (timed(&coarse), POOL, "clock is too coarse"),
        (timed(&pool), "kind = 'pool', threshold = 20, leave = 0.5", "do not fit leave = 0.5; 0.79"),
        (numbered(&batch), POOL, "do not fit leave = 0.8; 1 would"),
        (numbered(&pool), "kind = 'pool', threshold = 25, leave = 0.8", "A threshold of 20 would fit"),
        (numbered(&batch), &threshold(10), "A threshold of 20 would fit"),
        (numbered(&pool), &threshold(20), "rounds differ in size"),
        (numbered(&pool), TIMED, "no send in their round"),
        (timed(&periodic), "kind = 'timed', period = 10", "right period"),
    ];
    for (text, mix, cause) in cases {
        try_run(Sandbox::new().write("seen.csv", text), "out", mix, "observed = 'seen.csv'", "")
            .refuses(&[cause]);
    }
}
