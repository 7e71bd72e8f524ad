//! What packets learn from others that share a label or a receiver with them.

use super::labels::Labels;
use super::messages::Messages;
use super::passes::Scratch;
use super::program::Program;
use super::stretch::{Packet, Stretch};

#[derive(Clone)]
pub(super) struct Siblings<'a> {
    stretch: &'a Stretch,
    labels: Option<Labels>,
    pub messages: Option<Messages>,
}

impl<'a> Siblings<'a> {
    pub(super) fn new(stretch: &'a Stretch) -> Self {
        Self { stretch, labels: Labels::new(stretch), messages: Messages::new(stretch) }
    }

    /// Puts what their siblings say into the `program` of the `packets` of one `block`.
    pub(super) fn tell(&mut self, block: usize, packets: &[Packet], program: &mut Program) {
        self.labels.iter().for_each(|labels| labels.tell(packets, program));
        self.messages.iter_mut().for_each(|messages| messages.tell(self.stretch, block, packets, program));
    }

    /// Takes in what those packets say, after their backward pass.
    pub(super) fn hear(
        &mut self,
        block: usize,
        packets: &[Packet],
        program: &Program,
        scratch: &mut Scratch,
    ) {
        self.labels.iter_mut().for_each(|labels| labels.hear(packets, &scratch.evidence));
        self.messages
            .iter_mut()
            .for_each(|messages| messages.hear(self.stretch, block, packets, program, scratch));
    }
}
