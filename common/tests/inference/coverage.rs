//! Stated errors are true: 95% intervals cover the exact value about 95% of the time.

use mixtrace_common::experiment::Method;
use mixtrace_common::inference::Algorithm;

use crate::support::{experiment, observe};
use crate::{links, posterior, sampler};

const SEEDS: u64 = 40;

/// For links and for entropies, the share that each seed's intervals cover when scaled by 1 and by 1/2.
fn coverage(network: &str) -> [[Vec<f64>; 2]; 2] {
    let observation = observe(&experiment(&format!("kind = \"infer\"\n{network}"))).unwrap();
    let exact = posterior(&observation, &sampler(Method::Auto, 0.0005), 0);
    assert_ne!(exact.algorithm, Algorithm::Sampler);
    let exact_links = links(&exact);
    let mut shares: [[Vec<f64>; 2]; 2] = Default::default();
    for seed in 0..SEEDS {
        let found = posterior(&observation, &sampler(Method::Sampler, 0.01), seed);
        let found_links = links(&found);
        let uncertain = exact_links.iter().filter(|(_, p)| (0.002..0.998).contains(&p.value));
        let links: Vec<_> = uncertain
            .map(|(link, p)| (found_links[link].value - p.value, 1.96 * found_links[link].error()))
            .collect();
        let entropies: Vec<_> = (0..found.inputs().len())
            .map(|class| (found.anonymity(class).link, exact.anonymity(class).link))
            .map(|(found, exact)| (found.bits - exact.bits, f64::from(found.margin)))
            .collect();
        for (shares, mut gaps) in shares.iter_mut().zip([links, entropies]) {
            // What every sample gets exactly right says nothing about the intervals.
            gaps.retain(|(gap, _)| gap.abs() > 1e-9);
            for (shares, scale) in shares.iter_mut().zip([1.0, 0.5]) {
                let covered = gaps.iter().filter(|(gap, margin)| gap.abs() <= scale * margin).count();
                shares.push(covered as f64 / gaps.len() as f64);
            }
        }
    }
    shares
}

/// Whether `shares` average 95% within 3.5 of their standard errors, or up to 2 points more.
fn is_nominal(shares: &[f64]) -> bool {
    let n = shares.len() as f64;
    let mean = shares.iter().sum::<f64>() / n;
    let error =
        (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / (n * (n - 1.0))).sqrt();
    println!("coverage {mean:.4} ± {error:.4}");
    (0.95 - 3.5 * error..0.97 + 3.5 * error).contains(&mean)
}

fn check(network: &str) {
    for [stated, halved] in coverage(network) {
        assert!(is_nominal(&stated));
        assert!(!is_nominal(&halved));
    }
}

#[test]
fn intervals_cover_in_a_free_route_network() {
    check("network = { mixes = 3, mix = { kind = \"threshold\", threshold = 3 } }\ntraffic.messages = 50");
}

#[test]
fn intervals_cover_where_only_excursions_connect_the_states() {
    check(
        "network = { mixes = 4, mix = { kind = \"threshold\", threshold = 3 } }\nrouting.length = { min = 3, max = 3 }\ntraffic.messages = 60",
    );
}

#[test]
fn intervals_cover_with_poisson_mixes() {
    check(
        "network = { layers = [2, 2], mix = { kind = \"poisson\", mean_delay = 4 } }\ntraffic.messages = 60",
    );
}
