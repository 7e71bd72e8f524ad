//! The `[traffic]` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Seconds;
use crate::input::Columns;

/// Where the messages come from: one of `trace`, `log`, `messages` and `observed`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Traffic {
    /// A file of links seen on the wire.
    pub trace: Option<PathBuf>,
    /// A file of who wrote to whom and when, to be sent through the network.
    pub log: Option<PathBuf>,
    /// For `disclose`: a file of sends and receipts with no links between them.
    pub observed: Option<PathBuf>,
    /// Which column of the file is which, and how its times are written.
    pub columns: Option<Columns>,
    /// Keep only this many of the log's most active senders.
    pub top_senders: Option<u32>,
    /// The number of synthetic messages.
    pub messages: Option<u64>,
    /// The number of synthetic senders.
    pub senders: Option<u32>,
    /// The number of synthetic receivers.
    pub receivers: Option<u32>,
    /// The number of receivers that each synthetic sender writes to.
    pub contacts: Option<u32>,
    /// Synthetic messages a second, from all senders together.
    pub rate: Option<f64>,
    /// How long synthetic senders send, in place of `messages`.
    pub duration: Option<Seconds>,
}
