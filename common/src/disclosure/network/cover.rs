//! What the adversary knows of cover: the share of each sender's packets that is of each kind.

use serde::{Deserialize, Serialize};

use crate::experiment::{Clients, Idle};

/// The packets of one sender, or their shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shares {
    pub(crate) real: f64,
    pub(crate) loops: f64,
    /// Those to a receiver drawn at random.
    pub(crate) drops: f64,
}

impl Shares {
    pub(crate) fn total(self) -> f64 {
        self.real + self.loops + self.drops
    }

    /// Adds `factor` times `other`.
    pub(crate) fn add(&mut self, factor: f64, other: Self) {
        self.real += factor * other.real;
        self.loops += factor * other.loops;
        self.drops += factor * other.drops;
    }
}

pub(crate) struct Cover {
    /// By sender. They add up to 1, or to 0 if she has sent nothing.
    pub(crate) shares: Vec<Shares>,
    /// For each receiver, the sender who is the same user.
    pub(crate) namesakes: Vec<Option<u32>>,
    /// What fills a slot that has no real packet, if senders have slots.
    pub(crate) idle: Option<Idle>,
}

/// How slots show which packets are real.
///
/// A real packet takes the next slot, so a packet that follows a long gap is the likelier to be real. Its
/// propensity is a moving average of its sender's gaps, over their mean.
pub(crate) struct Pace {
    /// The packets a second of each sender.
    pub(super) rate: f64,
    /// By sender, the weight of the latest gap.
    pub(super) freshness: Vec<f64>,
}

impl Pace {
    /// That of `clients` with slots, who send these `shares` and make so many `packets` of a message.
    pub(crate) fn new(clients: Clients, shares: &[Shares], packets: u32) -> Option<Self> {
        let slots = clients.slots? / clients.total();
        // Earlier gaps count too if the last packet was of another stream, or if real ones were queueing.
        let freshness = |shares: &Shares| {
            let busy = (shares.real / slots).min(1.0);
            slots * (1.0 - busy) / (1.0 + busy) * 2.0 / f64::from(packets + 1)
        };
        Some(Self { rate: clients.total(), freshness: shares.iter().map(freshness).collect() })
    }
}

impl Cover {
    /// From the `packets` of each sender.
    pub(crate) fn new(packets: &[Shares], namesakes: &[Option<u32>], idle: Option<Idle>) -> Self {
        let shares = |&packets: &Shares| {
            let mut shares = Shares::default();
            shares.add(1.0 / packets.total().max(f64::MIN_POSITIVE), packets);
            shares
        };
        Self { shares: packets.iter().map(shares).collect(), namesakes: namesakes.to_vec(), idle }
    }

    /// The probability that a packet of `sender` is cover that goes to `receiver`.
    pub(crate) fn to(&self, sender: usize, receiver: usize) -> f64 {
        let Shares { loops, drops, .. } = self.shares[sender];
        drops / self.namesakes.len() as f64 + if self.is_own(sender, receiver) { loops } else { 0.0 }
    }

    pub(crate) fn is_own(&self, sender: usize, receiver: usize) -> bool {
        self.namesakes[receiver] == Some(sender as u32)
    }
}
