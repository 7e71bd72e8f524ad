//! The small points of a sweep, each of which one task does whole, and long ones that tasks do in stretches.

use crate::processes::status;
use crate::support::{Sandbox, repository};

const DESIGN: &str = "kind = 'infer'
    network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 0.1 } }
    traffic = { messages = 60, rate = 50, senders = 5 }";

/// Asserts that the first point of a sweep over seeds has the rows and findings of a run of its own, which is
/// never done whole. Gives the number of the sweep's tasks.
#[track_caller]
fn tasks_of_sweep(experiment: &str) -> u64 {
    let sandbox = Sandbox::new();
    sandbox.write("experiment.toml", experiment);
    sandbox.run(&["run", "experiment.toml", "--out=single"]).exits(0);
    sandbox.run(&["run", "experiment.toml", "--out=run", "--set=sweep.seed=[1,2]"]).exits(0);
    assert_eq!(sandbox.findings("run"), sandbox.findings("single"));
    for (name, text) in sandbox.results("single").into_iter().filter(|(name, _)| name.ends_with(".csv")) {
        let swept = sandbox.read(&format!("run/{name}"));
        let rows = swept.lines().filter_map(|row| row.strip_suffix(",seed").or(row.strip_suffix(",1")));
        assert!(rows.eq(text.lines()), "{name}");
    }
    let results = sandbox.results("run");
    std::fs::remove_file(sandbox.path("run/summary.json")).unwrap();
    sandbox.run(&["report", "run"]).exits(0);
    assert!(sandbox.results("run") == results);
    status(&sandbox)["tasks"].as_u64().unwrap()
}

#[test]
fn a_light_point_is_one_task_and_gives_the_same_bytes() {
    assert_eq!(tasks_of_sweep(DESIGN), 2);
}

#[test]
fn a_heavy_point_is_spread_after_all() {
    let free_route = "kind = 'infer'
        network = { mixes = 3, mix = { kind = 'threshold', threshold = 3 } }
        traffic.messages = 12";
    assert_eq!(tasks_of_sweep(free_route), 2);
    assert_eq!(tasks_of_sweep(&free_route.replace("12", "4000\nfocus.rows = 100")), 2);
    let crowd = "kind = 'infer'
        network = { mixes = 1, mix = { kind = 'threshold', threshold = 20000 } }
        traffic.messages = 20000
        focus.rows = 100";
    assert!(tasks_of_sweep(crowd) > 2);
}

#[test]
fn a_point_whose_files_the_coordinator_has_read_is_one_task_too() {
    let network =
        "kind = 'infer'\nnetwork = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = '10min' } }";
    let log = repository("examples/mail.csv");
    assert_eq!(
        tasks_of_sweep(&format!(
            "{network}\ntraffic.log = {log:?}\nknowledge.profiles_from_log = true\nsampler.method = 'propagation'"
        )),
        2
    );
}

#[test]
fn the_rows_of_a_long_trace_are_read_back_from_the_journal() {
    let long = "kind = 'infer'
        network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 0.1 } }
        traffic = { messages = 140000, rate = 50 }
        focus.targets = 300";
    assert!(tasks_of_sweep(long) > 10);
}

#[test]
fn a_fault_that_only_the_task_finds_names_its_line_and_point() {
    let sandbox = Sandbox::new();
    sandbox.write("experiment.toml", format!("{DESIGN}\nfocus.targets = ['nobody']\nsweep.seed = [1, 2]"));
    sandbox.run(&["run", "experiment.toml"]).refuses(&[
        "experiment.toml:4",
        "nobody",
        "in the sweep, at seed",
    ]);
}
