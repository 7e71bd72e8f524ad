//! Sending traffic through a network, and what an adversary then has to work with.
//!
//! One generator serves every kind of experiment. Senders write messages (`workload`), their clients
//! send packets (`clients`), each packet gets a route (`routes`), the mixes move them (`mixing`), and
//! the adversary records what she can see of that (`capture`).

mod batches;
mod blocks;
mod capture;
mod clients;
mod delays;
mod draws;
mod generator;
mod load;
mod long;
mod mixing;
mod routes;
mod scenario;
mod schedule;
mod simulation;
mod size;
mod steady;
mod stretches;
mod summary;
mod tables;
mod truth;
mod workload;

use std::ops::Range;

pub(crate) use self::batches::{Batch, flush_pool, periods};
pub(crate) use self::draws::exponential;
pub(crate) use self::long::{Census, Eligible, Timeline, TrafficTotals, View, Window};
pub use self::scenario::{Scenario, observe};
pub use self::size::Size;
pub(crate) use self::stretches::Stretch;
pub use self::summary::{Latency, TrafficSummary};
pub use self::tables::write;
pub use self::truth::{Fate, Message, Origin, Purpose, Truth};
pub(crate) use self::workload::Packet;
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
    /// For each of [`Trace::inputs`], whether it counts in averages: it is in `steady`, and is not
    /// known to be cover or a reply.
    pub measured: Vec<bool>,
    /// The links sent neither in the warm-up nor near the end. All, if the trace is too short for that.
    pub steady: Range<LinkId>,
    /// Whether it is a capture of a running network that is too short, with mixes that have no memory and lose
    /// nothing. Its steady state can then be extrapolated.
    pub is_censored: bool,
    /// Sizes, latency and overhead.
    pub summary: TrafficSummary,
}
