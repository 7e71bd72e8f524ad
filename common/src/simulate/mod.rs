//! Sending traffic through a network, and what an adversary then has to work with.

mod facts;
mod habits;
mod knowledge;
mod mixing;
mod population;
mod scenario;
mod tables;
mod traffic;
mod truth;

pub use self::facts::{Latency, TrafficSummary};
pub use self::scenario::{Scenario, observe};
pub use self::tables::write;
pub use self::truth::{Fate, Message, Origin, Purpose, Truth};
use crate::network::Model;
use crate::trace::Trace;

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
