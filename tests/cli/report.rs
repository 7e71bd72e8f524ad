//! What the result files say, and that they say it safely.

use crate::support::Sandbox;
use crate::{AWKWARD, TRACE, sandbox, start_without_workers, words, write_awkward};

#[track_caller]
fn assert_marked_in_every_file(sandbox: &Sandbox, status: &str, stamp: &str) {
    let summary = sandbox.summary("out");
    assert_eq!(summary["status"], status);
    let files = |list: &str| {
        summary[list].as_array().unwrap().iter().map(|name| format!("out/{}", name.as_str().unwrap()))
    };
    assert!(files("tables").count() >= 3 && files("figures").count() >= 2);
    for table in files("tables") {
        let rows = sandbox.table(&table);
        assert!(!rows.is_empty() && rows.iter().all(|row| row.text("status") == status), "{table}");
    }
    for file in files("figures").chain(["out/report.html".to_owned()]) {
        assert!(sandbox.read(&file).contains(stamp), "{file}");
    }
}

#[test]
fn a_result_that_did_not_converge_is_marked() {
    let sandbox = sandbox();
    assert!(sandbox.run(&words("run stuck.toml --out out")).exits(3).stdout.starts_with("NOT CONVERGED"));
    assert_marked_in_every_file(&sandbox, "not_converged", "NOT CONVERGED");
}

#[test]
fn the_report_of_an_unfinished_run_is_marked_until_the_run_is_done() {
    let sandbox = sandbox();
    write_awkward(&sandbox);
    // Names with line breaks and quotes must survive the marking.
    sandbox.write("trace.csv", TRACE.replace("ann", "\"a\"\"\nn\""));
    sandbox.run(&words("run trace.toml --out out --set sweep.traffic.trace=['trace.csv']")).exits(0);
    let grown = "run trace.toml --out out --set sweep.traffic.trace=['trace.csv','awkward-trace.csv']";
    let mut idle = start_without_workers(&sandbox, grown);
    idle.kill().unwrap();
    idle.wait().unwrap();

    let ran = sandbox.run(&words("report out")).exits(0);
    assert!(ran.stdout.starts_with("PARTIAL") && ran.stdout.contains("1 of its 2 points"), "{ran:?}");
    assert_marked_in_every_file(&sandbox, "partial", "PARTIAL");
    sandbox.run(&words(grown)).exits(0);
    assert!(
        !sandbox.read("out/links.csv").contains("status")
            && !sandbox.read("out/report.html").contains("PARTIAL")
    );
}

#[test]
fn in_a_sweep_only_the_unsound_points_are_marked() {
    let sandbox = sandbox();
    let sweep = "sweep.sampler=[{precision=0.05},{method='paper',iterations=1,burn_in=0,samples=40}]";
    let ran = sandbox.run(&["run", "stuck.toml", "--out", "out", "--set", sweep]).exits(3);
    assert!(ran.stdout.contains("1 of the 2 points"), "{ran:?}");
    for row in sandbox.table("out/anonymity.csv") {
        assert_eq!(
            row.text("status"),
            if row.text("sampler").contains("paper") { "not_converged" } else { "done" }
        );
    }
}

#[test]
fn report_draws_a_finished_run_again_without_its_inputs() {
    let sandbox = sandbox();
    sandbox.run(&words("run trace.toml --out out")).exits(0);
    let before = (sandbox.read("out/report.html"), sandbox.results("out"));
    std::fs::remove_file(sandbox.path("out/report.html")).unwrap();
    std::fs::remove_file(sandbox.path("trace.csv")).unwrap();
    std::fs::remove_dir_all(sandbox.path("out/figures")).unwrap();
    sandbox.run(&words("report out")).exits(0);
    assert_eq!((sandbox.read("out/report.html"), sandbox.results("out")), before);
    assert!(sandbox.read("out/figures/rounds.svg").starts_with("<svg xmlns"));
    sandbox.run(&words("report .")).refuses(&["no run is here"]);
}

#[test]
fn names_stay_text() {
    let sandbox = sandbox();
    write_awkward(&sandbox);
    let runs = [
        ("infer awkward-trace.csv --mixes 1 --threshold 2 --out a", "a/contacts.csv", "a/report.html"),
        ("disclose awkward-log.csv --threshold 4 --out b", "b/profiles.csv", "b/report.html"),
    ];
    for (command, table, report) in runs {
        assert!(!sandbox.run(&words(command)).exits(0).stdout.contains('\u{1b}'));
        let senders: Vec<_> = sandbox.table(table).iter().map(|row| row.text("sender").to_owned()).collect();
        for name in AWKWARD {
            let guard = if name.starts_with(['=', '@']) { "'" } else { "" };
            assert!(senders.contains(&format!("{guard}{name}")), "{name} is not in {table}");
        }
        let page = sandbox.read(report);
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("<img"));
    }
}

#[test]
fn the_report_of_a_large_sweep_stays_small() {
    let sandbox = sandbox();
    let list = |values: std::ops::Range<u32>| format!("{:?}", values.collect::<Vec<_>>()).replace(' ', "");
    let (seeds, sizes) = (list(1..3), list(20..270));
    let command =
        format!("run synthetic.toml --out out --set sweep.seed={seeds} --set sweep.traffic.messages={sizes}");
    sandbox.run(&words(&command)).exits(0);
    assert_eq!(sandbox.summary("out")["points"].as_array().unwrap().len(), 500);
    let page = sandbox.read("out/report.html");
    assert!(page.len() < 5_000_000 && page.contains("of 500 points"), "{} bytes", page.len());
}
