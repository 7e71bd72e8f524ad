//! What a capture costs, from its file to its tables.

use crate::harness::{Bench, Case, Result, Usage};

pub(crate) const CASES: &[Case] = &[("captures/lossy", lossy)];

pub(crate) const NETWORK: &str =
    "kind = 'infer'\nnetwork.layers = [3, 3, 3]\nnetwork.mix = { kind = 'poisson', mean_delay = 0.1 }\n";

fn seconds(bench: &Bench<'_>) -> u32 {
    bench.size(1_000, 4)
}

/// Writes a capture that starts mid-run and has loss, and gives its file.
pub(crate) fn simulate(bench: &Bench<'_>) -> Result<&'static str> {
    let traffic =
        format!("traffic = {{ rate = 1000, duration = {}, senders = 1000, running = true }}", seconds(bench));
    std::fs::write(bench.path("network.toml"), format!("{NETWORK}network.loss = 0.01\n{traffic}"))?;
    bench.measure(&mut bench.mixtrace(&["simulate", "network.toml", "--out", "capture"]))?;
    Ok("capture/trace.csv")
}

/// Nothing of the start or the loss is stated to the analysis.
fn lossy(bench: &mut Bench<'_>) -> Result {
    let (experiment, seconds) = (format!("{NETWORK}traffic.trace = '{}'", simulate(bench)?), seconds(bench));
    let Usage { cpu, megabytes, .. } = bench.experiment(&experiment, &["--workers", "2"])?;
    let measure = format!("A capture of {seconds} s at 1,000 packets a second, started mid-run with 1% loss");
    let result = format!("{cpu:.1} s of CPU, {megabytes:.0} MB");
    bench.row(&measure, "30 s, 1 GB", &result, Some(cpu < 30.0 && megabytes < 1e3));
    Ok(())
}
