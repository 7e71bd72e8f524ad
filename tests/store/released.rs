//! Run folders that release 0.1.0 wrote. They must open, whole, in every later release.
//!
//! The archive holds each experiment `NAME.toml`, its inputs and its folder `NAME`. Never write it again.

use std::process::Command;

use mixtrace_report::Summary;
use serde_json::Value;

use crate::support::{Sandbox, repository, rows};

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

#[test]
fn the_experiments_still_run_in_their_folders_and_lose_no_column() {
    let sandbox = unpacked();
    for run in RUNS {
        let stored = sandbox.results(run);
        finish(&sandbox, &["run", &format!("{run}.toml"), "--out", run]);
        for (name, text) in stored.iter().filter(|(name, _)| name.ends_with(".csv")) {
            let (old, new) = (rows(text), sandbox.table(&format!("{run}/{name}")));
            for column in old.iter().take(1).flat_map(|row| row.0.keys()) {
                assert!(new[0].0.contains_key(column), "{run}/{name} has lost {column}");
            }
        }
    }
}
