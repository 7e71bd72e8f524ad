//! The `[senders]`, `[knowledge]` and `[adversary]` sections.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is known of one sender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sender {}

/// What is known of senders, from CSV files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Knowledge {}

/// What the adversary leaves unused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Adversary {}
