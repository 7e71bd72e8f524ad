//! The paths of a state that break a rule.

use super::by_link::ByLink;
use super::paths::Paths;
use super::weigher::{WeighedPath, Weigher};
use crate::inference::engines::sampler::tuning::excursion::HALVINGS_PER_FAULT;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{NONE, below};
use crate::trace::LinkId;

pub(crate) struct Defects {
    pub(crate) list: Vec<WeighedPath>,
    /// By input, its position in `list`.
    places: ByLink<u32>,
}

impl Defects {
    pub(crate) fn new(problem: &Problem) -> Self {
        Self { list: Vec::new(), places: ByLink(vec![NONE; problem.graph.inside() as usize]) }
    }

    #[inline(always)]
    pub(crate) fn has(&self, input: LinkId) -> bool {
        self.places[input] != NONE
    }

    /// How many more defects there would be with this new `pair` of paths.
    #[inline(always)]
    pub(crate) fn rise(&self, pair: &[WeighedPath; 2]) -> i32 {
        pair.iter().map(|path| i32::from(path.faults > 0) - i32::from(self.has(path.input))).sum()
    }

    /// Notes what a path has become.
    #[inline(always)]
    pub(crate) fn record(&mut self, path: WeighedPath) {
        let place = std::mem::replace(&mut self.places[path.input], NONE);
        if place != NONE {
            self.list.swap_remove(place as usize);
            if let Some(moved) = self.list.get(place as usize) {
                self.places[moved.input] = place;
            }
        }
        if path.faults > 0 {
            self.places[path.input] = self.list.len() as u32;
            self.list.push(path);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.list.drain(..).for_each(|path| self.places[path.input] = NONE);
    }

    /// One of the defects, of which there must be some, and one of its arrivals.
    #[inline(always)]
    pub(crate) fn pick<W: Weigher>(&self, paths: &Paths<'_, W>, random: u32) -> (LinkId, LinkId) {
        let product = u64::from(random) * self.list.len() as u64;
        let path = self.list[(product >> 32) as usize];
        (path.input, paths.state.follow(path.input, below(path.hops, product as u32)))
    }

    /// Flips the label of `input`, and gives the log of the new weight over the old.
    pub(crate) fn flip<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, input: LinkId) -> f64 {
        let (problem, old) = (paths.problem, paths.state.labels[input]);
        let mut change = libm::log(problem.weights.prior(old.flipped()) / problem.weights.prior(old));
        for &input in problem.labelled_with(input) {
            let before = (input < paths.state.horizon).then(|| paths.through(input));
            paths.state.labels[input] = old.flipped();
            if let Some(before) = before {
                let after = paths.through(input);
                change += libm::log(after.weight / before.weight);
                self.record(after);
            }
        }
        change
    }
}

/// The factor for the faults of each path beyond its first: a power of two, built from its exponent.
#[inline(always)]
pub(crate) fn severity(pair: &[WeighedPath; 2]) -> f64 {
    let extra = pair[0].faults.saturating_sub(1) + pair[1].faults.saturating_sub(1);
    f64::from_bits(u64::from(1023 - (HALVINGS_PER_FAULT * extra).min(200)) << 52)
}
