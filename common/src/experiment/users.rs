//! The `[senders]`, `[knowledge]` and `[adversary]` sections.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::{WEIGHT_CURE, is_weight, require};
use crate::Result;

/// What is known of one sender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sender {
    /// The mixes she knows, and how much she prefers each. By default all, with the network's weights.
    pub mixes: Option<BTreeMap<String, f64>>,
    /// Whom she writes to, and how often in proportion. By default all receivers equally.
    pub profile: Option<BTreeMap<String, f64>>,
    /// How many real messages she sends, as a multiple of what she would otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<f64>,
}

impl Sender {
    pub(crate) fn validate(&self, name: &str) -> Result<()> {
        let valid = self.activity.is_none_or(|activity| (1e-9..=1e9).contains(&activity));
        require(valid, &format!("senders.{name}.activity"), "give from 1e-9 to 1e9")?;
        for (table, weights) in [("mixes", &self.mixes), ("profile", &self.profile)] {
            let Some(weights) = weights else { continue };
            let key = format!("senders.{name}.{table}");
            for (entry, &weight) in weights {
                require(is_weight(weight), &format!("{key}.{entry}"), WEIGHT_CURE)?;
            }
            require(
                weights.values().any(|&weight| weight > 0.0),
                &key,
                "give a positive weight, or leave it out",
            )?;
        }
        Ok(())
    }
}

/// What is known of senders, from CSV files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Knowledge {
    /// A file with the columns `sender`, `mix` and, unless all are equal, `weight`.
    pub mixes: Option<PathBuf>,
    /// A file with the columns `sender`, `receiver` and, unless all are equal, `probability`.
    pub profiles: Option<PathBuf>,
    /// Whether the adversary learns each sender's profile from her other messages in `traffic.log`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub profiles_from_log: bool,
}

/// What the adversary leaves unused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Adversary {
    /// Knowledge left out of the inference. Senders behave as before.
    pub ignores: Vec<Ignored>,
    /// The links that she watches.
    #[serde(skip_serializing_if = "Sees::is_all")]
    pub sees: Sees,
}

/// The links that an adversary watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sees {
    /// Every link.
    #[default]
    All,
    /// Only the links to and from users.
    Edges,
}

impl Sees {
    fn is_all(&self) -> bool {
        *self == Self::All
    }
}

/// A piece of knowledge that an adversary may do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ignored {
    /// The lengths of free routes, and that their mixes differ.
    Routing,
    /// Which mixes each sender knows and prefers.
    MixKnowledge,
    /// Whom each sender writes to, and that loops return to her.
    Profiles,
    /// That each reply returns to the sender of the packet that it answers.
    Replies,
    /// That the packets of a message share a receiver.
    Packets,
}
