//! Files that mixtrace did not write, or that were edited since.

use crate::{run, sandbox, shared};

const SWEEP: &str = "run trace.toml --out out --set sweep.seed=[1,2]";

#[test]
fn a_file_added_or_edited_after_the_first_run_is_not_replaced() {
    let sandbox = sandbox();
    run(&sandbox, "run trace.toml --out out").exits(0);
    for name in ["sweep.csv", "links.csv", "report.html", "summary.json", "figures/point-1-anonymity.svg"] {
        let path = format!("out/{name}");
        let ours = std::fs::read(sandbox.path(&path));
        let before = shared(sandbox.write(&path, "mine"), "out");
        run(&sandbox, &format!("{SWEEP} --replace")).refuses(&[name, "move it"]);
        assert!(shared(&sandbox, "out") == before, "{name}");
        ours.map_or_else(
            |_| std::fs::remove_file(sandbox.path(&path)),
            |ours| std::fs::write(sandbox.path(&path), ours),
        )
        .unwrap();
    }
    run(&sandbox, SWEEP).exits(0);
}

#[test]
fn only_unchanged_results_are_cleared_away() {
    let sandbox = sandbox();
    run(&sandbox, SWEEP).exits(0);
    let mine =
        ["sweep.csv", "figures/point-1-anonymity.svg", ".draft-notes.txt", "figures/.draft-1", "join.json"];
    for name in mine {
        sandbox.write(&format!("out/{name}"), "mine");
    }
    run(&sandbox, "report out").refuses(&["out/figures/point-1-anonymity.svg"]);
    run(&sandbox, "run synthetic.toml --out out --replace --listen 127.0.0.1:0").refuses(&["join.json"]);
    run(&sandbox, "run synthetic.toml --out out --replace").exits(0);
    assert!(mine.iter().all(|name| sandbox.read(&format!("out/{name}")) == "mine"));
    assert!(!sandbox.path("out/figures/point-2-anonymity.svg").exists());
    sandbox.write("other/coordinator/status.json", "{}");
    run(&sandbox, "run trace.toml --out other").refuses(&["status.json"]);
}

#[test]
fn an_input_is_never_replaced_by_a_table() {
    let sandbox = sandbox();
    run(&sandbox, "run trace.toml --out out").exits(0);
    let log = include_str!("../../examples/mail.csv");
    sandbox.write("out/inputs.csv", log);
    run(&sandbox, "disclose out/inputs.csv --threshold 10 --attacks sda --out out --replace")
        .refuses(&["inputs.csv"]);
    assert_eq!(sandbox.read("out/inputs.csv"), log);
}

#[test]
fn simulate_replaces_only_what_it_wrote() {
    let sandbox = sandbox();
    sandbox.write("mine/trace.csv", "mine").write("mine/truth.csv", "mine");
    run(&sandbox, "simulate synthetic.toml --out mine").refuses(&["trace.csv"]);
    assert_eq!(Vec::from_iter(shared(&sandbox, "mine").into_values()), [b"mine", b"mine"]);

    run(&sandbox, "simulate synthetic.toml --out out").exits(0);
    run(&sandbox, "simulate synthetic.toml --out out --set traffic.messages=10").exits(0);
    let trace = sandbox.read("out/trace.csv");
    run(&sandbox, "infer out/trace.csv --mixes 1 --threshold 2 --out out").exits(0);
    assert_eq!(sandbox.read("out/trace.csv"), trace);
    sandbox.write("out/trace.csv", trace + "# checked\n");
    run(&sandbox, "simulate synthetic.toml --out out").refuses(&["trace.csv", "edited"]);
}

#[test]
fn edits_of_the_saved_experiment_stay() {
    let sandbox = sandbox();
    run(&sandbox, "run trace.toml --out out").exits(0);
    let edited =
        format!("# For figure 3.\n{}\n[sweep]\nseed = [1, 2]\n", sandbox.read("out/experiment.toml"));
    sandbox.write("out/experiment.toml", &edited);
    for line in
        ["report out", "run trace.toml --out out", "run out/experiment.toml", "run out/experiment.toml"]
    {
        run(&sandbox, line).exits(0);
    }
    assert_eq!(sandbox.summary("out")["planned"], 2);
    run(&sandbox, "run synthetic.toml --out out --replace").refuses(&["experiment.toml", "edited"]);
    assert_eq!(sandbox.read("out/experiment.toml"), edited);
}
