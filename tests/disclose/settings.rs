//! The conventions of mixing, the limits, and settings that make no sense.

use mixtrace_common::Seed;
use rand::RngExt;

use crate::support::Sandbox;
use crate::{bursty_messages, log_of, run, threshold, try_run};

#[test]
fn a_timed_mix_counts_periods_from_the_first_message_and_drops_empty_rounds() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "a,x,0.4\nb,y,0.1\na,x,0.19\nb,y,0.2\nb,y,0.399\na,x,7\n");
    let findings = run(&sandbox, "out", "kind = 'timed', period = 0.1", "log = 'log.csv'", "");
    assert_eq!((findings.rounds, findings.messages), (5, 6));
    let histogram = findings.behaviour.unwrap().histogram;
    assert_eq!((histogram[1].observed, histogram[2].observed), (0.6, 0.0));
}

#[test]
fn a_large_table_lists_the_likeliest_receivers_and_whole_targets() {
    let sandbox = Sandbox::new();
    let traffic = "messages = 20000\nsenders = 30\nreceivers = 40000";
    let findings =
        run(&sandbox, "out", &threshold(20), traffic, "attacks = ['em', 'lsda']\ntargets = ['S3']");
    assert!(findings.to_string().contains("20 likeliest receivers"));
    let rows = sandbox.table("out/profiles.csv");
    for attack in ["em", "lsda"] {
        let of = |sender| {
            rows.iter().filter(move |row| row.text("attack") == attack && row.text("sender") == sender)
        };
        assert_eq!(of("S4").count(), 20);
        assert!(of("S4").map(|row| -row.number("probability")).is_sorted());
        assert!(of("S3").count() > 250);
        assert!((of("S3").map(|row| row.number("probability")).sum::<f64>() - 1.0).abs() < 1e-5);
    }
}

/// One sender, one receiver, one round, a pool that lets nothing out: all are answered in finite numbers.
#[test]
fn tiny_logs_are_answered() {
    let mut rng = Seed::new(5).rng();
    let sandbox = Sandbox::new();
    for case in 0..30 {
        let size = rng.random_range(1..4);
        let messages = bursty_messages(
            case,
            size * rng.random_range(1..12),
            rng.random_range(1..5),
            rng.random_range(1..4),
        );
        let mix =
            format!("kind = 'pool', threshold = {size}, leave = {}", [1.0, 0.5, 1e-6][case as usize % 3]);
        let settings = if case % 2 == 0 { "" } else { "dummies = { per_round = 1 }" };
        sandbox.write("log.csv", log_of(&messages));
        let findings = run(&sandbox, &case.to_string(), &mix, "log = 'log.csv'", settings);
        assert_eq!(findings.messages, messages.len() as u64);
        let written =
            sandbox.results(&case.to_string()).into_values().collect::<String>() + &findings.to_string();
        assert!(!written.contains("NaN") && !written.contains("inf"), "{written}");
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cure() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log_of(&bursty_messages(1, 50, 5, 5)));
    sandbox.write("crowd.csv", log_of(&(0..10_010).map(|sender| (sender, 0)).collect::<Vec<_>>()));
    let (log, ten) = ("log = 'log.csv'", &*threshold(10));
    let cases = [
        (&*threshold(51), log, "", "only 50 messages"),
        ("kind = 'timed', period = '1h'", log, "", "shorter period"),
        ("kind = 'poisson', mean_delay = 1", log, "dummies.per_round = 1", "traffic.cover"),
        (ten, log, "attacks = []", "at least one attack"),
        (ten, log, "repeats = 3", "only synthetic traffic"),
        (ten, log, "attacks = ['lsda']\nself_share = 0", "only em reads this"),
        (ten, "observed = 'log.csv'", "target_error = 0.1", "without links"),
        (ten, log, "targets = ['ann']", "\"ann\" sends nothing"),
        (ten, "log = 'crowd.csv'", "", "traffic.top_senders"),
        (ten, "messages = 100\nreceivers = 5\ncontacts = 6", "", "there are 5 receivers"),
        (ten, "messages = 100000000000", "", "at most 50000000"),
        (ten, "messages = 100000", "dummies = { per_round = 1000 }", "disclosure.dummies"),
    ];
    for (mix, traffic, settings, cure) in cases {
        try_run(&sandbox, "out", mix, traffic, settings).refuses(&[cure]);
    }
}
