//! What users share tells nothing of where their inputs are.

use crate::{run, sandbox, shared};

#[test]
fn absolute_paths_reach_no_shared_file_and_the_run_still_resumes() {
    let sandbox = sandbox();
    let trace = sandbox.read("trace.csv");
    sandbox.write("private/a/t.csv", &trace).write("private/b/t.csv", trace.replace("ann", "anne"));
    let [a, b] = ["private/a/t.csv", "private/b/t.csv"].map(|name| sandbox.path(name));
    let (single, swept) = (format!("traffic.trace={a:?}"), format!("sweep.traffic.trace=[{a:?}, {b:?}]"));
    for (out, setting) in [("single", single), ("swept", swept)] {
        sandbox.run(&["run", "trace.toml", "--out", out, "--set", &setting]).exits(0);
        let files = shared(&sandbox, out);
        for (name, bytes) in &files {
            let text = String::from_utf8_lossy(bytes);
            assert!(!text.contains("private/") && !text.contains("mixtrace test"), "{out}/{name}");
        }
        run(&sandbox, &format!("run {out}/experiment.toml")).exits(0);
        std::fs::remove_file(sandbox.path(out).join("links.csv")).unwrap();
        run(&sandbox, &format!("report {out}")).exits(0);
        assert!(shared(&sandbox, out) == files, "{out}");
    }
    let mut names: Vec<_> =
        sandbox.table("swept/links.csv").iter().map(|row| row.text("traffic.trace").to_owned()).collect();
    names.dedup();
    assert_eq!(names, ["a/t.csv", "b/t.csv"]);
}
