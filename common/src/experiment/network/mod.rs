//! The `[network]` and `[routing]` sections.

mod mix;
mod routing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{mix::*, routing::*};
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
    /// In place of `layers`: a saved copy of Nym's rewarded set, which gives the layers and gateways.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewarded_set: Option<PathBuf>,
    /// Nodes before and after the layers, of which each user keeps one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gateways: Option<Gateways>,
    /// What each mix does.
    pub mix: Mix,
    /// What the mixes of single layers do instead, by the layer's number from 1.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub layer_mix: BTreeMap<String, Mix>,
    /// How much senders prefer each mix, such as its bandwidth. A mix left out has weight 1.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub weights: BTreeMap<String, f64>,
    /// The mixes whose matchings the adversary knows.
    #[serde(default)]
    pub corrupt: Corrupt,
    /// The time that a message spends on each link. By default none; in a trace, what it shows.
    pub latency: Option<Seconds>,
    /// A file with the columns `from`, `to` and `latency`, for the links between mixes that differ from that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latencies: Option<PathBuf>,
    /// Each link takes a further time, uniform from 0 to this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jitter: Option<Seconds>,
    /// The chance that a mix drops a packet on arrival. By default 0; in a trace, what it shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<f64>,
    /// Packets that mixes make themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dummies: Option<MixDummies>,
}

/// Gateways or providers. Users are dealt out evenly among them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gateways {
    /// Those through which senders send. A number names them G0, G1 and so on.
    pub entry: Option<Names>,
    /// Those through which receivers receive. A number names them X0, X1 and so on.
    pub exit: Option<Names>,
    /// How they delay packets. By default they do not.
    pub mix: Option<Mix>,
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

/// An error about `key` unless the condition holds.
pub(super) fn require(holds: bool, key: &str, cure: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::setting(key, cure)) }
}

/// Whether a weight can be added to others and divided by their sum without loss.
pub(crate) fn is_weight(weight: f64) -> bool {
    weight == 0.0 || (1e-30..=1e30).contains(&weight)
}

pub(crate) const WEIGHT_CURE: &str = "give 0, or a weight from 1e-30 to 1e30";

impl Network {
    /// Free routes through `count` mixes of one kind, named M0, M1 and so on.
    pub fn free(count: u32, mix: Mix) -> Self {
        Self { mixes: Some(Names::Count(count)), layers: None, ..Self::layered(&[], mix) }
    }

    /// Layers of these widths, of mixes of one kind, named M0, M1 and so on.
    pub fn layered(widths: &[u32], mix: Mix) -> Self {
        Self {
            mixes: None,
            layers: Some(widths.iter().copied().map(Names::Count).collect()),
            rewarded_set: None,
            gateways: None,
            mix,
            layer_mix: BTreeMap::new(),
            weights: BTreeMap::new(),
            corrupt: Corrupt::default(),
            latency: None,
            latencies: None,
            jitter: None,
            loss: None,
            dummies: None,
        }
    }

    pub(super) fn has_gateways(&self) -> bool {
        self.gateways.is_some() || self.rewarded_set.is_some()
    }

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
    pub(crate) fn validate(&self) -> Result<()> {
        self.validate_mixes()?;
        self.validate_links()?;
        self.validate_gateways()?;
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
        // Names that gateways or a file add are checked once the network has them as layers.
        let listed = |name: &str, key, later: bool| {
            require(later || known.contains(name), key, unknown_mix(name, &names))
        };
        for (name, &weight) in &self.weights {
            listed(name, "network.weights", self.rewarded_set.is_some())?;
            require(is_weight(weight), &format!("network.weights.{name}"), WEIGHT_CURE)?;
        }
        match &self.corrupt {
            Corrupt::List(list) => {
                list.iter().try_for_each(|name| listed(name, "network.corrupt", self.has_gateways()))?
            }
            Corrupt::Fraction(share) => require(
                (0.0..=1.0).contains(share),
                "network.corrupt",
                "give a fraction from 0 to 1, or a list of names",
            )?,
        }
        Ok(())
    }

    /// What the mixes of each of the [`groups`](Self::groups) do.
    pub(crate) fn mix_by_group(&self) -> Vec<Mix> {
        let own = |layer: usize| self.layer_mix.get(&layer.to_string()).copied();
        (1..=self.groups().len().max(1)).map(|layer| own(layer).unwrap_or(self.mix)).collect()
    }

    fn validate_mixes(&self) -> Result<()> {
        self.mix.validate("network.mix")?;
        let layers = if self.rewarded_set.is_some() { 3 } else { self.layers.as_ref().map_or(0, Vec::len) };
        for (layer, mix) in &self.layer_mix {
            let key = format!("network.layer_mix.{layer}");
            require(layers > 0, &key, "free routes have no layers; give network.layers, or remove this")?;
            let exists = (1..=layers).any(|number| number.to_string() == *layer);
            require(exists, &key, format!("give the number of a layer, from 1 to {layers}"))?;
            mix.validate(&key)?;
        }
        let loss = self.loss.unwrap_or(0.0);
        require((0.0..1.0).contains(&loss), "network.loss", "give a probability from 0 to under 1")?;
        let Some(dummies) = self.dummies else { return Ok(()) };
        require((0.0..=1e9).contains(&dummies.rate), "network.dummies.rate", "give from 0 to 1e9")?;
        require(layers > 1, "network.dummies", "dummies go from layer to layer; give two layers or more")?;
        require(
            self.mix_by_group().iter().all(|mix| mix.mean_delay().is_some()),
            "network.dummies",
            "a dummy would stand out between the flushes of a batch mix; give poisson or uniform mixes",
        )
    }

    fn validate_gateways(&self) -> Result<()> {
        let saved = self.rewarded_set.is_some();
        let cure = "the file gives the layers; remove network.mixes and network.layers";
        require(!saved || self.groups().is_empty(), "network.rewarded_set", cure)?;
        let Some(Gateways { entry, exit, mix }) = &self.gateways else { return Ok(()) };
        let key = "network.gateways";
        require(
            saved || self.layers.is_some(),
            key,
            "gateways stand before and after layers; give network.layers",
        )?;
        let cure =
            if saved { "the rewarded set lists them; give only mix" } else { "give entry, exit or both" };
        require(saved != (entry.is_some() || exit.is_some()), key, cure)?;
        let valid = entry.iter().chain(exit).all(|names| (1..=MAX_MIXES as usize).contains(&names.count()));
        require(valid, key, format!("give from 1 to {MAX_MIXES} on each side"))?;
        let Some(mix) = mix else { return Ok(()) };
        let empties = !matches!(mix, Mix::Threshold { .. } | Mix::Pool { .. });
        require(empties, "network.gateways.mix", "give a poisson, uniform or timed mix, or none")?;
        mix.validate("network.gateways.mix")
    }

    fn validate_links(&self) -> Result<()> {
        [("network.latency", self.latency), ("network.jitter", self.jitter)].into_iter().try_for_each(
            |(key, time)| {
                let valid = time.is_none_or(|Seconds(time)| (0.0..=1e12).contains(&time));
                require(valid, key, "give a time from 0 to 1e12 seconds")
            },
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
