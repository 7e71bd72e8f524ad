//! Whole hidden states, for what is no sum of links: whether a sender wrote to a receiver at all.

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::flow::{Exit, Flow};
use crate::inference::posterior::tally::{ContactCounter, Counts};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{NONE, below};
use crate::inference::readout::End;

/// The inputs whose contacts are counted.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origins(Vec<Origin>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Origin {
    node: u32,
    sender: u32,
    class: u32,
}

impl Flow {
    /// Counts the contacts of `origins` in independent hidden states of a closed trace.
    pub(crate) fn draw(&self, origins: &Origins, samples: u64, rng: &mut impl Rng) -> Counts {
        let mut contacts = ContactCounter::default();
        // The messages that join at a node are a list, linked through `next`. A pool has only those followed.
        let mut first = vec![NONE; self.nodes.len()];
        let mut next = vec![NONE; origins.0.len()];
        let mut pool_at = vec![NONE; self.nodes.len()];
        let (mut pools, mut spare): (Vec<Vec<u32>>, Vec<u32>) = Default::default();
        for sample in 0..samples {
            for (message, &Origin { node, .. }) in (0..).zip(&origins.0) {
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
                            let Origin { sender, class, .. } = origins.0[message as usize];
                            contacts.add_packet(sender, user, self.cover.of(class).to(user), sample);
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
        let all = problem.graph.inputs.iter().map(|&input| {
            let class = problem.inputs.of(input);
            Origin { node: entries[class as usize], sender: problem.user(input), class }
        });
        let origins: Vec<_> =
            all.filter(|own| own.node != NONE && problem.scope.joint[own.sender as usize]).collect();
        (!origins.is_empty()).then_some(Self(origins))
    }
}
