//! The simulator against what theory says of it.

use std::collections::BTreeMap;

use mixtrace_common::simulate::{self, Observation, Purpose, Scenario};
use mixtrace_common::{Seed, task};

use crate::folder::{Folder, Written, inference};
use crate::support::{experiment, observe, random_experiment};

pub(crate) const LOOPIX: &str =
    "network.layers = [3, 3, 3]|network.mix = { kind = 'poisson', mean_delay = 0.2 }";

pub(crate) fn simulated(keys: &str) -> Observation {
    observe(&inference(keys)).unwrap()
}

pub(crate) fn written(keys: &str) -> Written {
    let mut written = Written::default();
    simulate::write(&inference(keys), &mut written).unwrap();
    written
}

/// Whether `hits` of `trials` is within four standard errors of `chance`.
pub(crate) fn fits(hits: usize, trials: usize, chance: f64) -> bool {
    let expected = trials as f64 * chance;
    (hits as f64 - expected).abs() <= 4.0 * (expected * (1.0 - chance)).sqrt()
}

#[test]
fn a_written_trace_reads_back_the_same() {
    for seed in 0..300 {
        let mut experiment = experiment(&random_experiment(seed));
        experiment.traffic.messages = experiment.traffic.messages.map(|few| few * (1 + seed % 9));
        let (simulated, mut written) = (observe(&experiment).unwrap(), Written::default());
        assert_eq!(simulate::write(&experiment, &mut written).unwrap(), simulated.summary);
        let folder = written.saved();
        experiment.traffic = Default::default();
        experiment.traffic.trace = Some("trace.csv".into());
        let mut read = observe(&folder.place(experiment)).unwrap();
        // A file's times always count as a clock.
        read.trace.has_times = simulated.trace.has_times;
        assert_eq!(read.trace, simulated.trace, "{}", random_experiment(seed));
        assert!(read.truth.is_none() && read.summary.unused_matchings == 0);
    }
}

#[test]
fn drawn_knowledge_reads_back_the_same() {
    let keys = format!("{LOOPIX}|traffic = {{ messages = 200, senders = 6, contacts = 2, known_mixes = 2 }}");
    let files = "knowledge = { mixes = 'sender_mixes.csv', profiles = 'sender_profiles.csv' }";
    let read = written(&keys).saved().observe(&format!("{LOOPIX}|traffic.trace = 'trace.csv'|{files}"));
    assert_eq!(read.unwrap().model, simulated(&keys).model);
}

#[test]
fn a_scenario_survives_the_trip_to_a_worker() {
    for seed in 0..40 {
        let scenario = Scenario::load(&experiment(&random_experiment(seed))).unwrap();
        let copy: Scenario = task::decode(&task::encode(&scenario).unwrap()).unwrap();
        assert_eq!(copy.observe(Seed::new(seed)).unwrap(), scenario.observe(Seed::new(seed)).unwrap());
    }
}

#[test]
fn routes_follow_the_weights_and_the_lengths() {
    let keys = "network = { mixes = 3, mix = { kind = 'threshold', threshold = 5 }, weights = { M0 = 6, M1 = 3 } }|\
        routing.length.weights = { 1 = 1, 2 = 3 }|\
        routing.noncompliant = { probability = 0.2, length = { min = 2, max = 2 } }|traffic.messages = 40000";
    let mut counts = BTreeMap::<String, usize>::new();
    written(keys).tables["truth.csv"].iter().for_each(|row| *counts.entry(row[6].clone()).or_default() += 1);
    let chances = [
        ("M0", 0.8 * 0.25 * 0.6),
        ("M0 > M1", 0.8 * 0.75 * 0.6 * 0.75 + 0.2 * 0.6 * 0.3),
        ("M2 > M0", 0.8 * 0.75 * 0.1 * 6.0 / 9.0 + 0.2 * 0.1 * 0.6),
        ("M0 > M0", 0.2 * 0.6 * 0.6),
    ];
    for (route, chance) in chances {
        assert!(fits(counts[route], 40_000, chance), "{route}: {}", counts[route]);
    }
    // Had the mixes been drawn with replacement, this would be the chance.
    assert!(!fits(counts["M0 > M1"], 40_000, 0.8 * 0.6 * 0.3));
}

#[test]
fn one_label_covers_all_messages_of_a_sender() {
    let keys = "network = { mixes = 3, mix = { kind = 'threshold', threshold = 5 } }|\
        routing.noncompliant = { probability = 0.3, per = 'sender' }|traffic = { messages = 10000, senders = 1000 }";
    let Observation { trace, truth, .. } = simulated(keys);
    let mut labels = BTreeMap::new();
    for ((_, sender), message) in trace.inputs().zip(truth.unwrap().messages) {
        assert_eq!(*labels.entry(sender).or_insert(message.noncompliant), message.noncompliant);
    }
    assert!(fits(labels.values().filter(|&&label| label).count(), labels.len(), 0.3));
}

#[test]
fn latency_is_the_sum_of_three_exponentials_and_four_links() {
    let summary =
        simulated(&format!("{LOOPIX}|network.latency = 0.05|traffic = {{ rate = 100, duration = 400 }}"))
            .summary;
    let latency = summary.latency.unwrap();
    // Quantiles of Gamma(3), and four standard errors at 39,000 messages.
    for (found, gamma, tolerance) in [
        (latency.mean, 3.0, 0.036),
        (latency.p50, 2.674, 0.042),
        (latency.p90, 5.322, 0.09),
        (latency.p99, 8.406, 0.26),
    ] {
        assert!(((found - 0.2) / 0.2 - gamma).abs() < tolerance, "{latency:?}");
    }
    assert!((summary.messages as f64 - 40_000.0).abs() < 800.0 && summary.delivered < summary.messages);
    assert!((summary.warm_up_share.unwrap() - 4.0 * 0.8 / 400.0).abs() < 2e-4, "{summary:?}");
}

#[test]
fn a_pool_keeps_a_message_for_a_geometric_number_of_flushes() {
    let keys = "network = { mixes = 1, mix = { kind = 'pool', threshold = 10, leave = 0.25 } }|traffic.messages = 20000";
    let Observation { trace, truth, .. } = simulated(keys);
    let inputs: Vec<_> = trace.inputs().map(|(link, _)| link).collect();
    let mut waits = [0; 3];
    for (index, message) in truth.unwrap().messages.iter().enumerate().take(19_000) {
        let flush = inputs.partition_point(|&input| input < message.output().unwrap()) / 10;
        waits[(flush - index / 10 - 1).min(2)] += 1;
    }
    assert!(fits(waits[0], 19_000, 0.25) && fits(waits[1], 19_000, 0.75 * 0.25), "{waits:?}");
}

#[test]
fn cover_has_its_share_and_stays_out_of_averages() {
    let traffic = "traffic = { messages = 5000, rate = 50, senders = 20, cover = { loop = 2, drop = 1 }, warm_up = 10 }";
    let Observation { trace, truth, measured, summary, .. } = simulated(&format!("{LOOPIX}|{traffic}"));
    let messages = truth.unwrap().messages;
    let count = |purpose| messages.iter().filter(|message| message.purpose == purpose).count();
    assert!(fits(count(Purpose::Loop), 20_000, 0.5) && fits(count(Purpose::Drop), 20_000, 0.25));
    assert_eq!(summary.overhead, Some((20_000 - count(Purpose::Real)) as f64 / count(Purpose::Real) as f64));
    assert!(fits(summary.measured as usize, 20_000, 0.25 * 0.8), "{summary:?}");
    for (message, measured) in messages.iter().zip(measured) {
        assert!(message.purpose == Purpose::Real || !measured);
        let (sender, receiver) = (trace.ends(message.input).0, trace.ends(message.output().unwrap()).1);
        assert!(message.purpose != Purpose::Loop || sender == receiver);
    }
}

#[test]
fn a_corrupt_third_of_each_layer_compromises_one_path_in_27() {
    let summary = simulated(&format!("{LOOPIX}|network.corrupt = 0.33|traffic.messages = 30000")).summary;
    assert_eq!(summary.corrupt_mixes, 3);
    assert!(
        fits((summary.compromised.unwrap() * 30_000.0).round() as usize, 30_000, 1.0 / 27.0),
        "{summary:?}"
    );
}

#[test]
fn a_trace_that_delivers_nothing_is_drawn_again() {
    let keys =
        "network = { mixes = 10, mix = { kind = 'threshold', threshold = 20 } }|traffic.messages = 100";
    let scenario = Scenario::load(&inference(keys)).unwrap();
    let summary: Vec<_> = (0..100).map(|seed| scenario.observe(Seed::new(seed)).unwrap().summary).collect();
    assert!(summary.iter().all(|summary| summary.delivered > 0 && summary.warm_up_share.is_none()));
    // Some mix gets 20 of 100 messages with a chance of 0.0197.
    assert!(fits(100, summary.iter().map(|summary| summary.draws as usize).sum(), 0.0197));
}

#[test]
fn named_senders_are_among_the_numbered_ones() {
    let keys = format!("{LOOPIX}|senders = {{ ann = {{}}, S1 = {{}}, S3 = {{}} }}|traffic.messages = 300");
    let senders = |keys: &str| {
        let mut senders = Folder::with(&[]).observe(keys).unwrap().trace.senders;
        senders.sort();
        senders.join(" ")
    };
    assert_eq!(senders(&keys), "S1 S3 ann");
    assert_eq!(senders(&format!("{keys}|traffic.senders = 4")), "S0 S1 S3 ann");
    assert_eq!(senders(&format!("{keys}|traffic.senders = 6")), "S0 S1 S2 S3 S4 ann");
}
