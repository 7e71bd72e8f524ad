//! Weighing a path from summaries of its two halves, which is all that a swap needs.

use super::masks::Masks;
use super::state::{Path, State};
use crate::inference::layout::NONE;
use crate::inference::problem::Problem;
use crate::inference::weights::Label;
use crate::trace::LinkId;

/// What is known of one path, valid or not. It does not depend on where the path was cut.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub(crate) input: LinkId,
    /// Its number of arrivals.
    pub(crate) hops: u32,
    /// 0 if it is valid, and more the more rules it breaks.
    pub(crate) faults: u32,
    /// Positive, and the path's true weight if it is valid.
    pub(crate) weight: f64,
}

impl Condition {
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
    fn judge(&mut self, state: &State, head: Self::Head, tail: Self::Tail) -> Condition;
    /// The weight in the posterior.
    fn weigh(&mut self, state: &State, head: Self::Head, tail: Self::Tail) -> f64;
}

/// Code that works with any [`Weigher`].
pub(crate) trait WithWeigher {
    type Output;

    fn run(self, weigher: impl Weigher) -> Self::Output;
}

/// Runs `job` with the fastest weigher that suits `problem`.
pub(crate) fn with_weigher<J: WithWeigher>(problem: &Problem, job: J) -> J::Output {
    match Masks::new(problem) {
        Some(masks) if masks.is_plain() => job.run(masks.into_plain()),
        Some(masks) => job.run(masks),
        None => job.run(Walker { problem, path: Path::default() }),
    }
}

/// Walks each path and weighs it afresh. It suits every model.
struct Walker<'a> {
    problem: &'a Problem,
    path: Path,
}

impl Weigher for Walker<'_> {
    /// The input, the last arrival and the label.
    type Head = (LinkId, LinkId, Label);
    type Tail = LinkId;

    fn enter(&self, input: LinkId, label: Label) -> Self::Head {
        (input, input, label)
    }

    fn extend(&self, (input, _, label): Self::Head, link: LinkId) -> Self::Head {
        (input, link, label)
    }

    fn relabel(&self, (input, last, _): Self::Head, label: Label) -> Self::Head {
        (input, last, label)
    }

    fn input(head: Self::Head) -> LinkId {
        head.0
    }

    fn end(&self, link: LinkId) -> LinkId {
        link
    }

    fn prepend(&self, link: LinkId, _: LinkId) -> LinkId {
        link
    }

    fn head_at(&self, state: &State, arrival: LinkId) -> Self::Head {
        let mut input = arrival;
        while state.before[input as usize] != NONE {
            input = state.before[input as usize];
        }
        (input, arrival, state.labels[input as usize])
    }

    fn tail_at(&self, _: &State, departure: LinkId) -> LinkId {
        departure
    }

    fn judge(&mut self, state: &State, (input, last, label): Self::Head, tail: LinkId) -> Condition {
        self.path.read(&self.problem.layout, state, last, tail);
        let verdict = self.path.verdict(self.problem, input, label);
        Condition {
            input,
            hops: self.path.mixes.len() as u32,
            faults: verdict.faults,
            weight: verdict.weight,
        }
    }

    fn weigh(&mut self, state: &State, head: Self::Head, tail: LinkId) -> f64 {
        self.judge(state, head, tail).strict()
    }
}
