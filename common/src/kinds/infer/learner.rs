//! How often an adversary who learns profiles from a replayed log's own trace names the receiver.
//!
//! The posterior takes each message as independent, but bursts and habits give pairs away.

use super::scoring::Deliveries;
use crate::Result;
use crate::disclosure::learner::{Knowledge, NameReceivers};
use crate::disclosure::network::Shares;
use crate::simulate::{Purpose, Truth};
use crate::task::{Blob, Task, decode};
use crate::trace::{LinkId, Trace};

/// The most packets whose trace is sent to her task.
const MOST_PACKETS: usize = 1_000_000;

#[derive(Clone)]
pub(super) struct Learner {
    /// What she is told, until her task has taken it.
    knowledge: Option<Knowledge>,
    /// The share of the scored messages whose receiver she named.
    pub(super) top_guess: Option<f64>,
}

impl Learner {
    /// She is told how much of each sender's traffic is cover, and the overall share that is self-addressed.
    pub(super) fn new(trace: &Trace, truth: &Truth) -> Option<Self> {
        if truth.messages.len() > MOST_PACKETS || !trace.relations.replies.is_empty() {
            return None;
        }
        let (mut packets, mut own) = (vec![Shares::default(); trace.senders.len()], 0.0);
        for ((input, sender), message) in trace.inputs().zip(&truth.messages) {
            let packets = &mut packets[sender as usize];
            match message.purpose {
                Purpose::Real => packets.real += 1.0,
                Purpose::Loop => packets.loops += 1.0,
                Purpose::Drop | Purpose::Reply => packets.drops += 1.0,
            }
            let is_own = message.output().is_some_and(|output| trace.ends(output).1 == trace.ends(input).0);
            own += f64::from(u8::from(is_own && message.purpose == Purpose::Real));
        }
        let self_share = own / packets.iter().map(|packets| packets.real).sum::<f64>().max(1.0);
        Some(Self { knowledge: Some(Knowledge { packets, self_share }), top_guess: None })
    }

    /// Her one task, the first time.
    pub(super) fn task(&mut self, trace: &Trace) -> Result<Option<Task>> {
        self.knowledge
            .take()
            .map(|knowledge| Task::new(&NameReceivers, vec![Blob::of(&(trace, knowledge))?]))
            .transpose()
    }

    pub(super) fn absorb(&mut self, trace: &Trace, deliveries: &Deliveries, answer: &[u8]) -> Result<()> {
        let Some(guesses) = decode::<Option<Vec<Option<u32>>>>(answer)? else { return Ok(()) };
        let inputs: Vec<LinkId> = trace.inputs().map(|(input, _)| input).collect();
        let is_named = |&&(input, output): &&(LinkId, LinkId)| {
            let guess = inputs.binary_search(&input).ok().and_then(|place| *guesses.get(place)?);
            guess == trace.links[output as usize].to.user()
        };
        let scored = &deliveries.0;
        self.top_guess =
            (!scored.is_empty()).then(|| scored.iter().filter(is_named).count() as f64 / scored.len() as f64);
        Ok(())
    }
}
