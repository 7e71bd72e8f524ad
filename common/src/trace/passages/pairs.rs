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

/// The fewest and the most sweeps over the pairs, and the pairs to be visited in between. What they leave
/// unsettled counts as error.
const SWEEPS: (usize, usize) = (24, 60);
const WORK: usize = 20_000_000;

/// κ falls from 1 to ½ as the sum of an arrival's squared probabilities rises to 1 over this.
const CYCLES: f64 = 0.7;

/// The weight of what cannot happen, beside that of a usual pair.
const IMPOSSIBLE: f64 = 1e-12;

/// A leak at every departure, which keeps Newton steps short where the chain is nearly cut.
const DAMPING: f64 = 1e-3;

/// An arrival's error, over `Σ P² √(1 − P)`, which is large where few pairs compete, and over how far the sums
/// of its departures are from 1. Both were set against exact sums.
const DOUBT_TO_ERROR: f64 = 0.65;
const UNSETTLED_TO_ERROR: f64 = 10.0;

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
            let chances = self.tilted[pairs.clone()].iter().zip(&self.factors[first..]);
            let squares: f64 =
                chances.map(|(&tilted, factor)| (own * f64::from(tilted) * factor).powi(2)).sum();
            // The power κ, as a blend of the powers ½ and 1.
            let blend = (1.0 - CYCLES * squares).max(0.0) as f32;
            let row = self.tilted[pairs.clone()].iter_mut().zip(&self.weights[pairs]);
            for ((tilted, weight), (sum, factor)) in
                row.zip(sums[first..].iter_mut().zip(&self.factors[first..]))
            {
                let chance = own * f64::from(*tilted) * factor;
                *sum += chance;
                let root = 1.0 / ((1.0 - chance) as f32).max(1e-8).sqrt();
                *tilted = weight * root * (1.0 + blend * (root - 1.0));
            }
        }
        sums
    }

    /// A Newton step for the logarithms of the factors. Scaling each departure alone moves probability only
    /// between neighbours, so a surplus takes the square of its distance to reach a deficit. Here departures
    /// are a chain of conductances, each with a leak for packets without a partner, which is solved at once.
    fn level(&mut self) {
        let mut leaks: Vec<_> =
            self.fresh.iter().zip(&self.factors).map(|(fresh, factor)| fresh * factor).collect();
        let mut wants: Vec<_> = leaks.iter().map(|leak| 1.0 - leak).collect();
        let (mut conducts, mut chances) = (vec![0.0; leaks.len()], Vec::new());
        for (arrival, (first, pairs)) in self.rows.iter().enumerate() {
            let own = self.factor(arrival);
            chances.clear();
            chances.extend(
                self.tilted[pairs.clone()]
                    .iter()
                    .zip(&self.factors[*first..])
                    .map(|(&tilted, factor)| own * f64::from(tilted) * factor),
            );
            let (total, moment) = (0..).zip(&chances).fold((0.0, 0.0), |(total, moment), (place, chance)| {
                (total + chance, moment + f64::from(place) * chance)
            });
            let (mut before, mut moment_before) = (0.0, 0.0);
            for (place, chance) in chances.iter().enumerate() {
                (before, moment_before) = (before + chance, moment_before + place as f64 * chance);
                // Each two departures on either side of this gap count by their distance.
                conducts[first + place] += (before * moment - total * moment_before).max(0.0);
                leaks[first + place] += chance * own * self.alone[arrival];
                wants[first + place] -= chance;
            }
        }
        let (mut leak, mut want) = (0.0, 0.0);
        for ((leaks, wants), conduct) in leaks.iter_mut().zip(&mut wants).zip(&conducts) {
            (*leaks, *wants) = (*leaks + leak + DAMPING, *wants + want);
            let passed = conduct / (*leaks + conduct);
            (leak, want) = (*leaks * passed, *wants * passed);
        }
        let mut step = 0.0;
        for (at, factor) in self.factors.iter_mut().enumerate().rev() {
            step = (wants[at] + conducts[at] * step) / (leaks[at] + conducts[at]);
            *factor *= libm::exp(step.clamp(-4.0, 4.0));
        }
    }

    /// Returns the sums of the last sweep.
    fn converge(&mut self) -> Vec<f64> {
        let mut sums = Vec::new();
        let most = (WORK / self.weights.len().max(1)).clamp(SWEEPS.0, SWEEPS.1);
        for sweep in 0..most {
            sums = self.sweep();
            if sweep > 5 && sums.iter().all(|sum| (sum - 1.0).abs() < TOLERANCE) {
                break;
            }
            self.factors.iter_mut().zip(&sums).for_each(|(factor, sum)| *factor /= sum.clamp(0.5, 2.0));
            if sweep % 2 == 1 && sweep + 4 < most {
                self.level();
            }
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
            doubt += chance * chance * (1.0 - chance).max(0.0).sqrt();
            unsettled += chance * (sums[departure] - 1.0).abs();
            if chance > NEGLIGIBLE {
                matched.joins.push((arrival as u32, departure as u32, chance));
            }
        }
        matched.errors.push((DOUBT_TO_ERROR * doubt + UNSETTLED_TO_ERROR * unsettled) as f32);
    }
    matched
}
