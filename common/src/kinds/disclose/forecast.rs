//! The rounds that LSDA needs, wherever they can be told to within a third.
//!
//! Its error falls as 1 / (rounds − senders), because each sender uses up one round.

use super::findings::{Outcome, Point, RoundsNeeded};
use super::results::Results;
use crate::disclosure::Predictions;
use crate::disclosure::theory::steady_mean;
use crate::experiment::OutputModel;

/// With fewer rounds for each sender, the error given the inputs is too erratic to carry forward.
const LEAST_ROUNDS_A_SENDER: f64 = 4.0;

/// With fewer messages from the mean steady sender, chance makes her seem more active than she is.
const LEAST_MESSAGES: f64 = 20.0;

/// How far a log's curve may stray from the law, and how many times its length it is carried forward.
const MOST_DEPARTURE: f64 = 0.2;
const FARTHEST: f64 = 10.0;

impl Results {
    /// From the `last` predictions and, for a log, the measured curve of `lsda`.
    pub(super) fn rounds_needed(&self, last: &Predictions, lsda: Option<&Outcome>) -> Option<RoundsNeeded> {
        let census = &self.census;
        let (rounds, senders) = (f64::from(last.rounds), census.senders.len() as f64);
        let is_unbiased = self.solution(census.rounds()).is_some_and(|solution| {
            solution.identifiable.iter().zip(&census.steady).all(|(&known, &steady)| known || !steady)
        });
        let needed =
            |mse: f64, spare_rounds: f64| (senders + mse * spare_rounds / self.settings.target_error).ceil();
        let [multinomial, max_variance] = if is_unbiased && rounds >= LEAST_ROUNDS_A_SENDER * senders {
            [last.given_multinomial?, last.given_max_variance?].map(|mse| needed(mse, rounds - senders))
        } else if census.read.is_none() {
            // The equations are for many rounds, and take none off.
            [last.multinomial?, last.max_variance?].map(|mse| needed(mse, rounds))
        } else {
            return None;
        };
        let expected = match self.settings.output_model {
            _ if census.read.is_some() => {
                let lsda = lsda.filter(|lsda| follows_the_law(&lsda.curve, senders))?;
                Some(needed(lsda.mse, rounds - senders))
                    .filter(|needed| (0.3..FARTHEST).contains(&(needed / rounds)))?
            }
            Some(OutputModel::MaxVariance) => max_variance,
            Some(OutputModel::Multinomial) | None => multinomial,
        };
        let messages = steady_mean(&census.steady, census.messages.iter().copied())?;
        (messages * (expected / rounds).min(1.0) >= LEAST_MESSAGES).then_some(RoundsNeeded {
            multinomial: multinomial as u64,
            max_variance: max_variance as u64,
            expected: Some(expected as u64),
        })
    }
}

/// Whether the last seven tenths of `curve` would each have foretold its end. Drifting profiles do not.
fn follows_the_law(curve: &[Point], senders: f64) -> bool {
    let level = |point: &Point| point.mse * (point.rounds as f64 - senders);
    let Some(end) = curve.last().filter(|_| curve.len() >= 4) else { return false };
    let mut later = curve.iter().filter(|point| 10 * (point.rounds + 1) >= 3 * end.rounds);
    later.all(|point| (level(point) / level(end) - 1.0).abs() <= MOST_DEPARTURE)
}
