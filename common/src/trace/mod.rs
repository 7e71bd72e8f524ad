//! What an adversary sees: links on the wire, and nothing of how mixes matched them.

use serde::{Deserialize, Serialize};

/// A position in [`Trace::links`].
pub type LinkId = u32;

/// One end of a link, as a position in the trace's list of such names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    /// A sender or a receiver, by which end of the link it is.
    User(u32),
    /// A mix.
    Mix(u32),
}

/// One message on one wire. A link from a user is an *input*, a link to a user an *output*.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// A sender or a mix.
    pub from: Node,
    /// A mix or a receiver.
    pub to: Node,
    /// Its position among the data rows of its file, from 1.
    pub row: u32,
}

/// Messages that one mix could have confused with each other: one round of a batch mix, a stretch
/// in which a pool or Poisson mix was never empty, or a single message in a corrupt mix.
///
/// A hidden state gives each departure its own arrival. Arrivals left over are still inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// The mix.
    pub mix: u32,
    /// The links that entered, in order of arrival.
    pub arrivals: Vec<LinkId>,
    /// The links that left, in ascending order.
    pub departures: Vec<LinkId>,
    /// For each departure, how many of the arrivals came before it. This never falls, and exceeds
    /// the departure's own position.
    pub arrived: Vec<u32>,
}

/// An observation of a whole network, from a time when its mixes were empty.
///
/// Each link into a mix is an arrival of exactly one round, and each link out of one a departure of
/// exactly one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The names of the mixes.
    pub mixes: Vec<String>,
    /// The names of the senders.
    pub senders: Vec<String>,
    /// The names of the receivers.
    pub receivers: Vec<String>,
    /// All links in the order they were sent, so a departure comes after every arrival that it
    /// could continue.
    pub links: Vec<Link>,
    /// The name of each link from an `id` column. Empty if links are named by their rows.
    pub ids: Vec<String>,
    /// The rounds of all mixes, those of each mix in order of time.
    pub rounds: Vec<Round>,
}
