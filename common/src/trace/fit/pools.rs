//! What the sizes of a pool's flushes say when it may have held packets from the start.

use libm::pow;

use super::balance::weigh_start;
use super::{Fit, SURE};
use crate::trace::flushes::Counting;
use crate::trace::weights::Release;
use crate::trace::{Fault, Round};

/// A probability of leaving is contradicted only if it is off by this factor, as a regression is a little biased.
const LEEWAY: f64 = 1.3;

/// A pool with a smaller threshold often sends nothing, which biases the sizes that are seen.
const SMALLEST: u32 = 4;

impl Fit<'_> {
    /// The log-likelihood of a running start over an empty one, from the flushes of two mean stays.
    pub(super) fn pool_start(&self, whole: &Round, counting: &Counting) -> f64 {
        let Release::Pool(size, leave) = *self.release(whole) else { return 0.0 };
        let loss = self.parameters.loss[whole.mix as usize];
        // The packets that a pool that started empty would hold, and the sum of their squared chances.
        let (mut held, mut squares, mut arrived, mut surplus, mut flushes) = (0.0, 0.0, 0, 0.0, 0.0);
        for (flush, batch) in counting.flushes.iter().zip(&counting.batches) {
            let new = (1.0 - loss) * f64::from(whole.arrived[flush.start] - arrived);
            // On average a new packet meets half of the flushes that sent nothing.
            let [stays, new_stays] =
                [batch.flushes, (batch.flushes + 1.0) / 2.0].map(|flushes| pow(1.0 - leave, flushes));
            let remaining = held * stays + new * new_stays;
            surplus += flush.len() as f64 - (held + new - remaining);
            (held, squares) = (remaining, squares * stays * stays + new * new_stays * new_stays);
            (arrived, flushes) = (whole.arrived[flush.start], flushes + batch.flushes);
            if flushes * leave >= 2.0 {
                break;
            }
        }
        let earlier = f64::from(size) * (1.0 - leave) / leave * (1.0 - pow(1.0 - leave, flushes));
        let strays = (loss + 2.0 * self.parameters.missed) * flushes * f64::from(size);
        weigh_start(surplus, held - squares + strays, earlier)
    }

    /// For each flush, what the pool held but for the packets from before the capture, and what it sent.
    fn pool_sizes(&self, whole: &Round) -> Vec<(f64, f64)> {
        let (counting, mut lost) = (self.counting(whole, self.parameters.running), 0.0);
        let mut sizes = Vec::new();
        for (flush, batch) in counting.flushes.iter().zip(&counting.batches) {
            lost += batch.arrivals - batch.kept.iter().sum::<f64>();
            let held = f64::from(whole.arrived[flush.start]) - lost - flush.start as f64;
            // Flushes at one instant cannot be told apart.
            sizes.extend((batch.flushes < 1.1).then_some((held, flush.len() as f64)));
        }
        sizes
    }

    /// The size of a flush rises with the number held, by the probability of leaving.
    pub(super) fn check_pools(&self) -> Result<(), Fault> {
        for (layer, release) in self.releases.iter().enumerate() {
            let Release::Pool(SMALLEST.., leave) = *release else { continue };
            let (mut product, mut square, mut flushes, wholes) = (0.0, 1e-9, 1e-9, self.mixes_of(layer));
            for sizes in wholes.iter().map(|whole| self.pool_sizes(whole)).filter(|sizes| !sizes.is_empty()) {
                let mean = sizes.iter().map(|size| size.0).sum::<f64>() / sizes.len() as f64;
                product += sizes.iter().map(|(held, sent)| (held - mean) * sent).sum::<f64>();
                square += sizes.iter().map(|(held, _)| (held - mean).powi(2)).sum::<f64>();
                flushes += sizes.len() as f64;
            }
            // Kendall's bias of an autoregression with an estimated mean.
            let slope = (product / square - 4.0 * wholes.len() as f64 / flushes).clamp(0.001, 1.0);
            let (most, least) = (slope.max(leave), slope.min(leave));
            let differs =
                most > LEEWAY * least && most - least > SURE * (most * (2.0 - most) / flushes).sqrt();
            // A miscount flattens the slope.
            let is_miscounted =
                self.trace.estimates.missed.is_some() || self.parameters.loss[wholes[0].mix as usize] > 0.01;
            if differs && (slope > leave || !is_miscounted) {
                return Err(self.wrong_stay(&wholes[0], leave / slope));
            }
        }
        Ok(())
    }
}
