//! Attacks through a network, against a dense computation and against known profiles.

use mixtrace_common::Seed;
use mixtrace_common::experiment::Attack;
use mixtrace_common::finding::Finding;
use mixtrace_common::kinds::disclose::Findings;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use crate::support::{Ran, Row, Sandbox};
use crate::{assert_close, bursty_messages, log_of, mse};

const LAYERS: &str = "network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 1 } }";
const USERS: usize = 8;

fn try_run(sandbox: &Sandbox, out: &str, keys: &str) -> Ran {
    sandbox.write("e.toml", format!("kind = 'disclose'\n{keys}")).run(&["run", "e.toml", "--out", out])
}

#[track_caller]
fn run(sandbox: &Sandbox, out: &str, keys: &str) -> Findings {
    try_run(sandbox, out, keys).exits(0);
    serde_json::from_value(sandbox.findings(out)).unwrap()
}

/// A time, and where from and where to. Users come first, and then the four mixes.
type Link = (f64, usize, usize);

/// A trace of `LAYERS` in which a packet is a loop with the chance `loops`, and else goes to the next user.
#[expect(clippy::disallowed_methods, reason = "no result is pinned to the last bit")]
fn trace(packets: usize, loops: f64) -> Vec<Link> {
    let (mut rng, mut links) = (Seed::new(1).rng(), Vec::new());
    for _ in 0..packets {
        let (mut time, sender) = (rng.random::<f64>() * packets as f64 / 3.0, rng.random_range(0..USERS));
        let mut from = sender;
        for layer in 0..2 {
            let mix = USERS + 2 * layer + rng.random_range(0..2);
            links.push((time, std::mem::replace(&mut from, mix), mix));
            time -= (1.0 - rng.random::<f64>()).ln();
        }
        links.push((time, from, if rng.random_bool(loops) { sender } else { (sender + 1) % USERS }));
    }
    links.sort_by(|a, b| a.0.total_cmp(&b.0));
    links
}

fn csv(links: &[Link]) -> String {
    let name = |node: usize| {
        if node < USERS { format!("u{node}") } else { ["a", "b", "c", "d"][node - USERS].into() }
    };
    let rows = links.iter().map(|&(time, from, to)| format!("{time},{},{}\n", name(from), name(to)));
    "time,from,to\n".to_owned() + &rows.collect::<String>()
}

const NAMED: &str =
    "network = { layers = [['a', 'b'], ['c', 'd']], mix = { kind = 'poisson', mean_delay = 1 } }";

fn pair(row: &Row) -> (usize, usize) {
    (row.text("sender")[1..].parse().unwrap(), row.text("receiver")[1..].parse().unwrap())
}

#[test]
fn lsda_is_least_squares_on_the_expected_inputs_of_each_output() {
    let links = trace(600, 0.5);
    let mut pools = vec![DVector::<f64>::zeros(USERS); 4];
    let (mut expected, mut received) = (Vec::new(), Vec::new());
    for &(_, from, to) in &links {
        let unit = |user| DVector::from_fn(USERS, |index, _| f64::from(u8::from(index == user)));
        let carried = from.checked_sub(USERS).map_or(unit(from), |mix| &pools[mix] / pools[mix].sum());
        from.checked_sub(USERS).into_iter().for_each(|mix| pools[mix] -= &carried);
        if let Some(mix) = to.checked_sub(USERS) {
            pools[mix] += carried;
        } else {
            expected.push(carried);
            received.push(unit(to));
        }
    }
    let [u, y] = [expected, received].map(|rows| DMatrix::from_columns(&rows).transpose());
    let all = u.pseudo_inverse(1e-12).unwrap() * y;
    let real = (&all - DMatrix::identity(USERS, USERS) / 3.0).add_scalar(-1.0 / 3.0 / USERS as f64) * 3.0;

    let sandbox = Sandbox::new();
    sandbox.write("trace.csv", csv(&links));
    for (out, cover, dense) in [("bare", "", all), ("covered", ", cover = { loop = 1, drop = 1 }", real)] {
        run(
            &sandbox,
            out,
            &format!("{NAMED}\ntraffic = {{ trace = 'trace.csv'{cover} }}\ndisclosure.attacks = ['lsda']"),
        );
        let rows = sandbox.table(&format!("{out}/profiles.csv"));
        assert_eq!(rows.len(), USERS * USERS);
        rows.iter().for_each(|row| assert_close(row.number("probability"), dense[pair(row)], out));
    }
}

#[test]
fn one_threshold_mix_as_a_network_gives_what_its_rounds_give() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log_of(&bursty_messages(1, 3000, 37, 23)));
    let [rounds, packets] = [("rounds", ""), ("packets", "layers = [1],")].map(|(out, layers)| {
        let network = format!("network = {{ {layers} mix = {{ kind = 'threshold', threshold = 12 }} }}");
        run(
            &sandbox,
            out,
            &format!("{network}\ntraffic.log = 'log.csv'\ndisclosure.attacks = ['lsda', 'background']"),
        );
        let errors = sandbox.table(&format!("{out}/errors.csv"));
        let is_last = |row: &&Row| row.text("rounds") == errors[errors.len() - 1].text("rounds");
        errors.iter().filter(is_last).map(|row| row.number("mse")).collect::<Vec<_>>()
    });
    assert_eq!((rounds.len(), packets.len()), (74, 74));
    rounds.into_iter().zip(packets).for_each(|(rounds, packets)| assert_close(packets, rounds, "mse"));
}

/// Each sender has one contact, so LSDA should give that one a share of 1.
#[test]
fn lsda_is_unbiased_under_every_kind_of_cover_and_nearly_so_at_the_edges() {
    let cases = [
        "",
        "traffic.cover = { loop = 1, drop = 1 }",
        "traffic.clients = { slots = 0.25, loop = 0.05 }",
        "traffic.clients = { slots = 0.25, idle = 'drop' }",
        "adversary.sees = 'edges'",
    ];
    for keys in cases {
        let sandbox = Sandbox::new();
        let traffic = "traffic.messages = 12000\ntraffic.senders = 20\ntraffic.contacts = 1";
        let attack = "disclosure = { attacks = ['lsda'], checkpoints = 1 }";
        let findings = run(&sandbox, "out", &format!("{LAYERS}\n{traffic}\n{attack}\n{keys}"));
        let mean = findings.exposed.iter().map(|exposed| exposed.probability).sum::<f64>() / 20.0;
        let squares: f64 = findings.exposed.iter().map(|exposed| (exposed.probability - mean).powi(2)).sum();
        let error = (squares / 19.0 / 20.0).sqrt();
        // At the edges K itself is approximate, and the finding says so.
        let is_approximate = findings.network.unwrap().approximate;
        assert_eq!(is_approximate, keys.contains("edges"));
        let bias = if is_approximate { 0.07 } else { 0.0 };
        assert!(error < 0.04 && (mean - 1.0).abs() < bias + 3.5 * error, "{keys}: {mean} ± {error}");
    }
}

#[test]
fn em_uses_what_is_known_of_loops() {
    let sandbox = Sandbox::new();
    sandbox.write("trace.csv", csv(&trace(3000, 0.8)));
    let true_share = |out: &str, keys: &str| {
        run(
            &sandbox,
            out,
            &format!("{NAMED}\ntraffic.trace = 'trace.csv'\ndisclosure.attacks = ['em']\n{keys}"),
        );
        let rows = sandbox.table(&format!("{out}/profiles.csv"));
        let right = rows.iter().filter(|row| (pair(row).0 + 1) % USERS == pair(row).1);
        right.map(|row| row.number("probability")).sum::<f64>() / USERS as f64
    };
    let (told, untold) =
        (true_share("told", "traffic.cover.loop = 4"), true_share("untold", "disclosure.self_share = 0.8"));
    assert!(told > 0.85 && untold < 0.3, "{told} {untold}");
    try_run(&sandbox, "out", &format!("{NAMED}\ntraffic.trace = 'trace.csv'"))
        .refuses(&["disclosure.self_share"]);
}

#[test]
fn standard_errors_cover_on_a_trace_and_on_its_sends_and_receipts() {
    let links = trace(4000, 0.0);
    let edge = |&(time, from, to): &Link| match (from < USERS, to < USERS) {
        (true, _) => format!("{time},send,u{from}\n"),
        (_, true) => format!("{time},receive,u{to}\n"),
        _ => String::new(),
    };
    let sandbox = Sandbox::new();
    sandbox.write("trace.csv", csv(&links));
    sandbox.write("seen.csv", "time,event,user\n".to_owned() + &links.iter().map(edge).collect::<String>());
    let mut errors = Vec::new();
    for (out, file) in [("trace", "trace = 'trace.csv'"), ("seen", "observed = 'seen.csv'")] {
        run(&sandbox, out, &format!("{NAMED}\ntraffic.{file}\ndisclosure.attacks = ['lsda']"));
        errors.extend(sandbox.table(&format!("{out}/profiles.csv")).iter().map(|row| {
            let truth = f64::from(u8::from((pair(row).0 + 1) % USERS == pair(row).1));
            (row.number("probability") - truth).abs() / row.number("error")
        }));
    }
    // 95% of 128 is 121.6, with a standard error of 2.5 if they were independent.
    let covered = |most: f64| errors.iter().filter(|&&error| error <= most).count();
    assert!(covered(2.093) >= 113 && covered(1.0) < 105, "{} {}", covered(2.093), covered(1.0));
}

#[test]
fn a_thinned_run_agrees_with_the_full_one() {
    let keys = format!(
        "{LAYERS}\ntraffic = {{ senders = 30, contacts = 3, rate = 1, duration = 20000, clients.slots = 0.2 }}\n\
         [disclosure]\nattacks = ['lsda', 'em']\ncheckpoints = 1"
    );
    let sandbox = Sandbox::new();
    let [full, thinned, short] = [
        ("full", keys.clone()),
        ("thinned", format!("{keys}\nsimulated_packets = 12000")),
        ("short", keys.replace("20000", "2000")),
    ]
    .map(|(out, keys)| run(&sandbox, out, &keys));
    assert!(thinned.caveats().contains(&"thinned".into()) && !full.caveats().contains(&"thinned".into()));
    assert!((thinned.rounds as f64 / full.rounds as f64 - 1.0).abs() < 0.03);
    let [full, thinned, short] = [full, thinned, short].map(|findings| findings.evaluation.unwrap());
    // Each error is a sum of 900 squares, so a ratio of two has a standard error of 7%.
    let ratio = |other| mse(other, Attack::Lsda) / mse(&full, Attack::Lsda);
    assert!(
        (ratio(&thinned) - 1.0).abs() < 0.25 && ratio(&short) > 5.0,
        "{} {}",
        ratio(&thinned),
        ratio(&short)
    );
    assert!(mse(&thinned, Attack::Em) < mse(&thinned, Attack::Lsda) / 2.0, "{thinned:?}");
}

#[test]
fn stretches_and_repeats_do_not_depend_on_the_workers() {
    let traffic = "traffic = { senders = 10, contacts = 2, messages = 20000, cover.loop = 2 }";
    let sandbox = Sandbox::new();
    let findings = run(
        &sandbox,
        "out",
        &format!("{LAYERS}\n{traffic}\ndisclosure = {{ simulated_packets = 9000, repeats = 2 }}"),
    );
    sandbox.run(&["run", "e.toml", "--out", "three", "--workers", "3"]).exits(0);
    sandbox.assert_same_results("out", "three");
    assert!(findings.to_string().starts_with("After 5.56 h the strongest attack"), "{findings}");
    let times: Vec<_> = findings.evaluation.unwrap().attacks[0]
        .curve
        .iter()
        .map(|point| point.time.unwrap().round())
        .collect();
    assert_eq!(times[..6], [125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0]);
}

#[test]
fn tiny_logs_are_answered_and_misplaced_keys_refused() {
    let sandbox = Sandbox::new();
    for (case, messages) in [1, 2, 5, 40].into_iter().enumerate() {
        sandbox.write("log.csv", log_of(&bursty_messages(case as u64, messages, 4, 3)));
        for (out, cover) in
            [(format!("{case}"), ""), (format!("{case}c"), "traffic.cover = { loop = 3, drop = 1 }")]
        {
            let findings = run(&sandbox, &out, &format!("{LAYERS}\ntraffic.log = 'log.csv'\n{cover}"));
            let written = sandbox.results(&out).into_values().collect::<String>() + &findings.to_string();
            assert!(findings.messages == messages as u64 && !written.contains("NaN"), "{written}");
        }
    }
    for (keys, cure) in [
        ("traffic.log = 'log.csv'\ndisclosure.dummies.per_round = 1", "traffic.cover"),
        ("traffic.log = 'log.csv'\ndisclosure.simulated_packets = 9", "slots"),
        ("traffic = { messages = 9, senders = 9000 }", "5000 senders"),
    ] {
        try_run(&sandbox, "out", &format!("{LAYERS}\n{keys}")).refuses(&[cure]);
    }
}

/// Each sender keeps to one receiver in the first log, and in the second there is nothing to learn.
#[test]
fn infer_on_a_log_says_how_often_a_learning_adversary_is_right() {
    let mut rng = Seed::new(3).rng();
    let random: Vec<_> = (0..1500).map(|_| (rng.random_range(0..20), rng.random_range(0..20))).collect();
    let faithful: Vec<_> = random.iter().map(|&(sender, _)| (sender, sender)).collect();
    let [faithful, random] = [faithful, random].map(|messages| {
        let sandbox = Sandbox::new();
        let network = LAYERS.replace("mean_delay = 1", "mean_delay = 5");
        sandbox
            .write("log.csv", log_of(&messages))
            .write("e.toml", format!("kind = 'infer'\n{network}\ntraffic.log = 'log.csv'"));
        assert!(
            sandbox.run(&["run", "e.toml", "--out", "out"]).exits(0).stdout.contains("learns the profiles")
        );
        let findings = sandbox.findings("out");
        [&findings["score"]["learned_top_guess"], &findings["score"]["top_guess"]]
            .map(|share| share.as_f64().unwrap())
    });
    assert!(faithful[0] > 0.95 && faithful[1] < 0.5, "{faithful:?}");
    // A share of 1,500 has a standard error of 0.012.
    assert!(random[0] < random[1] + 0.04, "{random:?}");
}
