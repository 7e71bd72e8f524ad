//! The three sources of rounds: a log, synthetic senders, and observations with no links.

mod mixing;
mod observed;
mod synthetic;

use rustc_hash::FxHashMap;

pub(super) use self::mixing::BatchMix;
pub(super) use self::synthetic::Synthetic;
use super::results::{Census, Checkpoint};
use crate::disclosure::rounds::{POOL_TAIL, Rounds};
use crate::disclosure::theory::steady_senders;
use crate::disclosure::truth::Truth;
use crate::experiment::{Attack, Experiment};
use crate::input::{FileSummary, Log};
use crate::{Error, Hint, Result, Seed};

/// `lsda` and `constrained` hold a few matrices of senders × senders, of 800 MB each at this size.
const MOST_SENDERS_FOR_LEAST_SQUARES: usize = 10_000;
const MOST_SENDERS: usize = 100_000;
const MOST_PAIRS: usize = 10_000_000_000;
const MOST_POOL_ENTRIES: f64 = 1e8;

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
    pub(super) fn of(experiment: &Experiment, mix: BatchMix) -> Result<Self> {
        let traffic = &experiment.traffic;
        let columns = traffic.columns.clone().unwrap_or_default();
        let seed = Self::seed(experiment, 0);
        if let Some(file) = &traffic.log {
            mix.mix_log(Log::read(file, &columns, traffic.top_senders)?, seed)
        } else if let Some(file) = &traffic.observed {
            observed::read(file, &columns, mix)
        } else {
            Synthetic::of(experiment)?.draw(mix, seed)
        }
    }

    pub(super) fn census(&self) -> Census {
        let rounds = &self.rounds;
        let messages = rounds.sent.column_sums(rounds.count());
        let entered: f64 = rounds.entered().row_sums().iter().sum();
        let steady = steady_senders(&rounds.sent);
        let counts = if self.truth.is_some() { rounds.checkpoints() } else { vec![rounds.count()] };
        let checkpoint = |count| Checkpoint { rounds: count, senders: rounds.senders_seen(count) };
        Census {
            senders: self.senders.clone(),
            receivers: self.receivers.clone(),
            read: self.read.clone(),
            has_truth: self.truth.is_some(),
            dummies: (entered - messages.iter().sum::<f64>()) as u64,
            messages,
            all_steady: steady.is_none(),
            steady: steady.unwrap_or_else(|| vec![true; self.senders.len()]),
            checkpoints: counts.into_iter().map(checkpoint).collect(),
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

/// Refuses traffic that is too large for `attacks`.
pub(super) fn check_size(traffic: &Traffic, attacks: &[Attack]) -> Result<()> {
    let (senders, receivers, rounds) = (traffic.senders.len(), traffic.receivers.len(), &traffic.rounds);
    let fewer = match traffic {
        Traffic { read: None, .. } => "give fewer traffic.senders",
        Traffic { truth: None, .. } => "cut the file to a shorter time",
        _ => "keep the most active with traffic.top_senders",
    };
    let is_least_squares = |attack: &Attack| matches!(attack, Attack::Lsda | Attack::Constrained);
    let rounds_held = 1.0 + libm::log(POOL_TAIL) / libm::log1p(-rounds.leave);
    let pool_entries =
        (rounds.entered().entries().len() as f64 * rounds_held).min((senders * rounds.count()) as f64);
    let problem = if senders > MOST_SENDERS || senders * receivers > MOST_PAIRS {
        format!(
            "{senders} senders and {receivers} receivers are over the limits of {MOST_SENDERS} senders and \
             {MOST_PAIRS} pairs; {fewer}"
        )
    } else if senders > MOST_SENDERS_FOR_LEAST_SQUARES && attacks.iter().any(is_least_squares) {
        format!(
            "lsda and constrained take at most {MOST_SENDERS_FOR_LEAST_SQUARES} senders, and there are {senders}; \
             {fewer}, or set disclosure.attacks = [\"em\", \"sda\", \"background\"]"
        )
    } else if rounds.leave < 1.0 && pool_entries > MOST_POOL_ENTRIES {
        format!(
            "this pool would hold {pool_entries:.0} pairs of a sender and a round, and the limit is \
             {MOST_POOL_ENTRIES}; {fewer}"
        )
    } else {
        return Ok(());
    };
    let is_log = traffic.read.is_some() && traffic.truth.is_some();
    Err(Error::setting("traffic", problem).with_hint(is_log.then_some(Hint::TopSenders)))
}
