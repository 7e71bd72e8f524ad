//! The `[calibration]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The size of a calibration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Calibration {}
