//! What propagation costs, and how far it is from a long run of the sampler.

use std::collections::BTreeMap;
use std::time::Instant;

use mixtrace_common::{analysis, kinds};

use crate::harness::{Bench, Result, Usage};

const FREE: &str = "network = { mixes = 10, mix = { kind = 'threshold', threshold = 20 } }";
const LAYERS: &str = "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }";
const WIDE: &str = "network = { layers = [20, 20, 20], mix = { kind = 'poisson', mean_delay = 0.015 } }";

/// A case on which sampling is slow.
struct Hard {
    name: &'static str,
    network: &'static str,
    keys: &'static str,
    messages: u32,
    /// That of the reference.
    precision: f64,
    /// The most mean total variation from the reference, and the most difference in mean entropy.
    targets: [f64; 2],
    /// How many times better than `paper` its squared error times CPU time must be.
    efficiency: Option<f64>,
}

#[rustfmt::skip]
const HARD: [Hard; 6] = [
    Hard { name: "plain", network: FREE, keys: "", messages: 1_000, precision: 0.001, targets: [0.004, 0.05], efficiency: Some(3_000.0) },
    Hard { name: "fixed length", network: FREE, keys: "routing.length = { min = 3, max = 3 }", messages: 1_000, precision: 0.003, targets: [0.010, 0.05], efficiency: Some(1_000.0) },
    Hard { name: "ten contacts", network: FREE, keys: "traffic.senders = 100\ntraffic.contacts = 10", messages: 1_000, precision: 0.01, targets: [0.017, 0.05], efficiency: Some(1_000.0) },
    Hard { name: "three contacts", network: LAYERS, keys: "traffic.senders = 30\ntraffic.rate = 200\ntraffic.contacts = 3", messages: 600, precision: 0.007, targets: [0.016, 0.05], efficiency: None },
    Hard { name: "loops", network: LAYERS, keys: "traffic.senders = 100\ntraffic.rate = 100\ntraffic.cover.loop = 1", messages: 300, precision: 0.005, targets: [0.033, 0.1], efficiency: None },
    Hard { name: "loops, nearly empty", network: LAYERS, keys: "traffic.senders = 100\ntraffic.rate = 10\ntraffic.cover.loop = 1", messages: 300, precision: 0.005, targets: [0.035, 0.1], efficiency: None },
];

/// By input and output, the probability and its error.
type Rows = BTreeMap<String, BTreeMap<String, [f64; 2]>>;

fn infer(bench: &Bench<'_>, experiment: &str, sampler: &str) -> Result<(Usage, Rows)> {
    let usage = bench.experiment(&format!("{experiment}\nsampler = {{ {sampler} }}"), &[])?;
    let mut rows = Rows::new();
    for row in csv::Reader::from_path(bench.path("out/links.csv"))?.into_records() {
        let row = row?;
        rows.entry(row[0].to_owned())
            .or_default()
            .insert(row[1].to_owned(), [row[2].parse()?, row[3].parse()?]);
    }
    Ok((usage, rows))
}

/// For each input, the sum of `size` of the differences between its two rows.
fn distances<'a>(one: &'a Rows, other: &'a Rows, size: fn(f64) -> f64) -> impl Iterator<Item = f64> + 'a {
    one.values().zip(other.values()).map(move |(one, other)| {
        let shared = one.iter().map(|(output, p)| size(p[0] - other.get(output).map_or(0.0, |p| p[0])));
        shared.chain(other.iter().filter(|cell| !one.contains_key(cell.0)).map(|cell| size(cell.1[0]))).sum()
    })
}

fn cells(rows: &Rows) -> impl Iterator<Item = [f64; 2]> {
    rows.values().flat_map(BTreeMap::values).copied()
}

#[expect(clippy::disallowed_methods, reason = "a benchmark needs no identical bits")]
pub(super) fn accuracy(bench: &mut Bench<'_>) -> Result {
    for hard in &HARD[..bench.size(HARD.len(), 1)] {
        let Hard { name, network, keys, targets, .. } = hard;
        let experiment = format!(
            "kind = 'infer'\n{network}\n{keys}\ntraffic.messages = {}",
            bench.size(hard.messages, 300)
        );
        let precision = bench.size(hard.precision, 0.02);
        let (slow, reference) =
            infer(bench, &experiment, &format!("method = 'sampler', precision = {precision}"))?;
        let (usage, found) = infer(bench, &experiment, "method = 'propagation'")?;

        let packets = found.len() as f64;
        let apart: Vec<f64> = distances(&found, &reference, |gap| gap.abs() / 2.0).collect();
        let bounds = found.values().map(|row| row.values().map(|p| p[1]).fold(0.0, f64::max));
        // The mean size of a normal error is 0.8 standard errors.
        let noise = || reference.values().map(|row| row.values().map(|p| 0.4 * p[1]).sum::<f64>());
        let covered = apart
            .iter()
            .zip(bounds)
            .zip(noise())
            .filter(|((apart, bound), noise)| **apart <= bound.hypot(*noise));
        let (covered, apart) = (covered.count() as f64 / packets, apart.iter().sum::<f64>() / packets);
        let bits =
            |rows| cells(rows).filter(|p| p[0] > 0.0).map(|[p, _]| -p * p.log2()).sum::<f64>() / packets;
        let bias = bits(&found) - bits(&reference);
        bench.row(
            &format!("Propagation against the sampler, {name}: total variation, entropy, bounds that cover"),
            &format!("{}, {} bits, 95%", targets[0], targets[1]),
            &format!(
                "{apart:.4} (noise {:.4}), {bias:+.3} bits, {:.1}%; {:.3} s of CPU against {:.0} s",
                noise().sum::<f64>() / packets,
                100.0 * covered,
                usage.cpu,
                slow.cpu
            ),
            Some(apart <= targets[0] && bias.abs() <= targets[1] && covered >= 0.95),
        );

        let Some(target) = hard.efficiency else { continue };
        // The reference's own noise is left in both errors, which favours the baseline.
        let (baseline, paper) = infer(bench, &experiment, "method = 'paper'")?;
        let [own, other] =
            [&found, &paper].map(|rows| distances(rows, &reference, |gap| gap * gap).sum::<f64>());
        let ratio = other * baseline.cpu / (own * usage.cpu);
        bench.row(
            &format!("Squared error × CPU time, `paper` over propagation, {name}"),
            &format!("{target}"),
            &format!(
                "{ratio:.0}: {own:.1e} in {:.3} s, against {other:.1e} in {:.3} s",
                usage.cpu, baseline.cpu
            ),
            Some(ratio >= target),
        );
    }
    Ok(())
}

pub(super) fn calibration(bench: &mut Bench<'_>) -> Result {
    for Hard { name, network, keys, messages, .. } in &HARD[..bench.size(HARD.len(), 1)] {
        let usage = bench.experiment(
            &format!(
                "kind = 'calibrate'\n{network}\n{keys}\ntraffic.messages = {messages}\n\
                 sampler.method = 'propagation'\ncalibration.observations = {}",
                bench.size(100, 4)
            ),
            &[],
        )?;
        let verdict = usage.stdout.lines().next().unwrap_or_default();
        bench.row(&format!("The calibration of propagation, {name}"), "as it comes out", verdict, None);
    }
    Ok(())
}

/// The longest task of some traces that cannot be cut short.
pub(super) fn tasks(bench: &mut Bench<'_>) -> Result {
    let long =
        "network = { mixes = 64, mix = { kind = 'threshold', threshold = 5 } }\nrouting.length.max = 64";
    let pool = "network = { mixes = 3, mix = { kind = 'pool', threshold = 20, leave = 0.0001 } }";
    let clients = format!("{WIDE}\ntraffic.senders = 1000\ntraffic.rate = 5000\ntraffic.cover.loop = 10");
    for (name, keys, messages) in [
        ("routes of up to 64 mixes", long, bench.size(1_000, 30)),
        ("pools that one message in 10,000 leaves", pool, bench.size(100_000, 2_000)),
        ("1,000 clients", &clients, bench.size(10_000, 50)),
    ] {
        let experiment = toml::from_str(&format!("kind = 'infer'\n{keys}\ntraffic.messages = {messages}"))?;
        let mut longest = 0.0_f64;
        analysis::complete(&mut *kinds::plan(&experiment)?, |task| {
            let start = Instant::now();
            kinds::compute(task).inspect(|_| longest = longest.max(start.elapsed().as_secs_f64()))
        })?;
        let measure = format!("The longest task, {messages} messages and {name}");
        bench.row(&measure, "10 s", &format!("{longest:.1} s"), Some(longest <= 10.0));
    }
    Ok(())
}

/// Runs so many clients who send 55 packets a second, 5 of them real. Gives the packets too.
fn with_clients(bench: &Bench<'_>, clients: u32, messages: u32) -> Result<(Usage, f64)> {
    let traffic =
        format!("senders = {clients}, rate = {}, messages = {messages}, cover.loop = 10", 5 * clients);
    Ok((
        bench.experiment(&format!("kind = 'infer'\n{WIDE}\ntraffic = {{ {traffic} }}"), &[])?,
        11.0 * f64::from(messages),
    ))
}

pub(super) fn clients(bench: &mut Bench<'_>) -> Result {
    let (usage, packets) = with_clients(bench, 100, bench.size(1_500, 100))?;
    let summary: serde_json::Value = serde_json::from_slice(&std::fs::read(bench.path("out/summary.json"))?)?;
    let number = |path: &str| {
        summary
            .pointer(&format!("/points/0/findings/{path}"))
            .and_then(|value| value.as_f64())
            .ok_or(path.to_owned())
    };
    let (entropy, score) = (number("anonymity/mean")?, number("score/log_score")?);
    bench.row(
        "100 clients with ten loops a message: packets a second of CPU, entropy and log score",
        "15,000, within 0.15 bits",
        &format!("{:.0}, {entropy:.2} and {score:.2} bits", packets / usage.cpu),
        Some(packets / usage.cpu >= 15_000.0 && (entropy - score).abs() <= 0.15),
    );
    let (usage, packets) = with_clients(bench, bench.size(1_000, 200), bench.size(10_000, 100))?;
    let result = format!("{:.0} s of CPU, {:.0} MB", usage.cpu, usage.megabytes);
    bench.row(
        &format!("1,000 such clients, {packets} packets"),
        "60 s, 2 GB",
        &result,
        Some(usage.cpu <= 60.0 && usage.megabytes <= 2_000.0),
    );
    Ok(())
}

pub(super) fn growth(bench: &mut Bench<'_>) -> Result {
    let (usage, packets) = with_clients(bench, bench.size(1_000, 20), bench.size(100_000, 200))?;
    let result = format!("{:.0} s of CPU, {:.0} MB", usage.cpu, usage.megabytes);
    bench.row(&format!("1,000 such clients, {packets} packets"), "linear", &result, None);
    Ok(())
}
