//! The experiment file.

mod calibration;
mod disclosure;
mod kind;
mod labels;
mod network;
mod sampler;
mod search;
mod seconds;
mod study;
mod traffic;
mod users;

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    calibration::*, disclosure::*, kind::*, labels::*, network::*, sampler::*, search::*, seconds::*,
    study::*, traffic::*, users::*,
};
use crate::Result;

/// One experiment, with no sweep left in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// What to find out.
    pub kind: Kind,
    /// The root of all random choices.
    #[serde(default = "first_seed")]
    pub seed: u64,
    /// The mixes.
    pub network: Network,
    /// How free routes are chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routing: Option<Routing>,
    /// What is known of single senders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub senders: BTreeMap<String, Sender>,
    /// The same from CSV files.
    #[serde(default)]
    pub knowledge: Knowledge,
    /// What the adversary leaves unused.
    #[serde(default)]
    pub adversary: Adversary,
    /// Where the messages come from.
    pub traffic: Traffic,
    /// How probabilities are computed.
    #[serde(default)]
    pub sampler: Sampler,
    /// Whom an inference reports on.
    #[serde(default)]
    pub focus: Focus,
    /// The size of a calibration.
    #[serde(default)]
    pub calibration: Calibration,
    /// The long-term attacks.
    #[serde(default)]
    pub disclosure: Disclosure,
    /// The keys to choose, so that one measure is best and others keep within limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
}

impl Experiment {
    /// Refuses values that no run could use, without opening any file.
    pub fn validate(&self) -> Result<()> {
        self.validate_scenario()?;
        self.sampler.validate()?;
        self.focus.validate()?;
        self.validate_disclosure()?;
        self.search.as_ref().map_or(Ok(()), |search| search.validate(self.kind))
    }

    /// Every path of an input file.
    pub fn files_mut(&mut self) -> Vec<&mut PathBuf> {
        let mut files = Vec::new();
        files.extend(
            [&mut self.traffic.trace, &mut self.traffic.log, &mut self.traffic.observed]
                .into_iter()
                .flatten(),
        );
        files.extend([&mut self.knowledge.mixes, &mut self.knowledge.profiles].into_iter().flatten());
        files.extend([&mut self.network.latencies, &mut self.network.rewarded_set].into_iter().flatten());
        files.extend(self.search.iter_mut().flat_map(Search::files_mut));
        files
    }

    /// Spells out the defaults that depend on other keys. The results stay the same.
    pub fn fill_defaults(&mut self) {
        if self.kind.has_default_routing()
            && self.network.layers.is_none()
            && self.network.rewarded_set.is_none()
        {
            self.routing.get_or_insert_default();
        }
        if matches!(self.sampler.method, Method::Auto | Method::Sampler) {
            self.sampler.precision = self.sampler.precision.or(self.kind.precision());
        }
    }
}

fn first_seed() -> u64 {
    1
}
