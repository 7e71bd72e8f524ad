//! Which experiments may continue in the folder of another.

use mixtrace_common::experiment::Digests;

use crate::{BASIC, study};

/// What changed, given the settings and the content of the trace before and after.
fn changes(before: (&[&str], &str), after: (&[&str], &str)) -> Vec<String> {
    let [(earlier, then), (later, now)] = [before, after].map(|(settings, content)| {
        let study = study(BASIC, settings).unwrap();
        let digest = blake3::hash(content.as_bytes()).to_string();
        let digests: Digests = study.inputs().keys().map(|name| (name.clone(), digest.clone())).collect();
        (study, digests)
    });
    later.changes_from(&now, &earlier, &then).unwrap()
}

#[test]
fn growth_is_no_change() {
    let cases: [(&[&str], &[&str]); 5] = [
        (&[], &["sampler.precision=0.005"]),
        (&[], &["sweep.seed=[2, 1]"]),
        (&[], &["traffic.trace=moved.csv"]),
        (&["sweep.seed=[1, 2]"], &["sweep.network.mixes=[3, 4]", "sweep.seed=[3, 2, 1]"]),
        (&["network.mix={kind='timed', period=60}"], &["network.mix={kind='timed', period='1min'}"]),
    ];
    for (before, after) in cases {
        assert_eq!(changes((before, "a"), (after, "a")), [""; 0], "{before:?} to {after:?}");
    }
}

#[test]
fn more_repeats_of_a_disclosure_attack_are_growth() {
    let repeats = |setting| ["kind=disclose", "network.mixes=1", "traffic={messages=99}", setting];
    let (once, twice) = (repeats("seed=1"), repeats("disclosure.repeats=2"));
    assert_eq!(changes((&once, ""), (&twice, "")), [""; 0]);
    assert_eq!(changes((&twice, ""), (&once, "")), ["disclosure.repeats was 2 and is now only 1"]);
}

#[test]
fn more_observations_of_a_calibration_are_growth() {
    let observations = |setting| ["kind=calibrate", "traffic={messages=9}", setting];
    let (usual, few) = (observations("seed=1"), observations("calibration.observations=5"));
    assert_eq!(changes((&few, ""), (&usual, "")), [""; 0]);
    assert_eq!(changes((&usual, ""), (&few, "")), ["calibration.observations was 2000 and is now only 5"]);
}

#[test]
fn anything_else_is_named() {
    let cases: [(&[&str], &[&str], &str); 4] = [
        (&[], &["network.mix.threshold=3"], "network.mix.threshold was 2 and is now 3"),
        (&[], &["network.latency=1"], "network.latency was not set and is now 1.0"),
        (&["sweep.seed=[1, 2]"], &["sweep.seed=[1, 3]"], "the sweep no longer has seed = 2"),
        (
            &["sweep.seed=[1, 2]"],
            &["sweep.seed=[1, 2]", "network.mixes=4"],
            "network.mixes was 3 and is now 4",
        ),
    ];
    for (before, after, change) in cases {
        assert_eq!(changes((before, "a"), (after, "a")), [change]);
    }
    assert_eq!(changes((&[], "a"), (&[], "b")), ["the content of in/trace.csv (traffic.trace) changed"]);
}
