//! A run's folder never mixes experiments, and never loses work unasked.

use crate::support::Ran;
use crate::{TRACE, sandbox, start_without_workers, words};

#[test]
fn a_sweep_adds_a_column_for_each_key() {
    let sandbox = sandbox();
    let command =
        "run synthetic.toml --out out --set sweep.network.mix.threshold=[2,8] --set sweep.seed=[1,2]";
    let ran = sandbox.run(&words(command)).exits(0);
    assert!(ran.stdout.contains("rises from 1.00 to 3.00 bits"), "{ran:?}");
    assert!(
        sandbox
            .read("out/links.csv")
            .starts_with("input,output,probability,error,accuracy,network.mix.threshold,seed\n")
    );
    let links = sandbox.table("out/links.csv");
    assert_eq!(links.len(), 2 * 48 * (2 + 8));
    assert!(links.iter().all(|row| row.number("probability") * row.number("network.mix.threshold") == 1.0));
    let mut means = sandbox.table("out/sweep.csv");
    means.retain(|row| row.text("name") == "entropy_mean");
    assert_eq!((means[0].text("measure"), means[0].text("caveats")), ("mean entropy (bits)", ""));
    assert_eq!(means.iter().map(|row| row.number("value")).collect::<Vec<_>>(), [1.0, 1.0, 3.0, 3.0]);
}

#[test]
fn a_grown_sweep_equals_a_fresh_one() {
    let sandbox = sandbox();
    sandbox.run(&words("run synthetic.toml --out grown")).exits(0);
    for folder in ["grown", "fresh"] {
        sandbox.run(&words(&format!("run synthetic.toml --out {folder} --set sweep.seed=[2,1]"))).exits(0);
    }
    sandbox.assert_same_results("grown", "fresh");
    assert!(!sandbox.path("grown/figures/anonymity.svg").exists());
}

#[test]
fn another_experiment_is_refused_and_changes_nothing() {
    let sandbox = sandbox();
    sandbox.run(&words("run trace.toml --out out")).exits(0);
    let before = (sandbox.results("out"), sandbox.read("out/experiment.toml"));
    sandbox
        .run(&words("run trace.toml --out out --set seed=2"))
        .refuses(&["seed was 1 and is now 2", "--replace"]);
    sandbox.write("trace.csv", TRACE.replace("ann", "anne"));
    sandbox.run(&words("run trace.toml --out out")).refuses(&["the content of trace.csv"]);
    sandbox
        .run(&words("run trace.toml --out out --replace --set traffic.trace=typo.csv"))
        .refuses(&["typo.csv"]);
    sandbox.write("trace.csv", "time,from,to\n1,M0,ann\n");
    sandbox.run(&words("run trace.toml --out out --replace")).refuses(&["trace.csv"]);
    assert_eq!((sandbox.results("out"), sandbox.read("out/experiment.toml")), before);
}

#[test]
fn an_input_that_changes_during_a_sweep_stops_it() {
    let sandbox = sandbox();
    let command = "run trace.toml --out out --set sweep.seed=[1,2]";
    let run = start_without_workers(&sandbox, command);
    sandbox.write("new.csv", TRACE.replace("ann", "anne"));
    std::fs::rename(sandbox.path("new.csv"), sandbox.path("trace.csv")).unwrap();
    let mut worker = sandbox.command(&words("worker --join out --quiet")).spawn().unwrap();
    let ran = Ran::from(run.wait_with_output().unwrap());
    worker.kill().unwrap();
    worker.wait().unwrap();
    ran.refuses(&["trace.csv", "changed while the sweep ran"]);
    assert!(!sandbox.path("out/links.csv").exists());
    sandbox.run(&words(command)).exits(0);
}

#[test]
fn an_edit_of_the_saved_experiment_is_noticed() {
    let sandbox = sandbox();
    sandbox.run(&words("run trace.toml --out out")).exits(0);
    sandbox.run(&words("run out/experiment.toml")).exits(0);
    assert!(!sandbox.path("runs").exists());
    sandbox.write("out/experiment.toml", sandbox.read("out/experiment.toml").replace("seed = 1", "seed = 9"));
    sandbox.run(&words("run out/experiment.toml")).refuses(&["seed was 1 and is now 9"]);
}

#[test]
fn replace_leaves_nothing_of_the_earlier_results() {
    let sandbox = sandbox();
    sandbox.run(&words("run synthetic.toml --out out --set sweep.seed=[1,2]")).exits(0);
    sandbox.run(&words("run trace.toml --out out --replace")).exits(0);
    sandbox.run(&words("run trace.toml --out fresh")).exits(0);
    sandbox.assert_same_results("out", "fresh");
    assert!(!sandbox.path("out/figures/point-1-anonymity.svg").exists());
}

#[test]
fn a_corrected_input_may_use_the_folder_of_its_failed_run() {
    let sandbox = sandbox();
    sandbox.run(&words("run trace.toml --out out --set network.mix.threshold=3")).exits(2);
    sandbox.run(&words("run trace.toml --out out")).exits(0);
}

#[test]
fn the_users_own_files_are_never_replaced() {
    let sandbox = sandbox();
    sandbox.write("a/experiment.toml", "# mine").write("b/links.csv", "mine").write("b/notes.csv", "mine");
    for flag in ["", "--replace"] {
        sandbox.run(&words(&format!("run trace.toml --out a {flag}"))).refuses(&["experiment.toml"]);
        sandbox.run(&words(&format!("run trace.toml --out b {flag}"))).refuses(&["links.csv"]);
    }
    assert_eq!([sandbox.read("a/experiment.toml"), sandbox.read("b/links.csv")], ["# mine", "mine"]);
    std::fs::remove_file(sandbox.path("b/links.csv")).unwrap();
    sandbox.run(&words("run trace.toml --out b")).exits(0);
    assert_eq!(sandbox.read("b/notes.csv"), "mine");
}

#[test]
fn results_tell_nothing_of_the_machine_and_move_with_their_inputs() {
    let sandbox = sandbox();
    sandbox.write("lab/in/trace.csv", TRACE);
    let absolute = sandbox.path("lab/in/trace.csv");
    sandbox
        .run(&["infer", absolute.to_str().unwrap(), "--mixes=1", "--threshold=2", "--out=absolute"])
        .exits(0);
    sandbox.write("lab/in/x.toml", crate::ON_TRACE).run(&words("run lab/in/x.toml --out lab/out")).exits(0);
    sandbox.assert_same_results("absolute", "lab/out");
    std::fs::rename(sandbox.path("lab"), sandbox.path("moved")).unwrap();
    sandbox.run(&words("run moved/out/experiment.toml")).exits(0);
    sandbox.assert_same_results("absolute", "moved/out");
}

#[test]
fn a_folder_in_the_first_format_keeps_its_experiment() {
    let sandbox = sandbox();
    let experiment = r#"kind = 'infer'\n[network]\nmixes = 1\nmix = { kind = 'threshold', threshold = 2 }\n[traffic]\nmessages = 48"#;
    sandbox.write(
        "out/run.json",
        format!(r#"{{"format": 1, "experiment": "{experiment}", "inputs": {{}}, "foreign": []}}"#),
    );
    sandbox.run(&words("run synthetic.toml --out out --set seed=2")).refuses(&["seed was 1"]);
    sandbox.run(&words("run synthetic.toml --out out")).exits(0);
}

#[test]
fn a_folder_of_a_newer_release_is_left_alone() {
    let sandbox = sandbox();
    sandbox.write("out/run.json", r#"{"format": 99}"#);
    sandbox.run(&words("run trace.toml --out out --replace")).refuses(&["run.json", "a newer mixtrace"]);
}

#[test]
fn a_draft_left_by_a_crash_is_cleared() {
    let sandbox = sandbox();
    sandbox.write("out/.mixtrace-abc.draft", "input,outp").run(&words("run trace.toml --out out")).exits(0);
    assert!(!sandbox.path("out/.mixtrace-abc.draft").exists());
}
