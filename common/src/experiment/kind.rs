//! The kinds of experiment, and what each makes of the file. Every match here is exhaustive, so that
//! the compiler asks a new kind each question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an experiment finds out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Who talks to whom in one trace.
    Infer,
    /// Whether those probabilities are right, over many simulated traces.
    Calibrate,
    /// What long-term attacks learn of senders' profiles.
    Disclose,
}

impl Kind {
    /// Its name in experiment files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Infer => "infer",
            Self::Calibrate => "calibrate",
            Self::Disclose => "disclose",
        }
    }

    /// The keys and sections that it never reads, each with what to do instead. A file that sets one
    /// is refused, and a saved file leaves them out.
    pub(super) fn unread(self) -> &'static [(&'static str, &'static str)] {
        const CALIBRATION: (&str, &str) = ("calibration", "remove it, or set kind = \"calibrate\"");
        const DISCLOSURE: (&str, &str) = ("disclosure", "remove it, or set kind = \"disclose\"");
        const NO_KNOWLEDGE: &str = "its attacks start with no knowledge of senders, so remove it";
        const EVERY_MESSAGE: &str = "it marks every message, so remove it";
        match self {
            Self::Infer => &[
                CALIBRATION,
                ("disclosure.dummies", "give traffic.cover instead, or set kind = \"disclose\""),
                DISCLOSURE,
            ],
            Self::Calibrate => &[("focus", EVERY_MESSAGE), ("traffic.warm_up", EVERY_MESSAGE), DISCLOSURE],
            Self::Disclose => &[
                CALIBRATION,
                ("sampler", "its attacks do not sample, so remove it"),
                ("focus.targets", "name the senders in disclosure.targets instead"),
                ("focus", "remove it, or set kind = \"infer\""),
                ("senders", NO_KNOWLEDGE),
                ("knowledge", NO_KNOWLEDGE),
                ("traffic.known_mixes", NO_KNOWLEDGE),
                ("traffic.warm_up", "its attacks use every round, so remove it"),
            ],
        }
    }

    /// The `sampler.precision` that it requires unless another is stated. An inference only aims at its default.
    pub(super) fn precision(self) -> Option<f64> {
        match self {
            Self::Calibrate => Some(0.02),
            Self::Infer | Self::Disclose => None,
        }
    }

    /// Whether a network with no layers has free routes even when `[routing]` is left out.
    pub(super) fn has_default_routing(self) -> bool {
        match self {
            Self::Infer | Self::Calibrate => true,
            Self::Disclose => false,
        }
    }

    /// Whether it takes a network that lists no mixes for a single mix.
    pub(super) fn has_default_network(self) -> bool {
        match self {
            Self::Infer | Self::Calibrate => false,
            Self::Disclose => true,
        }
    }

    /// Whether its measures are those of a design, so that a search can choose by them.
    pub(super) fn has_designs(self) -> bool {
        match self {
            Self::Infer | Self::Disclose => true,
            Self::Calibrate => false,
        }
    }

    /// The key that counts its observations, if more of them extend a finished run.
    pub(super) fn observations_key(self) -> Option<&'static str> {
        match self {
            Self::Infer => None,
            Self::Calibrate => Some("calibration.observations"),
            Self::Disclose => Some("disclosure.repeats"),
        }
    }
}
