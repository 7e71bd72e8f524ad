//! Lengths of time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A length of time: a number of seconds, or text such as `"12h"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Seconds(pub f64);
