//! A trace as a graph along which probability flows, when every message held is equally likely to
//! leave next.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::program::Program;
use crate::inference::problem::Problem;
use crate::inference::problem::cover::{Cover, RealShare};
use crate::inference::problem::graph::NONE;
use crate::inference::readout::End;
use crate::trace::LinkId;

/// A moment at which one of the messages that a mix holds leaves it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) held: u32,
    /// How many nodes later the others get their next chance. 0 if they never do.
    pub(crate) carry: u32,
    pub(crate) exit: Exit,
}

/// Where the message that leaves goes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Exit {
    /// To the mix of the node so many later.
    Mix(u32),
    /// To a mix that it never leaves.
    Inside,
    /// Out of the network, as a link of this class.
    User(End),
}

/// Nodes in an order in which probability only flows onward.
#[derive(Serialize, Deserialize)]
pub(crate) struct Flow {
    pub(crate) nodes: Vec<Node>,
    pub(crate) cover: Cover,
    #[serde(skip)]
    pub(super) program: OnceLock<Program>,
}

impl Flow {
    fn new(problem: &Problem, nodes: Vec<Node>) -> Self {
        Self { nodes, cover: problem.cover.clone(), program: OnceLock::new() }
    }

    /// The probability that a message which waits at this node leaves.
    #[inline(always)]
    pub(crate) fn leaves(&self, at: usize) -> f64 {
        1.0 / f64::from(self.nodes[at].held)
    }

    /// The flow from inputs to outputs, and the first node of each class of inputs (`NONE` if it never
    /// leaves its first mix).
    pub(crate) fn onward(problem: &Problem) -> (Self, Vec<u32>) {
        let graph = &problem.graph;
        let position = graph.positions(NONE);
        let first = |arrival: LinkId| position[graph.joins[arrival as usize] as usize];
        let nodes = (0..).zip(&graph.departures).map(|(node, departure)| {
            let link = departure.link;
            let exit = match (graph.mix[link as usize], first(link)) {
                (NONE, _) => Exit::User(End { class: problem.outputs.of(link), user: problem.user(link) }),
                (_, NONE) => Exit::Inside,
                (_, next) => Exit::Mix(next - node),
            };
            let next = position[departure.next as usize];
            Node { held: departure.held, carry: if next == NONE { 0 } else { next - node }, exit }
        });
        let entries = (0..problem.inputs.len()).map(|class| first(problem.inputs.members(class)[0]));
        (Self::new(problem, nodes.collect()), entries.collect())
    }

    /// The flow from outputs back to inputs, and the first node of each class of outputs. With time
    /// reversed, every arrival is one of the messages held, leaving.
    pub(crate) fn backward(problem: &Problem) -> (Self, Vec<u32>) {
        let graph = &problem.graph;
        // For each departure, the last arrival before it.
        let mut last = vec![NONE; graph.inside() as usize];
        let mut order = Vec::with_capacity(graph.arrivals.len());
        for departure in graph.departures.iter().rev() {
            let end = departure.slot + departure.held;
            last[departure.link as usize] = end - 1;
            let slots = (departure.slot..end).rev();
            let joining = slots
                .take_while(|&slot| graph.joins[graph.arrivals[slot as usize] as usize] == departure.link);
            order.extend(joining.map(|slot| (slot, slot + 1 - departure.slot)));
        }
        let mut position = vec![NONE; graph.arrivals.len()];
        (0..).zip(&order).for_each(|(node, &(slot, _))| position[slot as usize] = node);
        let nodes = (0..).zip(&order).map(|(node, &(slot, held))| {
            let link = graph.arrivals[slot as usize];
            let exit = match last[link as usize] {
                NONE => Exit::User(End { class: problem.inputs.of(link), user: problem.user(link) }),
                slot => Exit::Mix(position[slot as usize] - node),
            };
            Node { held, carry: if held > 1 { position[slot as usize - 1] - node } else { 0 }, exit }
        });
        let entries = (0..problem.outputs.len())
            .map(|class| position[last[problem.outputs.members(class)[0] as usize] as usize]);
        (Self::new(problem, nodes.collect()), entries.collect())
    }

    /// For each class of exits, the expected number of `real` messages among the packets with these first nodes and
    /// weights that one exit of the class is.
    pub(crate) fn spread(&self, entries: &[(u32, f64)], real: Option<&RealShare>, classes: u32) -> Vec<f64> {
        let mut mass = vec![0.0; self.nodes.len()];
        entries
            .iter()
            .filter(|entry| entry.0 != NONE)
            .for_each(|&(node, weight)| mass[node as usize] += weight);
        let mut reached = vec![0.0; classes as usize];
        for (at, node) in self.nodes.iter().enumerate() {
            let held = if mass[at] < 1e-200 { 0.0 } else { mass[at] };
            let leaves = held * self.leaves(at);
            mass[at + node.carry as usize] += held - leaves;
            match node.exit {
                Exit::Mix(later) => mass[at + later as usize] += leaves,
                Exit::Inside => {}
                Exit::User(End { class, user }) => {
                    reached[class as usize] = leaves * real.map_or(1.0, |real| real.to(user))
                }
            }
        }
        reached
    }
}
