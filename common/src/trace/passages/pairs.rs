//! Mixes with memory: each arrival is weighed against each departure within its reach.
//!
//! Exact sums over such matchings are permanents. This finds the fixed point of fractional belief
//! propagation, `P (1 − P)^κ = x y w`, with a factor x for each arrival and y for each departure that make
//! each link count once. κ = 1 is exact without cycles but too sure on short ones, κ = ½ is exact for two
//! packets that may swap, and both agree where a mix holds many.

use super::mix::{Detail, Matched, Matching};
use crate::trace::delay::Delay;

/// Sweeps stop when no departure's probabilities sum further than this from 1.
const TOLERANCE: f64 = 1e-4;

/// The fewest and the most sweeps over the pairs, and the pairs to be visited in between. Speed only.
const SWEEPS: (usize, usize) = (60, 400);
const WORK: usize = 20_000_000;

/// The weight of what cannot happen, beside that of a usual pair.
const IMPOSSIBLE: f64 = 1e-12;

/// Pairs less likely than this are left out of the result.
const NEGLIGIBLE: f64 = 1e-8;

/// The pairs of one mix, arrival by arrival.
struct Pairs {
    /// By arrival, its first departure and where its pairs begin and end.
    rows: Vec<(usize, std::ops::Range<usize>)>,
    weights: Vec<f32>,
    /// Each weight times `(1 − P)^−κ`.
    tilted: Vec<f32>,
    /// By arrival and by departure, the weight of having no partner.
    alone: Vec<f64>,
    fresh: Vec<f64>,
    /// The factor of each departure.
    factors: Vec<f64>,
}

impl Pairs {
    /// Weights are in units of the mean delay, so that they fit single precision.
    fn new(matching: &Matching<'_>, delay: &Delay) -> Self {
        let (mut rows, mut weights, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        let unit = delay.mean();
        for (arrival, reach) in matching.trace.reaches(matching.round, delay.reach).enumerate() {
            let arrived = matching.arrived(arrival);
            rows.push((reach.start, weights.len()..weights.len() + reach.len()));
            weights.extend(
                reach.map(|departure| (unit * delay.density(matching.sent(departure) - arrived)) as f32),
            );
            alone.push(
                (matching.skipped[arrival] + delay.survival(matching.weights.end - arrived)).max(IMPOSSIBLE),
            );
        }
        let fresh: Vec<_> = matching.fresh.iter().map(|fresh| (unit * fresh).max(IMPOSSIBLE)).collect();
        // A departure's factor is about 1 over all that could explain it.
        let mut sums = fresh.clone();
        for ((first, pairs), skipped) in rows.iter().zip(&matching.skipped) {
            let row = sums[*first..].iter_mut().zip(&weights[pairs.clone()]);
            row.for_each(|(sum, &weight)| *sum += f64::from(weight) / (1.0 + skipped));
        }
        let factors = sums.iter().map(|sum| 1.0 / sum).collect();
        Self { rows, tilted: weights.clone(), weights, alone, fresh, factors }
    }

    /// The factor that makes an arrival count once.
    fn factor(&self, arrival: usize) -> f64 {
        let (first, pairs) = &self.rows[arrival];
        let row = self.tilted[pairs.clone()].iter().zip(&self.factors[*first..]);
        1.0 / row.fold(self.alone[arrival], |sum, (&weight, factor)| sum + f64::from(weight) * factor)
    }

    /// By departure, the sum of its probabilities when each arrival counts once. Tilts the pairs on the way.
    fn sweep(&mut self) -> Vec<f64> {
        let mut sums: Vec<_> =
            self.fresh.iter().zip(&self.factors).map(|(fresh, factor)| fresh * factor).collect();
        for arrival in 0..self.rows.len() {
            let (own, (first, pairs)) = (self.factor(arrival), self.rows[arrival].clone());
            let row = self.tilted[pairs.clone()].iter_mut().zip(&self.weights[pairs]);
            for ((tilted, weight), (sum, factor)) in
                row.zip(sums[first..].iter_mut().zip(&self.factors[first..]))
            {
                let chance = own * f64::from(*tilted) * factor;
                *sum += chance;
                *tilted = weight / ((1.0 - chance) as f32).max(1e-8).sqrt();
            }
        }
        sums
    }

    /// Returns the sums of the last sweep.
    fn converge(&mut self) -> Vec<f64> {
        let mut sums = Vec::new();
        for sweep in 0..(WORK / self.weights.len().max(1)).clamp(SWEEPS.0, SWEEPS.1) {
            sums = self.sweep();
            if sweep > 5 && sums.iter().all(|sum| (sum - 1.0).abs() < TOLERANCE) {
                break;
            }
            self.factors.iter_mut().zip(&sums).for_each(|(factor, sum)| *factor /= sum.clamp(0.5, 2.0));
        }
        sums
    }
}

pub(super) fn solve(matching: &Matching<'_>, delay: &Delay, detail: Detail) -> Matched {
    let mut pairs = Pairs::new(matching, delay);
    let sums = pairs.converge();
    let fresh = (0..sums.len()).map(|at| (pairs.fresh[at] * pairs.factors[at] / sums[at]).min(1.0)).collect();
    let mut matched = Matched { fresh, ..Matched::default() };
    for (arrival, (first, row)) in pairs.rows.iter().enumerate() {
        let own = pairs.factor(arrival);
        matched.skipped.push(own * matching.skipped[arrival]);
        if detail == Detail::Unmatched {
            continue;
        }
        let (mut doubt, mut unsettled) = (0.0, 0.0);
        for (departure, &tilted) in (*first..).zip(&pairs.tilted[row.clone()]) {
            let chance = own * f64::from(tilted) * pairs.factors[departure];
            doubt += chance * chance * (1.0 - chance);
            unsettled += chance * (sums[departure] - 1.0).abs();
            if chance > NEGLIGIBLE {
                matched.joins.push((arrival as u32, departure as u32, chance));
            }
        }
        matched.errors.push((0.5 * doubt + 10.0 * unsettled) as f32);
    }
    matched
}
