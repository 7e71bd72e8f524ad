//! Traces small enough for brute force. Their mixes are nearly empty, which is the worst case.

use mixtrace_common::experiment::Method;
use mixtrace_common::inference::{Accuracy, Algorithm};
use mixtrace_common::network::Lengths;
use mixtrace_common::simulate::Observation;

use crate::support::{Case, experiment, observe, small_case};
use crate::{Coverage, exact_row, posterior, row, total_variation};

#[derive(Debug, Default)]
struct Record {
    bounds: Coverage,
    intervals: Coverage,
    labels: Coverage,
    /// The sums over messages of the errors, and of their bounds.
    error: f64,
    bound: f64,
}

/// Compares propagation on 500 random cases with brute force, after `distort` has changed its model.
fn record(distort: impl Fn(&mut Observation)) -> Record {
    let mut record = Record::default();
    for seed in 0..500 {
        let Case { mut observation, exact, text, .. } = small_case(seed);
        let model = observation.model.clone();
        distort(&mut observation);
        let found = posterior(&observation, Method::Propagation, None);
        assert!(found.converged(), "{text}");
        for (position, (input, sender)) in observation.trace.inputs().enumerate() {
            let truth = exact_row(&exact, input);
            let class = found.inputs().of(input);
            let error = total_variation(&row(&found, input), &truth);
            record.bounds.add(error <= found.bound(class));
            (record.error, record.bound) = (record.error + error, record.bound + found.bound(class));
            if let Some(label) = found.noncompliance(input) {
                let truth = exact.noncompliant.get(&input).copied().unwrap_or(0.0);
                record.labels.add((label.value - truth).abs() <= found.bound(class));
            }

            let profile = &model.profiles[model.choices(position, sender).profile as usize];
            let share =
                |output: u32| profile.real_given(observation.trace.links[output as usize].to.user().unwrap());
            let real: Vec<f64> =
                truth.iter().map(|(&output, p)| p * share(output)).filter(|&p| p > 0.0).collect();
            let total: f64 = real.iter().sum();
            if total > 1e-6 {
                let bits: f64 = real.iter().map(|p| -p / total * libm::log2(p / total)).sum();
                let [low, high] = found.anonymity(class).link.interval();
                record.intervals.add((low - 1e-9..=high).contains(&bits));
            }
        }
    }
    record
}

#[test]
fn bounds_and_intervals_cover_brute_force() {
    let record = record(|_| {});
    println!("{record:?}");
    assert!(record.bounds.claims > 2_000 && record.labels.claims > 300, "{record:?}");
    assert!(
        [record.bounds, record.intervals, record.labels].iter().all(|own| own.share() >= 0.95),
        "{record:?}"
    );
    // Bounds of 1 would cover too.
    let messages = f64::from(record.bounds.claims);
    assert!(record.error / messages < 0.02 && record.bound / messages < 0.12, "{record:?}");
}

#[test]
fn they_do_not_cover_for_a_wrong_model() {
    let record = record(|observation| {
        for routes in observation.model.routes.iter_mut().filter(|routes| !routes.lengths.exactly.is_empty())
        {
            let odd_ones = (0..)
                .zip(&routes.lengths.exactly)
                .map(|(hops, weight)| weight * f64::from(1 + 29 * (hops % 2)));
            routes.lengths = Lengths::new(&odd_ones.collect::<Vec<_>>()).unwrap();
        }
        let profiles = observation.model.profiles.iter_mut();
        profiles
            .for_each(|profile| profile.contacts.iter_mut().step_by(2).for_each(|contact| contact.1 *= 0.05));
    });
    assert!(record.bounds.share() < 0.9, "{record:?}");
}

#[test]
fn it_is_the_forward_rule_where_that_is_exact() {
    for mix in
        ["'poisson', mean_delay = 0.4", "'threshold', threshold = 3", "'pool', threshold = 2, leave = 0.5"]
    {
        let text = format!(
            "kind = 'infer'\nnetwork = {{ layers = [2, 1, 3], mix = {{ kind = {mix} }} }}\ntraffic = {{ messages = 200, rate = 5 }}"
        );
        let observation = observe(&experiment(&text)).unwrap();
        let [exact, found] =
            [Method::Auto, Method::Propagation].map(|method| posterior(&observation, method, None));
        assert_eq!((exact.algorithm, found.accuracy), (Algorithm::Forward, Accuracy::Approximate));
        for (input, _) in observation.trace.inputs() {
            assert!(total_variation(&row(&found, input), &row(&exact, input)) < 1e-4, "{mix}, input {input}");
        }
    }
}
