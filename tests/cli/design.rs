//! Sweeps and searches as a designer reads them: their findings, their figures and their files.

use std::collections::BTreeSet;

use crate::support::Sandbox;
use crate::{sandbox, start_without_workers, words};

const SEARCH: &str = r#"kind = "infer"
network = { layers = [1], mix = { kind = "threshold" } }
traffic = { log = "in/log.csv" }

[search]
minimise = "latency_p50"
require = { entropy_mean = { min = 3 } }
vary = { "network.mix.threshold" = { min = 2, max = 40 } }
"#;

fn with_search() -> Sandbox {
    let sandbox = Sandbox::new();
    let rows = (0..400).map(|n| format!("s{},r{},{n}\n", n * n / 7 % 23, n % 11));
    sandbox.write("lab/in/log.csv", format!("sender,receiver,time\n{}", rows.collect::<String>()));
    sandbox.write("lab/search.toml", SEARCH);
    sandbox
}

#[test]
fn a_search_writes_its_designs_its_front_and_a_winner_that_runs() {
    let sandbox = with_search();
    let ran = sandbox.run(&words("run lab/search.toml --out out")).exits(0);
    assert!(
        ran.stdout.starts_with("For the least median latency, use threshold 8, which gives 3 bits"),
        "{ran:?}"
    );
    let designs = sandbox.table("out/designs.csv");
    for design in &designs {
        let threshold = design.number("network.mix.threshold");
        assert!((design.number("entropy_mean") >= 3.0 - 1e-6) == (threshold >= 8.0), "{design:?}");
        assert_eq!(design.text("feasible"), (threshold >= 8.0).to_string());
        assert_eq!(design.text("best"), (threshold == 8.0).to_string());
    }
    let drawn = sandbox.table("out/figures/front.csv");
    assert_eq!(
        drawn.iter().filter(|row| row.text("point").starts_with("threshold")).count(),
        designs.len() + 1
    );

    sandbox.run(&words("run out/best.toml --out winner")).exits(0);
    assert!((sandbox.findings("winner")["anonymity"]["mean"].as_f64().unwrap() - 3.0).abs() < 1e-9);

    // One worker gives the same bytes as several, and so does the journal alone.
    sandbox.run(&words("run lab/search.toml --out again --workers 1")).exits(0);
    std::fs::remove_file(sandbox.path("again/summary.json")).unwrap();
    sandbox.run(&words("report again")).exits(0);
    sandbox.assert_same_results("out", "again");

    let stricter = "run lab/search.toml --out out --replace --set search.require.entropy_mean.min=9";
    assert!(sandbox.run(&words(stricter)).exits(0).stdout.starts_with("No design"));
    assert!(!sandbox.path("out/best.toml").exists());
}

#[test]
fn a_sweep_of_searches_has_a_winner_for_each_point() {
    let sandbox = with_search();
    let ran = sandbox
        .run(&words("run lab/search.toml --out out --set sweep.search.require.entropy_mean.min=[2,4]"))
        .exits(0);
    for (file, threshold) in [("out/best-1.toml", 4), ("out/best-2.toml", 16)] {
        assert!(sandbox.read(file).contains(&format!("threshold = {threshold} ")), "{file}");
        assert!(ran.stdout.contains(&format!("threshold {threshold} ")), "{ran:?}");
    }
}

#[test]
fn a_search_can_hold_back_a_disclosure_attack() {
    let sandbox = Sandbox::new();
    let search = r#"kind = "disclose"
        network = { mix = { kind = "threshold" } }
        traffic = { messages = 4000, rate = 1, senders = 20, contacts = 3 }
        disclosure = { attacks = ["lsda"] }
        search = { minimise = "latency_p50", require = { mse = { min = 0.05 } }, vary = { "network.mix.threshold" = { min = 2, max = 100 } } }"#;
    sandbox.write("search.toml", search).run(&words("run search.toml --out out")).exits(0);
    let designs = sandbox.table("out/designs.csv");
    let best = designs.iter().find(|design| design.text("best") == "true").unwrap();
    assert!(best.number("mse") - best.number("mse_error") >= 0.05 && best.number("mse") < 0.065, "{best:?}");
}

#[test]
fn a_sweep_says_what_rises_and_that_receivers_are_certain() {
    let sandbox = sandbox();
    let one_contact_each = "--set traffic={senders=4,contacts=1,messages=80} --set sampler.precision=0.05";
    let command =
        format!("run synthetic.toml --out out {one_contact_each} --set sweep.network.mix.threshold=[4,20]");
    let said = sandbox.run(&words(&command)).exits(0).stdout;
    let parts = [
        "With the threshold going from 4 to 20, the mean entropy over outputs rises from",
        "that over receivers stays at 0.00 bits",
        "every receiver is certain",
    ];
    for part in parts {
        assert!(
            said.contains(part) && sandbox.read("out/report.html").contains(part),
            "no {part:?} in {said}"
        );
    }
}

#[test]
fn a_sweep_shows_the_mixes_that_are_really_corrupt() {
    let sandbox = sandbox();
    let command = "run synthetic.toml --out out --set network.mixes=9 --set sweep.network.corrupt=[0.1,0.15,0.3] \
                   --set traffic.messages=20 --set routing.length.max=1";
    let said = sandbox.run(&words(command)).exits(0).stdout;
    assert!(said.contains("the number of corrupt mixes rises from 1 to 3"), "{said}");
}

#[test]
fn every_point_of_a_sweep_is_in_each_figure() {
    let sandbox = sandbox();
    let sweeps = [
        ("sweep={network.mix.threshold=[2,4],traffic.rate=[1,2,3,4],traffic.cover.drop=[0,1,2,3]}", 32),
        ("sweep={network.mix.threshold=[2,3,4,5,6,7,8,9],traffic.rate=[1,2,3,4,5,6,7,8]}", 64),
    ];
    for (sweep, points) in sweeps {
        sandbox.run(&["run", "synthetic.toml", "--out", "out", "--replace", "--set", sweep]).exits(0);
        for against in ["network-mix-threshold", "traffic-rate", "median-latency"] {
            let rows = sandbox.table(&format!("out/figures/mean-entropy-by-{against}.csv"));
            let rows =
                rows.into_iter().filter(|row| row.0.get("series").is_none_or(|name| name != "has a caveat"));
            assert_eq!(rows.map(|row| row.0).collect::<BTreeSet<_>>().len(), points, "{against}");
        }
    }
}

#[test]
fn a_figure_states_its_setting_and_comes_as_pdf_with_its_font() {
    let sandbox = sandbox();
    let sweep = "sweep.network.mix.period=['100ms','1s']";
    let mix = "network={layers=[2,2],mix={kind='timed'}}";
    sandbox.run(&["run", "synthetic.toml", "--out", "out", "--set", mix, "--set", sweep]).exits(0);
    let figure = "out/figures/mean-entropy-by-network-mix-period";
    let svg = sandbox.read(&format!("{figure}.svg"));
    for part in ["period (s)", "Network: 2 layers of 2 timed mixes", "Traffic: 48 messages"] {
        assert!(svg.contains(part), "no {part:?} in {svg}");
    }
    let pdf =
        String::from_utf8_lossy(&std::fs::read(sandbox.path(&format!("{figure}.pdf"))).unwrap()).into_owned();
    assert!(pdf.starts_with("%PDF-1.4") && pdf.contains("/FontFile2"));
}

#[test]
fn a_search_that_is_cut_short_is_marked_and_then_resumed() {
    let sandbox = with_search();
    sandbox.run(&words("run lab/search.toml --out out")).exits(0);
    // The second search starts with the same designs, so the journal takes it part of the way.
    let grown = "run lab/search.toml --out out --set sweep.search.require.entropy_mean.min=[3,4.5]";
    let mut idle = start_without_workers(&sandbox, grown);
    idle.kill().unwrap();
    idle.wait().unwrap();
    assert!(sandbox.run(&words("report out")).exits(0).stdout.starts_with("PARTIAL"));
    assert!(!sandbox.path("out/best-2.toml").exists());
    sandbox.run(&words(grown)).exits(0);
    assert!(sandbox.read("out/best-2.toml").contains("threshold = 23 "));
}
