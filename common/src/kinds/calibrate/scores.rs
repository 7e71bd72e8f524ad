//! Sums over the observations of a calibration.

use serde::{Deserialize, Serialize};

use super::residuals::Residuals;

/// The record of some posteriors against the truth. Those of separate observations can be merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    /// For each observation, the paper's one random pair of each target. None if it got no posterior.
    pub(super) pairs: Vec<Option<[Pair; 2]>>,
    /// For each target, the bins of all pairs.
    pub(super) bins: [Vec<PairBin>; 2],
    /// The residuals of each of [`Trend::ALL`].
    pub(super) trends: [Residuals; Trend::ALL.len()],
    /// The bits of surprise at the fates of all messages: of the posterior, and of the guess.
    pub(super) surprise: [f64; 2],
    /// The sums over observations of gain², gain × messages and messages², where the gain is the
    /// guess's surprise less the posterior's.
    pub(super) gain_moments: [f64; 3],
    pub(super) messages: u64,
    pub(super) draws: u64,
    pub(super) unconverged: u64,
    pub(super) approximate: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Pair {
    pub probability: f64,
    pub linked: bool,
}

/// The pairs that half of the chains put in one bin.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct PairBin {
    pub count: u64,
    pub hits: u64,
    /// The sum of their probabilities by the other half.
    pub expected: f64,
    pub residuals: Residuals,
}

/// A way of weighing all residuals into one, which sees a fault that is spread over many bins or
/// hidden inside one.
#[derive(Clone, Copy)]
pub(super) enum Trend {
    /// By how likely an output is, beside the input's likeliest.
    LinkConfidence,
    /// By how likely a receiver is, beside the sender's likeliest.
    ContactConfidence,
    /// By how likely staying inside is.
    Delivery,
    /// By how likely being lost is.
    Loss,
    /// By how far the posterior departs from the guess that ignores routes.
    Guess,
}

impl Trend {
    pub(super) const ALL: [Self; 5] =
        [Self::LinkConfidence, Self::ContactConfidence, Self::Delivery, Self::Loss, Self::Guess];

    /// The events that a positive residual means too many of.
    pub(super) fn events(self) -> &'static str {
        match self {
            Self::LinkConfidence => "each message's likelier outputs",
            Self::ContactConfidence => "each sender's likelier receivers",
            Self::Delivery => "the likelier of staying inside and not",
            Self::Loss => "the likelier of being lost and not",
            Self::Guess => "outputs that are likelier than a guess that ignores routes makes them",
        }
    }
}

/// The bin of a probability. One that is on an edge but for rounding goes above it.
pub(super) fn bin_of(probability: f64, bins: usize) -> usize {
    ((probability * bins as f64 + 1e-9) as usize).min(bins - 1)
}

impl Scores {
    /// The record of no observation, with this many bins.
    pub fn new(bins: u32) -> Self {
        Self {
            pairs: Vec::new(),
            bins: [(); 2].map(|()| vec![PairBin::default(); bins.max(1) as usize]),
            trends: Default::default(),
            surprise: [0.0; 2],
            gain_moments: [0.0; 3],
            messages: 0,
            draws: 0,
            unconverged: 0,
            approximate: 0,
        }
    }

    /// Notes an observation that took so many `draws` and got no posterior. That depends on its trace alone,
    /// so it biases no check.
    pub fn abandon(&mut self, draws: u64) {
        self.pairs.push(None);
        self.draws += draws;
    }

    /// Adds the record of other observations, which has as many bins.
    pub fn merge(&mut self, other: &Self) {
        self.pairs.extend_from_slice(&other.pairs);
        for (mine, theirs) in self.bins.iter_mut().flatten().zip(other.bins.iter().flatten()) {
            mine.count = mine.count.saturating_add(theirs.count);
            mine.hits = mine.hits.saturating_add(theirs.hits);
            mine.expected += theirs.expected;
            mine.residuals.merge(theirs.residuals);
        }
        self.trends.iter_mut().zip(other.trends).for_each(|(mine, theirs)| mine.merge(theirs));
        let sums = self.surprise.iter_mut().chain(&mut self.gain_moments);
        sums.zip(other.surprise.iter().chain(&other.gain_moments)).for_each(|(mine, theirs)| *mine += theirs);
        self.messages = self.messages.saturating_add(other.messages);
        self.draws = self.draws.saturating_add(other.draws);
        self.unconverged = self.unconverged.saturating_add(other.unconverged);
        self.approximate = self.approximate.saturating_add(other.approximate);
    }
}
