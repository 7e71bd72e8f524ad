//! The rules of mixes that flush: when they do, and who leaves. Whatever mixes in batches goes by these.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::draws::binomial;
use crate::experiment::Mix;

/// The packets that one threshold, timed or pool mix holds.
#[derive(Clone)]
pub(crate) struct Batch<T> {
    held: Vec<T>,
    /// Arrivals since a flush was last called for.
    fresh: u32,
}

impl<T> Batch<T> {
    pub(crate) fn new() -> Self {
        Self { held: Vec::new(), fresh: 0 }
    }

    /// Takes in a packet at the time `now`, and gives the time of the flush that this calls for, if any.
    /// Periods count from `origin`.
    #[inline]
    pub(crate) fn admit(&mut self, mix: Mix, origin: f64, now: f64, packet: T) -> Option<f64> {
        self.held.push(packet);
        match mix {
            Mix::Threshold { threshold } | Mix::Pool { threshold, .. } => {
                self.fresh = if self.fresh + 1 < threshold { self.fresh + 1 } else { 0 };
                (self.fresh == 0).then_some(now)
            }
            Mix::Timed { period } => (self.held.len() == 1)
                .then(|| (origin + (periods(origin, now, period.0) + 1.0) * period.0).max(now)),
            Mix::Poisson { .. } | Mix::Uniform { .. } => Some(now),
        }
    }

    /// The packets that leave in a flush: those of a pool in random order, and others the oldest first.
    pub(crate) fn flush(&mut self, mix: Mix, rng: &mut ChaCha8Rng) -> Vec<T> {
        match mix {
            Mix::Threshold { threshold } => {
                self.held.drain(..self.held.len().min(threshold as usize)).collect()
            }
            Mix::Pool { leave, .. } => flush_pool(&mut self.held, leave, rng),
            Mix::Timed { .. } | Mix::Poisson { .. } | Mix::Uniform { .. } => std::mem::take(&mut self.held),
        }
    }
}

/// Takes each packet out of a pool with the probability `leave`, in random order.
pub(crate) fn flush_pool<T>(held: &mut Vec<T>, leave: f64, rng: &mut ChaCha8Rng) -> Vec<T> {
    let count = binomial(held.len(), leave, rng);
    (0..count).map(|_| held.swap_remove(rng.random_range(0..held.len()))).collect()
}

/// The whole periods from `start` to `time`. A time that rounding put just before the end of a
/// period, as 0.3 is before 3 × 0.1, counts as at its end.
pub(crate) fn periods(start: f64, time: f64, period: f64) -> f64 {
    let rounding = 4.0 * f64::EPSILON * time.abs().max(start.abs());
    ((time - start + rounding) / period).floor()
}
