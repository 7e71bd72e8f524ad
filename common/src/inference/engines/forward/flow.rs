//! A trace as a graph along which probability flows, when every message held is equally likely to
//! leave next.

use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::inference::posterior::tally::{ContactCounter, Counts};
use crate::inference::problem::Problem;
use crate::inference::problem::cover::{Cover, RealShare};
use crate::inference::problem::graph::{NONE, below};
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
}

/// For each input whose contacts are counted, its first node and its sender.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origins(Vec<(u32, u32)>);

impl Flow {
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
        (Self { nodes: nodes.collect(), cover: problem.cover.clone() }, entries.collect())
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
        (Self { nodes: nodes.collect(), cover: problem.cover.clone() }, entries.collect())
    }

    /// For each class of exits, the expected number of real messages among the packets with these first nodes that one
    /// exit of the class is.
    pub(crate) fn spread(
        &self,
        entries: impl Iterator<Item = u32>,
        real: &RealShare,
        classes: u32,
    ) -> Vec<f64> {
        let mut mass = vec![0.0; self.nodes.len()];
        entries.filter(|&node| node != NONE).for_each(|node| mass[node as usize] += 1.0);
        let mut reached = vec![0.0; classes as usize];
        for (at, node) in self.nodes.iter().enumerate() {
            let held = if mass[at] < 1e-200 { 0.0 } else { mass[at] };
            let leaves = held / f64::from(node.held);
            mass[at + node.carry as usize] += held - leaves;
            match node.exit {
                Exit::Mix(later) => mass[at + later as usize] += leaves,
                Exit::Inside => {}
                Exit::User(End { class, user }) => reached[class as usize] = leaves * real.to(user),
            }
        }
        reached
    }

    /// Counts the contacts of `origins` in independent hidden states.
    pub(crate) fn draw(&self, origins: &Origins, samples: u64, rng: &mut impl Rng) -> Counts {
        let mut contacts = ContactCounter::default();
        // The messages that join at a node are a list, linked through `next`. A pool has only those followed.
        let mut first = vec![NONE; self.nodes.len()];
        let mut next = vec![NONE; origins.0.len()];
        let mut pool_at = vec![NONE; self.nodes.len()];
        let (mut pools, mut spare): (Vec<Vec<u32>>, Vec<u32>) = Default::default();
        for sample in 0..samples {
            for (message, &(node, _)) in (0..).zip(&origins.0) {
                next[message as usize] = std::mem::replace(&mut first[node as usize], message);
            }
            for (at, node) in self.nodes.iter().enumerate() {
                let id = match std::mem::replace(&mut pool_at[at], NONE) {
                    NONE => spare.pop().unwrap_or_else(|| {
                        pools.push(Vec::new());
                        pools.len() as u32 - 1
                    }),
                    id => id,
                };
                let pool = &mut pools[id as usize];
                let mut message = std::mem::replace(&mut first[at], NONE);
                while message != NONE {
                    pool.push(message);
                    message = next[message as usize];
                }
                let pick = below(node.held, rng.next_u32()) as usize;
                if pick < pool.len() {
                    let message = pool.swap_remove(pick);
                    match node.exit {
                        Exit::Mix(later) => {
                            next[message as usize] =
                                std::mem::replace(&mut first[at + later as usize], message)
                        }
                        Exit::Inside => {}
                        Exit::User(End { user, .. }) => {
                            contacts.add(origins.0[message as usize].1, user, sample)
                        }
                    }
                }
                if node.carry > 0 {
                    pool_at[at + node.carry as usize] = id;
                } else {
                    pool.clear();
                    spare.push(id);
                }
            }
        }
        Counts { samples, contacts: contacts.finish(), ..Counts::default() }
    }
}

impl Origins {
    /// The inputs of the senders whose contacts are in scope, given the `entries` of the onward flow.
    pub(crate) fn new(problem: &Problem, entries: &[u32]) -> Option<Self> {
        let all = problem
            .graph
            .inputs
            .iter()
            .map(|&input| (entries[problem.inputs.of(input) as usize], problem.user(input)));
        let origins: Vec<_> =
            all.filter(|&(node, sender)| node != NONE && problem.scope.joint[sender as usize]).collect();
        (!origins.is_empty()).then_some(Self(origins))
    }
}
