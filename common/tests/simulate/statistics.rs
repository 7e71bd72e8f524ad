//! The diagnostics against ArviZ 0.23.4, and the distributions against SciPy 1.17.1.

use mixtrace_common::statistics::{beta_quantile, chi_square_tail, ess, normal_quantile, rhat};

/// Autoregressive chains from the minimal standard generator, which is as short in any language.
/// Each chain is `shift` above the last, and with `levels` its values are rounded down into ties.
fn chains((count, draws, correlation, shift, levels): (u32, u32, f64, f64, f64)) -> Vec<Vec<f64>> {
    let mut state = 1u64;
    let chain = |chain| {
        let mut value = 0.0;
        let draw = |_| {
            state = state * 48_271 % 2_147_483_647;
            value = correlation * value + state as f64 / 2_147_483_647.0 - 0.5;
            let shifted = value + shift * f64::from(chain);
            if levels > 0.0 { (shifted * levels).floor() } else { shifted }
        };
        (0..draws).map(draw).collect()
    };
    (0..count).map(chain).collect()
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-8, "{found}, not {expected}");
}

#[test]
fn rhat_and_ess_match_arviz() {
    let cases = [
        ((4, 200, 0.0, 0.0, 0.0), 1.0009215058, 748.40155774),
        ((4, 501, 0.9, 0.0, 0.0), 1.0304344278, 116.50689427),
        ((8, 100, 0.5, 0.2, 0.0), 1.7105007186, 13.38710220),
        ((4, 300, 0.7, 0.0, 1.0), 1.0167388144, 267.44086594),
        ((2, 150, -0.6, 0.0, 0.0), 1.0017882813, 743.13637642),
        ((16, 9, 0.3, 0.0, 0.0), 1.1605577459, 269.72287611),
        ((3, 40, 0.99, 1.0, 2.0), 2.0171498112, 4.92895845),
        ((4, 4, 0.0, 0.0, 0.0), 1.2103309312, 19.26591972),
    ];
    for (shape, expected_rhat, expected_ess) in cases {
        assert_close(rhat(&chains(shape)).unwrap(), expected_rhat);
        assert_close(ess(&chains(shape)).unwrap(), expected_ess);
    }
}

#[test]
fn chains_that_are_stuck_apart_have_infinite_rhat() {
    let stuck = [vec![0.1; 21], vec![0.7; 21], vec![0.1; 21]];
    assert_eq!(rhat(&stuck), Some(f64::INFINITY));
    assert!(ess(&stuck).unwrap() < 10.0);
}

#[test]
fn equal_or_few_draws_have_no_diagnostics() {
    for chains in [vec![vec![2.0; 50]; 4], vec![vec![1.0, 2.0, 3.0]; 4], vec![], vec![vec![f64::NAN; 8]]] {
        assert_eq!((rhat(&chains), ess(&chains)), (None, None));
    }
}

#[test]
fn distributions_match_scipy() {
    let tails = [
        (0.5, 1.0, 4.79500122187e-01),
        (3.84, 1.0, 5.00435212487e-02),
        (10.0, 10.0, 4.40493285065e-01),
        (45.0, 12.0, 1.03050072408e-05),
        (300.0, 100.0, 7.41210085732e-22),
        (10100.0, 10000.0, 2.39015325240e-01),
    ];
    for (statistic, freedom, expected) in tails {
        assert_close(chi_square_tail(statistic, freedom), expected);
    }
    let quantiles = [
        (1.0, 1.0, 0.025, 2.50000000000e-02),
        (1.0, 2001.0, 0.975, 1.84181973256e-03),
        (4.0, 18.0, 0.025, 5.44635681784e-02),
        (4.0, 18.0, 0.975, 3.63423987017e-01),
        (2001.0, 1.0, 0.025, 9.98158180267e-01),
        (300001.0, 700001.0, 0.975, 3.00898945937e-01),
    ];
    for (a, b, p, expected) in quantiles {
        assert_close(beta_quantile(a, b, p), expected);
    }
    for (p, expected) in
        [(1e-12, -7.034483825301), (0.001, -3.090232306168), (0.3, -0.524400512708), (0.975, 1.959963984540)]
    {
        assert_close(normal_quantile(p), expected);
    }
}
