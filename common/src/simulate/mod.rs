//! Sending traffic through a network, and what an adversary then has to work with.

mod facts;
mod habits;
mod knowledge;
mod mixing;
mod population;
mod scenario;
mod tables;
mod traffic;

use serde::{Deserialize, Serialize};

pub use self::facts::{Latency, TrafficSummary};
pub use self::scenario::{Scenario, observe};
pub use self::tables::write;
use crate::network::Model;
use crate::trace::{LinkId, Trace};

/// One trace, simulated or read, with all that is known about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// What the adversary sees.
    pub trace: Trace,
    /// What the adversary knows besides.
    pub model: Model,
    /// What really happened, if the trace was simulated.
    pub truth: Option<Truth>,
    /// For each of [`Trace::inputs`], whether it counts in averages: it is not known to be cover,
    /// and was sent neither in the warm-up nor near the end.
    pub measured: Vec<bool>,
    /// Sizes, latency and overhead.
    pub facts: TrafficSummary,
}

/// The hidden state that the simulator chose.
#[derive(Clone, Debug, PartialEq)]
pub struct Truth {
    /// The fate of each of [`Trace::inputs`].
    pub messages: Vec<Message>,
}

/// One message from end to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    /// The link on which it entered.
    pub input: LinkId,
    /// The link on which it was delivered, unless it is still inside.
    pub output: Option<LinkId>,
    /// Why it was sent.
    pub purpose: Purpose,
    /// Whether its route was drawn by the non-compliant rules.
    pub noncompliant: bool,
}

/// Why a message was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// To be read.
    Real,
    /// As cover that returns to its sender.
    Loop,
    /// As cover that a random receiver discards.
    Drop,
}
