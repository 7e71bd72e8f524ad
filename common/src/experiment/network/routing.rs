//! The `[routing]` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_LENGTH, Names, Network, WEIGHT_CURE, is_weight, require};
use crate::{Error, Result};

/// How free routes are chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// The number of mixes on a route, which are all different.
    pub length: Length,
    /// Clients that choose other lengths, and may use a mix twice.
    pub noncompliant: Option<Noncompliant>,
}

impl Default for Routing {
    fn default() -> Self {
        Self { length: Length::range(1, 3), noncompliant: None }
    }
}

/// A distribution of route lengths: `min` and `max`, or `weights`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "{ min = 1, max = 3 } or { weights = { 2 = 1, 3 = 4 } }")]
pub struct Length {
    /// The shortest of equally likely lengths. By default 1.
    pub min: Option<u32>,
    /// The longest of them.
    pub max: Option<u32>,
    /// How likely each length is, in proportion.
    pub weights: Option<BTreeMap<String, f64>>,
}

impl Length {
    /// All lengths from `min` to `max`, equally likely.
    pub fn range(min: u32, max: u32) -> Self {
        Self { min: Some(min), max: Some(max), weights: None }
    }

    /// The weight of each length from 0 to the longest. `key` names this setting in errors.
    pub(crate) fn table(&self, key: &str) -> Result<Vec<f64>> {
        let mut table = vec![0.0; MAX_LENGTH as usize + 1];
        match (self.min, self.max, &self.weights) {
            (min, Some(max), None) => {
                let min = min.unwrap_or(1);
                let cure = format!("give 1 <= min <= max <= {MAX_LENGTH}");
                require(1 <= min && min <= max && max <= MAX_LENGTH, key, cure)?;
                table[min as usize..=max as usize].fill(1.0);
            }
            (None, None, Some(weights)) => {
                for (length, &weight) in weights {
                    let key = format!("{key}.weights.{length}");
                    let length = length.parse().ok().filter(|n| (1..table.len()).contains(n));
                    let cure = || Error::setting(&key, format!("give a length from 1 to {MAX_LENGTH}"));
                    table[length.ok_or_else(cure)?] += weight;
                    require(is_weight(weight), &key, WEIGHT_CURE)?;
                }
            }
            _ => return Err(Error::setting(key, "give either min and max, or weights")),
        }
        let longest = table.iter().rposition(|&weight| weight > 0.0);
        table.truncate(longest.ok_or_else(|| Error::setting(key, "give some length a positive weight"))? + 1);
        Ok(table)
    }
}

/// Clients that break the rules of routing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Noncompliant {
    /// The probability of breaking them.
    pub probability: f64,
    /// The number of mixes on such a route.
    pub length: Length,
    /// What one draw of that probability covers.
    pub per: Per,
}

impl Default for Noncompliant {
    fn default() -> Self {
        Self { probability: 0.1, length: Length::range(1, 32), per: Per::Message }
    }
}

impl Routing {
    /// Refuses routes that `network` cannot have.
    pub(crate) fn validate(&self, network: &Network) -> Result<()> {
        let free = network.layers.is_none() && network.rewarded_set.is_none();
        require(free, "routing", "a route takes one mix from each layer; remove [routing]")?;
        let mixes = network.mixes.as_ref().map_or(1, Names::count);
        let lengths = self.length.table("routing.length")?;
        require(
            lengths.iter().take(mixes + 1).any(|&weight| weight > 0.0),
            "routing.length",
            format!(
                "a route uses no mix twice, so with {mixes} in the network it must be allowed to be shorter"
            ),
        )?;
        let Some(noncompliant) = &self.noncompliant else { return Ok(()) };
        noncompliant.length.table("routing.noncompliant.length")?;
        require(
            (0.0..=1.0).contains(&noncompliant.probability),
            "routing.noncompliant.probability",
            "give a probability from 0 to 1",
        )
    }
}

/// What one draw of non-compliance covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// One message.
    Message,
    /// All messages of one sender.
    Sender,
}
