//! A [`Flow`] as a list of steps that all do the same, so that following it needs no guessing at branches.
//!
//! Only the nodes that something waits for hold any probability, and those are about as many as the mixes. Each is
//! given a slot, as a compiler gives registers.

use serde::{Deserialize, Serialize};

use super::flow::{Exit, Flow};
use crate::inference::problem::graph::NONE;
use crate::inference::readout::End;

/// The slots of what a mix loses, of what never leaves, and of the exits of one leg.
pub(super) const LOST: u32 = 0;
pub(super) const STUCK: u32 = 1;
pub(super) const FIRST_EXIT: u32 = 2;
/// The exits between two looks at the results. It affects only speed.
pub(super) const LEG: usize = 32;

/// Adds a `share` of one slot to another, and leaves it what it `keeps`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Step {
    pub from: u32,
    pub to: u32,
    pub share: f64,
    pub keeps: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// By node, its first step, which takes from its slot.
    pub starts: Vec<u32>,
    /// By node, the probability with which a message that starts there enters at all. Empty if all do.
    pub enters: Vec<f64>,
    /// In order. Each [`LEG`] of them fills the slots from [`FIRST_EXIT`] on.
    pub exits: Vec<End>,
    /// The step after each leg.
    pub legs: Vec<u32>,
    pub slots: u32,
}

struct Slots {
    /// By node.
    given: Vec<u32>,
    spare: Vec<u32>,
    count: u32,
}

impl Slots {
    fn of(&mut self, node: usize) -> u32 {
        if self.given[node] == NONE {
            self.given[node] = self.spare.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            });
        }
        self.given[node]
    }
}

impl Program {
    pub(super) fn of(flow: &Flow) -> Self {
        let nodes = flow.nodes.len();
        let mut slots = Slots { given: vec![NONE; nodes], spare: Vec::new(), count: FIRST_EXIT + LEG as u32 };
        let (mut steps, mut exits, mut legs) = (Vec::with_capacity(nodes), Vec::new(), Vec::new());
        let mut starts = Vec::with_capacity(nodes);
        for (at, node) in flow.nodes.iter().enumerate() {
            starts.push(steps.len() as u32);
            let (from, leaves) = (slots.of(at), flow.leaves(at));
            let mut send = |to| steps.push(Step { from, to, share: leaves, keeps: 1.0 });
            match node.exit {
                Exit::Mix(later) => send(slots.of(at + later as usize)),
                Exit::Inside => send(STUCK),
                Exit::User(end) => {
                    send(FIRST_EXIT + (exits.len() % LEG) as u32);
                    exits.push(end);
                }
            }
            steps.last_mut().into_iter().for_each(|last| last.keeps = 1.0 - leaves);
            let next = at + node.carry as usize;
            if node.carry > 0 && slots.given[next] == NONE {
                slots.given[next] = from;
            } else {
                let to = if node.carry > 0 { slots.given[next] } else { STUCK };
                steps.extend((leaves != 1.0).then_some(Step { from, to, share: 1.0, keeps: 0.0 }));
                slots.spare.push(from);
            }
            if exits.len() == LEG * (legs.len() + 1) {
                legs.push(steps.len() as u32);
            }
        }
        legs.push(steps.len() as u32);
        Self { steps, starts, enters: Vec::new(), exits, legs, slots: slots.count }
    }
}
