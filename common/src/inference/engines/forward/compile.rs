//! The [`Program`] of a whole [`Flow`].

use super::flow::{Exit, Flow};
use super::program::{FIRST_EXIT, LEG, Program, STUCK, Step};
use crate::inference::problem::graph::NONE;

impl Flow {
    pub(super) fn program(&self) -> &Program {
        self.program.get_or_init(|| Program::of(self))
    }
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
    fn of(flow: &Flow) -> Self {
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
