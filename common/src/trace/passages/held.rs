//! Memoryless mixes: the number of seen packets held is a hidden Markov chain.
//!
//! Forward and backward passes over the few likely numbers give the exact probability of each loss and each
//! unseen packet. A packet that waits leaves with the probability that a seen one does, over the number
//! expected to be held. That has the exact sums by arrival and by departure, and is off within them by the
//! spread of the number held. Following each packet through the passes is exact, and dearer.

use std::ops::Range;

use libm::exp;

use super::mix::{Detail, Matched, Matching};

/// A number held is given up when it is this unlikely. The band is then about 7 deviations wide each way.
const NEGLIGIBLE: f64 = 1e-13;

/// A packet is followed until it is this unlikely to be held still.
const FOLLOWED: f64 = 1e-7;

/// The steps whose bands are in memory at once. The rest are worked out again, from a band kept for each block.
const BLOCK: usize = 4096;

/// The weight of what cannot happen, so that one such event does not void all others.
const IMPOSSIBLE: f64 = 1e-30;

/// An arrival or a departure.
#[derive(Clone, Copy)]
struct Step {
    /// The chance that a packet stays from the step before until this one.
    stays: f64,
    /// The weight of leaving the number held as it is. Raising it weighs 1, and lowering it 1 for each packet.
    same: f64,
    /// Its position among the arrivals or the departures.
    position: u32,
    arrives: bool,
}

/// Weights of consecutive numbers held.
#[derive(Clone, Default)]
struct Band {
    lowest: usize,
    weights: Vec<f64>,
}

impl Band {
    fn numbers(&self) -> Range<usize> {
        self.lowest..self.lowest + self.weights.len()
    }

    fn at(&self, held: usize) -> f64 {
        self.weights.get(held.wrapping_sub(self.lowest)).copied().unwrap_or(0.0)
    }

    /// The weights after `step`, at which `spared` of the packets cannot leave.
    fn advance(&self, step: Step, spared: usize, next: &mut Self) {
        let falls = !step.arrives && self.lowest > 0;
        next.lowest = self.lowest - usize::from(falls);
        next.weights.clear();
        let (mut stayed, mut carried) = (1.0, 0.0);
        for (held, weight) in self.numbers().zip(&self.weights) {
            let weight = weight * stayed;
            stayed *= step.stays;
            if step.arrives {
                next.weights.push(carried + weight * step.same);
                carried = weight;
            } else {
                if held > 0 {
                    next.weights.push(carried + weight * (held - spared) as f64);
                }
                carried = weight * step.same;
            }
        }
        next.weights.push(carried);
    }

    /// Scales the weights to sum to 1, and drops negligible ones from both ends.
    fn trim(&mut self) {
        let scale = 1.0 / self.weights.iter().sum::<f64>();
        self.weights.iter_mut().for_each(|weight| *weight *= scale);
        let counts = |weight: &f64| *weight > NEGLIGIBLE;
        self.weights.truncate(self.weights.iter().rposition(counts).map_or(1, |last| last + 1));
        let first = self.weights.iter().position(counts).unwrap_or(0);
        self.weights.drain(..first);
        self.lowest += first;
    }
}

/// What the whole trace says of one step.
struct Smoothed {
    /// The probabilities that it leaves the number held as it is, and that it does not.
    same: f64,
    changed: f64,
    /// Of the number held before it.
    mean: f64,
    variance: f64,
}

/// Turns the likelihood of all that follows `step` into that of the step and all that follows.
fn retreat(step: Step, before: &Band, after: &Band, likelihood: &mut Band) -> Smoothed {
    likelihood.lowest = before.lowest;
    likelihood.weights.clear();
    let (mut stayed, mut same, mut changed, mut first, mut second) = (1.0, 0.0, 0.0, 0.0, 0.0);
    for (held, weight) in before.numbers().zip(&before.weights) {
        let level = stayed * step.same * after.at(held);
        let moved = stayed
            * if step.arrives { after.at(held + 1) } else { held as f64 * after.at(held.wrapping_sub(1)) };
        stayed *= step.stays;
        likelihood.weights.push(level + moved);
        let (both, above) = (weight * (level + moved), (held - before.lowest) as f64);
        same += weight * level;
        changed += weight * moved;
        first += both * above;
        second += both * above * above;
    }
    let scale = 1.0 / (same + changed);
    likelihood.weights.iter_mut().for_each(|weight| *weight *= scale);
    let above = first * scale;
    let variance = (second * scale - above * above).max(0.0);
    Smoothed { same: same * scale, changed: changed * scale, mean: before.lowest as f64 + above, variance }
}

/// How a memoryless mix wears its packets down.
pub(super) struct Hazard<A, D> {
    /// The hazard that a packet held all along would have met by an arrival. It never falls.
    pub by_arrival: A,
    /// The same by a departure.
    pub by_departure: D,
    /// The same by the end.
    pub by_end: f64,
    /// The weight of a given packet's leaving at a departure.
    pub leaving: f64,
}

/// The steps of a round in order, and the chance of staying from the last until the end.
fn steps(
    matching: &Matching<'_>,
    hazard: &Hazard<impl Fn(usize) -> f64, impl Fn(usize) -> f64>,
) -> (Vec<Step>, f64) {
    let round = matching.round;
    let mut steps = Vec::with_capacity(round.arrivals.len() + round.departures.len());
    let mut met = f64::NEG_INFINITY;
    let mut stays = |now: f64| {
        let now = now.min(hazard.by_end).max(met);
        // A band must survive a long silence, since a departure may still follow it.
        exp(-(now - std::mem::replace(&mut met, now)).min(28.0))
    };
    let mut entered = 0;
    for (departure, arrived) in round.arrived.iter().copied().chain([round.arrivals.len() as u32]).enumerate()
    {
        for position in entered..arrived {
            let (stays, same) =
                (stays((hazard.by_arrival)(position as usize)), matching.skipped[position as usize]);
            steps.push(Step { stays, same, position, arrives: true });
        }
        entered = arrived;
        if let Some(fresh) = matching.fresh.get(departure) {
            let (stays, same) =
                (stays((hazard.by_departure)(departure)), (fresh / hazard.leaving).max(IMPOSSIBLE));
            steps.push(Step { stays, same, position: departure as u32, arrives: false });
        }
    }
    (steps, stays(hazard.by_end))
}

/// Fills `bands` with the band before each of `steps` and after the last, given the first.
fn filter(steps: &[Step], bands: &mut [Band]) {
    for (index, &step) in steps.iter().enumerate() {
        let (done, rest) = bands.split_at_mut(index + 1);
        done[index].advance(step, 0, &mut rest[0]);
        rest[0].trim();
    }
}

pub(super) fn solve(
    matching: &Matching<'_>,
    hazard: &Hazard<impl Fn(usize) -> f64, impl Fn(usize) -> f64>,
    detail: Detail,
) -> Matched {
    let (steps, stays) = steps(matching, hazard);
    let block = if detail == Detail::Pairs { steps.len() } else { BLOCK.min(steps.len()) }.max(1);
    let (mut bands, mut likelihoods) = (vec![Band::default(); block + 1], vec![Band::default(); block + 1]);
    let mut starts = vec![Band { lowest: 0, weights: vec![1.0] }];
    for steps in steps.chunks(block) {
        bands[0].clone_from(&starts[starts.len() - 1]);
        filter(steps, &mut bands);
        starts.push(bands[steps.len()].clone());
    }
    let mut later = starts.pop().unwrap_or_default();
    later.weights.iter_mut().fold(1.0, |stayed, weight| {
        *weight = stayed;
        stayed * stays
    });
    let departures = vec![0.0; matching.fresh.len()];
    let (fresh, leaves, mut spreads) = (departures.clone(), departures.clone(), departures);
    let mut matched =
        Matched { skipped: vec![0.0; matching.skipped.len()], fresh, leaves, ..Matched::default() };
    for (index, (steps, start)) in steps.chunks(block).zip(starts).rev().enumerate() {
        if index > 0 {
            bands[0] = start;
            filter(steps, &mut bands);
        }
        likelihoods[steps.len()] = later;
        for (at, &step) in steps.iter().enumerate().rev() {
            let (done, rest) = likelihoods.split_at_mut(at + 1);
            let Smoothed { same, changed, mean, variance } =
                retreat(step, &bands[at], &rest[0], &mut done[at]);
            let position = step.position as usize;
            if step.arrives {
                matched.skipped[position] = same;
            } else {
                matched.fresh[position] = same;
                matched.leaves[position] = if mean > 0.0 { (changed / mean).min(1.0) } else { 1.0 };
                spreads[position] = if variance > 1e-9 { variance / (mean * mean + variance) } else { 0.0 };
            }
        }
        later = likelihoods[0].clone();
    }
    let is_certain = spreads.iter().all(|&spread| spread == 0.0);
    match detail {
        Detail::Unmatched => {}
        Detail::Pairs if !is_certain => follow(&steps, &bands, &likelihoods, &mut matched),
        Detail::Chain | Detail::Pairs => {
            chain(matching, &mut matched, spreads);
            if is_certain {
                matched.errors.clear();
            }
        }
    }
    matched
}

/// Lets each arrival wait at the next departure. `spreads` has the relative variance of the number held.
fn chain(matching: &Matching<'_>, matched: &mut Matched, mut spreads: Vec<f64>) {
    // The spread that a packet meets on average, from each departure until it leaves.
    spreads.iter_mut().zip(&matched.leaves).rev().fold(None, |later: Option<f64>, (spread, leaves)| {
        *spread = leaves * *spread + (1.0 - leaves) * later.unwrap_or(*spread);
        Some(*spread)
    });
    matched.errors = vec![0.0; matched.skipped.len()];
    matched.joins.reserve_exact(matched.skipped.len());
    let mut entered = 0;
    for (departure, &arrived) in (0..).zip(&matching.round.arrived) {
        for arrival in entered..arrived {
            matched.joins.push((arrival, departure, 1.0 - matched.skipped[arrival as usize]));
            matched.errors[arrival as usize] = (SPREAD_TO_ERROR * spreads[departure as usize]) as f32;
        }
        entered = arrived;
    }
}

/// The error of the chain over the spread that a packet meets. Set against following each packet.
const SPREAD_TO_ERROR: f64 = 0.8;

/// Follows each arrival through the steps, given that it is held, to find the departures that it may be.
fn follow(steps: &[Step], bands: &[Band], likelihoods: &[Band], matched: &mut Matched) {
    matched.leaves.clear();
    let (mut band, mut next) = (Band::default(), Band::default());
    for (start, &arrival) in steps.iter().enumerate().filter(|(_, step)| step.arrives) {
        let mut held = 1.0 - matched.skipped[arrival.position as usize];
        bands[start].advance(Step { same: 0.0, ..arrival }, 0, &mut band);
        for (at, &step) in steps.iter().enumerate().skip(start + 1) {
            // Only numbers that the passes kept, and that count this packet, go on.
            let numbers = bands[at].lowest.max(1)..bands[at].numbers().end;
            let total: f64 = numbers.clone().map(|number| band.at(number)).sum();
            if held < FOLLOWED || total == 0.0 {
                break;
            }
            next.lowest = numbers.start;
            next.weights.clear();
            next.weights.extend(numbers.map(|number| band.at(number) / total));
            next.advance(step, 1, &mut band);
            if !step.arrives {
                let after = &likelihoods[at + 1];
                let waits: f64 = band.numbers().map(|number| band.at(number) * after.at(number)).sum();
                let term = |number| next.at(number) * after.at(number - 1);
                let leaves = next.numbers().rev().fold(0.0, |sum, number| sum * step.stays + term(number));
                let chance = if leaves > 0.0 { leaves / (leaves + waits) } else { 0.0 };
                let taken = if held * (1.0 - chance) < FOLLOWED { held } else { held * chance };
                matched.joins.push((arrival.position, step.position, taken));
                held -= taken;
            }
        }
    }
}
