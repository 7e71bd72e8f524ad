//! The flows of an open trace, from its [`Passages`]. They have a node for every link, and classes are single links.

use super::flow::{Exit, Flow, Fork, Node, Open};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::readout::End;
use crate::trace::{LinkId, Passages};

impl Open {
    fn add_fork(&mut self, branches: impl Iterator<Item = (u32, f64)>, lost: f64) -> Exit {
        let start = self.branches.len();
        self.branches.extend(branches);
        let ends = 1.0 - self.branches[start..].iter().map(|branch| branch.1).sum::<f64>();
        if let (&[(later, 1.0)], 0.0) = (&self.branches[start..], lost) {
            self.branches.pop();
            return Exit::Mix(later);
        }
        self.forks.push(Fork { start: start as u32, end: self.branches.len() as u32, lost, ends });
        Exit::Fork(self.forks.len() as u32 - 1)
    }

    fn add_node(&mut self, leaves: f64, carry: u32, exit: Exit) -> Node {
        self.leaves.push(leaves);
        Node { held: 0, carry, exit }
    }
}

impl Flow {
    /// The flow from inputs to outputs, and the first node of each input.
    pub(super) fn open_onward(problem: &Problem, passages: &Passages) -> (Self, Vec<u32>) {
        let mut open = Open::default();
        let nodes = (0..).zip(&passages.turns).map(|(link, turn)| {
            let exit = if problem.graph.mix[link as usize] == NONE {
                Exit::User(End { class: problem.outputs.of(link), user: problem.user(link) })
            } else {
                let lost = passages.lost.get(link as usize).copied().unwrap_or(0.0);
                open.add_fork(passages.joins(link).iter().map(|&(departure, p)| (departure - link, p)), lost)
            };
            if problem.inputs.of(link) == NONE {
                open.add_node(turn.leaves, turn.next.map_or(0, |next| next - link), exit)
            } else {
                open.add_node(1.0, 0, exit)
            }
        });
        let nodes = nodes.collect();
        (Self::new(problem, nodes, open), problem.graph.inputs.clone())
    }

    /// The flow from outputs back to inputs, and the first node of each output. By Bayes' rule, a packet that
    /// waits at a departure came by each way in proportion to all that came by it.
    pub(super) fn open_backward(problem: &Problem, passages: &Passages, masses: &Masses) -> (Self, Vec<u32>) {
        let links = passages.turns.len() as LinkId;
        let mut earlier = vec![None; links as usize];
        let mut joined = Vec::new();
        for (link, turn) in (0..).zip(&passages.turns) {
            if let Some(next) = turn.next {
                earlier[next as usize] = Some((link, masses.waiting[link as usize] * (1.0 - turn.leaves)));
            }
            let joins = passages
                .joins(link)
                .iter()
                .map(|&(departure, p)| (departure, link, masses.on[link as usize] * p));
            joined.extend(joins.filter(|join| join.2 > 0.0));
        }
        joined.sort_by_key(|join| join.0);
        let mut open = Open { enters: masses.on.iter().rev().copied().collect(), ..Open::default() };
        let mut nodes = Vec::with_capacity(links as usize);
        for link in (0..links).rev() {
            if problem.inputs.of(link) != NONE {
                let exit = Exit::User(End { class: problem.inputs.of(link), user: problem.user(link) });
                nodes.push(open.add_node(1.0, 0, exit));
                continue;
            }
            let first = joined.len() - joined.iter().rev().take_while(|join| join.0 == link).count();
            let arrived: f64 = joined[first..].iter().map(|join| join.2).sum();
            let exit =
                open.add_fork(joined.drain(first..).map(|join| (link - join.1, join.2 / arrived)), 0.0);
            nodes.push(match earlier[link as usize].filter(|stayed| stayed.1 > 0.0) {
                Some((before, stayed)) => open.add_node(arrived / (arrived + stayed), link - before, exit),
                None => open.add_node(1.0, 0, exit),
            });
        }
        let entries = problem.graph.outputs.iter().map(|&output| links - 1 - output);
        (Self::new(problem, nodes, open), entries.collect())
    }
}

/// By link, the expected number of packets whose inputs were seen.
pub(super) struct Masses {
    /// Those that wait at it, if it is a departure.
    waiting: Vec<f64>,
    /// Those that are it.
    on: Vec<f64>,
    /// The same, each packet counting by the error of its passages. Empty if there is none.
    doubtful: Vec<f64>,
}

impl Masses {
    pub(super) fn new(problem: &Problem, passages: &Passages) -> Self {
        let [waiting, on] = spread(problem, passages, |_| 1.0);
        let [_, doubtful] = if passages.approximate {
            spread(problem, passages, |input| passages.error(input))
        } else {
            Default::default()
        };
        Self { waiting, on, doubtful }
    }

    /// By output, the errors of the inputs that it may be, each by its probability.
    pub(super) fn bounds(&self, problem: &Problem) -> Vec<f32> {
        problem
            .graph
            .outputs
            .iter()
            .filter_map(|&output| Some(*self.doubtful.get(output as usize)? as f32))
            .collect()
    }
}

/// What waits at each link and what is it, if each input brings so much `mass`.
fn spread(problem: &Problem, passages: &Passages, mass: impl Fn(LinkId) -> f64) -> [Vec<f64>; 2] {
    let [mut waiting, mut on] = [(); 2].map(|()| vec![0.0; passages.turns.len()]);
    problem.graph.inputs.iter().for_each(|&input| on[input as usize] = mass(input));
    for (link, turn) in passages.turns.iter().enumerate() {
        let held = if waiting[link] < 1e-200 { 0.0 } else { waiting[link] };
        waiting[link] = held;
        on[link] += held * turn.leaves;
        turn.next.into_iter().for_each(|next| waiting[next as usize] += held * (1.0 - turn.leaves));
        passages
            .joins(link as LinkId)
            .iter()
            .for_each(|&(departure, p)| waiting[departure as usize] += on[link] * p);
    }
    [waiting, on]
}
