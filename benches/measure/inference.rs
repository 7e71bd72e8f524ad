//! What inference and calibration cost.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::harness::{Bench, Case, Result, Usage};

pub(crate) const CASES: &[Case] = &[
    ("inference/efficiency", efficiency),
    ("inference/paper-step", paper_step),
    ("inference/fixed-length", fixed_length),
    ("inference/calibrations", calibrations),
    ("inference/growth", growth),
    ("inference/poisson", poisson),
    ("inference/loops", loops),
];

const SMALL: &str = "kind = 'infer'\nnetwork = { mixes = 3, mix = { kind = 'threshold', threshold = 3 } }\n";
const LARGE: &str =
    "kind = 'infer'\nnetwork = { mixes = 10, mix = { kind = 'threshold', threshold = 20 } }\n";
const LENGTH_3: &str = "routing.length = { min = 3, max = 3 }\n";
const NONCOMPLIANT: &str = "routing.noncompliant = { probability = 0.1, length = { min = 1, max = 32 } }\n";

type Links = BTreeMap<(String, String), f64>;

/// Simulates `messages` through `model` into the trace that [`infer`] reads.
fn simulate(bench: &Bench<'_>, model: &str, messages: u32) -> Result {
    std::fs::write(bench.path("simulation.toml"), format!("{model}traffic.messages = {messages}\n"))?;
    let _ = std::fs::remove_dir_all(bench.path("seen"));
    bench.measure(&mut bench.mixtrace(&["simulate", "simulation.toml", "--out", "seen"])).map(drop)
}

fn infer(bench: &Bench<'_>, model: &str, seed: u32) -> Result<(Usage, Links)> {
    let usage =
        bench.experiment(&format!("{model}seed = {seed}\ntraffic.trace = 'seen/trace.csv'\n"), &[])?;
    let rows = csv::Reader::from_path(bench.path("out/links.csv"))?.into_records().map(|row| {
        let row = row?;
        Ok(((row[0].to_owned(), row[1].to_owned()), row[2].parse()?))
    });
    Ok((usage, rows.collect::<Result<_>>()?))
}

/// The sum of `size` of the difference, over all links.
fn distance(one: &Links, other: &Links, size: fn(f64) -> f64) -> f64 {
    let shared = one.iter().map(|(link, p)| size(p - other.get(link).unwrap_or(&0.0)));
    shared.chain(other.iter().filter(|(link, _)| !one.contains_key(link)).map(|(_, &p)| size(p))).sum()
}

/// A hundred senders, each with ten of a hundred receivers as contacts.
fn profiles() -> String {
    let mut text = String::from("sampler.precision = 0.02\n");
    for sender in 0..100 {
        let contacts: Vec<_> =
            (0..10).map(|k| format!("R{} = 1", (sender * 37 + k * (k + 1) / 2 + k) % 100)).collect();
        let _ = writeln!(text, "senders.S{sender}.profile = {{ {} }}", contacts.join(", "));
    }
    text
}

fn efficiency(bench: &mut Bench<'_>) -> Result {
    let many = bench.size(1_000, 300);
    let cases = [
        ("", SMALL.to_owned(), 50, Some(500.0)),
        (", sampling although it could be exact", format!("{SMALL}sampler.method = 'sampler'\n"), 50, None),
        ("", LARGE.to_owned(), many, Some(200.0)),
        (", non-compliant clients", format!("{LARGE}{NONCOMPLIANT}"), many, None),
        (", 10 contacts each, at precision 0.02", format!("{LARGE}{}", profiles()), many, None),
        (", length fixed at 3", format!("{LARGE}{LENGTH_3}"), many, None),
    ];
    for (name, model, messages, target) in cases.into_iter().take(bench.size(6, 3)) {
        simulate(bench, &model, messages)?;
        let paper =
            model.lines().filter(|line| !line.starts_with("sampler.")).chain(["sampler.method = 'paper'\n"]);
        let paper = paper.collect::<Vec<_>>().join("\n");
        // The default's error is half the squared distance between two seeds. The baseline's is its squared
        // distance from the default, less the default's own, and so includes any bias.
        let pairs = if target.is_some() { bench.size(4, 1) } else { 1 };
        let [mut error, mut cpu, mut paper_error, mut paper_cpu] = [0.0; 4];
        for seed in (0..pairs).map(|pair| 2 * pair) {
            let [one, other] = [infer(bench, &model, seed)?, infer(bench, &model, seed + 1)?];
            let own = distance(&one.1, &other.1, |gap| gap * gap) / 2.0;
            let (usage, links) = infer(bench, &paper, seed)?;
            (error, cpu) = (error + own, cpu + (one.0.cpu + other.0.cpu) / 2.0);
            paper_error += distance(&links, &one.1, |gap| gap * gap) - own;
            paper_cpu += usage.cpu;
        }
        let ratio = paper_error * paper_cpu / (error * cpu);
        let [error, cpu, paper_error, paper_cpu] =
            [error, cpu, paper_error, paper_cpu].map(|sum| sum / f64::from(pairs));
        let ours =
            if error == 0.0 { "unbounded: exact".to_owned() } else { format!("{ratio:.0}: {error:.1e}") };
        bench.row(
            &format!("Squared error × CPU time, `paper` over the default, {messages} messages{name}"),
            &target.map(|target| format!("{target}")).unwrap_or_default(),
            &format!("{ours} in {cpu:.3} s, against {paper_error:.1e} in {paper_cpu:.3} s"),
            target.map(|target| ratio >= target),
        );
    }
    Ok(())
}

fn paper_step(bench: &mut Bench<'_>) -> Result {
    let iterations = bench.size(200_000, 2_000);
    for (model, messages) in [(SMALL, 50), (LARGE, 1_000)] {
        let sampler = format!("sampler = {{ method = 'paper', iterations = {iterations} }}");
        let usage = bench.experiment(&format!("{model}traffic.messages = {messages}\n{sampler}"), &[])?;
        let step = 1e9 * usage.cpu / (500.0 * f64::from(iterations));
        let measure = format!("A step of `paper`, {messages} messages");
        bench.row(&measure, "50 ns", &format!("{step:.0} ns"), Some(step <= 50.0));
    }
    Ok(())
}

fn fixed_length(bench: &mut Bench<'_>) -> Result {
    let (model, messages) = (format!("{LARGE}{LENGTH_3}"), bench.size(1_000, 300));
    simulate(bench, &model, messages)?;
    let [one, other] = [infer(bench, &model, 1)?, infer(bench, &model, 2)?];
    let apart = distance(&one.1, &other.1, f64::abs) / 2.0 / f64::from(messages);
    let wall = one.0.wall.max(other.0.wall);
    bench.row(
        &format!(
            "Two seeds at {messages} messages, length fixed at 3: mean total variation, and the slower run"
        ),
        "0.05, 10 s",
        &format!("{apart:.3}, {wall:.1} s"),
        Some(apart < 0.05 && wall < 10.0 && one.0.status == 0 && other.0.status == 0),
    );
    Ok(())
}

fn calibrations(bench: &mut Bench<'_>) -> Result {
    let observations = format!("calibration.observations={}", bench.size(2_000, 20));
    let (mut times, mut passed) = (Vec::new(), true);
    for figure in ["6", "7a", "7b", "8a", "8b"] {
        let file = format!("{}/examples/papers/td09-figure-{figure}.toml", env!("CARGO_MANIFEST_DIR"));
        let usage =
            bench.measure(&mut bench.mixtrace(&["run", &file, "--out", figure, "--set", &observations]))?;
        passed &= usage.status == 0;
        times.push(usage.wall);
    }
    bench.row("The calibration of Figure 6", "15 s", &format!("{:.1} s", times[0]), Some(times[0] <= 15.0));
    let total: f64 = times.iter().sum();
    let each: Vec<_> = times.iter().map(|time| format!("{time:.1}")).collect();
    let result = format!(
        "{total:.0} s ({}), {}",
        each.join(" + "),
        if passed { "all passed" } else { "not all passed" }
    );
    bench.row("The five calibrations of Figures 6 to 8", "180 s", &result, Some(total < 180.0 && passed));
    Ok(())
}

fn growth(bench: &mut Bench<'_>) -> Result {
    let usage = bench.experiment(&format!("{LARGE}traffic.messages = {}", bench.size(10_000, 500)), &[])?;
    let result = format!("{:.0} MB, {:.1} s", usage.megabytes, usage.wall);
    bench.row("10,000 messages with the defaults", "50 MB", &result, Some(usage.megabytes < 50.0));
    // So loose a precision is met by the first wave, whose mean error does not depend on the size.
    for messages in bench.size([10_000, 100_000, 1_000_000], [500, 1_000, 2_000]) {
        let text =
            format!("{LARGE}traffic.messages = {messages}\nsampler.precision = 0.2\nfocus.rows = 100000");
        let usage = bench.experiment(&text, &[])?;
        let summary: serde_json::Value =
            serde_json::from_slice(&std::fs::read(bench.path("out/summary.json"))?)?;
        let error =
            summary["points"][0]["findings"]["convergence"]["total_variation"].as_f64().unwrap_or(0.0);
        let result = format!("{:.0} MB, {:.1} s of CPU, mean error {error:.3}", usage.megabytes, usage.cpu);
        bench.row(&format!("{messages} messages to a fixed mean error"), "linear", &result, None);
    }
    Ok(())
}

fn poisson(bench: &mut Bench<'_>) -> Result {
    let network =
        "kind = 'infer'\nnetwork = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.267 } }";
    let text = |messages| format!("{network}\ntraffic = {{ messages = {messages}, rate = 100 }}\n");
    let most = bench.size(1_000_000, 5_000);
    let usage = bench.experiment(&format!("{}focus.targets = 1000", text(most)), &[])?;
    let rate = f64::from(most) / usage.wall;
    let measure =
        format!("Poisson mixes in layers: {most} messages simulated, and analysed for 1,000 targets");
    bench.row(&measure, "300,000 a second", &format!("{rate:.0} a second"), Some(rate >= 300_000.0));
    for messages in [most / 10, most] {
        let usage = bench.experiment(&text(messages), &[])?;
        let met = (messages == most).then_some(usage.wall < 60.0 && usage.megabytes < 1_000.0);
        let result = format!("{:.1} s, {:.0} MB", usage.wall, usage.megabytes);
        let measure = format!("The entropy there of each of {messages} messages, from both sides");
        bench.row(&measure, if met.is_some() { "60 s, 1 GB" } else { "linear" }, &result, met);
    }
    Ok(())
}

fn loops(bench: &mut Bench<'_>) -> Result {
    let network =
        "kind = 'infer'\nnetwork = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }";
    let messages = bench.size(600, 10);
    for (senders, rate) in [(100, 10), (100, 100), (1_000, 100)] {
        let traffic = format!("messages = {messages}, senders = {senders}, rate = {rate}, cover.loop = 1");
        let usage = bench.experiment(&format!("{network}\ntraffic = {{ {traffic} }}"), &[])?;
        let measure =
            format!("{messages} real messages and as many loops, {senders} senders, {rate} a second");
        bench.row(&measure, "converges", &format!("{:.0} s of CPU", usage.cpu), Some(usage.status == 0));
    }
    Ok(())
}
