//! What a capture costs, from its file to its tables.

use crate::harness::{Bench, Case, Result, Usage};

pub(crate) const CASES: &[Case] = &[("captures/lossy", lossy)];

const NETWORK: &str =
    "kind = 'infer'\nnetwork.layers = [3, 3, 3]\nnetwork.mix = { kind = 'poisson', mean_delay = 0.1 }\n";

/// Nothing of the start or the loss is stated to the analysis.
fn lossy(bench: &mut Bench<'_>) -> Result {
    let seconds = bench.size(1_000, 4);
    let traffic =
        format!("traffic = {{ rate = 1000, duration = {seconds}, senders = 1000, running = true }}");
    std::fs::write(bench.path("network.toml"), format!("{NETWORK}network.loss = 0.01\n{traffic}"))?;
    bench.measure(&mut bench.mixtrace(&["simulate", "network.toml", "--out", "capture"]))?;
    let experiment = format!("{NETWORK}traffic.trace = 'capture/trace.csv'");
    let Usage { cpu, megabytes, .. } = bench.experiment(&experiment, &["--workers", "2"])?;
    let measure = format!("A capture of {seconds} s at 1,000 packets a second, started mid-run with 1% loss");
    let result = format!("{cpu:.1} s of CPU, {megabytes:.0} MB");
    bench.row(&measure, "30 s, 1 GB", &result, Some(cpu < 30.0 && megabytes < 1e3));
    Ok(())
}
