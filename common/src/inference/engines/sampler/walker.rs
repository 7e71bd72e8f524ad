//! Weights by walking each path afresh, which suits every model.

use super::state::{Path, State};
use super::weigher::{Condition, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

pub(crate) struct Walker<'a> {
    problem: &'a Problem,
    path: Path,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        Self { problem, path: Path::default() }
    }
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
        self.path.read(&self.problem.graph, state, last, tail);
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
