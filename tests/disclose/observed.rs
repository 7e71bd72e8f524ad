//! Sends and receipts with no links between them.

use mixtrace_common::Seed;
use rand::RngExt;

use crate::support::Sandbox;
use crate::{assert_close, bursty_messages, log_of, run, threshold, try_run};

const SIZE: usize = 10;

fn by_round(messages: &[(usize, usize)]) -> String {
    let rows = messages.iter().enumerate().map(|(index, (sender, receiver))| {
        format!("{0},send,s{sender}\n{0},receive,r{receiver}\n", index / SIZE)
    });
    "round,event,user\n".to_owned() + &rows.collect::<String>()
}

/// One send a second, and a flush every ten seconds whose receipts take a quarter of a second.
fn by_time(messages: &[(usize, usize)]) -> Vec<String> {
    let mut rows = vec!["Time;User;Event".to_owned()];
    for (round, batch) in messages.chunks(SIZE).enumerate() {
        rows.extend((SIZE * round..).zip(batch).map(|(time, (sender, _))| format!("{time};s{sender};Sent")));
        let flush = SIZE * round + 9;
        let receipts =
            (50..).zip(batch).map(|(delay, (_, receiver))| format!("{flush},{delay};r{receiver};Received"));
        rows.extend(receipts.filter(|_| batch.len() == SIZE));
    }
    rows
}

#[test]
fn rounds_and_timestamps_give_the_profiles_of_the_log() {
    let messages = bursty_messages(3, 2003, 15, 12);
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log_of(&messages)).write("rounds.csv", by_round(&messages[..2000]));
    sandbox.write("times.csv", by_time(&messages).join("\n"));
    run(&sandbox, "log", &threshold(SIZE), "log = 'log.csv'", "");
    let findings = run(&sandbox, "rounds", &threshold(SIZE), "observed = 'rounds.csv'", "");
    assert!(findings.evaluation.is_none() && !sandbox.path("rounds/errors.csv").exists());
    assert!(findings.exposed.iter().all(|exposed| exposed.error.unwrap() > 0.0));

    let (linked, unlinked) = (sandbox.table("log/profiles.csv"), sandbox.table("rounds/profiles.csv"));
    assert_eq!(linked.len(), unlinked.len());
    for (linked, unlinked) in linked.iter().zip(&unlinked) {
        assert_close(unlinked.number("probability"), linked.number("probability"), linked.text("attack"));
    }
    sandbox.write("typed.csv", by_round(&messages[..2000]).replacen("d,s", "d,S", 9));
    run(&sandbox, "typed", &threshold(SIZE), "observed = 'typed.csv'\ncolumns.names = 'any_case'", "");
    assert!(sandbox.read("typed/profiles.csv") == sandbox.read("rounds/profiles.csv"));
    let mixes = [&threshold(SIZE), "kind = 'timed', period = 10", "kind = 'pool', threshold = 10, leave = 1"];
    for (mix, out) in mixes.into_iter().zip(["threshold", "timed", "pool"]) {
        run(&sandbox, out, mix, "observed = 'times.csv'", "");
        assert!(sandbox.read(&format!("{out}/profiles.csv")) == sandbox.read("rounds/profiles.csv"), "{mix}");
    }
}

/// Each of 30 senders has the same known profile, turned round the receivers, and a pool delays them.
#[test]
fn standard_errors_cover_the_true_profiles() {
    let probability = |sender: usize, receiver: usize| {
        [0.5, 0.25, 0.25].get((receiver + 30 - sender) % 30).map_or(0.0, |&p| p)
    };
    for leave in [1.0, 0.5] {
        let mut rng = Seed::new(4).rng();
        let (mut text, mut pool) = ("time,event,user\n".to_owned(), Vec::new());
        for time in 1..=20_000 {
            let sender = rng.random_range(0..30);
            pool.push((sender + [0, 0, 1, 2][rng.random_range(0..4)]) % 30);
            text += &format!("{time},send,{sender}\n");
            if time % SIZE == 0 {
                pool.extract_if(.., |_| rng.random_bool(leave))
                    .for_each(|receiver| text += &format!("{time},receive,{receiver}\n"));
            }
        }
        let sandbox = Sandbox::new();
        sandbox.write("seen.csv", text);
        let mix = format!("kind = 'pool', threshold = {SIZE}, leave = {leave}");
        run(&sandbox, "out", &mix, "observed = 'seen.csv'", "attacks = ['lsda']\nreceivers_per_task = 16");
        let rows = sandbox.table("out/profiles.csv");
        let covered = |errors: f64| {
            let is_covered = |row: &&crate::support::Row| {
                let truth = probability(row.number("sender") as usize, row.number("receiver") as usize);
                (row.number("probability") - truth).abs() <= errors * row.number("error")
            };
            rows.iter().filter(is_covered).count() as f64 / rows.len() as f64
        };
        // Student's t with 19 degrees of freedom. The share of 900 has a standard error of 0.007.
        let is_nominal = |share: f64| (share - 0.95).abs() < 0.028;
        assert!(is_nominal(covered(2.093)), "{} at {leave}", covered(2.093));
        assert!(!is_nominal(covered(2.093 * 0.7)) && !is_nominal(covered(2.093 * 1.5)));
    }
}

/// With few senders in large rounds, `em` flattens profiles by several times its noise.
#[test]
fn the_errors_of_biased_attacks_cover_top_contacts() {
    const SENDERS: usize = 20;
    let (mut covered, mut narrow) = (0, 0);
    for seed in 0..3 {
        let mut rng = Seed::new(seed).rng();
        let mut text = "round,event,user\n".to_owned();
        for index in 0..40_000 {
            let sender = rng.random_range(0..SENDERS);
            let receiver = (sender + [0, 0, 0, 0, 3, 3, 7, 12][rng.random_range(0..8)]) % SENDERS;
            text += &format!("{0},send,s{sender}\n{0},receive,r{receiver}\n", index / 50);
        }
        let sandbox = Sandbox::new();
        sandbox.write("seen.csv", text);
        let findings = run(&sandbox, "out", &threshold(50), "observed = 'seen.csv'", "attacks = ['em']");
        assert!(findings.to_string().contains("with 95% intervals"));
        for row in sandbox
            .table("out/profiles.csv")
            .iter()
            .filter(|row| row.text("sender")[1..] == row.text("receiver")[1..])
        {
            let errors = (row.number("probability") - 0.5).abs() / row.number("error");
            covered += usize::from(errors <= 2.093);
            narrow += usize::from(errors <= 1.0);
        }
    }
    // 95% of 60 is 57, with a standard error of 1.7.
    assert!(covered >= 52 && narrow < 50, "{covered} {narrow}");
}

#[test]
fn em_must_be_told_the_share_of_messages_to_oneself_where_it_matters() {
    let messages: Vec<_> = bursty_messages(1, 3000, 15, 15)
        .into_iter()
        .map(|(a, b)| (a, if b % 2 == 0 { a } else { b }))
        .collect();
    let sandbox = Sandbox::new();
    sandbox.write(
        "seen.csv",
        by_round(&messages).replace(",s", ",u").replace(",uend", ",send").replace("e,r", "e,u"),
    );
    let attack = |out, settings| try_run(&sandbox, out, &threshold(SIZE), "observed = 'seen.csv'", settings);
    attack("untold", "").refuses(&["disclosure.self_share", "Quick replies"]);
    attack("told", "self_share = 0.5\nattacks = ['em']").exits(0);
    attack("lsda", "attacks = ['lsda']").exits(0);
}

#[test]
fn observations_that_do_not_fit_the_mix_are_refused() {
    let rows = by_time(&bursty_messages(3, 500, 15, 12));
    let without = |row: usize| [&rows[..row], &rows[row + 1..]].concat().join("\n");
    let cases = [
        (without(1), threshold(SIZE), "before its round is full"),
        (without(15), threshold(SIZE), "as if earlier ones were lost"),
        (rows.join("\n"), "kind = 'timed', period = 13".into(), "bursts every 13s"),
        ("round,event,user\n1,in,a\n".into(), threshold(1), "seen.csv:2: the event \"in\""),
        ("round,event,user,count\n1,send,a,1.5\n".into(), threshold(1), "not a whole number"),
        ("round,event,user\n1,send,a\n2,send,a\n".into(), threshold(1), "both sends and receipts"),
        ("event,user\nsend,a\n".into(), threshold(1), "round or time"),
    ];
    for (text, mix, cause) in cases {
        try_run(Sandbox::new().write("seen.csv", text), "out", &mix, "observed = 'seen.csv'", "")
            .refuses(&[cause]);
    }
}
