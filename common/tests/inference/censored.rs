//! Captures of a running network that end before their messages have left.

use std::fmt::Write;

use mixtrace_common::finding::Finding;
use mixtrace_common::kinds::infer::Findings;
use mixtrace_common::simulate::observe;

use crate::runs::{number, run, total};
use crate::support::experiment;

/// The steady state of a long simulation, what a `window` of it gives, and that window's mean over its rows.
fn whole_and_cut(network: &str, seed: u64, window: std::ops::Range<f64>) -> (f64, Findings, f64) {
    let network = format!("kind = 'infer'\nseed = {seed}\nnetwork = {{ {network} }}\nfocus.rows = 1");
    let whole = experiment(&format!("{network}\ntraffic = {{ rate = 1, messages = 8000 }}"));
    let trace = observe(&whole).unwrap().trace;
    let mut rows = String::from("time,from,to\n");
    for (link, time) in (0..).zip(&trace.sent).filter(|link| window.contains(link.1)) {
        let (from, to) = trace.ends(link);
        writeln!(rows, "{time},{from},{to}").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, rows).unwrap();
    let cut = experiment(&format!("{network}\ntraffic.trace = {:?}", file.path()));
    let (findings, tables) = run(&cut);
    let rows = &tables["anonymity.csv"];
    let delivered = rows.iter().filter(|row| number(row, "delivered") > 0.0);
    let seen: f64 = delivered.map(|row| number(row, "delivered") * number(row, "entropy")).sum();
    (run(&whole).0.anonymity.unwrap().mean, findings, seen / total(rows, "delivered"))
}

#[test]
fn a_short_capture_gives_the_entropy_of_the_running_network() {
    // One capture differs from the long run by about 0.04 bits, so the mean of four by 0.02.
    for network in [
        "layers = [1], mix = { kind = 'pool', threshold = 20, leave = 0.1 }",
        "layers = [1, 1, 1], mix = { kind = 'poisson', mean_delay = 70 }",
    ] {
        let (mut miss, mut uncorrected) = (0.0, 0.0);
        for seed in 1..=4 {
            let (steady, findings, seen) = whole_and_cut(network, seed, 3000.0..3600.0);
            assert!(findings.caveats().contains(&"extrapolated".to_owned()), "{findings}");
            miss += (findings.anonymity.unwrap().mean - steady) / 4.0;
            uncorrected += (seen - steady) / 4.0;
        }
        assert!(miss.abs() < 0.1, "{network}: {miss}");
        assert!(uncorrected < -0.2, "{network}: {uncorrected}");
    }
}

#[test]
fn nothing_is_extrapolated_from_messages_that_mostly_stay_inside() {
    let pool = "layers = [1], mix = { kind = 'pool', threshold = 20, leave = 0.1 }";
    let (_, findings, seen) = whole_and_cut(pool, 1, 3000.0..3250.0);
    assert!(findings.caveats().contains(&"no steady state".to_owned()), "{findings}");
    assert!((findings.anonymity.unwrap().mean - seen).abs() < 1e-9);
}
