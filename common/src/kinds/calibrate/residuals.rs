//! The test that a sum of errors, one from each observation, is no further from 0 than chance allows.

use serde::{Deserialize, Serialize};

use crate::statistics::normal_tail;

/// The least that one rare event is taken to move a sum by: a swap changes two messages.
const LEAST_JUMP: f64 = 2.0;

/// What happened less what was predicted, over observations. Pairs within one observation depend on
/// each other in any way, so only each observation's total enters.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Residuals {
    sum: f64,
    squares: f64,
    largest: f64,
}

impl Residuals {
    pub(super) fn of(residual: f64) -> Self {
        Self { sum: residual, squares: residual * residual, largest: residual.abs() }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.squares += other.squares;
        self.largest = self.largest.max(other.largest);
    }

    /// The sum in standard errors.
    ///
    /// Where events are rare, seeing too few also hides their variance, and a plain t statistic
    /// raises false alarms. If the sum is chance, the events missed add about `jump * |sum|` to it.
    pub(super) fn z(&self) -> f64 {
        let variance = self.squares + self.largest.max(LEAST_JUMP) * self.sum.abs();
        if variance > 0.0 { self.sum / variance.sqrt() } else { 0.0 }
    }

    /// The chance of a sum this far from 0, or further.
    pub(super) fn p_value(&self) -> f64 {
        2.0 * normal_tail(self.z().abs())
    }

    /// The half-width of a 95% interval of the sum: the root of `w² = 1.96² (squares + w)`.
    pub(super) fn margin(&self) -> f64 {
        let half = 1.96 * 1.96 / 2.0;
        half + (half * half + 2.0 * half * self.squares).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Seed;

    /// How many of 20,000 runs of 200 observations give a p-value under 0.001, when an event of this
    /// size and chance is predicted with probability `predicted`.
    fn alarms(size: f64, chance: f64, predicted: f64) -> usize {
        let mut rng = Seed::new(1).rng();
        let mut run = || {
            let mut residuals = Residuals::default();
            for _ in 0..200 {
                residuals.merge(Residuals::of(size * (f64::from(rng.random_bool(chance)) - predicted)));
            }
            residuals.p_value()
        };
        (0..20_000).filter(|_| run() < 0.001).count()
    }

    #[test]
    fn rare_and_clustered_events_raise_no_more_alarms_than_stated() {
        for size in [1.0, 2.0, 3.0] {
            for chance in [0.001, 0.01, 0.03, 0.1, 0.5, 0.98] {
                let alarms = alarms(size, chance, chance);
                assert!(alarms <= 20, "{alarms} alarms at size {size} and chance {chance}");
            }
        }
    }

    #[test]
    fn a_wrong_prediction_raises_the_alarm() {
        assert!(alarms(1.0, 0.5, 0.2) > 19_000);
    }
}
