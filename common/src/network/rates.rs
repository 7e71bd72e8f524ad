//! How much each sender sends, and how much of that is cover.

use serde::{Deserialize, Serialize};

use crate::experiment::{Clients, Cover, Idle, Traffic};

/// The rates of real packets and of cover.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rates {
    /// Each sender's real messages over the mean, unless all send at one rate.
    pub activity: Vec<f64>,
    /// The real packets a second of a sender of mean activity.
    pub mean: f64,
    /// Cover in proportion to the real messages of all senders. Each sends the same.
    pub cover: Cover,
    pub clients: Option<Clients>,
}

impl Rates {
    /// The rates of `senders` senders, some of whom are more active by a factor.
    pub(super) fn new(traffic: &Traffic, senders: u32, factors: &[(u32, f64)]) -> Self {
        let packets = traffic.rate.unwrap_or(1.0) * f64::from(traffic.packets_per_message());
        let mut rates = Self {
            activity: Vec::new(),
            mean: packets / f64::from(senders.max(1)),
            cover: traffic.cover.unwrap_or_default(),
            clients: traffic.clients,
        };
        let skew = traffic.skew.unwrap_or(0.0);
        if skew > 0.0 || !factors.is_empty() {
            let mut weights: Vec<f64> = (1..=senders).map(|rank| libm::pow(rank.into(), -skew)).collect();
            factors.iter().for_each(|&(sender, factor)| weights[sender as usize] *= factor);
            rates.set_activity(weights);
        }
        rates
    }

    /// Makes the senders as active as `weights` in proportion.
    pub(crate) fn set_activity(&mut self, mut weights: Vec<f64>) {
        let mean = weights.iter().sum::<f64>() / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        self.activity = weights;
    }

    /// The greatest activity.
    pub(crate) fn busiest(&self) -> f64 {
        self.activity.iter().copied().fold(1.0, f64::max)
    }

    /// The messages of [`cover`](Self::cover) for each real one.
    pub(crate) fn overhead(&self) -> f64 {
        self.cover.loops + self.cover.drops
    }

    /// The packets that all senders send for each real one.
    pub(crate) fn inflation(&self) -> f64 {
        match self.clients {
            Some(clients) => f64::from(u8::from(clients.slots.is_none())) + clients.total() / self.mean,
            None => 1.0 + self.overhead(),
        }
    }

    pub(super) fn has_cover(&self) -> bool {
        self.clients.is_some() || self.overhead() > 0.0
    }

    /// Whether some cover goes to random receivers.
    pub(crate) fn has_drops(&self) -> bool {
        self.cover.drops > 0.0
            || self.clients.is_some_and(|clients| clients.drops > 0.0 || clients.idle == Some(Idle::Drop))
    }

    /// All that a sender sends, over the real packets of one of mean activity.
    pub(crate) fn total(&self, sender: u32) -> f64 {
        let activity = self.activity.get(sender as usize).copied().unwrap_or(1.0);
        match self.clients {
            Some(clients) if clients.slots.is_some() => clients.total() / self.mean,
            Some(clients) => activity + clients.total() / self.mean,
            None => activity + self.overhead(),
        }
    }

    /// The shares of a sender's packets that are real, loops and drops.
    pub(crate) fn shares(&self, sender: u32) -> [f64; 3] {
        self.shares_when(sender, None)
    }

    /// The same for a packet at whose time a message waits for a slot with the probability `busy`.
    pub(super) fn shares_when(&self, sender: u32, busy: Option<f64>) -> [f64; 3] {
        let activity = self.activity.get(sender as usize).copied().unwrap_or(1.0);
        let Some(Clients { slots, idle, loops, drops }) = self.clients else {
            return [activity, self.cover.loops, self.cover.drops]
                .map(|rate| rate / (activity + self.overhead()));
        };
        // A sender of a log may write faster than her slots, and still has idle ones in the end.
        let real = (activity * self.mean).min(0.99 * slots.unwrap_or(f64::INFINITY));
        let real = slots.zip(busy).map_or(real, |(slots, busy)| slots * busy);
        let spare = slots.map_or(0.0, |slots| slots - real);
        let rates = match idle.unwrap_or_default() {
            Idle::Loop => [real, loops + spare, drops],
            Idle::Drop => [real, loops, drops + spare],
        };
        rates.map(|rate| rate / (real + spare + loops + drops))
    }
}
