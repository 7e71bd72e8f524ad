//! Run folders that release 0.1.0 wrote. They must open, whole, in every later release.
//!
//! The archive holds each experiment `NAME.toml`, its inputs and its folder `NAME`. Never write it again.

use std::collections::BTreeMap;
use std::process::Command;

use mixtrace_report::Summary;
use serde_json::Value;

use crate::support::{Sandbox, repository, rows};
use crate::{interrupt, shared};

const RUNS: [&str; 7] = ["infer", "sampled", "paper", "calibrate", "disclose", "repeats", "sweep"];

fn unpacked() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(repository("tests/store/0.1.0.tar.gz")).current_dir(sandbox.path(""));
    assert!(tar.status().unwrap().success());
    sandbox
}

/// Asserts that `now` has every value of `stored` in its place. It may have gained fields.
#[track_caller]
fn assert_holds(now: &Value, stored: &Value, place: &str) {
    match (stored, now) {
        (Value::Object(fields), Value::Object(now)) => {
            for (name, value) in fields {
                let now = now.get(name).unwrap_or_else(|| panic!("{place}.{name} is lost"));
                assert_holds(now, value, &format!("{place}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(now)) => {
            assert_eq!(now.len(), items.len(), "the length of {place}");
            items.iter().zip(now).for_each(|(item, now)| assert_holds(now, item, place));
        }
        _ => assert_eq!(now, stored, "{place}"),
    }
}

/// Runs to the end. So small a calibration may be inconclusive.
#[track_caller]
fn finish(sandbox: &Sandbox, arguments: &[&str]) {
    let ran = sandbox.run(arguments);
    assert!(matches!(ran.status, Some(0 | 3)), "{arguments:?}: {ran:?}");
}

#[test]
fn every_stored_finding_is_read() {
    let sandbox = unpacked();
    for run in RUNS {
        let read = serde_json::to_value(Summary::read(&sandbox.path(run)).unwrap()).unwrap();
        assert_holds(&read, &sandbox.summary(run), run);
    }
}

/// Asserts that the tables in `folder` are the `stored` ones, and that its summary has every stored result.
#[track_caller]
fn assert_whole(sandbox: &Sandbox, folder: &str, stored: &BTreeMap<String, String>) {
    let (mut now, mut stored) = (sandbox.results(folder), stored.clone());
    let [summary, mut expected] = [&mut now, &mut stored]
        .map(|files| serde_json::from_str::<Value>(&files.remove("summary.json").unwrap()).unwrap());
    assert!(now == stored, "the tables in {folder} have changed");
    expected["figures"] = summary["figures"].clone();
    assert_eq!(summary, expected, "{folder}");
}

/// The folder to which the results in `run` were last moved.
fn kept(sandbox: &Sandbox, run: &str) -> String {
    let files = shared(sandbox, run).into_keys();
    let place = files.filter_map(|name| Some(name.strip_suffix("/summary.json")?.to_owned())).next_back();
    format!("{run}/{}", place.expect("the stored results are gone"))
}

#[test]
fn a_report_keeps_the_results_and_every_byte_of_the_old_report() {
    let sandbox = unpacked();
    for run in RUNS {
        let (stored, files) = (sandbox.results(run), shared(&sandbox, run));
        for _ in 0..2 {
            finish(&sandbox, &["report", run]);
            assert_whole(&sandbox, run, &stored);
        }
        let now = Vec::from_iter(shared(&sandbox, run).into_values());
        assert!(files.iter().all(|(name, bytes)| name.ends_with(".json") || now.contains(bytes)), "{run}");
    }
}

#[test]
fn growing_a_sweep_keeps_the_results_at_every_step() {
    let sandbox = unpacked();
    let (stored, grown) = (sandbox.results("sweep"), "sweep.network.mix.mean_delay=[0.1,0.2,0.3]");
    interrupt(&sandbox, &format!("run sweep.toml --set {grown}"), "sweep");
    finish(&sandbox, &["report", "sweep"]);
    assert_whole(&sandbox, "sweep", &stored);
    finish(&sandbox, &["run", "sweep/experiment.toml"]);
    assert_whole(&sandbox, &kept(&sandbox, "sweep"), &stored);
    finish(&sandbox, &["run", "sweep.toml", "--set", grown, "--out", "fresh"]);
    sandbox.assert_same_results("sweep", "fresh");
}

#[test]
fn running_again_keeps_the_results_and_loses_no_column() {
    let sandbox = unpacked();
    for run in RUNS {
        let stored = sandbox.results(run);
        finish(&sandbox, &["run", &format!("{run}.toml"), "--out", run]);
        assert_whole(&sandbox, &kept(&sandbox, run), &stored);
        for (name, text) in stored.iter().filter(|(name, _)| name.ends_with(".csv")) {
            let (old, new) = (rows(text), sandbox.table(&format!("{run}/{name}")));
            for column in old.iter().take(1).flat_map(|row| row.0.keys()) {
                assert!(new[0].0.contains_key(column), "{run}/{name} has lost {column}");
            }
        }
    }
}
