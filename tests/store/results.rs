//! Results go only when new ones stand in their place.

use crate::{interrupt, run, sandbox, shared};

const SMALL: &str = "run synthetic.toml --set sweep.traffic.messages=[4,6]";
const GROWN: &str = "run synthetic.toml --set sweep.traffic.messages=[8,6,4]";

#[test]
fn a_report_on_a_grown_sweep_keeps_what_the_journal_has_lost() {
    let sandbox = sandbox();
    run(&sandbox, &format!("{SMALL} --out out")).exits(0);
    let finished = sandbox.results("out");
    std::fs::remove_dir_all(sandbox.path("out/journal")).unwrap();
    interrupt(&sandbox, GROWN, "out");
    run(&sandbox, "report out").exits(0);
    assert!(sandbox.results("out") == finished);

    // With the answers of another point there is something new to report, but less than the folder holds.
    run(&sandbox, "run synthetic.toml --set sweep.traffic.messages=[8,10] --out other").exits(0);
    std::fs::rename(sandbox.path("other/journal"), sandbox.path("out/journal")).unwrap();
    assert!(run(&sandbox, "report out").exits(0).stdout.contains("out/partial"));
    assert!(sandbox.results("out") == finished);
    assert_eq!(sandbox.summary("out/partial")["points"][0]["values"][0], 8);

    run(&sandbox, &format!("{GROWN} --out out")).exits(0);
    assert!(!sandbox.path("out/partial").exists());
}

#[test]
fn partial_results_that_hold_every_finished_point_take_their_place() {
    let sandbox = sandbox();
    run(&sandbox, &format!("{SMALL} --out out")).exits(0);
    interrupt(&sandbox, GROWN, "out");
    run(&sandbox, "report out").exits(0);
    let summary = sandbox.summary("out");
    assert_eq!((&summary["partial"], summary["points"].as_array().unwrap().len()), (&true.into(), 2));
}

#[test]
fn replace_costs_nothing_until_the_new_results_stand() {
    let sandbox = sandbox();
    run(&sandbox, "run trace.toml --out out").exits(0);
    let (before, results) = (shared(&sandbox, "out"), sandbox.results("out"));
    run(&sandbox, "run synthetic.toml --out out --replace --listen 127.0.0.1:0 --token-file typo")
        .refuses(&["typo"]);
    assert!(shared(&sandbox, "out") == before);
    interrupt(&sandbox, "run synthetic.toml --replace", "out");
    run(&sandbox, "report out").exits(0);
    assert!(sandbox.results("out") == results);
}

#[test]
fn replace_ends_the_token_of_an_interrupted_run() {
    let sandbox = sandbox();
    let token_of = |line| {
        interrupt(&sandbox, line, "out");
        serde_json::from_str::<serde_json::Value>(&sandbox.read("out/join.json")).unwrap()["token"].take()
    };
    let first = token_of("run trace.toml");
    assert_eq!(token_of("run trace.toml"), first);
    assert_ne!(token_of("run synthetic.toml --replace"), first);
}

#[test]
fn a_report_changes_no_byte_of_a_finished_run() {
    let sandbox = sandbox();
    sandbox.write("log.csv", include_str!("../../examples/mail.csv"));
    run(&sandbox, "disclose log.csv --threshold 10 --attacks lsda --out out").exits(0);
    let before = shared(&sandbox, "out");
    run(&sandbox, "report out").exits(0);
    assert!(shared(&sandbox, "out") == before);
}

#[test]
fn a_record_that_was_cut_short_gives_way_to_replace_and_costs_no_result() {
    for keep in [0, 5, 100] {
        let sandbox = sandbox();
        run(&sandbox, "run trace.toml --out out").exits(0);
        let results = sandbox.results("out");
        sandbox.write("out/run.json", &sandbox.read("out/run.json")[..keep]);
        run(&sandbox, "run trace.toml --out out").refuses(&["run.json", "--replace"]);
        run(&sandbox, "run trace.toml --out out --replace").exits(0);
        assert!(sandbox.results("out") == results && sandbox.results("out/earlier-1") == results);
    }
    let sandbox = sandbox();
    run(sandbox.write("out/run.json", "{\"mine\": 1}"), "run trace.toml --out out --replace")
        .refuses(&["run.json"]);
}
