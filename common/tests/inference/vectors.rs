//! Traces whose posteriors another program enumerated.

use mixtrace_common::Seed;
use mixtrace_common::experiment::{Method, Sampler};
use mixtrace_common::inference::{Algorithm, forward_rule};

use crate::support::{observe, vectors};
use crate::{largest_gap, links, posterior, sampler};

/// Five times the default precision.
const TOLERANCE: f64 = 0.025;

#[test]
fn the_default_is_right_on_every_vector() {
    for vector in vectors() {
        let found = posterior(&observe(&vector.experiment).unwrap(), &Sampler::default(), 1);
        let gap = largest_gap(&links(&found), &vector.expected);
        let tolerance = if found.algorithm == Algorithm::Exact { 1e-8 } else { TOLERANCE };
        assert!(found.converged() && gap < tolerance, "{}: off by {gap}", vector.name);
    }
}

#[test]
fn the_sampler_is_right_on_every_vector() {
    for vector in vectors() {
        let observation = observe(&vector.experiment).unwrap();
        for seed in 0..5 {
            let found = posterior(&observation, &sampler(Method::Sampler, 0.005), seed);
            let gap = largest_gap(&links(&found), &vector.expected);
            assert!(found.converged() && gap < TOLERANCE, "{}, seed {seed}: off by {gap}", vector.name);
        }
    }
}

#[test]
fn the_papers_sampler_is_right_only_where_swaps_connect_the_states() {
    let paper =
        Sampler { method: Method::Paper, iterations: Some(200), samples: Some(12_000), ..Sampler::default() };
    for vector in vectors() {
        let found = posterior(&observe(&vector.experiment).unwrap(), &paper, 1);
        let gap = largest_gap(&links(&found), &vector.expected);
        let expected = if vector.name.starts_with("split") { gap > 0.2 } else { gap < TOLERANCE };
        assert!(expected, "{}: off by {gap}", vector.name);
    }
}

#[test]
fn a_model_that_ignores_routes_fails_every_vector() {
    for vector in vectors() {
        let trace = observe(&vector.experiment).unwrap().trace;
        let found = forward_rule(&trace, &Sampler::default(), Seed::new(1)).unwrap();
        assert!(largest_gap(&links(&found), &vector.expected) > TOLERANCE, "{}", vector.name);
    }
}
