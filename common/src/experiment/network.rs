//! The `[network]` and `[routing]` sections.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Seconds;
use crate::{Error, Hint, Result};

/// The most mixes in a network.
pub const MAX_MIXES: u32 = 100_000;

/// The most mixes on one route.
pub const MAX_LENGTH: u32 = 64;

/// The mixes and how they are arranged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// The mixes of a free-route network.
    pub mixes: Option<Names>,
    /// The layers of a network in which a route takes one mix from each. A cascade is layers of one.
    pub layers: Option<Vec<Names>>,
    /// What each mix does.
    pub mix: Mix,
    /// How much senders prefer each mix, such as its bandwidth. A mix left out has weight 1.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub weights: BTreeMap<String, f64>,
    /// The mixes whose matchings the adversary knows.
    #[serde(default)]
    pub corrupt: Corrupt,
    /// The time that a message spends on each link. By default none.
    pub latency: Option<Seconds>,
}

/// Some mixes: how many, or their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number of mixes, or a list of their names in quotes")]
pub enum Names {
    /// This many, named M0, M1 and so on through all layers.
    Count(u32),
    /// These.
    List(Vec<String>),
}

impl Names {
    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count as usize,
            Self::List(names) => names.len(),
        }
    }
}

/// The corrupt mixes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of mix names in quotes, or a fraction such as 0.2")]
pub enum Corrupt {
    /// These.
    List(Vec<String>),
    /// This share of the mixes, drawn from the seed and spread evenly over the layers.
    Fraction(f64),
}

impl Default for Corrupt {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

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
    /// Each with a fixed probability, whenever enough new ones have come.
    Pool {
        /// The arrivals between flushes.
        threshold: u32,
        /// The probability that a message held leaves in a flush.
        leave: f64,
    },
}

/// An error about `key` unless the condition holds.
pub(super) fn require(holds: bool, key: &str, cure: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::setting(key, cure)) }
}

/// Whether a weight can be added to others and divided by their sum without loss.
pub(crate) fn is_weight(weight: f64) -> bool {
    weight == 0.0 || (1e-30..=1e30).contains(&weight)
}

pub(crate) const WEIGHT_CURE: &str = "give 0, or a weight from 1e-30 to 1e30";

impl Mix {
    fn validate(self) -> Result<()> {
        let time = |Seconds(time), key| {
            require((1e-9..=1e12).contains(&time), key, "give a time from a nanosecond to 1e12 seconds")
        };
        let batch = |threshold| require(threshold >= 1, "network.mix.threshold", "give at least 1");
        match self {
            Self::Threshold { threshold } => batch(threshold),
            Self::Timed { period } => time(period, "network.mix.period"),
            Self::Poisson { mean_delay } => time(mean_delay, "network.mix.mean_delay"),
            Self::Pool { threshold, leave } => {
                batch(threshold)?;
                require(
                    leave > 0.0 && leave <= 1.0,
                    "network.mix.leave",
                    "give a probability above 0 and at most 1",
                )
            }
        }
    }
}

impl Network {
    /// The layers, or the one group of a free-route network.
    pub(crate) fn groups(&self) -> &[Names] {
        self.layers.as_deref().unwrap_or(self.mixes.as_slice())
    }

    /// The names of all mixes, layer by layer.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for group in self.groups() {
            match group {
                Names::List(list) => names.extend_from_slice(list),
                Names::Count(count) => {
                    let first = names.len();
                    names.extend((first..first + *count as usize).map(|index| format!("M{index}")));
                }
            }
        }
        names
    }

    /// Refuses a network that cannot be built. One with no mixes listed passes.
    pub(super) fn validate(&self) -> Result<()> {
        self.mix.validate()?;
        let key = if self.layers.is_some() { "network.layers" } else { "network.mixes" };
        require(self.mixes.is_none() || self.layers.is_none(), key, "give either mixes or layers, not both")
            .map_err(|error| error.with_hint(Hint::RemoveKey))?;
        require(
            self.layers.as_ref().is_none_or(|layers| (1..=MAX_LENGTH as usize).contains(&layers.len())),
            key,
            format!("give from 1 to {MAX_LENGTH} layers"),
        )?;
        require(self.groups().iter().all(|group| group.count() > 0), key, "give at least one mix")?;
        let count: usize = self.groups().iter().map(Names::count).sum();
        require(count <= MAX_MIXES as usize, key, format!("give at most {MAX_MIXES} mixes"))?;

        let names = self.names();
        let mut known = BTreeSet::new();
        for name in &names {
            let tidy = !name.is_empty() && name.trim() == name;
            require(tidy, key, format!("the name {name:?} is empty or has spaces around it"))?;
            require(
                known.insert(name.as_str()),
                key,
                format!("{name} is listed twice; give each mix its own name"),
            )?;
        }
        let listed = |name: &str, key| require(known.contains(name), key, unknown_mix(name, &names));
        for (name, &weight) in &self.weights {
            listed(name, "network.weights")?;
            require(is_weight(weight), &format!("network.weights.{name}"), WEIGHT_CURE)?;
        }
        match &self.corrupt {
            Corrupt::List(list) => list.iter().try_for_each(|name| listed(name, "network.corrupt"))?,
            Corrupt::Fraction(share) => require(
                (0.0..=1.0).contains(share),
                "network.corrupt",
                "give a fraction from 0 to 1, or a list of names",
            )?,
        }
        require(
            self.latency.is_none_or(|Seconds(time)| (0.0..=1e12).contains(&time)),
            "network.latency",
            "give a time from 0 to 1e12 seconds",
        )
    }
}

/// Says that `name` is none of `mixes`.
pub(crate) fn unknown_mix(name: &str, mixes: &[String]) -> String {
    let listed = match mixes {
        [] => "none".to_owned(),
        [first, second, _, _, _, .., last] => format!("{first}, {second}, ... {last}"),
        few => few.join(", "),
    };
    format!("the network has no mix named {name}; its mixes are {listed}")
}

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
    /// Refuses routes that a network of this many mixes cannot have.
    pub(super) fn validate(&self, mixes: usize) -> Result<()> {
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
