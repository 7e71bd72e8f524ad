//! The `[network]` and `[routing]` sections.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Seconds;

/// The mixes and how they are arranged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// The mixes of a free-route network.
    pub mixes: Option<Names>,
    /// What each mix does.
    pub mix: Mix,
}

/// Some mixes: how many, or their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Names {
    /// This many, named M0, M1 and so on.
    Count(u32),
    /// These.
    List(Vec<String>),
}

/// When a mix lets messages go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Mix {
    /// All at once, when it holds enough.
    Threshold {
        /// The messages in a round.
        threshold: u32,
    },
    /// All at once, at fixed times.
    Timed {
        /// The time between flushes.
        period: Seconds,
    },
    /// Each after its own exponential delay.
    Poisson {
        /// The mean of that delay.
        mean_delay: Seconds,
    },
    /// Each with a fixed probability, whenever enough new ones have come.
    Pool {
        /// The arrivals between flushes.
        threshold: u32,
        /// The probability that a message held leaves in a flush.
        leave: f64,
    },
}

/// How free routes are chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {}

/// What one draw of non-compliance covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// One message.
    Message,
    /// All messages of one sender.
    Sender,
}
