//! The paths of a state that break a rule.

use super::halves::Halves;
use super::weigher::{Condition, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{NONE, below};
use crate::trace::LinkId;

pub(crate) struct Defects {
    pub(crate) list: Vec<Condition>,
    /// By input, its position in `list`.
    places: Vec<u32>,
}

impl Defects {
    pub(crate) fn new(problem: &Problem) -> Self {
        Self { list: Vec::new(), places: vec![NONE; problem.graph.inside() as usize] }
    }

    #[inline(always)]
    pub(crate) fn has(&self, input: LinkId) -> bool {
        self.places[input as usize] != NONE
    }

    /// How many more defects there would be with these new `paths`.
    #[inline(always)]
    pub(crate) fn rise(&self, paths: &[Condition; 2]) -> i32 {
        paths.iter().map(|path| i32::from(path.faults > 0) - i32::from(self.has(path.input))).sum()
    }

    /// Notes the new condition of a path.
    #[inline(always)]
    pub(crate) fn record(&mut self, path: Condition) {
        let place = std::mem::replace(&mut self.places[path.input as usize], NONE);
        if place != NONE {
            self.list.swap_remove(place as usize);
            if let Some(moved) = self.list.get(place as usize) {
                self.places[moved.input as usize] = place;
            }
        }
        if path.faults > 0 {
            self.places[path.input as usize] = self.list.len() as u32;
            self.list.push(path);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.list.drain(..).for_each(|path| self.places[path.input as usize] = NONE);
    }

    /// One of the defects, of which there must be some, and one of its arrivals.
    #[inline(always)]
    pub(crate) fn pick<W: Weigher>(&self, halves: &Halves<'_, W>, random: u32) -> (LinkId, LinkId) {
        let product = u64::from(random) * self.list.len() as u64;
        let path = self.list[(product >> 32) as usize];
        (path.input, halves.state.follow(path.input, below(path.hops, product as u32)))
    }

    /// Flips the label of `input`, and gives the log of the new weight over the old.
    pub(crate) fn flip<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, input: LinkId) -> f64 {
        let (problem, old) = (halves.problem, halves.state.labels[input as usize]);
        let mut change = libm::log(problem.weights.prior(old.flipped()) / problem.weights.prior(old));
        for &input in problem.labelled_with(input) {
            let before = (input < halves.state.horizon).then(|| halves.condition(input));
            halves.state.labels[input as usize] = old.flipped();
            if let Some(before) = before {
                let after = halves.condition(input);
                change += libm::log(after.weight / before.weight);
                self.record(after);
            }
        }
        change
    }
}

/// A factor of 1/8 for each fault of a path beyond its first, which leads a defect back to validity.
#[inline(always)]
pub(crate) fn severity(paths: &[Condition; 2]) -> f64 {
    let extra = paths[0].faults.saturating_sub(1) + paths[1].faults.saturating_sub(1);
    f64::from_bits(u64::from(1023 - (3 * extra).min(200)) << 52)
}
