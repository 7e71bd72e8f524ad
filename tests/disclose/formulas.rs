//! The predicted errors against the measured ones, on traffic that meets their assumptions.

use mixtrace_common::disclosure::Predictions;
use mixtrace_common::experiment::{Attack, OutputModel};

use crate::support::Sandbox;
use crate::{bursty_messages, evaluate, log_of, mse, run, threshold};

const TRAFFIC: &str = "messages = 150000\nsenders = 60\ncontacts = 15";
const TIMED: &str = "kind = 'timed', period = 50";
const POOL: &str = "kind = 'pool', threshold = 50, leave = 0.5";

/// LSDA's error over sixteen draws, and what was predicted.
struct Measured {
    mse: f64,
    error: f64,
    predicted: Predictions,
}

impl Measured {
    fn new(mix: &str, settings: &str) -> Self {
        let evaluation =
            evaluate(mix, TRAFFIC, &format!("attacks = ['lsda']\nrepeats = 16\ncheckpoints = 1\n{settings}"));
        let last = evaluation.attacks[0].curve.last().unwrap();
        assert!(last.error.unwrap() < 0.025 * last.mse, "too noisy to tell 10%: {last:?}");
        Self { mse: last.mse, error: last.error.unwrap(), predicted: *evaluation.predictions.last().unwrap() }
    }

    /// The closed formulas are approximations.
    fn is_near(&self, formula: Option<f64>) -> bool {
        println!("{formula:?} is {:.3} of {:.5} ± {:.5}", formula.unwrap() / self.mse, self.mse, self.error);
        (formula.unwrap() / self.mse - 1.0).abs() < 0.1
    }

    /// The prediction given the inputs is exact, so only chance separates it from the measure.
    fn is_exactly(&self, prediction: Option<f64>) -> bool {
        self.is_near(prediction) && (prediction.unwrap() - self.mse).abs() < 5.0 * self.error
    }
}

#[test]
fn equation_15_and_the_older_formulas_fit_multinomial_senders() {
    for mix in [&threshold(50), TIMED] {
        let measured = Measured::new(mix, "");
        let Predictions { multinomial, max_variance, old, given_multinomial, given_max_variance, .. } =
            measured.predicted;
        assert!(
            measured.is_near(multinomial) && measured.is_near(old) && measured.is_exactly(given_multinomial)
        );
        assert!(!measured.is_near(max_variance) && !measured.is_exactly(given_max_variance));
    }
}

#[test]
fn equation_17_fits_senders_who_keep_to_one_receiver() {
    for mix in [&threshold(50), TIMED] {
        let measured = Measured::new(mix, "output_model = 'max_variance'");
        let Predictions { multinomial, max_variance, old, given_multinomial, given_max_variance, .. } =
            measured.predicted;
        assert!(measured.is_near(max_variance) && measured.is_exactly(given_max_variance));
        assert!(
            !measured.is_near(multinomial)
                && !measured.is_near(old)
                && !measured.is_exactly(given_multinomial)
        );
    }
}

#[test]
fn the_pool_formula_fits_a_pool_and_no_other_mix() {
    let (pool, batch) = (Measured::new(POOL, ""), Measured::new(&threshold(50), ""));
    assert!(pool.is_near(pool.predicted.pool) && pool.is_exactly(pool.predicted.given_multinomial));
    assert!(!pool.is_near(batch.predicted.old) && !batch.is_near(pool.predicted.pool));
    assert_eq!((pool.predicted.multinomial, batch.predicted.pool), (None, None));

    let bursty = Measured::new(POOL, "output_model = 'max_variance'");
    assert!(bursty.is_exactly(bursty.predicted.given_max_variance));
    assert!(!bursty.is_exactly(bursty.predicted.given_multinomial));
}

#[test]
fn dummies_raise_the_error_as_predicted() {
    let plain = Measured::new(TIMED, "");
    for (mix, dummies) in [(TIMED, "per_round = 1"), (TIMED, "per_message = 2"), (POOL, "per_round = 1")] {
        let padded = Measured::new(mix, &format!("dummies = {{ {dummies} }}"));
        assert!(padded.is_exactly(padded.predicted.given_multinomial));
        assert!(!padded.is_near(plain.predicted.given_multinomial));
        assert_eq!((padded.predicted.multinomial, padded.predicted.pool), (None, None));
    }
}

/// The error at the rounds that were said to be needed is the target, so they are right to that share.
#[test]
fn the_rounds_said_to_be_needed_reach_the_target() {
    let settings = "attacks = ['lsda']\ncheckpoints = 1\ntarget_error = 0.04";
    for (mix, messages, model) in [
        (&*threshold(50), 6000, ""),
        (&*threshold(50), 3000, ""),
        (TIMED, 7000, "output_model = 'max_variance'"),
        (POOL, 25_000, ""),
    ] {
        let run =
            |messages| evaluate(mix, &format!("messages = {messages}"), &format!("{settings}\n{model}"));
        let short = run(messages);
        assert_eq!(short.attacks[0].reached_target, None);
        let ratio = mse(&run(50 * short.rounds_needed.unwrap().expected.unwrap()), Attack::Lsda) / 0.04;
        assert!((0.75..1.33).contains(&ratio), "{ratio} for {mix} after {messages}");
    }
    assert_eq!(evaluate(POOL, "messages = 6000", settings).rounds_needed, None);
}

#[test]
fn a_log_whose_profiles_drift_gets_no_forecast() {
    let steady = bursty_messages(1, 40_000, 60, 40);
    let needed = |messages: &[(usize, usize)]| {
        let sandbox = Sandbox::new();
        sandbox.write("log.csv", log_of(messages));
        let findings = run(
            &sandbox,
            "out",
            &threshold(10),
            "log = 'log.csv'",
            "attacks = ['lsda']\ntarget_error = 0.002",
        );
        findings.evaluation.unwrap().rounds_needed.and_then(|needed| needed.expected)
    };
    let (early, late) = (needed(&steady[..20_000]).unwrap() as f64, needed(&steady).unwrap() as f64);
    assert!((early / late - 1.0).abs() < 1.0 / 3.0, "{early} {late}");
    let drift = |(index, &(sender, receiver)): (usize, &(usize, usize))| {
        if index < 24_000 { (sender, receiver) } else { (sender % 5, receiver) }
    };
    assert_eq!(needed(&steady.iter().enumerate().map(drift).collect::<Vec<_>>()), None);
}

#[test]
fn the_output_model_of_the_traffic_is_recognised() {
    for (name, model, spread) in
        [("multinomial", OutputModel::Multinomial, 1.0), ("max_variance", OutputModel::MaxVariance, 0.0)]
    {
        let settings = format!("attacks = ['background']\noutput_model = '{name}'");
        let behaviour = run(&Sandbox::new(), "out", TIMED, TRAFFIC, &settings).behaviour.unwrap();
        assert_eq!(behaviour.output_model, Some(model));
        // Some 36,000 cases, each with a standard deviation of about 0.4.
        assert!((behaviour.spread.unwrap() - spread).abs() < 0.01, "{:?}", behaviour.spread);
        for bin in behaviour.histogram {
            let error = (bin.model / (3000.0 * 60.0)).sqrt();
            assert!((bin.observed - bin.model).abs() < 5.0 * error + 1e-5, "{bin:?}");
        }
    }
}

#[test]
fn the_stronger_attacks_are_stronger_behind_every_mix() {
    for (mix, settings) in [(TIMED, ""), (POOL, ""), (TIMED, "dummies = { per_round = 0.5 }")] {
        let evaluation = evaluate(mix, "messages = 60000\nsenders = 60\ncontacts = 5", settings);
        let [lsda, constrained, em, sda, background] = Attack::ALL.map(|attack| mse(&evaluation, attack));
        println!("{mix} {settings}: {lsda} {constrained} {em} {sda} {background}");
        assert!(em < lsda / 2.0 && constrained < lsda / 2.0 && lsda < sda && lsda < background);
    }
}
