//! The passages of open traces, against exact sums and against the truth.

use mixtrace_common::experiment::Until;
use mixtrace_common::trace::{Conditions, Passages};

use crate::exact;
use crate::follow::{distance, follow, score};
use crate::generate::{POISSON, POOL, Setup, THRESHOLD, TIMED, UNIFORM};

/// For each input of a few small captures, its total variation from the exact posterior and the bound on that.
fn errors(setup: &Setup, traces: u64) -> Vec<(f64, f64)> {
    let mut errors = Vec::new();
    for trace in (0..traces).filter_map(|seed| setup.capture(seed).stated("").ok()) {
        let passages = Passages::of(&trace);
        for (input, exact) in exact::posterior(&trace, 600).unwrap_or_default() {
            errors.push((distance(&exact, &follow(&trace, &passages, input)), passages.error(input)));
        }
    }
    assert!(errors.len() >= 20, "{}", errors.len());
    errors
}

#[test]
fn small_traces_of_poisson_mixes_are_exact() {
    let setup = Setup {
        layers: vec![1, 2],
        rate: 8.0,
        duration: 0.5,
        loss: 0.2,
        lead: 2.0,
        latency: 0.02,
        ..Setup::default()
    };
    assert!(errors(&setup, 25).iter().all(|&(error, bound)| error < 1e-4 && bound == 0.0));
}

#[test]
fn approximations_stay_within_their_bound() {
    let one = Setup { layers: vec![1], rate: 10.0, duration: 2.0, ..Setup::default() };
    let dummies = |layers, until| Setup {
        layers,
        rate: 8.0,
        duration: 0.5,
        dummies: Some((4.0, until)),
        ..Setup::default()
    };
    let setups = [
        Setup { mix: UNIFORM, loss: 0.1, lead: 2.0, ..one.clone() },
        Setup { jitter: 0.1, ..one.clone() },
        Setup { layers: vec![1; 3], edges: true, rate: 4.0, ..one },
        dummies(vec![2, 2], Until::Next),
        dummies(vec![1; 3], Until::Last),
        dummies(vec![1; 2], Until::Loop),
    ];
    for (index, setup) in setups.iter().enumerate() {
        let errors = errors(setup, if setup.dummies.is_some() { 25 } else { 10 });
        let count = errors.len() as f64;
        let mean = errors.iter().map(|error| error.0).sum::<f64>() / count;
        let covered = errors.iter().filter(|(error, bound)| *error <= bound + 1e-3).count() as f64 / count;
        println!("{index}: mean total variation {mean:.3}, within the bound {covered:.2}");
        assert!(mean < 0.05 && covered > 0.9, "{index}: {mean} {covered}");
    }
}

#[test]
fn the_chain_of_a_long_trace_is_within_its_bound_of_the_exact_start() {
    let mut capture =
        Setup { layers: vec![1], rate: 30.0, duration: 400.0, loss: 0.05, lead: 2.0, ..Setup::default() }
            .capture(1);
    let long = capture.stated("").unwrap();
    capture.rows.retain(|row| row.time < 20.0);
    capture.setup.duration = 20.0;
    let short = capture.stated("").unwrap();
    let (chain, exact) = (Passages::of(&long), Passages::of(&short));
    assert!(chain.approximate && !exact.approximate);
    let error = |(input, _)| {
        (distance(&follow(&short, &exact, input), &follow(&long, &chain, input)), chain.error(input))
    };
    let errors: Vec<_> = short.inputs().take(400).map(error).collect();
    assert!(errors.iter().map(|error| error.0).sum::<f64>() < 0.01 * 400.0);
    assert!(errors.iter().filter(|(error, bound)| *error > bound + 1e-3).count() < 20);
}

#[test]
fn entropy_is_the_log_score_unless_a_feature_is_left_out() {
    let short =
        Setup { layers: vec![2, 2], rate: 40.0, duration: 1.5, loss: 0.15, lead: 3.1, ..Setup::default() };
    let corrupt = "corrupt = ['M0', 'M3']";
    let dummies = Setup { layers: vec![2, 1, 2], dummies: Some((10.0, Until::Last)), ..short.clone() };
    let mut setups =
        [POISSON, UNIFORM, THRESHOLD, POOL, TIMED].map(|mix| (Setup { mix, ..short.clone() }, "")).to_vec();
    setups.extend([(short.clone(), corrupt), (dummies.clone(), ""), (dummies, "corrupt = ['M2']")]);
    for (index, (setup, keys)) in setups.iter().enumerate() {
        let captures = (0..30).map(|seed| setup.capture(seed));
        let score = score(
            captures
                .filter_map(|capture| Some((capture.stated(keys).ok()?, capture)))
                .map(|(trace, capture)| (capture, trace)),
            100,
        );
        // Packets of one trace are not independent, so the standard error is doubled.
        assert!(score.gap.abs() < 0.03 + 6.0 * score.error && score.bound < 0.5, "{index}: {score:?}");
    }
    // Traces that are too short to contradict a wrong loss.
    let wrong = (0..300).filter_map(|seed| {
        let capture = Setup { duration: 0.3, loss: 0.4, ..short.clone() }.capture(seed);
        let conditions = Conditions { running: Some(true), window: Some(0.0..0.3), rate: Some(40.0) };
        let trace = capture.trace_under("loss = 0.001", conditions).ok()?;
        Some((capture, trace))
    });
    let score = score(wrong, 100);
    assert!(score.gap > 0.03 + 6.0 * score.error, "{score:?}");
}
