//! What a mix does: when it lets packets go, and which dummies it adds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::require;
use crate::Result;
use crate::experiment::Seconds;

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
    /// Each after its own delay, uniform from 0 to twice the mean.
    Uniform {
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

impl Mix {
    /// The mean delay of a mix that delays each packet on its own, and `None` for one that flushes.
    pub fn mean_delay(self) -> Option<f64> {
        match self {
            Self::Poisson { mean_delay } | Self::Uniform { mean_delay } => Some(mean_delay.0),
            Self::Threshold { .. } | Self::Timed { .. } | Self::Pool { .. } => None,
        }
    }

    /// `key` names this mix in errors.
    pub(super) fn validate(self, key: &str) -> Result<()> {
        let check = |holds, name, cure| require(holds, &format!("{key}.{name}"), cure);
        let time = |Seconds(time), name| {
            check((1e-9..=1e12).contains(&time), name, "give a time from a nanosecond to 1e12 seconds")
        };
        let batch = |threshold| check(threshold >= 1, "threshold", "give at least 1");
        match self {
            Self::Threshold { threshold } => batch(threshold),
            Self::Timed { period } => time(period, "period"),
            Self::Poisson { mean_delay } | Self::Uniform { mean_delay } => time(mean_delay, "mean_delay"),
            Self::Pool { threshold, leave } => {
                batch(threshold)?;
                check(leave > 0.0 && leave <= 1.0, "leave", "give a probability above 0 and at most 1")
            }
        }
    }
}

/// Packets that mixes make themselves, as a Poisson process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MixDummies {
    /// Dummies a second from each mix before the last layer.
    pub rate: f64,
    /// Where they are dropped. By default at the next mix.
    #[serde(default)]
    pub until: Until,
}

/// Where a mix's dummy is dropped, on arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// In the next layer.
    #[default]
    Next,
    /// In the last layer.
    Last,
    /// At the mix that made it, after one mix of every other layer.
    Loop,
}
