//! Weighted samples of any size, in little room.

use rustc_hash::FxHashMap;

/// Joins the values that agree in their first `bits` binary digits into their mean, with their total weight.
/// Values must be positive or 0, and weights positive. The result ascends.
pub(crate) fn binned(values: impl IntoIterator<Item = (f64, f64)>, bits: u32) -> Vec<(f64, f64)> {
    let mut bins = FxHashMap::<u64, (f64, f64)>::default();
    for (value, weight) in values {
        let bin = bins.entry(value.to_bits() >> (f64::MANTISSA_DIGITS - bits)).or_default();
        *bin = (bin.0 + value * weight, bin.1 + weight);
    }
    let mut bins: Vec<_> = bins.into_iter().collect();
    bins.sort_unstable_by_key(|bin| bin.0);
    bins.into_iter().map(|(_, (sum, weight))| (sum / weight, weight)).collect()
}

/// The quantiles of ascending weighted `values` at each of `steps` equal steps, and the greatest.
pub(crate) fn quantiles(values: &[(f64, f64)], steps: usize) -> Vec<f64> {
    let total: f64 = values.iter().map(|value| value.1).sum();
    let (mut quantiles, mut below) = (Vec::with_capacity(steps + 1), 0.0);
    for &(value, weight) in values {
        below += weight;
        while quantiles.len() < steps && below >= quantiles.len() as f64 / steps as f64 * total {
            quantiles.push(value);
        }
    }
    quantiles.resize(steps + 1, values.last().map_or(f64::NAN, |last| last.0));
    quantiles
}
