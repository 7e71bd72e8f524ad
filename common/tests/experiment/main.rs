//! Experiment files: what they mean, what is said of wrong ones, and when one extends another.

mod errors;
mod growth;
mod search;

use std::path::Path;

use mixtrace_common::Result;
use mixtrace_common::experiment::{Mix, Seconds, Study};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const BASIC: &str = r#"kind = "infer"

[network]
mixes = 3
mix = { kind = "threshold", threshold = 2 }

[traffic]
trace = "in/trace.csv"
"#;

fn study(text: &str, settings: &[&str]) -> Result<Study> {
    let settings: Vec<_> = settings.iter().map(|&setting| setting.to_owned()).collect();
    Study::parse(text, Path::new("lab/x.toml"), &settings)
}

fn swept(sweep: &str) -> String {
    format!("{BASIC}\n[sweep]\n{sweep}\n")
}

fn thresholds_and_seeds(study: &Study) -> Vec<(u32, u64)> {
    let pair = |point: &mixtrace_common::experiment::Point| match point.experiment.network.mix {
        Mix::Threshold { threshold } => (threshold, point.experiment.seed),
        other => panic!("{other:?}"),
    };
    study.points.iter().map(pair).collect()
}

#[test]
fn paths_are_relative_to_the_file() {
    let trace =
        |settings| study(BASIC, settings).unwrap().points[0].experiment.traffic.trace.clone().unwrap();
    assert_eq!(trace(&[]), Path::new("lab/in/trace.csv"));
    assert_eq!(trace(&["paths_from=old"]), Path::new("lab/old/in/trace.csv"));
    assert_eq!(trace(&["traffic.trace=/data/t.csv"]), Path::new("/data/t.csv"));
}

#[test]
fn a_sweep_runs_every_combination_in_the_order_written() {
    for key in ["\"network.mix.threshold\"", "network.mix.threshold"] {
        let study = study(&swept(&format!("seed = [7, 8]\n{key} = [5, 3]")), &[]).unwrap();
        assert_eq!(study.keys, ["seed", "network.mix.threshold"]);
        assert_eq!(thresholds_and_seeds(&study), [(5, 7), (3, 7), (5, 8), (3, 8)]);
        assert_eq!(study.describe(2), "seed = 8, network.mix.threshold = 5");
    }
}

#[test]
fn whole_tables_can_be_swept_with_keys_inside_them() {
    let sweep = r#""network.mix.threshold" = [4]
        "network.mix" = [{ kind = "threshold" }, { kind = "pool", leave = 0.5 }]"#;
    let mixes: Vec<_> =
        study(&swept(sweep), &[]).unwrap().points.iter().map(|p| p.experiment.network.mix).collect();
    assert_eq!(mixes, [Mix::Threshold { threshold: 4 }, Mix::Pool { threshold: 4, leave: 0.5 }]);
}

#[test]
fn settings_change_keys_and_sweeps() {
    let text = swept("seed = [7, 8]");
    let points = |settings| thresholds_and_seeds(&study(&text, settings).unwrap());
    assert_eq!(points(&["network.mix.threshold = 9"]), [(9, 7), (9, 8)]);
    assert_eq!(points(&["seed=3"]), [(2, 3)]);
    assert_eq!(points(&["sweep="]), [(2, 1)]);
    assert_eq!(points(&["sweep.seed=[1]", "sweep.network.mix.threshold=[3,4]"]), [(3, 1), (4, 1)]);
    assert_eq!(points(&["sweep.\"network.mix.threshold\"=[3]"]), [(3, 7), (3, 8)]);
    let timed = ["network.mix.kind=timed", "network.mix.threshold=", "network.mix.period=12h"];
    let mix = study(BASIC, &timed).unwrap().points[0].experiment.network.mix;
    assert_eq!(mix, Mix::Timed { period: Seconds(43_200.0) });
}

#[test]
fn the_saved_experiment_has_its_defaults_and_means_the_same() {
    let text = swept(
        r#"'senders."a.b@c".profile.x' = [1, 2.5]
        seed = [2, 1]"#,
    );
    let original = study(&text, &[]).unwrap();
    let saved = original.to_toml(Some(Path::new("../lab"))).unwrap();
    assert!(saved.contains("max = 3") && saved.contains("method = \"auto\""), "{saved}");
    let again = Study::parse(&saved, Path::new("out/experiment.toml"), &[]).unwrap();
    assert_eq!(again.keys, original.keys);
    assert_eq!(again.points.len(), 4);
    for (again, original) in again.points.iter().zip(&original.points) {
        let mut experiment = again.experiment.clone();
        assert_eq!(experiment.traffic.trace.unwrap(), Path::new("out/../lab/in/trace.csv"));
        experiment.traffic.trace = original.experiment.traffic.trace.clone();
        assert_eq!(experiment, original.experiment);
    }
    assert_eq!(again.to_toml(None).unwrap(), original.to_toml(None).unwrap());
}

#[test]
fn a_default_that_depends_on_a_swept_key_is_not_pinned() {
    let settings = ["traffic={messages=9}", "sweep.kind=['infer', 'calibrate']"];
    let saved = study(BASIC, &settings).unwrap().to_toml(None).unwrap();
    let again = study(&saved, &[]).unwrap();
    let precisions: Vec<_> = again.points.iter().map(|point| point.experiment.sampler.precision).collect();
    assert_eq!(precisions, [None, Some(0.02)]);
}

#[test]
fn a_key_that_the_kind_does_not_read_is_refused() {
    let refusal = |text: &str, settings| study(text, settings).unwrap_err().to_string();
    let flat = swept("\"disclosure.dummies.per_message\" = [0, 1, 10]\n\"disclosure.skew\" = [0, 2]");
    let said = refusal(&flat, &[]);
    assert!(said.contains("x.toml:12: disclosure.skew: infer does not read this key"), "{said}");
    let cases = [
        ("infer", "calibration.observations=5"),
        ("infer", "disclosure.attacks=['em']"),
        ("calibrate", "focus.targets=3"),
        ("calibrate", "disclosure.target_error=0.5"),
        ("disclose", "sampler.precision=0.1"),
        ("disclose", "focus.rows=10"),
        ("disclose", "calibration.bins=5"),
    ];
    for (kind, setting) in cases {
        let settings = [&format!("kind={kind}"), "network.mixes=1", "traffic={messages=9}", setting];
        let said = study(BASIC, &settings).unwrap_err().to_string();
        assert!(said.contains(&format!("{kind} does not read this key")), "{said}");
    }
    // A stored run still opens, as do a default that is spelt out and a key that one swept kind reads.
    assert_eq!(Study::parse_saved(&flat, Path::new("x.toml")).unwrap().points.len(), 6);
    study(BASIC, &["calibration={observations=2000, bins=30}", "disclosure.dummies.per_round=0"]).unwrap();
    study(BASIC, &["traffic={messages=9}", "sweep.kind=['infer', 'calibrate']", "calibration.bins=5"])
        .unwrap();
}

#[test]
fn a_file_reads_the_same_as_any_editor_saves_it() {
    let folder = tempfile::tempdir().unwrap();
    let load = |bytes: &[u8]| {
        std::fs::write(folder.path().join("x.toml"), bytes).unwrap();
        Study::load(&folder.path().join("x.toml"), &[]).unwrap().points.remove(0).experiment
    };
    let windows = format!("\u{feff}{}", BASIC.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load(windows.as_bytes()), load(BASIC.as_bytes()));
    assert_eq!(load(&utf16), load(BASIC.as_bytes()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_settings_are_refused_or_saved_faithfully(
        settings in prop::collection::vec(
            "(sweep\\.)?(seed|network|network.mix|network.mixes|network.mix.threshold|routing|routing.length.max|\
             senders.\"é.=\"|senders.a.profile.b|traffic.trace|focus.targets|sweep|[a-z.\"]{0,4})=\
             (|2|-1|0.5|\\[2, 3\\]|\\[\\]|\\[\\[1\\]\\]|\\{\\}|\\[\\{\\}\\]|a b|1979-05-27|nan|[\\[\\]{}\"=a,]{0,4})",
            0..4,
        )
    ) {
        if let Ok(original) = Study::parse(BASIC, Path::new("x.toml"), &settings) {
            let saved = original.to_toml(Some(Path::new(""))).unwrap();
            let again = Study::parse(&saved, Path::new("x.toml"), &[]).unwrap();
            let experiments = |study: Study| study.points.into_iter().map(|p| p.experiment).collect::<Vec<_>>();
            prop_assert_eq!(experiments(again), experiments(original));
        }
    }
}
