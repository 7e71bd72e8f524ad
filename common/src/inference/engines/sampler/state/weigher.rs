//! Weighing a path from summaries of its head and its tail, which is all that a swap needs.

use super::matching::State;
use crate::inference::problem::Problem;
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

/// What is known of one path, valid or not. It does not depend on where the path was cut.
#[derive(Clone, Copy)]
pub(crate) struct WeighedPath {
    pub(crate) input: LinkId,
    /// Its number of arrivals.
    pub(crate) hops: u32,
    /// 0 if it is valid, and more the more rules it breaks.
    pub(crate) faults: u32,
    /// Positive, and the path's true weight if it is valid.
    pub(crate) weight: f64,
}

impl WeighedPath {
    /// The weight in the posterior.
    #[inline(always)]
    pub(crate) fn strict(self) -> f64 {
        if self.faults == 0 { self.weight } else { 0.0 }
    }
}

pub(crate) trait Weigher {
    /// A path from its input up to one arrival, the mix entered included.
    type Head: Copy;
    /// A path from one departure to its end.
    type Tail: Copy;

    /// About how many times longer weighing a path of `problem` takes than looking it up would.
    fn cost(_: &Problem) -> u64 {
        1
    }

    fn enter(&self, input: LinkId, label: Label) -> Self::Head;
    fn extend(&self, head: Self::Head, link: LinkId) -> Self::Head;
    fn relabel(&self, head: Self::Head, label: Label) -> Self::Head;
    fn input(head: Self::Head) -> LinkId;
    /// The tail that is only an output, or only staying inside.
    fn end(&self, link: LinkId) -> Self::Tail;
    fn prepend(&self, link: LinkId, tail: Self::Tail) -> Self::Tail;
    /// The head that ends in `arrival`, read from `state`.
    fn head_at(&self, state: &State, arrival: LinkId) -> Self::Head;
    /// The tail that begins with `departure`, read from `state`.
    fn tail_at(&self, state: &State, departure: LinkId) -> Self::Tail;
    fn assess(&mut self, state: &State, head: Self::Head, tail: Self::Tail) -> WeighedPath;
    /// The weight in the posterior.
    fn weigh(&mut self, state: &State, head: Self::Head, tail: Self::Tail) -> f64;
}
