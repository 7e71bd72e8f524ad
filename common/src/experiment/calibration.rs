//! The `[calibration]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::require;
use crate::Result;

/// The size of a calibration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Calibration {
    /// The number of traces to simulate and analyse.
    pub observations: u32,
    /// The number of equal bins from probability 0 to 1.
    pub bins: u32,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { observations: 2000, bins: 30 }
    }
}

impl Calibration {
    pub(super) fn validate(&self) -> Result<()> {
        require(
            (1..=10_000_000).contains(&self.observations),
            "calibration.observations",
            "give from 1 to 10000000 observations",
        )?;
        require((1..=200).contains(&self.bins), "calibration.bins", "give from 1 to 200 bins")
    }
}
