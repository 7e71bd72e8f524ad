//! Averages are those of the steady state, or say that they are not.

use mixtrace_common::experiment::Sampler;
use mixtrace_common::simulate::{Observation, Scenario};
use mixtrace_common::{Seed, inference};

use crate::folder::{Folder, assert_refused, inference as experiment};
use crate::simulator::{LOOPIX, simulated};

/// The mean entropy over outputs of the measured messages.
pub(crate) fn mean_entropy(Observation { trace, model, measured, .. }: &Observation) -> f64 {
    let posterior = inference::infer(trace, model, &Sampler::default(), Seed::new(1)).unwrap();
    let inputs = trace.inputs().zip(measured).filter(|(_, measured)| **measured);
    let bits: Vec<_> =
        inputs.map(|((input, _), _)| posterior.anonymity(posterior.inputs().of(input)).link.bits).collect();
    bits.iter().sum::<f64>() / bits.len() as f64
}

#[test]
fn a_short_duration_gives_the_entropy_of_the_steady_state() {
    // A message leaves at the departures of a Poisson process with an exponential delay. That has
    // log2(e × rate × delay) bits, with a standard error of 0.03 from the number that the mix holds.
    let keys = "network = { mixes = 1, mix = { kind = 'poisson', mean_delay = 10 } }|traffic.rate = 20";
    let steady = libm::log2(std::f64::consts::E * 200.0);
    let short = simulated(&format!("{keys}|traffic.duration = 20"));
    assert!((mean_entropy(&short) - steady).abs() < 0.15, "{}", mean_entropy(&short));
    assert!(
        short.summary.lead.is_some()
            && short.summary.caveats().is_empty()
            && short.summary.warning().is_none()
    );
    let cold = simulated(&format!("{keys}|traffic.duration = 20|traffic.warm_up = 0"));
    assert!(mean_entropy(&cold) < steady - 1.0 && cold.summary.caveats() == ["no steady state"]);
}

#[test]
fn the_end_of_a_run_cuts_off_no_latency() {
    let keys = "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 30 } }|traffic = { rate = 100, duration = 60 }";
    for keys in [keys.to_owned(), keys.replace("60 }", "60, warm_up = 0 }")] {
        let summary = simulated(&keys).summary;
        // Quantiles of Gamma(3), and four standard errors at 6,000 messages.
        let latency = summary.latency.unwrap();
        assert!(
            (latency.p50 / 30.0 - 2.674).abs() < 0.11 && (latency.p99 / 30.0 - 8.406).abs() < 0.66,
            "{summary:?}"
        );
        assert!((summary.measured as f64 - 6000.0).abs() < 310.0, "{summary:?}");
    }
    let batches =
        "network = { layers = [2, 2], mix = { kind = 'threshold', threshold = 50 } }|traffic.rate = 1";
    assert!(simulated(&format!("{batches}|traffic.duration = 100")).summary.latency.is_some());
    let stuck = simulated(&format!("{batches}|traffic.messages = 230")).summary;
    assert!(stuck.latency.is_none() && stuck.to_string().contains("waiting for a flush"), "{stuck}");
}

#[test]
fn a_short_log_says_so() {
    let summary = Folder::with(&[("log.csv", "sender,receiver,time|a,x,0|b,y,0.1|a,y,0.3")])
        .observe(&format!("{LOOPIX}|traffic.log = 'log.csv'"))
        .unwrap()
        .summary;
    assert!(summary.caveats() == ["no steady state"] && summary.warning().unwrap().contains("too short"));
}

#[test]
fn the_size_is_known_before_simulating() {
    let pool = "network = { layers = [2, 2], mix = { kind = 'pool', threshold = 10, leave = 0.5 } }";
    let cases = [
        (format!("{LOOPIX}|traffic = {{ rate = 300, duration = 20 }}"), 20.0),
        (
            format!(
                "{LOOPIX}|traffic = {{ rate = 30, duration = 20, senders = 30, clients = {{ slots = 8, loop = 2 }} }}"
            ),
            20.0,
        ),
        (
            format!(
                "{LOOPIX}|network.dummies = {{ rate = 50, until = 'loop' }}|traffic = {{ rate = 300, duration = 40 }}"
            ),
            20.0,
        ),
        (format!("{pool}|traffic = {{ messages = 3000, senders = 9, cover.drop = 1 }}"), 14.5),
    ];
    for (keys, held) in cases {
        let (size, summary) = (Scenario::load(&experiment(&keys)).unwrap().size(), simulated(&keys).summary);
        // Four standard errors of a count of 6,000, and the links that come after the end.
        assert!((size.messages as f64 / summary.messages as f64 - 1.0).abs() < 0.052, "{size:?} {summary:?}");
        assert!((size.links as f64 / summary.links as f64 - 1.0).abs() < 0.08, "{size:?} {summary:?}");
        assert!((size.held - held).abs() < 1e-6, "{size:?}");
    }
    assert_refused(
        mixtrace_common::simulate::observe(&experiment(&format!("{LOOPIX}|traffic.messages = 49000000"))),
        &["GB"],
    );
    let slow = "network = { layers = [1], mix = { kind = 'poisson', mean_delay = '1d' } }|traffic = { rate = 100, duration = 1 }";
    assert_refused(mixtrace_common::simulate::observe(&experiment(slow)), &["GB", "steady state"]);
}

#[test]
fn a_corrupt_fraction_shows_the_mixes_that_it_gives() {
    let summary = |share: f64| {
        Folder::with(&[])
            .observe(&format!("{LOOPIX}|network.corrupt = {share}|traffic.messages = 50"))
            .map(|seen| seen.summary)
    };
    assert_refused(summary(0.05), &["network.corrupt", "9 mixes rounds to none"]);
    let one = summary(0.15).unwrap();
    assert_eq!(one.caveats(), ["1 of 9 mixes corrupt"]);
    assert!(one.to_string().contains(&format!("corrupt ({})", one.corrupt_names[0])), "{one}");
    assert!(summary(0.0).unwrap().caveats().is_empty());
}
