//! Moves from one valid state to another by way of invalid ones.
//!
//! Swaps between valid states do not reach them all. An excursion runs a Metropolis-Hastings chain
//! on all states, whose weights on the valid ones are the posterior's, until it is valid again. Watched
//! on the valid states only, that chain is reversible for the posterior. It stays so if walks longer than
//! a limit drawn beforehand are undone, since a walk and its reverse are equally long.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::defects::{Defects, severity};
use super::halves::Halves;
use super::weigher::{Condition, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{NONE, below};
use crate::trace::LinkId;

/// Out of 256, the moves of an invalid state that are aimed at its defects. The rest go anywhere, which
/// connects all states.
const AIMED: u64 = 252;
/// Out of 256, the moves that flip a label, where there are labels.
const FLIPS: u64 = 16;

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
    /// The sweeps, steps and excursions of burn-in so far.
    spent: [f64; 3],
}

impl Walk {
    pub(crate) fn new(defects: usize, effort: f64, rate: f64) -> Self {
        Self { defects, effort, rate: rate.min(effort), owed: 0.0, spent: [0.0; 3] }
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
    pub(crate) fn run<W: Weigher>(
        &mut self,
        halves: &mut Halves<'_, W>,
        walk: &mut Walk,
        rng: &mut impl Rng,
    ) {
        walk.owed += walk.rate;
        while walk.owed >= 1.0 {
            walk.owed -= 1.0;
            self.wander(halves, walk, rng);
        }
    }

    /// The same, but for as long as the effort lasts. That would bias samples, so it is for burn-in.
    pub(crate) fn tune<W: Weigher>(
        &mut self,
        halves: &mut Halves<'_, W>,
        walk: &mut Walk,
        rng: &mut impl Rng,
    ) {
        let [mut sweeps, mut steps, mut made] = walk.spent;
        sweeps += 1.0;
        while steps < sweeps * walk.effort {
            (steps, made) = (steps + self.wander(halves, walk, rng) as f64, made + 1.0);
        }
        (walk.spent, walk.rate) = ([sweeps, steps, made], walk.effort * made / steps);
    }

    /// Makes one excursion from a valid state, and gives the steps it took.
    fn wander<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, walk: &Walk, rng: &mut impl Rng) -> u64 {
        let confined = self.windows.choose(rng).filter(|_| rng.random_ratio(15, 16));
        self.window = confined.cloned().unwrap_or(0..halves.problem.graph.inside());
        (self.unaimed, self.free) = (1.0 / self.window.len() as f64, walk.defects);
        self.moves.clear();
        self.step(halves, rng);
        if self.defects.list.is_empty() {
            return 1;
        }
        // Any limit can be drawn, yet the mean stays small.
        let usual = (64.0 * walk.effort).min(32.0 / self.unaimed).clamp(64.0, 1e5);
        let limit = (usual as u64) << (rng.next_u64().trailing_zeros() / 2);
        for steps in 2..=limit {
            self.step(halves, rng);
            if self.defects.list.is_empty() {
                return steps;
            }
        }
        while let Some(last) = self.moves.pop() {
            match last {
                Move::Swap(a, b) => halves.swap(a, b),
                Move::Flip(input) => _ = self.defects.flip(halves, input),
            }
        }
        self.defects.clear();
        limit
    }

    #[inline(always)]
    fn step<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, rng: &mut impl Rng) {
        let (problem, graph) = (halves.problem, &halves.problem.graph);
        let (kind, place) = (rng.next_u32(), rng.next_u64());
        let aimed = !self.defects.list.is_empty() && u64::from(kind & 255) < AIMED;
        let defect = aimed.then(|| self.defects.pick(halves, place as u32));
        let anywhere = self.window.start + below(self.window.len() as u32, place as u32);
        let (input, a) = defect.unwrap_or((anywhere, anywhere));
        if problem.weights.noncompliance.is_some() && u64::from(kind >> 24) < FLIPS {
            if halves.state.before[input as usize] == NONE {
                self.try_flip(halves, input, rng);
            }
        } else if self.window.contains(&a)
            && graph.mix[a as usize] != NONE
            && let Some(b) = graph.partner(a, (place >> 32) as u32)
            && self.window.contains(&b)
            && halves.state.can_swap(graph, a, b)
        {
            self.try_swap(halves, a, b, rng);
        }
    }

    /// Accepts by two factors in turn, the cheap one first, which is as reversible as by their product.
    #[inline(always)]
    fn try_swap<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, a: LinkId, b: LinkId, rng: &mut impl Rng) {
        let (from_a, from_b) = (halves.state.after[a as usize], halves.state.after[b as usize]);
        let new = [halves.judge(a, from_b), halves.judge(b, from_a)];
        let before = self.defects.list.len();
        let after = before.saturating_add_signed(self.defects.rise(&new) as isize);
        if !self.admits(before, after, rng) {
            return;
        }
        let old = [halves.judge(a, from_a), halves.judge(b, from_b)];
        if f64::from(rng.next_u32()) * self.flow(&old, before) < self.flow(&new, after) * 4_294_967_296.0 {
            halves.swap(a, b);
            new.into_iter().for_each(|path| self.defects.record(path));
            self.moves.push(Move::Swap(a, b));
        }
    }

    /// The weight of a state with these `paths` and so many `defects`, times the chance of proposing to swap them.
    #[inline(always)]
    fn flow(&self, paths: &[Condition; 2], defects: usize) -> f64 {
        let [a, b] = paths;
        let aim = f64::from(a.faults.min(1) * b.hops + b.faults.min(1) * a.hops) / f64::from(a.hops * b.hops);
        a.weight * b.weight * severity(paths) * self.chance(2.0 * self.unaimed, aim, defects)
    }

    fn try_flip<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, input: LinkId, rng: &mut impl Rng) {
        let inputs = halves.problem.labelled_with(input);
        let unaimed = inputs.iter().filter(|input| self.window.contains(input)).count() as f64 * self.unaimed;
        let flow = |this: &Self| {
            let own = this.defects.list.iter().filter(|path| inputs.binary_search(&path.input).is_ok());
            let severity: f64 =
                own.clone().map(|&path| severity(&[path, Condition { faults: 0, ..path }])).product();
            severity * this.chance(unaimed, own.count() as f64, this.defects.list.len())
        };
        let (before, forth) = (self.defects.list.len(), flow(self));
        let ratio = libm::exp(self.defects.flip(halves, input));
        if self.admits(before, self.defects.list.len(), rng)
            && rng.random::<f64>() * forth < ratio * flow(self)
        {
            self.moves.push(Move::Flip(input));
        } else {
            self.defects.flip(halves, input);
        }
    }

    /// Whether the factor for surplus defects lets their number go from `before` to `after`.
    #[inline(always)]
    fn admits(&self, before: usize, after: usize, rng: &mut impl Rng) -> bool {
        // In a large window they are rarely mended, and so must be rarer still.
        let factor = || (64.0 * self.unaimed * self.unaimed).clamp(1e-6, 0.1);
        (before.max(self.free)..after).all(|_| f64::from(rng.next_u32()) < factor() * 4_294_967_296.0)
    }

    /// The chance of proposing a move, which is `unaimed` at random and `aim` from one of the `defects`.
    /// For an invalid state it is scaled by that state's factor, which makes entering and leaving the
    /// invalid states about equally easy.
    #[inline(always)]
    fn chance(&self, unaimed: f64, aim: f64, defects: usize) -> f64 {
        let aimed = AIMED as f64 / 256.0;
        let invalid = 6.0 * self.unaimed;
        if defects == 0 {
            unaimed
        } else {
            invalid * ((1.0 - aimed) * unaimed + aimed * aim / defects as f64)
        }
    }
}
