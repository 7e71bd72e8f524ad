//! Traces too large for brute force: against the sampler, and against the simulator's truth.

use mixtrace_common::experiment::Method;
use mixtrace_common::inference::{Algorithm, Posterior};
use mixtrace_common::kinds::{self, Findings};
use mixtrace_common::simulate::{Observation, Purpose};
use mixtrace_common::table::MemoryTables;

use crate::support::{experiment, observe};
use crate::{Coverage, posterior, row, total_variation};

const LAYERS: &str = "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }";
const FREE: &str = "network = { mixes = 10, mix = { kind = 'threshold', threshold = 20 } }";

fn observation(network: &str, rest: &str) -> Observation {
    observe(&experiment(&format!("kind = 'infer'\nseed = 11\n{network}\n{rest}"))).unwrap()
}

#[test]
fn bounds_cover_the_sampler() {
    let cases = [
        (FREE, "traffic.messages = 400", 0.002),
        (FREE, "traffic.messages = 200\nrouting.noncompliant = { probability = 0.2, length.max = 6 }", 0.003),
        (LAYERS, "traffic = { messages = 40, senders = 30, rate = 8, cover.loop = 1 }", 0.01),
    ];
    for (network, rest, precision) in cases {
        let observation = observation(network, rest);
        let reference = posterior(&observation, Method::Sampler, Some(precision));
        let found = posterior(&observation, Method::Propagation, None);
        let (mut bounds, mut intervals) = (Coverage::default(), Coverage::default());
        for (input, _) in observation.trace.inputs() {
            let class = found.inputs().of(input);
            // The mean of a normal error's size is 0.8 standard errors.
            let cells = reference.row(class).into_iter();
            let noise: f64 = cells
                .map(|(outputs, p)| 0.4 * p.error() * reference.outputs().members(outputs).len() as f64)
                .sum();
            bounds.add(
                total_variation(&row(&found, input), &row(&reference, input))
                    <= found.bound(class).hypot(noise),
            );
            let [own, other] = [&found, &reference].map(|posterior| posterior.anonymity(class).link);
            intervals.add((own.bits - other.bits).abs() <= f64::from(own.margin.hypot(other.margin)));
        }
        assert!(bounds.share() >= 0.95 && intervals.share() >= 0.95, "{rest}: {bounds:?}, {intervals:?}");
    }
}

/// By how much the log score exceeds the entropy over all outcomes, and the standard error of that.
fn excess(observation: &Observation, found: &Posterior) -> (f64, f64) {
    let messages = &observation.truth.as_ref().unwrap().messages;
    let excesses = messages.iter().map(|message| {
        let row = row(found, message.input);
        let undelivered = 1.0 - row.values().sum::<f64>();
        let entropy: f64 =
            row.values().chain([&undelivered]).filter(|&&p| p > 0.0).map(|&p| -p * libm::log2(p)).sum();
        let truth = message.output().map_or(undelivered, |output| row.get(&output).copied().unwrap_or(0.0));
        -libm::log2(truth.max(1e-9)) - entropy
    });
    let (excesses, count) = (excesses.collect::<Vec<_>>(), messages.len() as f64);
    let mean = excesses.iter().sum::<f64>() / count;
    (mean, (excesses.iter().map(|excess| (excess - mean).powi(2)).sum::<f64>()).sqrt() / count)
}

#[test]
fn entropy_agrees_with_the_log_score_unless_the_model_is_wrong() {
    // The bias that is allowed for, in bits.
    const BIAS: f64 = 0.05;
    let cases = [
        (LAYERS, "traffic = { messages = 1500, senders = 100, rate = 100, cover.loop = 1 }"),
        (FREE, "traffic = { messages = 3000, senders = 100, contacts = 10, cover.drop = 0.1 }"),
    ];
    for (network, rest) in cases {
        let mut observation = observation(network, rest);
        let found = posterior(&observation, Method::Auto, None);
        assert_eq!(found.algorithm, Algorithm::Propagation, "{rest}");
        let (gap, error) = excess(&observation, &found);
        assert!(gap.abs() < BIAS + 3.0 * error, "{rest}: {gap} ± {error}");

        let contacts = observation.model.profiles.iter_mut().flat_map(|profile| &mut profile.contacts);
        contacts.step_by(2).for_each(|contact| contact.1 *= 0.01);
        let (gap, error) = excess(&observation, &posterior(&observation, Method::Propagation, None));
        assert!(gap.abs() > BIAS + 3.0 * error, "{rest}: {gap} ± {error}");
    }
}

#[test]
fn a_stated_precision_is_met_or_the_result_is_marked() {
    let plain = observation(FREE, "traffic.messages = 1000");
    let by_default = posterior(&plain, Method::Auto, None);
    assert!(by_default.algorithm == Algorithm::Propagation && by_default.converged());
    let precise = posterior(&plain, Method::Auto, Some(0.004));
    assert!(precise.algorithm == Algorithm::Sampler && precise.converged());
    assert!(!posterior(&plain, Method::Propagation, Some(0.004)).converged());
}

#[test]
fn a_large_trace_that_no_state_fits_is_not_given_as_sound() {
    let mut observation =
        observation(LAYERS, "traffic = { messages = 3000, senders = 30, rate = 200, contacts = 3 }");
    assert!(posterior(&observation, Method::Auto, None).converged());
    // One receiver is now only ever written to by one sender, who sent far fewer than she got.
    let receiver = observation.trace.outputs().nth(1_000).unwrap().1;
    let mut writers = observation
        .model
        .profiles
        .iter_mut()
        .filter(|own| own.contacts.iter().any(|contact| contact.0 == receiver));
    writers.next();
    assert!(writers.map(|profile| profile.contacts.retain(|contact| contact.0 != receiver)).count() > 0);
    assert!(!posterior(&observation, Method::Auto, None).converged());
}

#[test]
fn long_routes_through_many_mixes_use_each_output_once() {
    let network = "network = { mixes = 100, mix = { kind = 'poisson', mean_delay = 0.1 } }";
    let observation = observation(
        network,
        "routing.length = { min = 64, max = 64 }\ntraffic = { messages = 90, rate = 10 }",
    );
    let found = posterior(&observation, Method::Propagation, None);
    let rows: Vec<_> = observation.trace.inputs().map(|(input, _)| row(&found, input)).collect();
    let used = |output| rows.iter().filter_map(|row| row.get(&output)).sum::<f64>();
    let misfits: f64 = observation.trace.outputs().map(|(output, _)| (used(output) - 1.0).abs()).sum();
    assert!(found.converged() && misfits < 0.15 * 90.0, "{misfits}");
}

/// The mean entropy with its error, and the log score, which the true mean does not exceed.
fn entropy_and_score(keys: &str) -> (f64, f64, f64) {
    let mut analysis =
        kinds::plan(&experiment(&format!("kind = 'infer'\n{keys}\nfocus.rows = 1000"))).unwrap();
    kinds::complete(&mut *analysis).unwrap();
    let Some(Findings::Infer(findings)) = analysis.finish(&mut MemoryTables::default()).unwrap() else {
        panic!()
    };
    let entropy = findings.anonymity.unwrap();
    (entropy.mean, entropy.error, findings.score.unwrap().log_score)
}

#[test]
fn the_interval_of_the_mean_reaches_the_log_score_among_many_loops() {
    let traffic = "traffic = { duration = 100, senders = 100, rate = 10, cover.loop = 9 }";
    let (mean, error, score) = entropy_and_score(&format!("{LAYERS}\n{traffic}"));
    assert!(mean - 1.96 * error < score && error < 0.4, "{mean} ± {error} against {score}");
}

#[test]
fn it_does_so_where_real_messages_are_rare() {
    let (mean, error, score) = entropy_and_score(
        "seed = 2\nnetwork = { layers = [2, 2, 2], mix = { kind = 'poisson', mean_delay = 0.015 } }
        traffic = { senders = 100, rate = 40, duration = 2, clients = { slots = 50, idle = 'loop', loop = 5 } }",
    );
    assert!(mean - 1.96 * error < score && error < 1.0, "{mean} ± {error} against {score}");
}

#[test]
fn rare_messages_among_loops_that_could_be_each_other_have_the_exact_entropy_unless_they_are_taken_as_common()
{
    let network = "network = { layers = [1], mix = { kind = 'poisson', mean_delay = 0.2 } }";
    let mut observation =
        observation(network, "traffic = { senders = 6, rate = 0.25, messages = 60, cover.loop = 40 }");
    let real: Vec<_> = observation
        .truth
        .iter()
        .flat_map(|truth| &truth.messages)
        .filter(|own| own.purpose == Purpose::Real)
        .map(|own| own.input)
        .collect();
    let mean = |found: &Posterior| {
        real.iter().map(|&input| found.anonymity(found.inputs().of(input)).link.bits).sum::<f64>()
            / real.len() as f64
    };
    let exact = posterior(&observation, Method::Auto, None);
    assert_eq!(exact.algorithm, Algorithm::Exact);
    // The correction for each packet's own bid alone leaves 0.3 bits.
    let bias = mean(&posterior(&observation, Method::Propagation, None)) - mean(&exact);
    assert!(bias.abs() < 0.12, "{bias}");
    observation.model.profiles.iter_mut().for_each(|profile| profile.floor *= 10.0);
    let bias = mean(&posterior(&observation, Method::Propagation, None)) - mean(&exact);
    assert!(bias.abs() > 0.12, "{bias}");
}

#[test]
fn the_interval_reaches_the_log_score_with_a_hundred_loops_for_each_message() {
    let traffic = "traffic = { messages = 100, senders = 100, rate = 2, cover.loop = 100 }";
    let (mean, error, score) = entropy_and_score(&format!("{LAYERS}\n{traffic}"));
    assert!(mean - 1.96 * error < score && error < 1.0, "{mean} ± {error} against {score}");
}

#[test]
fn long_paths_through_small_mixes_keep_their_weights_finite() {
    for seed in 0..150 {
        let text = format!(
            "kind = 'infer'\nseed = {seed}\nnetwork = {{ mixes = 3, mix = {{ kind = 'threshold', threshold = 3 }} }}
             routing.noncompliant = {{ probability = 0.1, length.max = 32 }}\ntraffic.messages = 50"
        );
        let observation = observe(&experiment(&text)).unwrap();
        let found = posterior(&observation, Method::Propagation, None);
        assert!(
            observation.trace.inputs().all(|(input, _)| row(&found, input).values().sum::<f64>() < 1.001),
            "{seed}"
        );
    }
}

#[test]
fn rows_sum_to_one_where_loops_come_home_in_one_flush() {
    let network = "network = { layers = [2, 2], mix = { kind = 'threshold', threshold = 4 } }";
    let observation = observation(network, "traffic = { senders = 4, messages = 60, cover.loop = 20 }");
    let found = posterior(&observation, Method::Propagation, None);
    // The last ones may still be inside.
    for (input, _) in observation.trace.inputs().take(1_000) {
        let total: f64 = row(&found, input).values().sum();
        assert!((total - 1.0).abs() < 1e-3, "{total} for input {input}");
    }
}
