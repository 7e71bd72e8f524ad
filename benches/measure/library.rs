//! The same experiments through the command and through the library, each on one thread.

use std::time::Instant;

use mixtrace_common::kinds;
use mixtrace_common::table::MemoryTables;

use crate::harness::{Bench, Case, Result};

pub(crate) const CASES: &[Case] = &[("library/command", beside_the_command)];

const LAYERS: &str = "network = { layers = [4, 4, 4], mix = { kind = 'poisson', mean_delay = 0.05 } }";
const FREE: &str = "network = { mixes = 8, mix = { kind = 'threshold', threshold = 10 } }";
const POOL: &str = "network.mix = { kind = 'pool', threshold = 50, leave = 0.5 }";

fn beside_the_command(bench: &mut Bench<'_>) -> Result {
    for (name, kind, network, keys, most) in [
        ("The forward rule", "infer", LAYERS, "traffic.rate = 200", 100_000),
        (
            "Loops",
            "infer",
            LAYERS,
            "traffic.rate = 200\ntraffic.senders = 50\ntraffic.cover.loop = 2",
            10_000,
        ),
        ("Free routes", "infer", FREE, "", 100_000),
        ("A calibration", "calibrate", LAYERS, "traffic.rate = 200\ncalibration.observations = 40", 1_000),
        ("A disclosure", "disclose", POOL, "traffic.senders = 100", 300_000),
    ] {
        let mut times = Vec::new();
        for messages in bench.size(&[most / 100, most][..], &[most / 100][..]) {
            let text = format!("kind = '{kind}'\n{network}\n{keys}\ntraffic.messages = {messages}");
            let command = bench.experiment(&text, &["--workers", "1"])?.cpu;
            let start = Instant::now();
            let mut analysis = kinds::plan(&toml::from_str(&text)?)?;
            kinds::complete(&mut *analysis)?;
            analysis.finish(&mut MemoryTables::default())?;
            times.push(format!(
                "{messages} messages in {:.3} s, against {command:.3} s",
                start.elapsed().as_secs_f64()
            ));
        }
        bench.row(&format!("{name} through the library, against the command"), "", &times.join("; "), None);
    }
    Ok(())
}
