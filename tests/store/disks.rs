//! Network file systems, as `disks.c` imitates them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Ran, Sandbox, repository};
use crate::{run, sandbox, shared, start, waiting};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("disks-{}.so", std::process::id()));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library).arg(repository("tests/store/disks.c"));
    assert!(compiler.status().unwrap().success());
    library
});

fn run_on(disk: &str, sandbox: &Sandbox, line: &str) -> Ran {
    let mut command = sandbox.command(&line.split_whitespace().collect::<Vec<_>>());
    command.env("LD_PRELOAD", &*LIBRARY).env("DISK", disk).output().unwrap().into()
}

#[test]
fn a_quota_that_shows_late_fails_the_run_and_costs_no_result() {
    for disk in ["quota-at-close", "quota-at-sync"] {
        let sandbox = sandbox();
        run(&sandbox, "run trace.toml --out out").exits(0);
        let before = sandbox.results("out");
        let ran = run_on(disk, &sandbox, "run synthetic.toml --out out --replace").exits(1);
        assert!(ran.stderr.contains("uota exceeded"), "{ran:?}");
        assert!(sandbox.results("out") == before);
    }
    run_on("quota-in-journal", &sandbox(), "run trace.toml --out out").exits(1);
}

#[test]
fn a_file_system_that_cannot_sync_still_works() {
    let sandbox = sandbox();
    run_on("no-sync", &sandbox, "run trace.toml --out out").exits(0);
    run(&sandbox, "run trace.toml --out local").exits(0);
    sandbox.assert_same_results("out", "local");
}

#[test]
fn a_report_from_another_node_leaves_a_live_run_alone() {
    let sandbox = sandbox();
    // The first points are in the journal, so the run drafts its tables and then waits.
    run(&sandbox, "run synthetic.toml --out out --set sweep.traffic.messages=[4,6]").exits(0);
    let live = start(
        &sandbox,
        &mut waiting(&sandbox, "run synthetic.toml --out out --set sweep.traffic.messages=[4,6,8]"),
        "out",
    );
    let has_drafts = || {
        sandbox
            .path("out")
            .read_dir()
            .unwrap()
            .flatten()
            .filter(|file| file.file_name().to_string_lossy().contains("draft"))
            .count()
            > 2
    };
    let began = std::time::Instant::now();
    while !has_drafts() && began.elapsed().as_secs() < 60 {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let report = run_on("local-locks", &sandbox, "report out");
    run(&sandbox, "worker --join out --patience 60s").exits(0);
    Ran::from(live.wait_with_output().unwrap()).exits(0);
    report.exits(0);
    assert_eq!(sandbox.summary("out")["partial"], false);
    assert!(shared(&sandbox, "out").keys().all(|name| !name.contains("draft")));
}
