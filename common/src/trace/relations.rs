//! Packets that belong together: replies with what they answer, and the packets of one message.

use serde::{Deserialize, Serialize};

use super::{LinkId, Trace};
use crate::wording::time;

/// What an adversary knows of a trace beyond single packets.
///
/// A reply is an input of the trace and its return an output, but neither is a message. Their users
/// are listed apart, as `bob (replies)`. Replies of a size of their own have rounds of their own, so
/// one mix then has two sequences of rounds. A trace with replies runs until all have returned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Relations {
    /// The inputs that are replies, ascending.
    pub replies: Vec<LinkId>,
    /// For each of them, the output that it answers. It returns to the sender of that output's
    /// packet. Empty if the adversary ignores this.
    pub answered: Vec<LinkId>,
    /// The outputs that are returns of replies, ascending, each with the sender whom it reaches.
    pub returns: Vec<(LinkId, u32)>,
    /// By input, in the order of the trace, the first input of its message. The packets of a message
    /// share a receiver and a purpose. Empty if each message is one packet, or the adversary ignores this.
    pub messages: Vec<LinkId>,
}

impl Relations {
    /// Whether `input` is a reply.
    pub fn is_reply(&self, input: LinkId) -> bool {
        self.replies.binary_search(&input).is_ok()
    }

    /// Whether `output` is the return of a reply.
    pub fn is_return(&self, output: LinkId) -> bool {
        self.returns.binary_search_by_key(&output, |entry| entry.0).is_ok()
    }
}

impl Trace {
    /// Takes every `count` inputs of a sender in a row to be one message.
    pub(crate) fn group_packets(&mut self, count: u32) {
        if count == 1 {
            return;
        }
        // By sender, the first input of her current message and the packets that it has so far.
        let mut current = vec![(0, 0); self.senders.len()];
        let first_of = |(input, sender): (LinkId, u32)| {
            let (first, packets) = &mut current[sender as usize];
            if *packets % count == 0 || self.relations.is_reply(input) {
                *first = input;
            }
            *packets += 1;
            *first
        };
        self.relations.messages = self.inputs().map(first_of).collect();
    }

    /// Refuses messages with a pause that exponential gaps of mean `gap` give in under one trace in 20,000.
    pub(crate) fn check_gaps(&self, gap: f64) -> Result<(), String> {
        let longest =
            gap * (libm::log(self.relations.messages.len() as f64) + 10.0) + self.tick() + self.rounding();
        let mut latest = vec![0.0; self.senders.len()];
        for ((input, sender), &first) in
            self.inputs().zip(&self.relations.messages).filter(|_| self.has_times)
        {
            let sent = self.sent[input as usize];
            let pause = sent - std::mem::replace(&mut latest[sender as usize], sent);
            if first != input && pause > longest {
                return Err(format!(
                    "{} comes {} after its sender's last packet, too late to be of the same message. Check \
                     traffic.packets, and that the trace has every packet of each message",
                    self.describe_link(input),
                    time(pause),
                ));
            }
        }
        Ok(())
    }
}
