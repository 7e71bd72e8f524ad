//! The `[traffic]` section.

mod rules;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Seconds;
use crate::input::Columns;

/// The most messages that are counted for one attack, and the most users.
pub const MAX_MESSAGES: u64 = 50_000_000;

/// Where the messages come from: one of `trace`, `log`, `messages`, `duration` and `observed`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Traffic {
    /// A file of links seen on the wire.
    pub trace: Option<PathBuf>,
    /// A file of who wrote to whom and when, to be sent through the network.
    pub log: Option<PathBuf>,
    /// For `disclose`: a file of sends and receipts with no links between them.
    pub observed: Option<PathBuf>,
    /// Which column of the file is which, and how its times are written.
    pub columns: Option<Columns>,
    /// Keep only this many of the log's most active senders.
    pub top_senders: Option<u32>,
    /// The number of synthetic messages, cover aside. The observation lasts until nothing more moves.
    pub messages: Option<u64>,
    /// The number of synthetic senders. By default those named in the experiment, or else a new one
    /// for each message.
    pub senders: Option<u32>,
    /// The number of receivers, seen or not. By default synthetic senders write to each other.
    pub receivers: Option<u32>,
    /// The number of receivers that each synthetic sender writes to.
    pub contacts: Option<u32>,
    /// How unequal those contacts are: the k-th weighs 1/k^contact_skew. By default 0, and 1 for `disclose`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact_skew: Option<f64>,
    /// How unequal synthetic senders are: the k-th sends in proportion to 1/k^skew. By default 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew: Option<f64>,
    /// Synthetic messages a second, from all senders together and cover aside. By default 1. With a
    /// running trace, its steady rate.
    pub rate: Option<f64>,
    /// How long synthetic traffic is observed, in place of `messages`.
    pub duration: Option<Seconds>,
    /// The number of mixes that each simulated sender knows, in each layer if there are layers.
    pub known_mixes: Option<u32>,
    /// Messages that clients send only to hide their real ones.
    pub cover: Option<Cover>,
    /// In place of `cover`: what each client sends a second, whatever her real traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clients: Option<Clients>,
    /// How a message is split into packets. By default it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packets: Option<Packets>,
    /// Acknowledgements or replies: one travels back to the sender of each packet that is delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replies: Option<Replies>,
    /// The time at each end of the observation that averages leave out. By default at least four
    /// times the mean time that a message spends in the network.
    pub warm_up: Option<Seconds>,
    /// Whether the mixes held messages when the trace began. By default no; in a trace, what it shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    /// When the capture ran. By default from its first row to its last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// The share of its rows that a simulated capture misses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed: Option<f64>,
    /// The share of its rows that a simulated capture holds twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubled: Option<f64>,
    /// In a simulated capture, the clock of each mix is off by a time drawn from minus this to plus this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_offset: Option<Seconds>,
}

/// A stretch of time, on the clock of the trace.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// When it begins.
    pub start: Seconds,
    /// When it ends.
    pub end: Seconds,
}

/// Cover traffic, in messages for each real message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cover {
    /// Messages that return to their sender.
    #[serde(rename = "loop")]
    pub loops: f64,
    /// Messages to a random receiver, who discards them.
    #[serde(rename = "drop")]
    pub drops: f64,
}

/// The Poisson streams of each client, in packets a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Clients {
    /// Slots, each of which takes the oldest real packet that waits, or else cover. By default real
    /// packets leave at once.
    pub slots: Option<f64>,
    /// The cover that fills an idle slot. By default a loop.
    pub idle: Option<Idle>,
    /// Further packets that return to their sender.
    #[serde(rename = "loop")]
    pub loops: f64,
    /// Further packets to a random receiver, who discards them.
    #[serde(rename = "drop")]
    pub drops: f64,
}

impl Clients {
    /// What each client sends a second on her own schedule.
    pub(crate) fn total(self) -> f64 {
        self.slots.unwrap_or(0.0) + self.loops + self.drops
    }
}

/// The cover that fills an idle slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Idle {
    /// A packet that returns to its sender.
    #[default]
    Loop,
    /// A packet to a random receiver.
    Drop,
}

/// The packets of one message, which share its receiver. A sender finishes one message before the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Packets {
    /// How many there are.
    pub count: u32,
    /// The mean of the exponential time between two of them.
    pub gap: Seconds,
}

/// Packets that travel from a receiver back to the sender, through the mixes but no gateway.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replies {
    /// What they can be confused with.
    pub size: ReplySize,
}

/// The size of replies on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplySize {
    /// One of their own, so that they mix only with each other.
    Own,
    /// That of all other packets, with which they mix.
    Same,
}

impl Traffic {
    /// The packets of one message.
    pub(crate) fn packets_per_message(&self) -> u32 {
        self.packets.map_or(1, |packets| packets.count)
    }

    /// Whether some cover returns to its sender.
    pub(crate) fn has_loops(&self) -> bool {
        let idle_loops = |clients: Clients| clients.slots.is_some() && clients.idle != Some(Idle::Drop);
        self.cover.is_some_and(|cover| cover.loops > 0.0)
            || self.clients.is_some_and(|clients| clients.loops > 0.0 || idle_loops(clients))
    }
}
