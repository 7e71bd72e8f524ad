//! The `[sampler]` and `[focus]` sections.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How probabilities are computed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sampler {
    /// The algorithm.
    pub method: Method,
    /// The largest error of a link probability. If it is stated and missed, the exit status is 3. By
    /// default 0.005, or 0.02 when calibrating, is the aim.
    pub precision: Option<f64>,
    /// The number of independent chains: a multiple of 16, and by default 16.
    pub chains: Option<u32>,
    /// The most sweeps of one chain before it is reported as not converged. By default 1,000,000,
    /// or fewer if the chains of a large trace disagree.
    pub max_sweeps: Option<u64>,
    /// For `paper`: the steps between samples. By default 6,011, or 7,011 from 100 messages.
    pub iterations: Option<u64>,
    /// For `paper`: the steps before the first sample. By default 8,011.
    pub burn_in: Option<u64>,
    /// For `paper`: the number of samples. By default 500.
    pub samples: Option<u32>,
    /// For `paper`: the chances of proposing to flip a path's label.
    pub p_flip: Option<Flips>,
}

/// An algorithm of inference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// An exact computation where there is one. Else propagation if that meets the precision, the sampler if
    /// that is quick enough, or propagation with its stated error.
    #[default]
    Auto,
    /// The sampler, even where an exact computation exists.
    Sampler,
    /// An approximation that is quick at any size, with a bound on its error.
    Propagation,
    /// The algorithm of Troncoso and Danezis (2009), which cannot reach every hidden state.
    Paper,
}

/// The chance of proposing to flip a label, named by the label and then the new path's shape.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Flips {
    /// A compliant label on a path that keeps the rules.
    pub compliant_compliant: f64,
    /// A compliant label on a path that breaks them.
    pub compliant_noncompliant: f64,
    /// A non-compliant label on a path that keeps the rules.
    pub noncompliant_compliant: f64,
    /// A non-compliant label on a path that breaks them.
    pub noncompliant_noncompliant: f64,
}

impl Default for Flips {
    fn default() -> Self {
        Self {
            compliant_compliant: 0.02,
            compliant_noncompliant: 0.3,
            noncompliant_compliant: 0.9,
            noncompliant_noncompliant: 0.01,
        }
    }
}

impl Sampler {
    /// The precision, with its default for one inference.
    pub fn precision(&self) -> f64 {
        self.precision.unwrap_or(0.005)
    }

    /// Refuses values that no run could use.
    pub fn validate(&self) -> Result<()> {
        let require = |holds: bool, key: &str, cure: &str| {
            if holds { Ok(()) } else { Err(Error::setting(format!("sampler.{key}"), cure)) }
        };
        require(
            self.precision.is_none_or(|p| (1e-5..=0.5).contains(&p)),
            "precision",
            "give a standard error from 0.00001 to 0.5",
        )?;
        require(
            self.chains.is_none_or(|n| (16..=4096).contains(&n) && n % 16 == 0),
            "chains",
            "give a multiple of 16, up to 4096",
        )?;
        require(
            self.max_sweeps.is_none_or(|n| (8..=1_000_000_000).contains(&n)),
            "max_sweeps",
            "give from 8 to 1000000000 sweeps",
        )?;
        require(
            self.iterations.is_none_or(|n| (1..=1_000_000_000).contains(&n)),
            "iterations",
            "give from 1 to 1000000000 steps",
        )?;
        require(
            self.burn_in.is_none_or(|n| n <= 1_000_000_000_000),
            "burn_in",
            "give at most 1000000000000 steps",
        )?;
        require(
            self.samples.is_none_or(|n| (20..=10_000_000).contains(&n)),
            "samples",
            "give from 20 to 10000000 samples",
        )?;
        let flips = self.p_flip.unwrap_or_default();
        let chances = [
            flips.compliant_compliant,
            flips.compliant_noncompliant,
            flips.noncompliant_compliant,
            flips.noncompliant_noncompliant,
        ];
        require(chances.iter().all(|&p| p > 0.0 && p < 1.0), "p_flip", "give chances above 0 and below 1")?;
        let paper_keys = [
            ("iterations", self.iterations.is_some()),
            ("burn_in", self.burn_in.is_some()),
            ("samples", self.samples.is_some()),
            ("p_flip", self.p_flip.is_some()),
        ];
        paper_keys.iter().try_for_each(|&(key, given)| {
            require(
                !given || self.method == Method::Paper,
                key,
                "only the paper's algorithm has this setting: add method = \"paper\", or set precision",
            )
        })
    }
}

/// Whom an inference reports on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Focus {
    /// The messages to analyse. By default all.
    pub targets: Option<Targets>,
    /// The most rows of links.csv, and about the most of contacts.csv. By default 5,000,000, or
    /// 100,000,000 with targets. Beyond it they hold some messages from the middle of the trace.
    pub rows: Option<u64>,
    /// Two senders, for how well the adversary can tell which of them sent an output.
    pub unlinkability: Option<[String; 2]>,
}

impl Focus {
    /// Refuses values that no trace could use.
    pub fn validate(&self) -> Result<()> {
        if matches!(&self.targets, Some(Targets::Count(0)))
            || self.targets == Some(Targets::Names(Vec::new()))
        {
            return Err(Error::setting(
                "focus.targets",
                "give at least one target, or remove the key for all",
            ));
        }
        match &self.unlinkability {
            Some([first, second]) if first == second => {
                Err(Error::setting("focus.unlinkability", "give two different senders"))
            }
            _ => Ok(()),
        }
    }
}

/// Some of a trace's messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Targets {
    /// This many in a row, from the middle of the trace.
    Count(u32),
    /// These messages, and all messages of these senders.
    Names(Vec<String>),
}
