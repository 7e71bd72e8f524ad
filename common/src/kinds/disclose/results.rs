//! The attacks that an experiment asks for, and their results so far.

use serde::{Deserialize, Serialize};

use crate::disclosure::attacks::Estimator;
use crate::disclosure::scoring::{Detail, Estimates};
use crate::disclosure::{Behaviour, Predictions};
use crate::experiment::{Attack, Disclosure};
use crate::input::FileSummary;
use crate::{Error, Result};

/// Each part of an attack reads all the rounds, so more of them than this would waste the cluster.
const MOST_PARTS: usize = 64;

/// Each part of `lsda` inverts the same matrix. One more is worth that for so many messages a cell.
const MESSAGES_FOR_A_PART: f64 = 0.5;

/// `profiles.csv` is whole up to this many pairs. Beyond, it lists a few receivers for each sender.
const MOST_PAIRS_LISTED: usize = 1_000_000;
const RECEIVERS_LISTED: usize = 20;

/// Who sent and received, and how much.
#[derive(Serialize, Deserialize)]
pub(crate) struct Census {
    pub(super) senders: Vec<String>,
    pub(super) receivers: Vec<String>,
    /// Their number with those who are left out, as nobody can write to them.
    pub(super) all_receivers: usize,
    pub(super) read: Option<FileSummary>,
    pub(super) has_truth: bool,
    /// The real messages of each sender.
    pub(super) messages: Vec<f64>,
    pub(super) dummies: u64,
    pub(super) steady: Vec<bool>,
    pub(super) all_steady: bool,
    /// The last first.
    pub(super) checkpoints: Vec<Checkpoint>,
    /// The median and the 99th percentile, in seconds.
    pub(super) latency: Option<[f64; 2]>,
}

/// A moment at which the attacks run on all that has been seen.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(super) rounds: usize,
    /// The senders seen so far.
    pub(super) senders: usize,
    /// The seconds since the first message, if there is a clock.
    pub(super) time: Option<f64>,
    /// The share of real messages so far that were addressed to their own senders. 0 if unknown.
    pub(super) self_share: f64,
}

/// An attack to run on the first `rounds` rounds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(super) estimator: Estimator,
    pub(super) rounds: usize,
    pub(super) detail: Detail,
}

/// The means over steady senders in one draw of the traffic, by checkpoint from the last back.
#[derive(Clone, Debug)]
pub(super) struct Curves {
    /// For each of [`Attack::ALL`].
    pub(super) attacks: [Vec<Option<Means>>; 5],
    pub(super) predictions: Vec<Predictions>,
}

/// How well an attack does at one checkpoint.
#[derive(Clone, Copy, Debug)]
pub(super) struct Means {
    pub(super) mse: f64,
    pub(super) top_found: f64,
    /// The shares of all senders, and of the steady ones, whose top contact stays found from here on.
    pub(super) exposed: f64,
    pub(super) steady_exposed: f64,
}

/// One attack at one checkpoint.
struct Slot {
    attack: Attack,
    at: Checkpoint,
    parts_due: usize,
    estimates: Option<Estimates>,
}

pub(crate) struct Results {
    pub(super) settings: Disclosure,
    pub(super) census: Census,
    pub(super) listed_receivers: Option<usize>,
    slots: Vec<Slot>,
    pub(super) theory: Vec<Predictions>,
    pub(super) behaviour: Option<Behaviour>,
    pub(super) repeats: Vec<Curves>,
}

pub(super) fn unfit() -> Error {
    Error::Malformed("an answer does not fit its disclosure task".into())
}

impl Census {
    /// All the rounds.
    pub(super) fn rounds(&self) -> usize {
        self.checkpoints[0].rounds
    }

    /// About how long `request` takes, to within a factor of a few.
    pub(super) fn seconds(&self, Request { estimator, rounds, .. }: &Request) -> f64 {
        let share = |part: usize, whole: usize| (part as f64 / whole.max(1) as f64).min(1.0);
        let each = match estimator.attack {
            Attack::Em => 7e-6,
            Attack::Constrained => 4e-6,
            Attack::Lsda => 5e-7 * share(estimator.senders.len(), self.senders.len()),
            Attack::Sda | Attack::Background => 3e-7 * share(estimator.receivers.len(), self.receivers.len()),
        };
        each * self.messages.iter().sum::<f64>() * share(*rounds, self.rounds())
    }

    /// Whether one that came from a peer can be worked with.
    pub(super) fn is_sound(&self) -> bool {
        let senders = self.senders.len();
        [self.messages.len(), self.steady.len()] == [senders; 2]
            && self.messages.iter().all(|count| (0.0..1e15).contains(count))
            && senders > 0
            && (1..=1000).contains(&self.checkpoints.len())
            && self.checkpoints.iter().all(|at| at.senders <= senders)
    }
}

impl Results {
    /// No results yet, and the requests for them. The final ones come first, so that a run that stops
    /// early has them. Whole profiles are asked for only if they will be `listed`.
    pub(super) fn ask(settings: &Disclosure, census: Census, listed: bool) -> Result<(Self, Vec<Request>)> {
        let brief = Detail::brief();
        let full =
            if listed { detail(settings, &census.senders, census.all_receivers)? } else { brief.clone() };
        let last = census.checkpoints[0];
        let mut wanted: Vec<_> = settings.attacks.iter().map(|&attack| (attack, last, &full)).collect();
        if census.has_truth && !settings.attacks.contains(&Attack::Background) {
            wanted.push((Attack::Background, last, &brief));
        }
        for &at in &census.checkpoints[1..] {
            wanted.extend(settings.attacks.iter().map(|&attack| (attack, at, &brief)));
        }

        let receivers = census.receivers.len();
        let most_parts = receivers.div_ceil(settings.receivers_per_task.max(1) as usize).min(MOST_PARTS);
        let cells = (census.senders.len() * census.senders.len()) as f64;
        let inversions = 1 + (census.messages.iter().sum::<f64>() / cells / MESSAGES_FOR_A_PART) as usize;
        let (mut slots, mut requests) = (Vec::new(), Vec::new());
        for (attack, at, detail) in wanted {
            let self_addressed = settings.told_self_share(at.self_share).filter(|_| attack == Attack::Em);
            let parts = Estimator { attack, senders: 0..at.senders, receivers: 0..receivers, self_addressed }
                .split(if attack == Attack::Lsda { most_parts.min(inversions) } else { most_parts });
            slots.push(Slot { attack, at, parts_due: parts.len(), estimates: None });
            requests.extend(parts.into_iter().map(|estimator| Request {
                estimator,
                rounds: at.rounds,
                detail: detail.clone(),
            }));
        }
        let results = Self {
            settings: settings.clone(),
            census,
            listed_receivers: full.receivers,
            slots,
            theory: Vec::new(),
            behaviour: None,
            repeats: Vec::new(),
        };
        Ok((results, requests))
    }

    /// Takes in the answer to `request`.
    pub(super) fn add(&mut self, request: &Request, part: Estimates) -> Result<()> {
        let asked = (request.estimator.attack, request.rounds);
        let slot = self.slots.iter_mut().find(|slot| (slot.attack, slot.at.rounds) == asked);
        let slot = slot.filter(|slot| slot.parts_due > 0).ok_or_else(unfit)?;
        if !part.fits(slot.at.senders, self.census.receivers.len(), self.census.has_truth) {
            return Err(unfit());
        }
        match &mut slot.estimates {
            Some(estimates) => estimates.extend(part, &request.detail),
            None => slot.estimates = Some(part),
        }
        slot.parts_due -= 1;
        Ok(())
    }

    /// The result of `attack` after `rounds` rounds, once all receivers are in it.
    pub(super) fn estimates(&self, attack: Attack, rounds: usize) -> Option<&Estimates> {
        let slot = self.slots.iter().find(|slot| (slot.attack, slot.at.rounds) == (attack, rounds))?;
        slot.estimates.as_ref().filter(|_| slot.parts_due == 0)
    }
}

pub(super) fn detail(settings: &Disclosure, senders: &[String], receivers: usize) -> Result<Detail> {
    let find = |name: &String| {
        senders.iter().position(|sender| sender == name).ok_or_else(|| {
            let problem =
                format!("{name:?} sends nothing in these rounds; the first sender is {:?}", senders[0]);
            Error::setting("disclosure.targets", problem)
        })
    };
    let mut targets = settings.targets.iter().map(find).collect::<Result<Vec<_>>>()?;
    targets.sort_unstable();
    if senders.len() * receivers <= MOST_PAIRS_LISTED || receivers <= RECEIVERS_LISTED {
        return Ok(Detail { receivers: None, targets: Vec::new() });
    }
    if targets.len() * receivers > 5 * MOST_PAIRS_LISTED {
        let most = 5 * MOST_PAIRS_LISTED / receivers;
        return Err(Error::setting(
            "disclosure.targets",
            format!("with {receivers} receivers, name at most {most}"),
        ));
    }
    Ok(Detail { receivers: Some(RECEIVERS_LISTED), targets })
}

/// The median and the 99th percentile of `latencies`, if there are any.
pub(super) fn percentiles(mut latencies: Vec<f64>) -> Option<[f64; 2]> {
    let last = latencies.len().checked_sub(1)?;
    Some(
        [50, 99].map(|percent| {
            *latencies.select_nth_unstable_by((last * percent).div_ceil(100), f64::total_cmp).1
        }),
    )
}
