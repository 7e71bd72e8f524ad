//! Stated errors are true: 95% intervals cover the exact value about 95% of the time.

use mixtrace_common::experiment::Method;
use mixtrace_common::inference::{Accuracy, Entropy};
use mixtrace_common::kinds::{self, Findings, infer::Distribution};
use mixtrace_common::table::MemoryTables;

use crate::support::{experiment, observe};
use crate::{links, posterior, sampler};

const SEEDS: u64 = 40;

/// For links and for entropies, the share that each seed's intervals cover when scaled by 1 and by 1/2.
fn coverage(network: &str) -> [[Vec<f64>; 2]; 2] {
    let observation = observe(&experiment(&format!("kind = \"infer\"\n{network}"))).unwrap();
    let exact = posterior(&observation, &sampler(Method::Auto, 0.0005), 0);
    assert_eq!(exact.accuracy, Accuracy::Exact);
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

/// Wide mixes, in which a message may be any of some hundreds of outputs.
const WIDE: &str = "kind = 'infer'
    network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 1 } }
    traffic = { senders = 20, rate = 40, messages = 200 }";

#[test]
fn intervals_of_both_entropies_cover_when_most_links_are_rarely_seen() {
    let observation = observe(&experiment(WIDE)).unwrap();
    let exact = posterior(&observation, &sampler(Method::Auto, 0.005), 0);
    let mut gaps: [Vec<f64>; 2] = Default::default();
    for seed in 0..8 {
        let found = posterior(&observation, &sampler(Method::Sampler, 0.05), seed);
        for class in (0..found.inputs().len()).filter(|&class| exact.anonymity(class).delivered > 0.2) {
            let [own, right]: [Entropy; 2] = [&found, &exact].map(|one| one.anonymity(class).link);
            gaps[0].push((own.bits - right.bits).abs() / f64::from(own.margin));
            gaps[1].push((own.min_entropy() - right.min_entropy()).abs() / f64::from(own.min_margin));
        }
    }
    // With about 800 intervals, 92% is four standard errors below 95%.
    for gaps in gaps {
        let covered = |scale| gaps.iter().filter(|&&gap| gap <= scale).count() as f64 / gaps.len() as f64;
        assert!(covered(1.0) > 0.92 && covered(0.5) < 0.92, "{} and {}", covered(1.0), covered(0.5));
    }
}

fn entropies(text: &str) -> Distribution {
    let mut analysis = kinds::plan(&experiment(text)).unwrap();
    kinds::complete(analysis.as_mut()).unwrap();
    let Some(Findings::Infer(findings)) = analysis.finish(&mut MemoryTables::default()).unwrap() else {
        panic!("{text}")
    };
    findings.anonymity.unwrap()
}

/// The errors of the sampler's mean entropy in units of those stated, and of its mean min-entropy in bits.
fn errors_of_means(network: &str, reference: &str, precision: f64) -> Vec<[f64; 2]> {
    let errors = (0..12).map(|seed| {
        let right = entropies(&format!("seed = {seed}\nsampler = {{ {reference} }}\n{network}"));
        let own = entropies(&format!(
            "seed = {seed}\nsampler = {{ method = 'sampler', precision = {precision} }}\n{network}"
        ));
        [
            (own.mean - right.mean) / libm::hypot(own.error, right.error),
            own.mean_min_entropy - right.mean_min_entropy,
        ]
    });
    errors.collect()
}

/// Whether 12 standard normal numbers could have these squares: each limit is passed once in a thousand times.
fn are_standard(errors: &[[f64; 2]]) -> bool {
    println!("{errors:.2?}");
    errors.iter().map(|error| error[0] * error[0]).sum::<f64>() < 32.9
}

#[test]
fn the_error_of_a_mean_entropy_includes_its_bias() {
    for precision in [0.1, 0.01] {
        let errors = errors_of_means(WIDE, "", precision);
        assert!(are_standard(&errors));
        assert!(errors.iter().all(|error| error[1].abs() < 0.1));
    }
}

#[test]
fn the_error_of_a_mean_entropy_covers_for_real_messages_among_loops() {
    let loops = "kind = 'infer'
        network = { layers = [2], mix = { kind = 'poisson', mean_delay = 1 } }
        traffic = { senders = 30, rate = 4, messages = 6, cover.loop = 4 }";
    assert!(are_standard(&errors_of_means(loops, "method = 'sampler', precision = 0.015", 0.05)));
}
