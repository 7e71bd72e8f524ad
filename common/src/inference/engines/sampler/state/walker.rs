//! Weights by walking each path afresh, which suits every model.

use super::matching::{Path, State};
use super::weigher::{WeighedPath, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::{Label, PathWeight};
use crate::trace::LinkId;

pub(crate) struct Walker<'a> {
    problem: &'a Problem,
    path: Path,
}

#[derive(Clone, Copy)]
pub(crate) struct Head {
    input: LinkId,
    last: LinkId,
    label: Label,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        Self { problem, path: Path::default() }
    }
}

impl Weigher for Walker<'_> {
    type Head = Head;
    type Tail = LinkId;

    /// Looking for repeats is quadratic, which shows on long routes.
    fn cost(problem: &Problem) -> u64 {
        let hops = (problem.graph.arrivals.len() / problem.graph.inputs.len().max(1)) as u64;
        1 + hops + hops * hops / 16
    }

    fn enter(&self, input: LinkId, label: Label) -> Self::Head {
        Head { input, last: input, label }
    }

    fn extend(&self, head: Head, link: LinkId) -> Self::Head {
        Head { last: link, ..head }
    }

    fn relabel(&self, head: Head, label: Label) -> Self::Head {
        Head { label, ..head }
    }

    fn input(head: Self::Head) -> LinkId {
        head.input
    }

    fn end(&self, link: LinkId) -> LinkId {
        link
    }

    fn prepend(&self, link: LinkId, _: LinkId) -> LinkId {
        link
    }

    fn head_at(&self, state: &State, arrival: LinkId) -> Self::Head {
        let mut input = arrival;
        while state.before[input] != NONE {
            input = state.before[input];
        }
        Head { input, last: arrival, label: state.labels[input] }
    }

    fn tail_at(&self, _: &State, departure: LinkId) -> LinkId {
        departure
    }

    fn assess(&mut self, state: &State, Head { input, last, label }: Head, tail: LinkId) -> WeighedPath {
        self.path.read(&self.problem.graph, state, last, tail);
        let PathWeight { weight, faults } = self.path.weight(self.problem, input, label);
        WeighedPath { input, hops: self.path.mixes.len() as u32, faults, weight }
    }

    fn weigh(&mut self, state: &State, head: Self::Head, tail: LinkId) -> f64 {
        self.assess(state, head, tail).strict()
    }
}
