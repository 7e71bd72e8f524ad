//! Summing up the entropies of many messages.

use serde::{Deserialize, Serialize};

use crate::inference::posterior::{Measured, Side, Summaries};
use crate::statistics::{binned, quantiles};

const BINS: f64 = 40.0;
/// The steps between quantiles.
const STEPS: usize = 200;
/// The binary digits of an entropy that the parts of a long trace keep, which put its quantiles within 0.025%.
const DIGITS: u32 = 13;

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

/// The entropies of some messages.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entropies {
    /// Each with its weight.
    values: Vec<(f64, f64)>,
    /// The least and the greatest.
    range: Option<[f64; 2]>,
    messages: u64,
    /// The weighted sum of the min-entropies.
    min_entropy: f64,
    pub(super) error: f64,
}

impl Side {
    /// Over links and over users.
    pub(super) fn entropies(&self, measured: &Measured) -> [Entropies; 2] {
        let mut views = self.errors.map(|error| Entropies { error, ..Entropies::default() });
        for (class, own) in self.classes.iter() {
            let weight = measured.weight(class, own);
            for (all, own) in
                views.iter_mut().zip([own.anonymity.link, own.anonymity.user]).filter(|_| weight > 0.0)
            {
                all.values.push((own.bits.abs(), weight));
                all.widen([own.bits.abs(); 2]);
                all.messages += u64::from(measured.counts[class]);
                all.min_entropy += weight * own.min_entropy();
            }
        }
        views
    }

    /// The mean entropy over links of `other`, with the weights of this side's own mean.
    pub(crate) fn mean_of(&self, other: &Summaries, measured: &Measured) -> Option<f64> {
        let terms =
            self.classes.iter().filter_map(|(class, own)| Some((class, (own, other.get(class as u32)?))));
        let (sum, total) = terms.fold((0.0, 0.0), |(sum, total), (class, (own, other))| {
            let weight = measured.weight(class, own);
            (sum + weight * other.anonymity.link.bits, total + weight)
        });
        (total > 0.0).then(|| sum / total)
    }
}

impl Entropies {
    fn widen(&mut self, [low, high]: [f64; 2]) {
        self.range = Some(self.range.map_or([low, high], |[min, max]| [min.min(low), max.max(high)]));
    }

    /// Adds those of another part of the trace. Values that are nearly equal are joined.
    pub(super) fn add(&mut self, other: Self) {
        // Errors are mostly a bias, so that of the whole is their mean.
        let [all, own] = [&*self, &other].map(|part| part.values.iter().map(|value| value.1).sum::<f64>());
        self.error =
            if own > 0.0 { (all * self.error + own * other.error) / (all + own) } else { self.error };
        self.values = binned(self.values.iter().copied().chain(other.values), DIGITS);
        other.range.into_iter().for_each(|range| self.widen(range));
        self.messages = self.messages.saturating_add(other.messages);
        self.min_entropy += other.min_entropy;
    }

    /// Whether these, which came from a peer, can be summed up.
    pub(super) fn are_sound(&self) -> bool {
        let [min, max] = self.range.unwrap_or([0.0; 2]);
        let is_within =
            |&(bits, weight): &(f64, f64)| (min - 1e-6..=max + 1e-6).contains(&bits) && weight.is_finite();
        [0.0, min, max, 64.0].is_sorted() && self.values.iter().all(|value| is_within(value) && value.1 > 0.0)
    }

    pub(super) fn distribution(self) -> Option<Distribution> {
        let Self { mut values, range, messages, min_entropy, error } = self;
        let [min, max] = range.filter(|_| !values.is_empty())?;
        values.iter_mut().for_each(|value| value.0 = value.0.clamp(min, max));
        // Entropies are not negative, so their bits sort as they do.
        values.sort_unstable_by_key(|value| (value.0.to_bits(), value.1.to_bits()));
        let total: f64 = values.iter().map(|value| value.1).sum();
        let mut quantiles = quantiles(&values, STEPS);
        (quantiles[0], quantiles[STEPS]) = (min, max);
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
