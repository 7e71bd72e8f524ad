//! Right posteriors pass the calibration, and wrong ones fail.

use mixtrace_common::Seed;
use mixtrace_common::experiment::{Experiment, Kind, Method, Sampler};
use mixtrace_common::finding::{Finding, Status};
use mixtrace_common::inference::infer;
use mixtrace_common::kinds::calibrate::{self, Scores};
use mixtrace_common::kinds::{self, Findings};
use mixtrace_common::network::Model;
use mixtrace_common::simulate::{Observation, Scenario};
use mixtrace_common::trace::{Round, Trace};

use crate::folder::{Folder, Written, inference};
use crate::support;

const SMALL: &str = "network = { mixes = 3, mix = { kind = 'threshold', threshold = 3 } }";
const LARGE: &str = "network = { mixes = 10, mix = { kind = 'threshold', threshold = 20 } }";
const NONCOMPLIANT: &str = "routing.noncompliant = { probability = 0.1, length = { min = 1, max = 32 } }";
const COARSE: &str = "sampler.precision = 0.05";

fn experiment(observations: u32, keys: &[&str]) -> Experiment {
    let mut experiment = inference(&keys.join("|"));
    experiment.kind = Kind::Calibrate;
    experiment.calibration.observations = observations;
    experiment
}

fn run(experiment: &Experiment) -> (calibrate::Findings, Written) {
    let mut analysis = kinds::plan(experiment).unwrap();
    kinds::complete(analysis.as_mut()).unwrap();
    let mut written = Written::default();
    let Some(Findings::Calibrate(findings)) = analysis.finish(&mut written).unwrap() else {
        panic!("no findings")
    };
    (*findings, written)
}

#[track_caller]
fn assert_passes(observations: u32, keys: &[&str]) {
    let (findings, _) = run(&experiment(observations, keys));
    assert!(findings.passed, "{keys:?}\n{findings}");
}

/// The findings when inference is given what `distort` makes of each trace and model.
fn distorted(
    observations: u32,
    keys: &[&str],
    distort: impl Fn(&mut Trace, &mut Model, Seed),
) -> calibrate::Findings {
    let scenario = Scenario::load(&experiment(observations, keys)).unwrap();
    let sampler = Sampler { precision: Some(0.02), ..Sampler::default() };
    let mut scores = Scores::new(30);
    for index in 0..observations {
        let seed = Seed::new(1).child("observation", index.into());
        let observation = scenario.observe(seed).unwrap();
        let Observation { mut trace, mut model, .. } = observation.clone();
        distort(&mut trace, &mut model, seed.child("distortion", 0));
        let posterior = infer(&trace, &model, &sampler, seed.child("inference", 0)).unwrap();
        scores.add(&observation, &posterior, seed.child("pairs", 0)).unwrap();
    }
    scores.findings().unwrap()
}

#[test]
fn passes_in_the_small_networks_of_table_1() {
    for routing in ["", NONCOMPLIANT] {
        assert_passes(2000, &[SMALL, routing, "traffic.messages = 10"]);
        assert_passes(200, &[SMALL, routing, "traffic.messages = 10", "sampler.method = 'sampler'", COARSE]);
    }
    assert_passes(2000, &[SMALL, "traffic.messages = 50"]);
    assert_passes(80, &[SMALL, NONCOMPLIANT, "traffic.messages = 50", COARSE]);
}

#[test]
fn passes_in_the_large_networks_of_table_1() {
    for routing in ["", NONCOMPLIANT] {
        assert_passes(300, &[LARGE, routing, "traffic.messages = 100"]);
        assert_passes(50, &[LARGE, routing, "traffic.messages = 1000", COARSE]);
    }
}

#[test]
fn passes_with_each_kind_of_knowledge() {
    let network = "network = { mixes = 5, mix = { kind = 'threshold', threshold = 3 } }";
    for knowledge in [
        "traffic.known_mixes = 3",
        "senders = { a.mixes = { M0 = 9, M1 = 1, M2 = 1 }, b.mixes = { M0 = 1, M2 = 2, M3 = 5, M4 = 1 }, c = {} }",
        "traffic.senders = 8|traffic.receivers = 6|traffic.contacts = 2",
    ] {
        assert_passes(500, &[network, knowledge, "traffic.messages = 30"]);
    }
    let per_sender = "routing.noncompliant = { probability = 0.3, length.max = 6, per = 'sender' }";
    assert_passes(150, &[SMALL, per_sender, "traffic = { messages = 10, senders = 4 }", COARSE]);
}

#[test]
fn passes_with_every_mix_and_topology() {
    for mix in [
        "network.mix = { kind = 'threshold', threshold = 3 }",
        "network.mix = { kind = 'timed', period = 4 }",
        "network.mix = { kind = 'pool', threshold = 3, leave = 0.6 }",
        "network.mix = { kind = 'poisson', mean_delay = 3 }",
    ] {
        let traffic = "traffic.rate = 1|traffic.duration = 25";
        assert_passes(400, &[mix, traffic, "network.mixes = 3|network.latency = 0.5"]);
        assert_passes(600, &[mix, traffic, "network.layers = [2, 2]|traffic.senders = 5"]);
    }
}

#[test]
fn passes_with_cover_corrupt_mixes_and_profiles() {
    let poisson = "network.mix = { kind = 'poisson', mean_delay = 1 }|traffic.rate = 1|traffic.duration = 15";
    for keys in [
        "network.layers = [2, 2]|traffic.senders = 5|traffic.cover = { loop = 0.5, drop = 0.5 }",
        "network.layers = [2, 2]|traffic.senders = 5|traffic.cover.drop = 0.5|traffic.contacts = 2",
        "network.layers = [2, 2, 2]|network.corrupt = 0.5",
        "network.mixes = 4|network.corrupt = ['M1']|traffic.senders = 5|traffic.contacts = 2",
    ] {
        assert_passes(500, &[poisson, keys]);
    }
}

#[test]
fn passes_with_sharp_loops_and_fails_if_they_weigh_a_tenth() {
    let keys = [
        "network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 3 } }",
        "traffic = { rate = 1, duration = 20, senders = 30, cover.loop = 1 }",
        "sampler = { method = 'sampler', precision = 0.05 }",
    ];
    assert_passes(200, &keys);
    let blunt = |_: &mut Trace, model: &mut Model, _| {
        model.profiles.iter_mut().for_each(|profile| profile.floor *= 10.0);
    };
    let findings = distorted(200, &keys, blunt);
    assert_eq!(findings.status(), Status::CalibrationFailed, "{findings}");
}

#[test]
fn the_sampler_passes_over_random_combinations_of_all_options() {
    let sampler = Sampler { method: Method::Sampler, precision: Some(0.05), ..Sampler::default() };
    let mut scores = Scores::new(10);
    for index in 0..300 {
        let mut experiment = support::experiment(&support::random_experiment(index));
        experiment.adversary.ignores.clear();
        let (observation, seed) = (support::observe(&experiment).unwrap(), Seed::new(index));
        let posterior = infer(&observation.trace, &observation.model, &sampler, seed).unwrap();
        scores.add(&observation, &posterior, seed.child("pairs", 0)).unwrap();
    }
    let findings = scores.findings().unwrap();
    assert!(findings.passed && findings.log_score.posterior < findings.log_score.guess, "{findings}");
}

#[test]
fn passes_on_the_times_and_senders_of_a_log() {
    let rows = (0..24).map(|row| format!("|u{},u{},{}", row * row % 5, row % 4, row * row / 8));
    let folder = Folder::with(&[("log.csv", &format!("sender,receiver,time{}", rows.collect::<String>()))]);
    let keys = [SMALL, "traffic = { log = 'log.csv', cover.loop = 0.3 }|knowledge.profiles_from_log = true"];
    let (findings, _) = run(&folder.place(experiment(600, &keys)));
    assert!(findings.passed, "{findings}");
}

/// The chance of one sequence of `length` different mixes out of `mixes`.
fn sequence(mixes: usize, length: usize) -> f64 {
    (0..length).map(|hop| 1.0 / (mixes - hop) as f64).product()
}

#[test]
fn fails_with_the_printed_weight_of_a_message_still_inside() {
    let keys =
        ["network = { mixes = 5, mix = { kind = 'threshold', threshold = 2 } }", "traffic.messages = 10"];
    let printed = |_: &mut Trace, model: &mut Model, _| {
        // The paper sums whole paths from the shortest length on, whatever was seen.
        let lengths = &mut model.routes[0].lengths;
        let sum: f64 = (1..=3).map(|length| lengths.exactly[length] * sequence(5, length)).sum();
        (1..=3).for_each(|seen| lengths.at_least[seen] = sum / sequence(5, seen));
        // A model holds nothing above 1, and a factor that every path has changes no posterior.
        lengths.exactly.iter_mut().chain(&mut lengths.at_least).for_each(|weight| *weight /= 8.0);
    };
    assert!(distorted(2000, &keys, |_, _, _| {}).passed);
    let findings = distorted(2000, &keys, printed);
    assert_eq!(findings.status(), Status::CalibrationFailed, "{findings}");
}

#[test]
fn fails_with_bridging_as_a_bare_indicator() {
    // Half of the senders know two mixes. Hardly any receiver repeats, so the posteriors are exact and quick.
    let senders = (0..500).map(|sender| format!("senders.S{sender}.mixes = {{ M0 = 1, M1 = 1 }}"));
    let senders = senders.collect::<Vec<_>>().join("|");
    let keys = [SMALL, "traffic = { messages = 50, senders = 1000, receivers = 1000000 }", &senders];
    let printed = |_: &mut Trace, model: &mut Model, _| {
        // The paper keeps the chances of a sender who knows all three mixes, however few she knows.
        for routes in &mut model.routes {
            for length in 1..=routes.mixes.len() {
                let factor = sequence(3, length) / sequence(routes.mixes.len(), length);
                routes.lengths.exactly[length] = factor / 3.0;
                routes.lengths.at_least[length] = factor * (4 - length) as f64 / 3.0;
            }
        }
    };
    assert!(distorted(2000, &keys, |_, _, _| {}).passed);
    let findings = distorted(2000, &keys, printed);
    assert_eq!(findings.status(), Status::CalibrationFailed, "{findings}");
}

#[test]
fn fails_for_a_chain_that_never_moves() {
    // In layers, first in and first out is a valid state, and so a start that a chain could find.
    let keys = [
        "network = { layers = [2, 2], mix = { kind = 'threshold', threshold = 3 } }",
        "traffic.messages = 20",
    ];
    let frozen = |trace: &mut Trace, _: &mut Model, _| {
        let singles = |round: &Round| {
            let single = |(place, &arrival)| {
                let departures = Vec::from_iter(round.departures.get(place).copied());
                Round {
                    mix: round.mix,
                    arrivals: vec![arrival],
                    arrived: vec![1; departures.len()],
                    departures,
                }
            };
            round.arrivals.iter().enumerate().map(single).collect::<Vec<_>>()
        };
        trace.rounds = trace.rounds.iter().flat_map(singles).collect();
    };
    let findings = distorted(100, &keys, frozen);
    assert!(!findings.passed && findings.log_score.posterior > findings.log_score.guess, "{findings}");
}

#[test]
fn fails_for_a_flat_guess_that_the_first_bin_hides() {
    let keys = [
        "network = { layers = [2, 2], mix = { kind = 'threshold', threshold = 40 } }",
        "traffic.messages = 400",
    ];
    let flat = |trace: &mut Trace, _: &mut Model, _| {
        // The whole network as one pool.
        let all = |part: fn(&Round) -> &Vec<u32>| {
            let mut links: Vec<u32> = trace.rounds.iter().flat_map(part).copied().collect();
            links.sort_unstable();
            links
        };
        let (arrivals, departures) = (all(|round| &round.arrivals), all(|round| &round.departures));
        let arrived =
            departures.iter().map(|left| arrivals.partition_point(|came| came < left) as u32).collect();
        trace.rounds = vec![Round { mix: 0, arrivals, departures, arrived }];
    };
    let findings = distorted(60, &keys, flat);
    assert_eq!(findings.status(), Status::CalibrationFailed, "{findings}");
}

#[test]
fn right_posteriors_give_small_p_values_no_more_often_than_stated() {
    let runs = (0..100).map(|seed| {
        let keys = [SMALL, "traffic.messages = 8", &format!("seed = {seed}")];
        run(&experiment(100, &keys)).0.p_value
    });
    let p_values: Vec<_> = runs.collect();
    for level in [0.001, 0.05, 0.5] {
        let below = p_values.iter().filter(|&&p_value| p_value < level).count();
        assert!(below as f64 <= 100.0 * level, "{below} of 100 below {level}");
    }
}

#[test]
fn the_tables_are_those_of_section_5_2() {
    let (findings, written) = run(&experiment(95, &[SMALL, "traffic = { messages = 12, senders = 4 }"]));
    let number = |text: &String| text.parse::<f64>().unwrap();
    let (pairs, bins) = (&written.tables["pairs.csv"][1..], &written.tables["bins.csv"][1..]);
    assert_eq!((pairs.len(), bins.len(), findings.observations), (95, 60, 95));
    for bin in bins {
        let column = if bin[0] == "link" { 1 } else { 3 };
        let range = number(&bin[1])..if bin[2] == "1" { 2.0 } else { number(&bin[2]) };
        let inside: Vec<_> =
            pairs.iter().filter(|pair| range.contains(&(number(&pair[column]) + 1e-11))).collect();
        let sum = |column: usize| inside.iter().map(|pair| number(&pair[column])).sum::<f64>();
        assert_eq!((number(&bin[3]), number(&bin[4])), (inside.len() as f64, sum(column + 1)), "{bin:?}");
        assert!(inside.is_empty() || (number(&bin[5]) - sum(column) / inside.len() as f64).abs() < 1e-12);
        if sum(column + 1) == 0.0 {
            // Beta(1, n + 1) has a closed form.
            let quantile = |p: f64| 1.0 - libm::pow(1.0 - p, 1.0 / (inside.len() + 1) as f64);
            assert!(
                (number(&bin[6]) - quantile(0.025)).abs() + (number(&bin[7]) - quantile(0.975)).abs() < 1e-9
            );
        }
    }
}

const OPEN: &str = "network.layers = [2, 2]|traffic.duration = 6|traffic.window = { start = 0, end = 6 }";
const POISSON: &str = "network.mix = { kind = 'poisson', mean_delay = 1 }";

/// Checks that traces with a `feature` pass, and fail with the weights of a network that is `without` it.
#[track_caller]
fn assert_needed(feature: &[&str], without: &[&str]) {
    assert_passes(400, feature);
    let other = Scenario::load(&experiment(1, without)).unwrap().observe(Seed::new(1)).unwrap().trace.weights;
    assert!(other.is_some());
    let findings = distorted(1_600, feature, |trace, _, _| trace.weights.clone_from(&other));
    assert_eq!(findings.status(), Status::CalibrationFailed, "{feature:?}\n{findings}");
}

#[test]
fn passes_with_each_feature_of_open_traces_and_fails_without() {
    let (rate, plain) = ("traffic.rate = 1.5", "network.loss = 1e-9");
    assert_needed(&[OPEN, POISSON, rate, "network.loss = 0.2"], &[OPEN, POISSON, rate, plain]);
    // With none of these at all, most traces would be impossible.
    let running = "traffic.running = true";
    assert_needed(&[OPEN, POISSON, rate, running], &[OPEN, POISSON, "traffic.rate = 0.001", running]);
    // Counts give away most dummies that loop, so it takes more of them for their rate to matter.
    for (until, often) in [("next", 0.5), ("loop", 1.5)] {
        let dummies = |rate: f64| format!("network.dummies = {{ rate = {rate}, until = '{until}' }}");
        assert_needed(&[OPEN, POISSON, rate, &dummies(often)], &[OPEN, POISSON, rate, &dummies(1e-5)]);
    }
    let uniform = "network.mix = { kind = 'uniform', mean_delay = 1 }";
    assert_needed(&[OPEN, uniform, rate], &[OPEN, POISSON, rate, plain]);
    let quick = "network.mix = { kind = 'poisson', mean_delay = 0.2 }";
    assert_needed(&[OPEN, quick, rate, "network.jitter = 2"], &[OPEN, quick, rate, plain]);
    let one_mix = "network = { layers = [2], mix = { kind = 'poisson', mean_delay = 2 }, loss = 1e-9 }";
    let window = "traffic.duration = 6|traffic.window = { start = 0, end = 6 }";
    assert_needed(&[OPEN, POISSON, rate, "adversary.sees = 'edges'"], &[one_mix, window, rate]);
}

#[test]
fn passes_with_all_those_features_and_known_contacts() {
    let network = "network.loss = 0.1|network.dummies = { rate = 0.2, until = 'next' }";
    let traffic = "traffic.rate = 0.7|traffic.running = true|traffic.senders = 3|traffic.contacts = 2";
    assert_passes(200, &[OPEN, POISSON, network, traffic]);
}

#[track_caller]
fn assert_inconclusive(findings: &calibrate::Findings) {
    assert!(!findings.passed && findings.status() == Status::Inconclusive, "{findings}");
    assert!(findings.to_string().starts_with("The calibration is INCONCLUSIVE"), "{findings}");
}

#[test]
fn too_few_observations_of_a_wrong_model_are_inconclusive_and_enough_fail() {
    let keys = [SMALL, "traffic.messages = 50|adversary.ignores = ['routing']"];
    assert_inconclusive(&run(&experiment(20, &keys)).0);
    assert_eq!(run(&experiment(200, &keys)).0.status(), Status::CalibrationFailed);
}

#[test]
fn chains_cut_short_are_inconclusive() {
    let keys = [SMALL, "traffic.messages = 20|sampler = { method = 'sampler', max_sweeps = 16 }"];
    let (findings, _) = run(&experiment(60, &keys));
    assert!(findings.unconverged > 30);
    assert_inconclusive(&findings);
}

#[test]
fn observations_without_a_posterior_are_left_out_and_many_are_inconclusive() {
    let scenario = Scenario::load(&experiment(60, &[SMALL, "traffic.messages = 10"])).unwrap();
    let mut scores = Scores::new(30);
    scores.abandon(1);
    assert_inconclusive(&scores.findings().unwrap());
    for seed in (0..60).map(Seed::new) {
        let observation = scenario.observe(seed).unwrap();
        let posterior = infer(&observation.trace, &observation.model, &Sampler::default(), seed).unwrap();
        scores.add(&observation, &posterior, seed).unwrap();
    }
    let findings = scores.findings().unwrap();
    assert!(findings.passed && (findings.observations, findings.abandoned) == (60, 1), "{findings}");
    (0..3).for_each(|_| scores.abandon(1));
    assert_inconclusive(&scores.findings().unwrap());
}

#[test]
fn more_observations_reuse_the_tasks_of_fewer() {
    let keys = |observations| {
        let mut analysis = kinds::plan(&experiment(observations, &[SMALL, "traffic.messages = 50"])).unwrap();
        analysis.next_wave().unwrap().iter().map(|task| task.key()).collect::<Vec<_>>()
    };
    assert!(keys(250).starts_with(&keys(100)) && keys(100).len() > 1);
}
