//! What is not stated is estimated, and the answer is then as good as if it had been.

use mixtrace_common::experiment::Until;
use mixtrace_common::trace::{Builder, Estimates, Passages};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::follow::{follow, score};
use crate::generate::{POISSON, POOL, Setup, THRESHOLD, TIMED, UNIFORM};

/// The estimates from a capture of which nothing is stated. Its entropy must agree with the log score.
#[track_caller]
fn estimated(setup: Setup) -> Estimates {
    let capture = setup.capture(1);
    let trace = capture.trace("").unwrap();
    let estimates = trace.estimates.clone();
    let score = score([(capture, trace)], 600);
    assert!(score.gap.abs() < 0.1 + 3.0 * score.error, "{score:?} {estimates}");
    estimates
}

/// Asserts that a share found in `count` trials is within four standard errors.
#[track_caller]
fn assert_share(found: Option<f64>, right: f64, count: f64) {
    assert!((found.unwrap() - right).abs() < 4.0 * (right / count).sqrt(), "{found:?}");
}

#[test]
fn the_start_and_the_loss_are_found_for_every_kind_of_mix() {
    for mix in [POISSON, UNIFORM, THRESHOLD, POOL, TIMED] {
        let running = estimated(Setup { mix, lead: 3.1, ..Setup::default() });
        assert_eq!(running, Estimates { running: true, ..Estimates::default() }, "{mix}");
        let lossy = estimated(Setup { mix, loss: 0.03, ..Setup::default() });
        assert!(!lossy.running, "{mix}");
        assert_share(lossy.loss, 0.03, 9000.0);
    }
    let edges = estimated(Setup { edges: true, loss: 0.03, lead: 3.0, ..Setup::default() });
    assert!(edges.running);
    assert_share(edges.loss, 0.03, 9000.0);
}

#[test]
fn one_missing_row_leaves_the_entropy_as_it_was() {
    let setup = Setup { rate: 6.0, duration: 200.0, ..Setup::default() };
    let entropy = |missing: Option<usize>| {
        let mut capture = setup.capture(2);
        missing.into_iter().for_each(|row| _ = capture.rows.remove(row));
        let trace = capture.trace("").unwrap();
        assert_eq!(
            (trace.weights.is_some(), trace.estimates != Estimates::default()),
            (missing.is_some(), missing.is_some())
        );
        score([(capture, trace)], usize::MAX).entropy
    };
    let complete = entropy(None);
    for row in 1000..1004 {
        assert!((entropy(Some(row)) - complete).abs() < 0.02);
    }
}

#[test]
fn rows_that_were_missed_or_doubled_are_found() {
    let sparse = Setup { rate: 20.0, duration: 150.0, ..Setup::default() };
    // The wander of 6 balances over 16 stretches gives the share to about a fifth.
    assert!((0.008..0.036).contains(&estimated(Setup { missed: 0.02, ..sparse.clone() }).missed.unwrap()));
    assert_share(estimated(Setup { mix: THRESHOLD, missed: 0.01, ..sparse.clone() }).missed, 0.01, 4500.0);
    assert_share(
        Some(estimated(Setup { doubled: 0.01, ..sparse }).doubled as f64 / 12_000.0),
        0.01,
        12_000.0,
    );
}

#[test]
fn latency_jitter_and_clocks_are_found() {
    let sparse = Setup { rate: 20.0, duration: 150.0, ..Setup::default() };
    // A twentieth of the mean delay is worth 0.07 bits.
    let near = |found: f64, right: f64| assert!((found - right).abs() < 0.005, "{found}");
    for mix in [POISSON, UNIFORM, POOL, TIMED] {
        let (least, most) = estimated(Setup { mix, latency: 0.05, ..sparse.clone() }).latency.unwrap();
        [least, most].into_iter().for_each(|latency| near(latency, 0.05));
    }
    near(estimated(Setup { latency: 5.0, ..sparse.clone() }).latency.unwrap().0, 5.0);
    let (least, most) = estimated(Setup { latency: 0.02, distance: 0.2, ..sparse.clone() }).latency.unwrap();
    assert!(least < 0.04 && most > 0.2, "{least} {most}");
    near(estimated(Setup { mix: THRESHOLD, distance: 0.1, ..sparse.clone() }).latency.unwrap().1, 0.1);
    let offsets = estimated(Setup { mix: POOL, offset: (2, -0.02), ..sparse.clone() }).offsets;
    assert_eq!(offsets[0].0, "M2");
    near(offsets[0].1, -0.02);
    assert!((estimated(Setup { jitter: 0.1, ..sparse.clone() }).jitter.unwrap() - 0.1).abs() < 0.02);
    for ahead in [0.005, -0.04] {
        let offsets = estimated(Setup { offset: (2, ahead), ..sparse.clone() }).offsets;
        let of = |mix: &str| offsets.iter().find(|offset| offset.0 == mix).map_or(0.0, |offset| offset.1);
        assert!(((of("M2") - of("M3")) / ahead - 1.0).abs() < 0.4, "{offsets:?}");
    }
}

#[test]
fn dummies_are_found_with_where_they_end() {
    for until in [Until::Next, Until::Last, Until::Loop] {
        let dummies = estimated(Setup { dummies: Some((10.0, until)), duration: 30.0, ..Setup::default() })
            .dummies
            .unwrap();
        assert_eq!(dummies.until, until);
        assert!((dummies.rate - 10.0).abs() < 4.0 * (10.0f64 / 60.0).sqrt(), "{dummies:?}");
    }
}

#[test]
fn any_links_give_sound_passages_or_a_refusal() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..600 {
        let mix = [POISSON, UNIFORM, THRESHOLD, POOL, TIMED][rng.random_range(0..5)];
        let keys = ["", "", "loss = 0.2", "latency = 0.1", "jitter = 0.1", "dummies.rate = 3"]
            [rng.random_range(0..6)];
        let Ok(mut builder) =
            Builder::new(&Setup { mix, layers: vec![1, 2], ..Setup::default() }.network(keys))
        else {
            continue;
        };
        let (step, mut time) =
            ([0.0, 1e-9, 0.01, 0.1, 1e6][rng.random_range(0..5)], [0.0, -3.0, 1.7e9][rng.random_range(0..3)]);
        for _ in 0..rng.random_range(1..300) {
            time += step * rng.random::<f64>().powi(3) * f64::from(rng.random_bool(0.7));
            let (from, to) = [("a", "M0"), ("b", "M0"), ("M0", "M1"), ("M0", "M2"), ("M1", "x"), ("M2", "x")]
                [rng.random_range(0..6)];
            builder.link(time, from, to);
        }
        match builder.build() {
            Err(error) => assert!(error.is_bad_input()),
            Ok(trace) => {
                let passages = Passages::of(&trace);
                for (input, _) in trace.inputs().step_by(10) {
                    assert!(
                        follow(&trace, &passages, input)
                            .values()
                            .all(|chance| (0.0..=1.000_001).contains(chance))
                    );
                }
                accepted += 1;
            }
        }
    }
    assert!(accepted > 30, "{accepted}");
}
