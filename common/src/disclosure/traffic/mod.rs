//! The three sources of rounds: a log, synthetic senders, and observations with no links.

mod mixing;
mod observed;
mod synthetic;

use rustc_hash::FxHashMap;

pub(super) use self::mixing::Mixer;
pub(super) use self::synthetic::Synthetic;
use super::rounds::Rounds;
use super::truth::Truth;
use crate::experiment::Experiment;
use crate::input::{FileSummary, Log};
use crate::{Result, Seed};

/// The rounds of one experiment, and what else is known of them.
pub(super) struct Traffic {
    pub(super) senders: Vec<String>,
    pub(super) receivers: Vec<String>,
    pub(super) rounds: Rounds,
    pub(super) truth: Option<Truth>,
    pub(super) read: Option<FileSummary>,
}

impl Traffic {
    /// Reads the file that `experiment` names, or draws its synthetic traffic for the first time.
    pub(super) fn of(experiment: &Experiment, mixer: Mixer) -> Result<Self> {
        let traffic = &experiment.traffic;
        let columns = traffic.columns.clone().unwrap_or_default();
        let seed = Self::seed(experiment, 0);
        if let Some(file) = &traffic.log {
            mixer.mix_log(Log::read(file, &columns, traffic.top_senders)?, seed)
        } else if let Some(file) = &traffic.observed {
            observed::read(file, &columns, mixer)
        } else {
            Synthetic::of(experiment)?.draw(mixer, seed)
        }
    }

    /// The stream of one draw of the traffic.
    pub(super) fn seed(experiment: &Experiment, repeat: u32) -> Seed {
        Seed::new(experiment.seed).child("disclosure", repeat.into())
    }
}

/// For each receiver, the sender of the same name.
fn namesakes(senders: &[String], receivers: &[String]) -> Vec<Option<u32>> {
    let senders: FxHashMap<&String, u32> = senders.iter().zip(0..).collect();
    receivers.iter().map(|name| senders.get(name).copied()).collect()
}

/// Synthetic traffic for unit tests.
#[cfg(test)]
pub(super) fn example() -> Traffic {
    let text = "kind = 'disclose'\nnetwork.mix = { kind = 'threshold', threshold = 40 }\n\
                traffic = { messages = 30000, senders = 120, contacts = 6 }\ndisclosure.skew = 0.5";
    let experiment = toml::from_str(text).unwrap();
    Traffic::of(&experiment, Mixer::of(&experiment).unwrap()).unwrap()
}
