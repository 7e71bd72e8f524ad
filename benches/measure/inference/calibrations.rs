//! What the calibrations of the 2009 paper cost.

use crate::harness::{Bench, Result};

pub(super) fn figures(bench: &mut Bench<'_>) -> Result {
    let observations = format!("calibration.observations={}", bench.size(2_000, 20));
    let (mut times, mut passed) = (Vec::new(), true);
    for figure in ["6", "7a", "7b", "8a", "8b"] {
        let file = format!("{}/examples/papers/td09-figure-{figure}.toml", env!("CARGO_MANIFEST_DIR"));
        let usage =
            bench.measure(&mut bench.mixtrace(&["run", &file, "--out", figure, "--set", &observations]))?;
        passed &= usage.status == 0;
        times.push(usage.wall);
    }
    let total: f64 = times.iter().sum();
    let each: Vec<_> = times.iter().map(|time| format!("{time:.1}")).collect();
    let result = format!(
        "{total:.0} s ({}), {}",
        each.join(" + "),
        if passed { "all passed" } else { "not all passed" }
    );
    bench.row("The five calibrations of Figures 6 to 8", "30 s", &result, Some(total <= 30.0 && passed));
    Ok(())
}
