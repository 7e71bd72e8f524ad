//! Reading delimited text as people and programs save it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which column of a file is which.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Columns {}
