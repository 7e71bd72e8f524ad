//! A number with its Monte Carlo error.

use std::ops::{AddAssign, Mul};

/// Chains are pooled into this many independent groups, whose spread gives every error.
pub(crate) const GROUPS: usize = 16;

/// Student's t at 97.5% for 15 degrees of freedom, over the normal quantile. It makes 1.96 errors a
/// 95% interval although the error is itself estimated.
const WIDENING: f64 = 2.131_449_5 / Z_975;

/// The normal quantile of a 95% interval.
pub(crate) const Z_975: f64 = 1.959_964;

/// A posterior mean. Sums and multiples of estimates keep their true errors, correlations included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The estimate from all chains.
    pub value: f64,
    /// How far each group of chains is from `value`.
    deviations: [f64; GROUPS],
    /// The likely size of the error that all groups share.
    bias: f64,
}

impl Estimate {
    /// A value with no error.
    pub fn exact(value: f64) -> Self {
        Self { value, deviations: [0.0; GROUPS], bias: 0.0 }
    }

    /// A value whose error is known otherwise than from chains. The errors of a sum of these add up.
    pub(crate) fn with_error(value: f64, error: f64) -> Self {
        Self::exact(value).doubted(error)
    }

    /// The same, with a further `error` that all chains share, and that averaging does not shrink.
    pub(crate) fn doubted(self, error: f64) -> Self {
        Self { bias: self.bias + error, ..self }
    }

    /// The mean of a quantity, from each group's sum of it and number of samples.
    pub(crate) fn mean(sums: [f64; GROUPS], samples: &[u64; GROUPS]) -> Self {
        let total = samples.iter().sum::<u64>().max(1) as f64;
        let value = sums.iter().sum::<f64>() / total;
        let share = GROUPS as f64 / total;
        Self {
            value,
            deviations: std::array::from_fn(|g| (sums[g] - value * samples[g] as f64) * share),
            bias: 0.0,
        }
    }

    /// The standard error: 0 for an exact value.
    pub fn error(&self) -> f64 {
        (WIDENING * WIDENING * self.variance() + self.bias * self.bias).sqrt()
    }

    /// Two independent estimates, each from half of the chains.
    pub fn halves(&self) -> [f64; 2] {
        let shift = self.deviations[..GROUPS / 2].iter().sum::<f64>() / (GROUPS / 2) as f64;
        [self.value + shift, self.value - shift]
    }

    /// For each group, noise that is as large as that of the whole estimate.
    pub(crate) fn replicas(&self) -> [f64; GROUPS] {
        self.deviations.map(|deviation| deviation * (1.0 / ((GROUPS - 1) as f64).sqrt()))
    }

    /// That of sampling alone.
    pub(crate) fn variance(&self) -> f64 {
        self.deviations.iter().map(|d| d * d).sum::<f64>() / (GROUPS * (GROUPS - 1)) as f64
    }

    /// The same deviations around another value, as for a function that is linear nearby.
    pub(crate) fn at(self, value: f64) -> Self {
        Self { value, ..self }
    }

    /// One minus this probability. Rounding never leaves a trace of an impossible event.
    pub(crate) fn complement(self) -> Self {
        if self.value > 1.0 - 1e-9 { Self::default() } else { (self * -1.0).at(1.0 - self.value) }
    }
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.bias += other.bias;
        for (mine, theirs) in self.deviations.iter_mut().zip(other.deviations) {
            *mine += theirs;
        }
    }
}

impl Mul<f64> for Estimate {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            deviations: self.deviations.map(|d| d * factor),
            bias: self.bias * factor.abs(),
        }
    }
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.for_each(|term| sum += term);
        sum
    }
}

/// Adds up the cells with equal keys, in the order given, and sorts them by key.
pub(crate) fn merged(cells: impl Iterator<Item = (u32, Estimate)>) -> Vec<(u32, Estimate)> {
    let mut places = rustc_hash::FxHashMap::default();
    let mut sums: Vec<(u32, Estimate)> = Vec::new();
    for (key, value) in cells {
        let place = *places.entry(key).or_insert(sums.len());
        match sums.get_mut(place) {
            Some(sum) => sum.1 += value,
            None => sums.push((key, value)),
        }
    }
    sums.sort_by_cached_key(|sum| sum.0);
    sums
}
