//! Every kind of report, opened in a real browser.

use crate::chromium::Chromium;
use crate::support::repository;
use crate::{sandbox, words, write_awkward};

/// Finds what a reader would trip over: no figure, bad XML, text cut off, or a number that is none.
const INSPECTION: &str = "
    document.querySelectorAll('details').forEach(details => details.open = true);
    const figures = [...document.querySelectorAll('svg')];
    const complaints = figures.length ? [] : ['no figure'];
    if (document.querySelector('parsererror')) complaints.push('bad XML');
    if (/\\b(NaN|inf)\\b/.test(document.documentElement.outerHTML)) complaints.push('not a number');
    if (document.body && document.body.scrollWidth > innerWidth) complaints.push('wider than the window');
    for (const figure of figures) {
        const frame = figure.getBoundingClientRect();
        for (const text of figure.querySelectorAll('text')) {
            const box = text.getBoundingClientRect();
            const over = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
            if (over > 1) complaints.push('cut off: ' + text.textContent);
        }
    }
    return complaints;";

#[test]
#[ignore = "needs Chromium"]
fn reports_open_offline_without_a_fault() {
    let sandbox = sandbox();
    write_awkward(&sandbox);
    for name in ["infer.toml", "calibrate.toml", "disclose.toml"] {
        std::fs::copy(repository("examples").join(name), sandbox.path(name)).unwrap();
    }
    let runs = [
        ("run infer.toml --set sampler.precision=0.03 --set focus.unlinkability=['S0','S1']", 0),
        ("run calibrate.toml --set calibration.observations=60", 0),
        ("run disclose.toml --set traffic.messages=10000", 0),
        ("run stuck.toml", 3),
        ("run synthetic.toml --set sweep.network.mix.threshold=[2,4] --set sweep.seed=[1,2]", 0),
        ("run synthetic.toml --set sweep.adversary.ignores=[[],['routing','mix_knowledge','profiles']]", 0),
        (
            "run synthetic.toml --set sweep={network.mix.threshold=[2,4],traffic.senders=[2,3,9],network.mixes=[1,2]}",
            0,
        ),
        ("run synthetic.toml --set search={maximise='entropy_mean',vary={network.mix.threshold=[2,4]}}", 0),
        ("infer awkward-trace.csv --mixes 1 --threshold 2", 0),
        ("disclose awkward-log.csv --period 5s", 0),
    ];
    let mut browser = Chromium::start();
    for (number, (command, status)) in runs.into_iter().enumerate() {
        let folder = format!("out{number}");
        sandbox.run(&words(&format!("{command} --out {folder}"))).exits(status);
        let summary = sandbox.summary(&folder);
        let figures =
            summary["figures"].as_array().unwrap().iter().take(4).map(|name| name.as_str().unwrap());
        for file in figures.chain(["report.html"]) {
            let complaints = browser.complaints(&sandbox.path(&folder).join(file), INSPECTION);
            assert_eq!(complaints, [""; 0], "{file} of {command}");
        }
    }

    let faulty =
        "<img src='absent.png'><svg width='20' height='20'><path d='M NaN'/><text>far too long</text></svg>";
    sandbox.write("faulty.html", faulty);
    let complaints = browser.complaints(&sandbox.path("faulty.html"), INSPECTION).join("\n");
    for fault in ["request: ", "console: ", "not a number", "cut off"] {
        assert!(complaints.contains(fault), "the inspection misses {fault:?}: {complaints}");
    }
}
