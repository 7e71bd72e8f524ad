//! Inference against independent answers.

mod censored;
mod coverage;
mod deployed;
mod enumeration;
mod golden;
mod impossible;
mod large;
mod long;
mod messages;
mod open;
mod parts;
mod portions;
mod runs;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod vectors;

use std::collections::BTreeMap;

use mixtrace_common::Seed;
use mixtrace_common::experiment::{Method, Sampler};
use mixtrace_common::inference::{Estimate, Posterior, infer};
use mixtrace_common::simulate::Observation;
use mixtrace_common::trace::LinkId;

/// By input and output, `None` being "still inside".
type Links<T> = BTreeMap<(LinkId, Option<LinkId>), T>;

fn sampler(method: Method, precision: f64) -> Sampler {
    Sampler { method, precision: Some(precision), ..Sampler::default() }
}

#[track_caller]
fn posterior(observation: &Observation, sampler: &Sampler, seed: u64) -> Posterior {
    infer(&observation.trace, &observation.model, sampler, Seed::new(seed)).unwrap()
}

/// Every link that is not 0.
fn links(posterior: &Posterior) -> Links<Estimate> {
    let mut links = Links::new();
    for class in 0..posterior.inputs().len() {
        let mut ends = vec![(None, posterior.inside(class))];
        for (outputs, p) in posterior.row(class) {
            ends.extend(posterior.outputs().members(outputs).iter().map(|&output| (Some(output), p)));
        }
        for &input in posterior.inputs().members(class) {
            links.extend(ends.iter().filter(|end| end.1.value > 0.0).map(|&(end, p)| ((input, end), p)));
        }
    }
    links
}

/// The estimate and the exact value of everything that either table has.
fn paired<K: Ord + Copy>(found: &BTreeMap<K, Estimate>, exact: &BTreeMap<K, f64>) -> Vec<(Estimate, f64)> {
    let keys: std::collections::BTreeSet<_> = found.keys().chain(exact.keys()).collect();
    let pair = |key| (found.get(key).copied().unwrap_or_default(), exact.get(key).copied().unwrap_or(0.0));
    keys.into_iter().map(pair).collect()
}

fn largest_gap(found: &Links<Estimate>, exact: &Links<f64>) -> f64 {
    paired(found, exact).iter().map(|(found, exact)| (found.value - exact).abs()).fold(0.0, f64::max)
}

/// Whether `found` is within 6 standard errors of `exact`, which chance fails once in 100,000 times. An
/// event too rare for its error to be known is allowed 20 hits in all the samples.
fn agrees(posterior: &Posterior, found: Estimate, exact: f64) -> bool {
    let rare = posterior.convergence.as_ref().map_or(1e-8, |convergence| 20.0 / convergence.samples as f64);
    (found.value - exact).abs() <= 6.0 * found.error() + rare
}

fn entropy(weights: impl Iterator<Item = f64> + Clone) -> f64 {
    let total: f64 = weights.clone().sum();
    weights.filter(|&weight| weight > 0.0).map(|weight| -weight / total * libm::log2(weight / total)).sum()
}
