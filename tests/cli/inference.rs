//! Inference from the command line.

use crate::support::{Row, Sandbox, repository, rows};
use crate::words;

const LENGTH_3: &str = r#"kind = "infer"
network = { mixes = 6, mix = { kind = "threshold", threshold = 10 } }
routing.length = { min = 3, max = 3 }
traffic = { messages = 200, senders = 30 }
sampler = { method = "sampler", precision = 0.02 }
"#;

#[test]
fn links_csv_matches_every_vector() {
    let mut inexact = false;
    let sandbox = Sandbox::new();
    for folder in repository("common/tests/vectors").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let (name, file) = (folder.file_name().unwrap().to_str().unwrap(), folder.join("experiment.toml"));
        sandbox.run(&["run", file.to_str().unwrap(), "--out", name]).exits(0);
        let found = sandbox.table(&format!("{name}/links.csv"));
        let expected = rows(&std::fs::read_to_string(folder.join("expected.csv")).unwrap());
        assert_eq!(found.len(), expected.len(), "{name}");
        for row in &expected {
            let same = |other: &&Row| ["input", "output"].iter().all(|end| row.text(end) == other.text(end));
            let found = found.iter().find(same).unwrap();
            let gap = found.number("probability") - row.number("probability");
            // Both files have nine digits.
            let tolerance = if found.text("accuracy") == "exact" { 1e-8 } else { 0.025 };
            assert!(gap.abs() < tolerance, "{name}: {row:?} is off by {gap}");
            inexact |= tolerance > 1e-8 && name != "noncompliant-per-sender";
        }
        assert!(!inexact, "{name} is no longer exact");
    }
}

#[test]
fn check_shows_the_method_of_traffic_that_it_does_not_make() {
    let sandbox = Sandbox::new();
    let network =
        "kind = 'infer'\nnetwork = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 1 } }\n";
    sandbox.write("large.toml", format!("{network}traffic = {{ messages = 2000000, senders = 50 }}\n"));
    let ran = sandbox.run(&words("check large.toml --set sweep.traffic.cover.loop=[0,1]")).exits(0);
    let lines: Vec<_> = ran.stdout.lines().collect();
    assert!(lines[0].contains("2,000,000 packets") && lines[0].contains("forward"), "{ran:?}");
    assert!(lines[1].contains("4,000,000 packets") && lines[1].contains("propagation"), "{ran:?}");
    let longer = "check large.toml --set traffic.messages=20000000";
    assert!(sandbox.run(&words(longer)).exits(0).stdout.contains("in stretches"));
    sandbox.run(&words(&format!("{longer} --set traffic.cover.loop=1"))).refuses(&["traffic", "5 GB"]);
}

#[test]
fn waves_of_chains_give_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    sandbox.write("fixed.toml", LENGTH_3);
    sandbox.run(&words("run fixed.toml --out one --workers 1")).exits(0);
    sandbox.run(&words("run fixed.toml --out three --workers 3")).exits(0);
    sandbox.assert_same_results("one", "three");
    assert_eq!(sandbox.findings("one")["method"], "sampler");
    assert!(sandbox.table("one/links.csv").iter().all(|row| row.number("error") <= 0.02));
}

#[test]
fn chains_that_run_out_of_sweeps_give_status_3() {
    let sandbox = Sandbox::new();
    sandbox.write("fixed.toml", LENGTH_3);
    let ran = sandbox.run(&words("run fixed.toml --out short --set sampler.max_sweeps=20")).exits(3);
    assert!(ran.stdout.contains("NOT CONVERGED"));
    assert!(sandbox.table("short/anonymity.csv").iter().all(|row| row.text("status") == "not_converged"));
}

#[test]
fn a_trace_that_no_assignment_fits_is_refused_at_its_row() {
    // Both messages would have to pass M0 twice.
    let trace = "from,to\nann,M0\nbob,M0\nM0,M1\nM0,M1\nM1,M0\nM1,M0\n";
    let sandbox = Sandbox::new();
    sandbox.write("trace.csv", trace);
    for method in ["auto", "sampler", "paper"] {
        let line =
            format!("infer trace.csv --mixes 3 --threshold 2 --out {method} --set sampler.method={method}");
        sandbox.run(&words(&line)).refuses(&["impossible", "row 5", "round 1 of M1"]);
    }
}
