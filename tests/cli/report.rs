//! What the result files say, and that they say it safely.

use crate::{AWKWARD, sandbox, words, write_awkward};

#[test]
fn a_result_that_did_not_converge_is_marked_in_every_file() {
    let sandbox = sandbox();
    assert!(sandbox.run(&words("run stuck.toml --out out")).exits(3).stdout.starts_with("NOT CONVERGED"));
    let summary = sandbox.summary("out");
    assert_eq!(summary["status"], "not_converged");
    let files = |list: &str| {
        summary[list].as_array().unwrap().iter().map(|name| format!("out/{}", name.as_str().unwrap()))
    };
    assert!(files("tables").count() >= 3 && files("figures").count() >= 2);
    for table in files("tables") {
        assert!(sandbox.table(&table).iter().all(|row| row.text("status") == "not_converged"), "{table}");
    }
    for file in files("figures").chain(["out/report.html".to_owned()]) {
        assert!(sandbox.read(&file).contains("NOT CONVERGED"), "{file}");
    }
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
