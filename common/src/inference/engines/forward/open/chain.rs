//! The [`Passages`] of an open trace as a chain with a node for every link, onward or backward in time.

use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::readout::End;
use crate::trace::{LinkId, Passages};

/// What happens to a packet that waits at a node.
pub(super) struct Node {
    /// The probability that it leaves here.
    pub(super) leaves: f64,
    /// The later node at which it waits otherwise.
    pub(super) carry: Option<u32>,
    /// Given that it leaves, the probability that it is lost.
    pub(super) lost: f64,
    /// What it leaves as, if that is its far end.
    pub(super) end: Option<End>,
}

/// Nodes in an order in which probability only flows onward.
pub(super) trait Chain {
    /// The first node of a class, and the probability that its packet has another end to find.
    fn entry(&self, class: u32) -> (u32, f64);

    /// The node `at`. It adds to `branches` the later nodes that a packet may leave for, with their probabilities.
    fn node(&self, at: u32, branches: &mut Vec<(u32, f64)>) -> Node;
}

/// From inputs to outputs.
#[derive(Clone, Copy)]
pub(super) struct Onward<'a> {
    pub(super) problem: &'a Problem,
    pub(super) passages: &'a Passages,
}

impl Chain for Onward<'_> {
    fn entry(&self, class: u32) -> (u32, f64) {
        (self.problem.inputs.members(class)[0], 1.0)
    }

    fn node(&self, link: u32, branches: &mut Vec<(u32, f64)>) -> Node {
        let Self { problem, passages } = *self;
        let (turn, class) = (passages.turns[link as usize], problem.outputs.of(link));
        let (leaves, carry) =
            if problem.inputs.of(link) == NONE { (turn.leaves, turn.next) } else { (1.0, None) };
        branches.extend(passages.joins(link));
        let lost = passages.lost.get(link as usize).copied().unwrap_or(0.0);
        Node { leaves, carry, lost, end: (class != NONE).then(|| End { class, user: problem.user(link) }) }
    }
}

impl Onward<'_> {
    /// By link, the expected packets that wait at it, if each of `inputs` brings so many. Those that wait at an
    /// input are that input.
    fn waiting(&self, inputs: impl Iterator<Item = (LinkId, f64)>) -> Vec<f64> {
        let mut waiting = vec![0.0; self.passages.turns.len()];
        inputs.for_each(|(input, mass)| waiting[input as usize] = mass);
        for (link, turn) in (0..).zip(&self.passages.turns) {
            if waiting[link as usize] < 1e-200 {
                waiting[link as usize] = 0.0;
                continue;
            }
            let (held, on) = (waiting[link as usize], self.on(&waiting, link));
            turn.next.into_iter().for_each(|next| waiting[next as usize] += held - on);
            self.passages
                .joins(link)
                .iter()
                .for_each(|&(departure, p)| waiting[departure as usize] += on * p);
        }
        waiting
    }

    /// Of those `waiting`, the ones that are `link`.
    fn on(&self, waiting: &[f64], link: LinkId) -> f64 {
        let is_input = self.problem.inputs.of(link) != NONE;
        waiting[link as usize] * if is_input { 1.0 } else { self.passages.turns[link as usize].leaves }
    }

    /// By output, what it gets of the amounts that `inputs` bring.
    pub(super) fn spread(&self, inputs: impl Iterator<Item = (LinkId, f64)>) -> Vec<f64> {
        let waiting = self.waiting(inputs);
        self.problem.graph.outputs.iter().map(|&output| self.on(&waiting, output)).collect()
    }
}

/// From outputs back to inputs, the last link first. By Bayes' rule, a packet that waits at a departure came by
/// each way in proportion to all that came by it.
pub(super) struct Backward<'a> {
    pub(super) onward: Onward<'a>,
    pub(super) ways: &'a Ways,
}

/// How packets come to wait at each link.
pub(super) struct Ways {
    /// By link, the expected packets that wait at it and whose inputs were seen.
    waiting: Vec<f64>,
    /// The links from which packets come to wait at each link in turn, and where those of each begin.
    sources: Vec<LinkId>,
    starts: Vec<u32>,
}

impl Ways {
    pub(super) fn new(onward: Onward<'_>) -> Self {
        let passages = onward.passages;
        let ways = || {
            (0..).zip(&passages.turns).flat_map(|(link, turn)| {
                passages
                    .joins(link)
                    .iter()
                    .map(|join| join.0)
                    .chain(turn.next)
                    .map(move |to| (link, to as usize))
            })
        };
        let mut starts = vec![0_u32; passages.turns.len() + 2];
        ways().for_each(|(_, to)| starts[to + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut sources = vec![0; starts[starts.len() - 1] as usize];
        ways().for_each(|(link, to)| {
            sources[starts[to + 1] as usize] = link;
            starts[to + 1] += 1;
        });
        let waiting = onward.waiting(onward.problem.graph.inputs.iter().map(|&input| (input, 1.0)));
        Self { waiting, sources, starts }
    }
}

impl Backward<'_> {
    /// The node of a link, and the link of a node.
    fn flip(&self, at: u32) -> u32 {
        self.ways.waiting.len() as u32 - 1 - at
    }
}

impl Chain for Backward<'_> {
    fn entry(&self, class: u32) -> (u32, f64) {
        let output = self.onward.problem.outputs.members(class)[0];
        (self.flip(output), self.onward.on(&self.ways.waiting, output))
    }

    fn node(&self, at: u32, branches: &mut Vec<(u32, f64)>) -> Node {
        let (Onward { problem, passages }, link) = (&self.onward, self.flip(at));
        let class = problem.inputs.of(link);
        if class != NONE {
            return Node {
                leaves: 1.0,
                carry: None,
                lost: 0.0,
                end: Some(End { class, user: problem.user(link) }),
            };
        }
        let (mut arrived, mut stayed, mut carry) = (0.0, 0.0, None);
        let sources = &self.ways.sources
            [self.ways.starts[link as usize] as usize..self.ways.starts[link as usize + 1] as usize];
        // On free routes, one link can be both the departure before and an arrival.
        for &source in sources.chunk_by(u32::eq).map(|same| &same[0]) {
            let (on, joins) = (self.onward.on(&self.ways.waiting, source), passages.joins(source));
            if passages.turns[source as usize].next == Some(link) {
                stayed = self.ways.waiting[source as usize] - on;
                carry = (stayed > 0.0).then(|| self.flip(source));
            }
            let joined = joins.binary_search_by_key(&link, |join| join.0).map_or(0.0, |at| on * joins[at].1);
            branches.extend((joined > 0.0).then(|| (self.flip(source), joined)));
            arrived += joined;
        }
        branches.iter_mut().for_each(|branch| branch.1 /= arrived);
        let leaves = if carry.is_some() { arrived / (arrived + stayed) } else { 1.0 };
        Node { leaves, carry, lost: 0.0, end: None }
    }
}
