//! The `[search]` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Seconds};
use crate::measure::{Measure, Unit};
use crate::{Error, Result};

/// The most keys that one search varies.
const MAX_KEYS: usize = 8;

/// The keys whose values are paths.
pub(super) const FILE_KEYS: [&str; 7] = [
    "network.latencies",
    "network.rewarded_set",
    "traffic.trace",
    "traffic.log",
    "traffic.observed",
    "knowledge.mixes",
    "knowledge.profiles",
];

/// The best design under limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The measure to make least.
    #[serde(alias = "minimize")]
    pub minimise: Option<Measure>,
    /// The measure to make greatest, in place of `minimise`.
    #[serde(alias = "maximize")]
    pub maximise: Option<Measure>,
    /// Limits on measures.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub require: BTreeMap<Measure, Limits>,
    /// The keys to choose, each with a list of values or a range.
    pub vary: BTreeMap<String, Choices>,
    /// The fresh seeds on which a design is confirmed. Where noise is costly, up to eight times as many.
    #[serde(default = "default_seeds")]
    pub seeds: u32,
}

fn default_seeds() -> u32 {
    8
}

/// The limits on one measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a limit, as in { min = 9 } or { max = \"800ms\" }")]
pub struct Limits {
    /// The least that it may be.
    pub min: Option<Quantity>,
    /// The most that it may be.
    pub max: Option<Quantity>,
}

/// A number, or a length of time with its unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or a time such as \"800ms\"")]
pub enum Quantity {
    /// A number.
    Number(f64),
    /// A time such as `"800ms"`.
    Time(String),
}

impl Quantity {
    /// Its size in `unit`. `key` names it in errors.
    pub(crate) fn size(&self, unit: Unit, key: &str) -> Result<f64> {
        let refusal = |problem: String| Error::setting(key, problem);
        match *self {
            Self::Time(ref text) if unit == Unit::Time => text.parse().map(|Seconds(s)| s).map_err(refusal),
            Self::Time(ref text) => Err(refusal(format!("give a number without quotes, not {text:?}"))),
            Self::Number(share) if unit == Unit::Share && !(0.0..=1.0).contains(&share) => {
                Err(refusal("give a share from 0 to 1".to_owned()))
            }
            Self::Number(number) if (0.0..=1e15).contains(&number) => Ok(number),
            Self::Number(_) => Err(refusal("give a number from 0 to 1e15".to_owned())),
        }
    }
}

/// The values that a key may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a list of values, or { min = 1, max = 9 }")]
pub enum Choices {
    /// These words, times or files.
    Texts(Vec<PathBuf>),
    /// These values.
    List(Vec<Value>),
    /// Any number in a range; a whole one if the key takes no other.
    Range {
        /// The least.
        min: Quantity,
        /// The greatest.
        max: Quantity,
    },
}

impl Search {
    /// Refuses a search that asks for nothing that could be found.
    pub(super) fn validate(&self, kind: Kind) -> Result<()> {
        let require = |holds: bool, key: &str, cure: &str| super::network::require(holds, key, cure);
        require(kind.has_designs(), "search", "only infer and disclose compare designs; remove it")?;
        require(
            self.minimise.is_some() != self.maximise.is_some(),
            "search",
            "give either minimise or maximise",
        )?;
        require((3..=1000).contains(&self.seeds), "search.seeds", "give from 3 to 1000")?;
        let cure = format!("give from 1 to {MAX_KEYS} keys, each with a list or a range");
        require((1..=MAX_KEYS).contains(&self.vary.len()), "search.vary", &cure)?;
        for (measure, limits) in &self.require {
            let key = format!("search.require.{}", measure.name());
            let (min, max) = limits.sizes(*measure)?;
            require(min.or(max).is_some(), &key, "give min, max or both")?;
            require(min.zip(max).is_none_or(|(min, max)| min <= max), &key, "give a min below the max")?;
        }
        Ok(())
    }

    /// The input files among the choices.
    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let files = self.vary.iter_mut().filter_map(|(key, choices)| match choices {
            Choices::Texts(files) if FILE_KEYS.contains(&key.as_str()) => Some(files),
            _ => None,
        });
        files.flatten()
    }
}

impl Limits {
    /// The least and the most, in the unit of `measure`.
    pub(crate) fn sizes(&self, measure: Measure) -> Result<(Option<f64>, Option<f64>)> {
        let size = |limit: &Option<Quantity>, end| {
            let key = format!("search.require.{}.{end}", measure.name());
            limit.as_ref().map(|limit| limit.size(measure.unit(), &key)).transpose()
        };
        Ok((size(&self.min, "min")?, size(&self.max, "max")?))
    }
}
