//! Moves from one valid state to another by way of invalid ones.
//!
//! Swaps between valid states do not reach them all. An excursion runs a Metropolis-Hastings chain
//! on all states, whose weights on the valid ones are the posterior's, until it is valid again. Watched
//! on the valid states only, that chain is reversible for the posterior. It stays so if walks longer than
//! a limit drawn beforehand are undone, since a walk and its reverse are equally long.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::{Defects, Paths, WeighedPath, Weigher, severity};
use crate::inference::engines::sampler::tuning::excursion as tuning;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{NONE, below};
use crate::trace::LinkId;

/// A kind of excursion.
pub(crate) struct Walk {
    /// The defects that move freely. A wrong receiver or mix can be mended on its own, but a path that
    /// is too long only together with one that is too short.
    defects: usize,
    /// The steps to aim for in a sweep.
    effort: f64,
    /// The excursions in a sweep. Only burn-in changes it.
    pub(crate) rate: f64,
    /// The part of an excursion that earlier sweeps left over.
    owed: f64,
    burn_in: Spent,
}

#[derive(Default)]
struct Spent {
    sweeps: f64,
    steps: f64,
    excursions: f64,
}

impl Walk {
    pub(crate) fn new(defects: usize, effort: f64, rate: f64) -> Self {
        Self { defects, effort, rate: rate.min(effort), owed: 0.0, burn_in: Spent::default() }
    }
}

enum Move {
    Swap(LinkId, LinkId),
    Flip(LinkId),
}

pub(crate) struct Excursions<'a> {
    defects: Defects,
    moves: Vec<Move>,
    windows: &'a [Range<LinkId>],
    /// The arrivals that this excursion may swap.
    window: Range<LinkId>,
    /// The chance that a move at random hits a given one of them.
    unaimed: f64,
    /// The defects that move freely in this excursion.
    free: usize,
}

impl<'a> Excursions<'a> {
    pub(crate) fn new(problem: &Problem, windows: &'a [Range<LinkId>]) -> Self {
        Self {
            defects: Defects::new(problem),
            moves: Vec::new(),
            windows,
            window: 0..0,
            unaimed: 0.0,
            free: 0,
        }
    }

    /// Makes one sweep's excursions.
    pub(crate) fn run<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, walk: &mut Walk, rng: &mut impl Rng) {
        walk.owed += walk.rate;
        while walk.owed >= 1.0 {
            walk.owed -= 1.0;
            self.wander(paths, walk, rng);
        }
    }

    /// The same, but for as long as the effort lasts. That would bias samples, so it is for burn-in.
    pub(crate) fn tune<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, walk: &mut Walk, rng: &mut impl Rng) {
        walk.burn_in.sweeps += 1.0;
        while walk.burn_in.steps < walk.burn_in.sweeps * walk.effort {
            walk.burn_in.steps += self.wander(paths, walk, rng) as f64;
            walk.burn_in.excursions += 1.0;
        }
        walk.rate = walk.effort * walk.burn_in.excursions / walk.burn_in.steps;
    }

    /// Makes one excursion from a valid state, and gives the steps it took.
    fn wander<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, walk: &Walk, rng: &mut impl Rng) -> u64 {
        let confined = self.windows.choose(rng).filter(|_| rng.random_ratio(tuning::CONFINED, 16));
        self.window = confined.cloned().unwrap_or(0..paths.problem.graph.inside());
        (self.unaimed, self.free) = (1.0 / self.window.len() as f64, walk.defects);
        self.moves.clear();
        self.step(paths, rng);
        if self.defects.list.is_empty() {
            return 1;
        }
        // Any limit can be drawn, yet the mean stays small.
        let [least, most] = tuning::LIMIT_BOUNDS;
        let usual = (tuning::LIMIT_IN_SWEEPS * walk.effort)
            .min(tuning::LIMIT_PER_LINK / self.unaimed)
            .clamp(least, most);
        let limit = (usual as u64) << (rng.next_u64().trailing_zeros() / 2);
        for steps in 2..=limit {
            self.step(paths, rng);
            if self.defects.list.is_empty() {
                return steps;
            }
        }
        while let Some(last) = self.moves.pop() {
            match last {
                Move::Swap(a, b) => paths.swap(a, b),
                Move::Flip(input) => _ = self.defects.flip(paths, input),
            }
        }
        self.defects.clear();
        limit
    }

    #[inline(always)]
    fn step<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, rng: &mut impl Rng) {
        let (problem, graph) = (paths.problem, &paths.problem.graph);
        let (kind, place) = (rng.next_u32(), rng.next_u64());
        let aimed = !self.defects.list.is_empty() && u64::from(kind & 255) < tuning::AIMED;
        let defect = aimed.then(|| self.defects.pick(paths, place as u32));
        let anywhere = self.window.start + below(self.window.len() as u32, place as u32);
        let (input, a) = defect.unwrap_or((anywhere, anywhere));
        if problem.weights.noncompliance.is_some() && u64::from(kind >> 24) < tuning::FLIPS {
            if paths.state.before[input] == NONE {
                self.try_flip(paths, input, rng);
            }
        } else if self.window.contains(&a)
            && graph.mix[a as usize] != NONE
            && let Some(b) = graph.partner(a, (place >> 32) as u32)
            && self.window.contains(&b)
            && paths.state.can_swap(graph, a, b)
        {
            self.try_swap(paths, a, b, rng);
        }
    }

    /// Accepts by two factors in turn, the cheap one first, which is as reversible as by their product.
    #[inline(always)]
    fn try_swap<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, a: LinkId, b: LinkId, rng: &mut impl Rng) {
        let (from_a, from_b) = (paths.state.after[a], paths.state.after[b]);
        let new = [paths.assess(a, from_b), paths.assess(b, from_a)];
        let before = self.defects.list.len();
        let after = before.saturating_add_signed(self.defects.rise(&new) as isize);
        if !self.admits(before, after, rng) {
            return;
        }
        let old = [paths.assess(a, from_a), paths.assess(b, from_b)];
        if f64::from(rng.next_u32()) * self.flow(&old, before) < self.flow(&new, after) * 4_294_967_296.0 {
            paths.swap(a, b);
            new.into_iter().for_each(|path| self.defects.record(path));
            self.moves.push(Move::Swap(a, b));
        }
    }

    /// The weight of a state with this `pair` of paths and so many `defects`, times the chance of proposing to swap them.
    #[inline(always)]
    fn flow(&self, pair: &[WeighedPath; 2], defects: usize) -> f64 {
        let [a, b] = pair;
        let aim = f64::from(a.faults.min(1) * b.hops + b.faults.min(1) * a.hops) / f64::from(a.hops * b.hops);
        a.weight * b.weight * severity(pair) * self.chance(2.0 * self.unaimed, aim, defects)
    }

    fn try_flip<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, input: LinkId, rng: &mut impl Rng) {
        let inputs = paths.problem.labelled_with(input);
        let unaimed = inputs.iter().filter(|input| self.window.contains(input)).count() as f64 * self.unaimed;
        let flow = |this: &Self| {
            let own = this.defects.list.iter().filter(|path| inputs.binary_search(&path.input).is_ok());
            let severity: f64 =
                own.clone().map(|&path| severity(&[path, WeighedPath { faults: 0, ..path }])).product();
            severity * this.chance(unaimed, own.count() as f64, this.defects.list.len())
        };
        let (before, forth) = (self.defects.list.len(), flow(self));
        let ratio = libm::exp(self.defects.flip(paths, input));
        if self.admits(before, self.defects.list.len(), rng)
            && rng.random::<f64>() * forth < ratio * flow(self)
        {
            self.moves.push(Move::Flip(input));
        } else {
            self.defects.flip(paths, input);
        }
    }

    /// Whether the factor for surplus defects lets their number go from `before` to `after`.
    #[inline(always)]
    fn admits(&self, before: usize, after: usize, rng: &mut impl Rng) -> bool {
        let [least, most] = tuning::SURPLUS_BOUNDS;
        let factor = || (tuning::SURPLUS_WEIGHT * self.unaimed * self.unaimed).clamp(least, most);
        (before.max(self.free)..after).all(|_| f64::from(rng.next_u32()) < factor() * 4_294_967_296.0)
    }

    /// The chance of proposing a move, which is `unaimed` at random and `aim` from one of the `defects`.
    /// For an invalid state it is scaled by that state's factor.
    #[inline(always)]
    fn chance(&self, unaimed: f64, aim: f64, defects: usize) -> f64 {
        let aimed = tuning::AIMED as f64 / 256.0;
        let invalid = tuning::INVALID_WEIGHT * self.unaimed;
        if defects == 0 {
            unaimed
        } else {
            invalid * ((1.0 - aimed) * unaimed + aimed * aim / defects as f64)
        }
    }
}
