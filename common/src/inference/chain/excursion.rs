//! Moves from one valid state to another by way of invalid ones.
//!
//! Swaps between valid states do not reach them all. An excursion runs a Metropolis-Hastings chain
//! on all states, whose weights on the valid ones are the posterior's, until it is valid again. Watched
//! on the valid states only, that chain is reversible for the posterior. It stays so if walks longer than
//! a limit drawn beforehand are undone, since a walk and its reverse are equally long.

use rand::{Rng, RngExt};

use super::defects::{Condition, Defects};
use super::state::State;
use crate::inference::layout::below;
use crate::inference::problem::Problem;
use crate::trace::LinkId;

/// The factor for each fault beyond the two that one swap makes.
const FAULT: f64 = 0.02;
/// The share of an invalid state's moves that are aimed at its defects. The rest go anywhere, which
/// connects all states.
const AIMED: f64 = 0.95;
/// The share of moves that flip a label, where there are labels.
const FLIPS: f64 = 0.1;
/// The usual limit on the steps of a walk.
const STEPS: u64 = 200;

enum Move {
    Swap(LinkId, LinkId),
    Flip(LinkId),
}

pub(crate) struct Excursions<'a> {
    problem: &'a Problem,
    defects: Defects<'a>,
    moves: Vec<Move>,
    /// The factor for being invalid. It offsets the odds of hitting a given arrival unaimed.
    invalid: f64,
}

impl<'a> Excursions<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        let invalid = 4.0 / problem.layout.arrivals.len().max(4) as f64;
        Self { problem, defects: Defects::new(problem), moves: Vec::new(), invalid }
    }

    /// Makes one excursion from `state`, which must be valid, and gives the steps it took.
    pub(crate) fn run(&mut self, state: &mut State, rng: &mut impl Rng) -> u64 {
        // Any limit can be drawn, yet the mean stays small.
        let limit = STEPS << (rng.next_u64().trailing_zeros() / 2);
        self.moves.clear();
        for steps in 1..=limit {
            self.step(state, rng);
            if self.defects.list.is_empty() {
                return steps;
            }
        }
        while let Some(last) = self.moves.pop() {
            match last {
                Move::Swap(a, b) => state.swap(a, b),
                Move::Flip(input) => _ = self.defects.flip(state, input),
            }
        }
        self.defects.clear();
        limit
    }

    fn step(&mut self, state: &mut State, rng: &mut impl Rng) {
        let layout = &self.problem.layout;
        let aimed = !self.defects.list.is_empty() && rng.random_bool(AIMED);
        let defect = aimed.then(|| self.defects.pick(rng.next_u32()));
        let anywhere = |links: &[LinkId], random| links[below(links.len() as u32, random) as usize];
        if self.problem.weights.noncompliance.is_some() && rng.random_bool(FLIPS) {
            let input = defect.map_or_else(|| anywhere(&layout.inputs, rng.next_u32()), |path| path.input);
            return self.try_flip(state, input, rng);
        }
        let a = match defect {
            Some(path) => state.follow(path.input, below(path.hops, rng.next_u32())),
            None => anywhere(&layout.arrivals, rng.next_u32()),
        };
        if let Some(b) = layout.partner(a, rng.next_u32()).filter(|&b| state.can_swap(layout, a, b)) {
            self.try_swap(state, a, b, rng);
        }
    }

    fn try_swap(&mut self, state: &mut State, a: LinkId, b: LinkId, rng: &mut impl Rng) {
        let swap = self.defects.weigh_swap(state, a, b);
        let broken = |paths: &[Condition; 2]| paths.iter().filter(|path| path.faults > 0).count();
        let before = self.defects.list.len();
        let after = before + broken(&swap.new) - broken(&swap.old);
        let chance = |paths: &[Condition; 2], defects| {
            let aim =
                paths.iter().filter(|path| path.faults > 0).map(|path| 1.0 / f64::from(path.hops)).sum();
            proposal(2.0 / self.problem.layout.arrivals.len() as f64, aim, defects)
        };
        let faults = self.defects.faults;
        let penalty = self.penalty(faults, faults.saturating_add_signed(swap.damage()));
        if rng.random::<f64>() * chance(&swap.old, before) < swap.ratio * penalty * chance(&swap.new, after) {
            state.swap(a, b);
            swap.new.into_iter().for_each(|path| self.defects.record(path));
            self.moves.push(Move::Swap(a, b));
        }
    }

    fn try_flip(&mut self, state: &mut State, input: LinkId, rng: &mut impl Rng) {
        let inputs = self.defects.labelled_with(input);
        let chance = |defects: &Defects<'_>| {
            let aim = defects.list.iter().filter(|path| inputs.binary_search(&path.input).is_ok()).count();
            proposal(
                inputs.len() as f64 / self.problem.layout.inputs.len() as f64,
                aim as f64,
                defects.list.len(),
            )
        };
        let (faults, forth) = (self.defects.faults, chance(&self.defects));
        let ratio = libm::exp(self.defects.flip(state, input));
        if rng.random::<f64>() * forth
            < ratio * self.penalty(faults, self.defects.faults) * chance(&self.defects)
        {
            self.moves.push(Move::Flip(input));
        } else {
            self.defects.flip(state, input);
        }
    }

    /// The factor of a state with `after` faults over that of one with `before`.
    fn penalty(&self, before: u32, after: u32) -> f64 {
        let invalid = |faults| if faults == 0 { 1.0 } else { self.invalid };
        let (rise, fall) = (after.saturating_sub(before.max(2)), before.saturating_sub(after.max(2)));
        (0..rise).fold((0..fall).fold(invalid(after) / invalid(before), |p, _| p / FAULT), |p, _| p * FAULT)
    }
}

/// The chance of proposing a move that has chance `unaimed` at random, and `aim` times the chance of
/// picking a given one of the `defects`.
fn proposal(unaimed: f64, aim: f64, defects: usize) -> f64 {
    if defects == 0 { unaimed } else { (1.0 - AIMED) * unaimed + AIMED * aim / defects as f64 }
}
