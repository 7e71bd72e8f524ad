//! What packets learn from others that share a label or a receiver with them.

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::loops::Loops;
use super::messages::Messages;
use super::passes::Scratch;
use super::program::Program;
use super::stretch::{Block, Stretch};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Siblings {
    labels: Option<Labels>,
    pub messages: Option<Messages>,
    pub loops: Option<Loops>,
}

impl Siblings {
    pub(super) fn new(stretch: &Stretch) -> Self {
        Self { labels: Labels::new(stretch), messages: Messages::new(stretch), loops: Loops::new(stretch) }
    }

    /// Puts what their siblings say into the `program` of the packets of `block`.
    pub(super) fn tell(&mut self, block: Block<'_>, program: &mut Program) {
        self.labels.iter().for_each(|labels| labels.tell(block.packets, program));
        self.messages.iter_mut().for_each(|messages| messages.tell(block, program));
        self.loops.iter().for_each(|loops| loops.tell(program));
    }

    /// Takes in what those packets say, after their backward pass.
    pub(super) fn hear(&mut self, block: Block<'_>, program: &Program, scratch: &mut Scratch) {
        self.labels.iter_mut().for_each(|labels| labels.hear(block.packets, &scratch.evidence));
        self.messages.iter_mut().for_each(|messages| messages.hear(block, program, scratch));
        self.loops.iter_mut().for_each(|loops| loops.hear(block, program, scratch));
    }
}
