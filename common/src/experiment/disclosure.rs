//! The `[disclosure]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The long-term attacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Disclosure {}
