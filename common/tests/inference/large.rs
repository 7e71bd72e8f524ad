//! Traces too large to enumerate.

use mixtrace_common::experiment::{Method, Sampler};
use mixtrace_common::inference::{Algorithm, Posterior};
use mixtrace_common::simulate::Observation;

use crate::support::{experiment, observe};
use crate::{agrees, links, paired, posterior, sampler};

const THRESHOLD: &str = "network = { mixes = 10, mix = { kind = \"threshold\", threshold = 20 } }\n";
const LENGTH_3: &str = "routing.length = { min = 3, max = 3 }\n";

fn observation(parts: &[&str]) -> Observation {
    observe(&experiment(&format!("kind = \"infer\"\n{}", parts.concat()))).unwrap()
}

fn mean_total_variation(one: &Posterior, other: &Posterior, messages: f64) -> f64 {
    let other = links(other).into_iter().map(|(link, p)| (link, p.value)).collect();
    paired(&links(one), &other).iter().map(|(one, other)| (one.value - other).abs()).sum::<f64>()
        / 2.0
        / messages
}

#[test]
fn two_seeds_agree_at_a_fixed_length_where_the_papers_chains_do_not() {
    let observation = observation(&[THRESHOLD, LENGTH_3, "traffic.messages = 1000"]);
    let [one, other] = [1, 2].map(|seed| posterior(&observation, &sampler(Method::Sampler, 0.005), seed));
    assert!(one.converged() && other.converged());
    assert!(mean_total_variation(&one, &other, 1000.0) < 0.05);

    // With 10,000 samples, noise alone would leave about 0.12.
    let paper = Sampler {
        method: Method::Paper,
        iterations: Some(3_000),
        samples: Some(10_000),
        ..Sampler::default()
    };
    assert!(mean_total_variation(&one, &posterior(&observation, &paper, 1), 1000.0) > 0.15);
}

#[test]
fn chains_cut_short_are_marked_as_not_converged() {
    let observation = observation(&[THRESHOLD, LENGTH_3, "traffic.messages = 1000"]);
    let found =
        posterior(&observation, &Sampler { max_sweeps: Some(30), ..sampler(Method::Sampler, 0.005) }, 1);
    let convergence = found.convergence.unwrap();
    assert!(!convergence.converged && convergence.rhat.unwrap() > 1.05);
}

#[test]
fn loops_of_a_thousand_senders_converge_in_few_sweeps() {
    let observation = observation(&[
        "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }\n",
        "traffic = { senders = 1000, rate = 100, duration = 2, warm_up = 0, cover.loop = 1 }",
    ]);
    // Swaps alone need more than ten times as many.
    let sampler = Sampler { max_sweeps: Some(1000), ..sampler(Method::Sampler, 0.02) };
    assert!(posterior(&observation, &sampler, 1).converged());
}

/// Finds sixteen starts, and little else.
fn starts(observation: &Observation) {
    let found =
        posterior(observation, &Sampler { max_sweeps: Some(8), ..sampler(Method::Sampler, 0.005) }, 1);
    let truth = observation.truth.as_ref().unwrap();
    let delivered = truth.messages.iter().filter(|message| message.output().is_some()).count() as f64;
    let inputs = found.inputs();
    let expected: f64 = (0..inputs.len())
        .map(|class| inputs.members(class).len() as f64 * (1.0 - found.inside(class).value))
        .sum();
    assert!((expected - delivered).abs() < 1e-3);
}

#[test]
fn a_start_is_found_at_100_000_messages() {
    starts(&observation(&[THRESHOLD, "traffic.messages = 100000"]));
    starts(&observation(&[THRESHOLD, LENGTH_3, "traffic.messages = 100000"]));
}

#[test]
fn a_start_is_found_with_sparse_profiles_and_bridging() {
    let traffic =
        "traffic = { messages = 1000, senders = 100, receivers = 100, contacts = 3, known_mixes = 4 }";
    starts(&observation(&[THRESHOLD, traffic]));
}

#[test]
fn a_start_is_found_for_long_routes_through_two_mixes_with_one_contact() {
    let network = "network = { mixes = 2, mix = { kind = 'poisson', mean_delay = 1 } }
        routing.length = { min = 1, max = 2 }
        routing.noncompliant = { probability = 1, length = { min = 1, max = 8 } }
        traffic = { messages = 20, senders = 3, receivers = 7 }
        senders.ann.profile = { bob = 1 }";
    (1..=100).for_each(|seed| starts(&observation(&[&format!("seed = {seed}\n"), network])));
}

#[test]
fn a_start_is_found_with_a_fixed_length_and_three_contacts() {
    let network = "network = { mixes = 5, mix = { kind = 'threshold', threshold = 8 } }\n";
    starts(&observation(&[network, LENGTH_3, "traffic = { messages = 150, senders = 20, contacts = 3 }"]));
}

#[test]
fn a_start_comes_from_propagation_where_swaps_find_none() {
    let observation = observation(&[
        "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }\n",
        "traffic = { messages = 400, senders = 100, rate = 200, contacts = 1 }",
    ]);
    // The paper's sampler needs one start where the other needs sixteen.
    let one =
        Sampler { method: Method::Paper, iterations: Some(10), samples: Some(32), ..Sampler::default() };
    let Observation { trace, model, .. } = &observation;
    for (input, output) in links(&posterior(&observation, &one, 1)).into_keys() {
        let sender = trace.links[input as usize].from.user().unwrap();
        let contact = model.profiles[model.senders[sender as usize].profile as usize].contacts[0].0;
        assert!(output.is_none_or(|output| trace.links[output as usize].to.user() == Some(contact)));
    }
}

#[test]
fn five_hundred_mixes_are_calibrated() {
    let network = "network = { mixes = 500, mix = { kind = \"threshold\", threshold = 3 } }\n";
    let observation = observation(&[network, "traffic.messages = 3000"]);
    let found = posterior(&observation, &sampler(Method::Sampler, 0.01), 1);
    assert!(found.converged());
    // If the posterior is right, the probability that it gives the truth averages the sum of its squares.
    let excess = |posterior: &Posterior| {
        let links = links(posterior);
        let gaps: Vec<f64> = observation
            .truth
            .as_ref()
            .unwrap()
            .messages
            .iter()
            .map(|message| {
                let row = links.range((message.input, None)..=(message.input, Some(u32::MAX)));
                let own = links.get(&(message.input, message.output())).map_or(0.0, |p| p.value);
                own - row.map(|(_, p)| p.value * p.value).sum::<f64>()
            })
            .collect();
        gaps.iter().sum::<f64>() / gaps.iter().map(|gap| gap * gap).sum::<f64>().sqrt()
    };
    // Messages that met are correlated, which the bound of 6 allows for.
    assert!(excess(&found).abs() < 6.0, "{}", excess(&found));
    let mut wrong = observation.clone();
    wrong.model.routes[0].lengths.exactly[2] /= 20.0;
    assert!(excess(&posterior(&wrong, &sampler(Method::Sampler, 0.02), 1)).abs() > 6.0);
}

#[test]
fn the_sampler_and_the_forward_computation_agree_for_every_kind_of_mix() {
    let mixes = [
        "\"threshold\", threshold = 6",
        "\"timed\", period = 9",
        "\"poisson\", mean_delay = 5",
        "\"pool\", threshold = 4, leave = 0.5",
    ];
    let mut earlier = None;
    for mix in mixes {
        let network =
            format!("network = {{ layers = [2, 3, 2], latency = 0.3, mix = {{ kind = {mix} }} }}\n");
        let observation = observation(&[&network, "traffic.messages = 80"]);
        let exact = posterior(&observation, &Sampler::default(), 1);
        assert_eq!(exact.algorithm, Algorithm::Forward);
        let exact = links(&exact).into_iter().map(|(link, p)| (link, p.value)).collect();
        let found = posterior(&observation, &sampler(Method::Sampler, 0.005), 1);
        let all_agree =
            |exact| paired(&links(&found), exact).iter().all(|&(p, exact)| agrees(&found, p, exact));
        assert!(all_agree(&exact), "{mix}");
        assert!(earlier.as_ref().is_none_or(|wrong| !all_agree(wrong)));
        earlier = Some(exact.clone());
    }
}
