//! Summing up the entropies of many messages.

use serde::{Deserialize, Serialize};

use crate::inference::Entropy;
use crate::inference::posterior::{Measured, Side, Summary};

const BINS: f64 = 40.0;
/// The steps between quantiles.
const STEPS: usize = 200;

/// The Shannon entropies of many messages, in bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// The messages counted. In a trace with cover, the packets that may be real.
    pub messages: u64,
    /// The mean.
    pub mean: f64,
    /// The standard error of the mean for this one trace, from sampling or from an approximation's bias.
    pub error: f64,
    /// The least.
    pub min: f64,
    /// The fifth percentile.
    pub p5: f64,
    /// The median.
    pub median: f64,
    /// The greatest.
    pub max: f64,
    /// The mean min-entropy.
    pub mean_min_entropy: f64,
    /// The quantiles at every half percent, from the least to the greatest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<f64>,
    /// The shares of messages, from 0 bits up.
    pub histogram: Histogram,
}

/// Shares of a whole in bins of equal width.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// The lower edge of the first bin.
    pub start: f64,
    /// The width of a bin.
    pub width: f64,
    /// The share in each bin.
    pub shares: Vec<f64>,
}

impl Side {
    /// Over links and over users.
    pub(crate) fn distributions(&self, measured: &Measured) -> [Option<Distribution>; 2] {
        let weights = || self.classes.iter().enumerate().map(|(class, own)| measured.weight(class, own));
        let counted = weights().zip(&measured.counts).filter(|class| class.0 > 0.0);
        let messages = counted.map(|(_, &count)| u64::from(count)).sum();
        [0, 1].map(|view| {
            let entropies = self.classes.iter().map(|own| [own.anonymity.link, own.anonymity.user][view]);
            distribution(entropies.zip(weights()).filter(|class| class.1 > 0.0), messages, self.errors[view])
        })
    }

    /// The mean entropy over links of `other`, with the weights of this side's own mean.
    pub(crate) fn mean_of(&self, other: &[Summary], measured: &Measured) -> Option<f64> {
        let terms = self.classes.iter().zip(other).enumerate();
        let (sum, total) = terms.fold((0.0, 0.0), |(sum, total), (class, (own, other))| {
            let weight = measured.weight(class, own);
            (sum + weight * other.anonymity.link.bits, total + weight)
        });
        (total > 0.0).then(|| sum / total)
    }
}

fn distribution(
    entropies: impl Iterator<Item = (Entropy, f64)>,
    messages: u64,
    error: f64,
) -> Option<Distribution> {
    let mut min_entropy = 0.0;
    let mut values: Vec<_> = entropies
        .inspect(|(entropy, weight)| min_entropy += weight * entropy.min_entropy())
        .map(|(entropy, weight)| (entropy.bits.abs(), weight))
        .collect();
    // Entropies are not negative, so their bits sort as they do.
    values.sort_unstable_by_key(|value| (value.0.to_bits(), value.1.to_bits()));
    let (min, max) = (values.first()?.0, values.last()?.0);
    let total: f64 = values.iter().map(|value| value.1).sum();
    let (mut quantiles, mut below) = (Vec::with_capacity(STEPS + 1), 0.0);
    for &(bits, weight) in &values {
        below += weight;
        while quantiles.len() < STEPS && below >= quantiles.len() as f64 / STEPS as f64 * total {
            quantiles.push(bits);
        }
    }
    quantiles.resize(STEPS + 1, max);
    Some(Distribution {
        messages,
        mean: (values.iter().map(|(bits, weight)| bits * weight).sum::<f64>() / total).clamp(min, max),
        error,
        min,
        p5: quantiles[STEPS / 20],
        median: quantiles[STEPS / 2],
        max,
        mean_min_entropy: min_entropy / total,
        quantiles,
        histogram: Histogram::new(&values, 0.0, max, total),
    })
}

impl Histogram {
    /// The weights of `values`, which lie from `low` to `high`, as shares of `total`.
    pub(crate) fn new(values: &[(f64, f64)], low: f64, high: f64, total: f64) -> Self {
        // A power of two keeps whole numbers of bits on the edges of bins.
        let width = libm::exp2(libm::log2((high - low).max(1.0) / BINS).ceil());
        let start = (low / width).floor() * width;
        let bin = |value: f64| ((value - start) / width + 1e-9) as usize;
        let mut shares = vec![0.0; bin(high) + 1];
        values.iter().for_each(|&(value, weight)| shares[bin(value)] += weight / total);
        Self { start, width, shares }
    }
}
