//! What inference and calibration cost.

mod calibrations;
mod propagation;

use crate::harness::{Bench, Case, Result};

pub(crate) const CASES: &[Case] = &[
    ("inference/paper-step", paper_step),
    ("inference/calibrations", calibrations::figures),
    ("inference/growth", growth),
    ("inference/poisson", poisson),
    ("inference/hour", hour),
    ("propagation/accuracy", propagation::accuracy),
    ("propagation/calibration", propagation::calibration),
    ("propagation/tasks", propagation::tasks),
    ("propagation/clients", propagation::clients),
    ("propagation/growth", propagation::growth),
];

const SMALL: &str = "kind = 'infer'\nnetwork = { mixes = 3, mix = { kind = 'threshold', threshold = 3 } }\n";
const LARGE: &str =
    "kind = 'infer'\nnetwork = { mixes = 10, mix = { kind = 'threshold', threshold = 20 } }\n";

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

fn growth(bench: &mut Bench<'_>) -> Result {
    let usage = bench.experiment(&format!("{LARGE}traffic.messages = {}", bench.size(10_000, 500)), &[])?;
    let result = format!("{:.0} MB, {:.1} s", usage.megabytes, usage.wall);
    bench.row("10,000 messages with the defaults", "50 MB", &result, Some(usage.megabytes < 50.0));
    for messages in bench.size([100_000, 1_000_000], [1_000, 2_000]) {
        let usage =
            bench.experiment(&format!("{LARGE}traffic.messages = {messages}\nfocus.rows = 100000"), &[])?;
        let result = format!("{:.0} MB, {:.1} s of CPU", usage.megabytes, usage.cpu);
        bench.row(&format!("{messages} messages on free routes"), "linear", &result, None);
    }
    Ok(())
}

fn poisson(bench: &mut Bench<'_>) -> Result {
    let network =
        "kind = 'infer'\nnetwork = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.267 } }";
    let text = |messages| format!("{network}\ntraffic = {{ messages = {messages}, rate = 100 }}\n");
    let most = bench.size(1_000_000, 5_000);
    let usage = bench.experiment(&format!("{}focus.targets = 1000", text(most)), &[])?;
    let rate = f64::from(most) / usage.cpu;
    let measure =
        format!("Poisson mixes in layers: {most} messages simulated, and analysed for 1,000 targets");
    bench.row(&measure, "2,000,000 a second of CPU", &format!("{rate:.0} a second"), Some(rate >= 2e6));
    for messages in [most / 10, most] {
        let usage = bench.experiment(&text(messages), &[])?;
        let met = (messages == most).then_some(usage.wall < 2.0 && usage.megabytes < 300.0);
        let result = format!("{:.1} s, {:.0} MB", usage.wall, usage.megabytes);
        let measure = format!("The entropy there of each of {messages} messages, from both sides");
        bench.row(&measure, if met.is_some() { "2 s, 300 MB" } else { "linear" }, &result, met);
    }
    Ok(())
}

fn hour(bench: &mut Bench<'_>) -> Result {
    let preset = include_str!("../../../examples/deployed/nym.toml");
    let clients = bench.size(1_000, 20);
    for seconds in bench.size([360, 3_600], [10, 300]) {
        let keys = [
            format!("traffic.senders={clients}"),
            format!("traffic.rate={}", 5 * clients),
            format!("traffic.duration={seconds}"),
            "adversary.ignores=['profiles', 'replies']".to_owned(),
            "focus.targets=10000".to_owned(),
        ];
        let usage =
            bench.experiment(preset, &keys.iter().flat_map(|key| ["--set", key]).collect::<Vec<_>>())?;
        let result = format!("{:.0} s of CPU, {:.0} MB", usage.cpu, usage.megabytes);
        let measure = format!("{seconds} s of {clients} Nym clients by the forward rule, for 10,000 targets");
        bench.row(&measure, "the same memory", &result, None);
    }
    Ok(())
}
