//! The distributions that the generator draws from, the same on every CPU.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::statistics::log2;

/// An exponential variate of mean 1.
#[inline]
pub(crate) fn exponential(rng: &mut ChaCha8Rng) -> f64 {
    (0.0 - log2(1.0 - rng.random::<f64>())) * std::f64::consts::LN_2
}

/// The successes in `trials`. It skips from one to the next, so a large slow pool stays cheap.
pub(super) fn binomial(trials: usize, chance: f64, rng: &mut ChaCha8Rng) -> usize {
    let (rate, mut tried) = (-libm::log1p(-chance), 0.0);
    let succeeds = |_: &usize| {
        tried += (exponential(rng) / rate).floor() + 1.0;
        tried <= trials as f64
    };
    (0..trials).take_while(succeeds).count()
}

/// Running sums of weights, for drawing a position in proportion to its weight.
pub(super) struct Urn(Vec<f64>);

impl Urn {
    pub(super) fn new(weights: impl Iterator<Item = f64>) -> Self {
        let mut sum = 0.0;
        let sums = weights.map(|weight| {
            sum += weight;
            sum
        });
        Self(sums.collect())
    }

    pub(super) fn of(items: &[(u32, f64)]) -> Self {
        Self::new(items.iter().map(|item| item.1))
    }

    pub(super) fn draw(&self, rng: &mut ChaCha8Rng) -> usize {
        let point = rng.random::<f64>() * self.0[self.0.len() - 1];
        self.0.partition_point(|&sum| sum <= point).min(self.0.len() - 1)
    }
}
