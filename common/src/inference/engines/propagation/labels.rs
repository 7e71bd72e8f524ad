//! One label of non-compliance for all of a sender's packets: each starts from what the others say of it.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::program::Program;
use super::stretch::{Packet, Stretch};
use crate::experiment::Per;

/// The most that one packet says, as the logarithm of a likelihood ratio.
const STRONGEST: f32 = 12.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Labels {
    prior: f32,
    /// By class, what each of its packets says for non-compliance.
    said: FxHashMap<u32, f32>,
    /// By sender, the sum of that.
    sums: FxHashMap<u32, f32>,
}

impl Labels {
    /// None unless labels cover senders, and are in doubt.
    pub(super) fn new(stretch: &Stretch) -> Option<Self> {
        let rule = stretch
            .noncompliance
            .filter(|rule| stretch.free && rule.per == Per::Sender && rule.probability < 1.0)?;
        let prior = libm::log(rule.probability / (1.0 - rule.probability)) as f32;
        Some(Self { prior, said: FxHashMap::default(), sums: FxHashMap::default() })
    }

    /// Gives each packet the odds that its sender's other packets leave.
    pub(super) fn tell(&self, packets: &[Packet], program: &mut Program) {
        for (packet, starts) in packets.iter().zip(&mut program.starts) {
            if let Some(sender) = packet.sender {
                let others = self.sums.get(&sender.user).unwrap_or(&0.0)
                    - self.said.get(&sender.class).unwrap_or(&0.0);
                let odds = libm::expf((self.prior + others).clamp(-STRONGEST, STRONGEST));
                (starts[0].1, starts[1].1) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
            }
        }
    }

    /// Takes in half of the change in each packet's `evidence` for the two labels.
    pub(super) fn hear(&mut self, packets: &[Packet], evidence: &[[f32; 2]]) {
        for (packet, &[compliant, other]) in packets.iter().zip(evidence) {
            if let Some(sender) = packet.sender.filter(|_| compliant + other > 0.0) {
                let said = self.said.entry(sender.class).or_default();
                let change = 0.5 * (libm::logf(other / compliant).clamp(-STRONGEST, STRONGEST) - *said);
                *said += change;
                *self.sums.entry(sender.user).or_default() += packet.count * change;
            }
        }
    }
}
