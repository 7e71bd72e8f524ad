//! The rounds of one mix, and what else is known of them.

use crate::disclosure::rounds::{POOL_TAIL, Rounds};
use crate::disclosure::theory::steady_senders;
use crate::disclosure::truth::Truth;
use crate::experiment::Attack;
use crate::input::FileSummary;
use crate::kinds::disclose::results::{Census, Checkpoint};
use crate::{Error, Hint, Result};

/// `lsda` and `constrained` hold a few matrices of senders × senders, of 800 MB each at this size.
const MOST_SENDERS_FOR_LEAST_SQUARES: usize = 10_000;
const MOST_SENDERS: usize = 100_000;
const MOST_PAIRS: usize = 10_000_000_000;
const MOST_POOL_ENTRIES: f64 = 1e8;

pub(crate) struct Traffic {
    pub(crate) senders: Vec<String>,
    pub(crate) receivers: Vec<String>,
    /// Their number with those of synthetic traffic who are nobody's contact.
    pub(crate) all_receivers: usize,
    pub(crate) rounds: Rounds,
    pub(crate) truth: Option<Truth>,
    pub(crate) read: Option<FileSummary>,
    /// The last first.
    pub(crate) checkpoints: Vec<Checkpoint>,
    /// The median and the 99th percentile, in seconds.
    pub(crate) latency: Option<[f64; 2]>,
}

impl Traffic {
    /// Rounds with no truth, which took `time` seconds.
    pub(super) fn unlinked(
        senders: Vec<String>,
        receivers: Vec<String>,
        rounds: Rounds,
        read: FileSummary,
        time: Option<f64>,
    ) -> Self {
        let checkpoints =
            vec![Checkpoint { rounds: rounds.count(), senders: senders.len(), time, self_share: 0.0 }];
        Self {
            all_receivers: receivers.len(),
            senders,
            receivers,
            rounds,
            truth: None,
            read: Some(read),
            checkpoints,
            latency: None,
        }
    }

    pub(crate) fn census(&self) -> Census {
        let rounds = &self.rounds;
        let messages = rounds.sent.column_sums(rounds.count());
        let entered: f64 = rounds.entered().row_sums().iter().sum();
        let steady = steady_senders(&rounds.sent);
        Census {
            senders: self.senders.clone(),
            receivers: self.receivers.clone(),
            all_receivers: self.all_receivers,
            read: self.read.clone(),
            has_truth: self.truth.is_some(),
            dummies: (entered - messages.iter().sum::<f64>()).round() as u64,
            messages,
            all_steady: steady.is_none(),
            steady: steady.unwrap_or_else(|| vec![true; self.senders.len()]),
            checkpoints: self.checkpoints.clone(),
            latency: self.latency,
        }
    }
}

/// Refuses traffic that is too large for `attacks`.
pub(crate) fn check_size(traffic: &Traffic, attacks: &[Attack]) -> Result<()> {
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
