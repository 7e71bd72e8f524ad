//! What is kept of an attack's estimates: the likeliest receivers, and their error against the truth.

use serde::{Deserialize, Serialize};

use super::algebra::{Entry, Sparse};
use super::attacks::{Diagnostics, Estimator};
use super::sink::{Listing, Sink, keep_largest};
use super::truth::Profiles;
use crate::Result;

/// How many of each sender's receivers are listed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Detail {
    /// The number for most senders. None is all.
    pub(crate) receivers: Option<usize>,
    /// The senders, in order, for whom it is all.
    pub(crate) targets: Vec<usize>,
}

/// The probability that a sender writes to one receiver.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub(crate) receiver: u32,
    pub(crate) probability: f64,
    pub(crate) error: Option<f64>,
}

/// One sender's estimates against her true profile.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Score {
    squared_error: f64,
    /// The true probability of her likeliest receiver by the attack.
    pub(crate) true_probability: f64,
    /// Whether none of her receivers has more.
    pub(crate) top_found: bool,
}

/// The result of an attack on some or all pairs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Estimates {
    /// For each sender seen, her likeliest receivers, the likeliest first.
    pub(crate) profiles: Vec<Vec<Estimate>>,
    /// For each of them, or empty if there is no truth.
    pub(crate) scores: Vec<Score>,
    pub(crate) diagnostics: Diagnostics,
}

impl Score {
    /// Σ_j (p̂_j − p_j)², which rounding may have left just below zero.
    pub(crate) fn mse(self) -> f64 {
        self.squared_error.max(0.0)
    }
}

impl Detail {
    /// Only each sender's top contact.
    pub(crate) fn brief() -> Self {
        Self { receivers: Some(1), targets: Vec::new() }
    }

    fn room(&self, sender: usize) -> usize {
        self.receivers.filter(|_| self.targets.binary_search(&sender).is_err()).unwrap_or(usize::MAX).max(1)
    }

    fn listing(&self, senders: usize) -> Listing {
        let room: Vec<usize> = (0..senders).map(|sender| self.room(sender)).collect();
        let floors =
            room.iter().map(|&room| if room == usize::MAX { f64::NEG_INFINITY } else { 0.0 }).collect();
        Listing::new(room, floors)
    }
}

fn estimates(listing: Listing) -> Vec<Vec<Estimate>> {
    let estimate = |(receiver, probability)| {
        (probability != 0.0).then_some(Estimate { receiver, probability, error: None })
    };
    listing.finish().into_iter().map(|row| row.into_iter().filter_map(estimate).collect()).collect()
}

/// The entries of `row` from column `first` on, of `count` columns.
#[inline(always)]
pub(super) fn within(row: &[Entry], first: usize, count: usize) -> impl Iterator<Item = (usize, Entry)> {
    let start = row.partition_point(|entry| entry.column() < first);
    (start..).zip(row[start..].iter().copied()).take_while(move |(_, entry)| entry.column() < first + count)
}

/// Adds up Σp̂² and Σp̂·p, so that the truth can stay sparse.
pub(crate) struct Tally {
    listing: Listing,
    weights_by_receiver: Sparse,
    squares: Vec<f64>,
    products: Vec<f64>,
}

impl Sink for Tally {
    #[inline(always)]
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]) {
        self.squares[first_sender..].iter_mut().zip(probabilities).for_each(|(sum, p)| *sum += p * p);
        for (_, entry) in within(self.weights_by_receiver.row(receiver), first_sender, probabilities.len()) {
            self.products[entry.column()] += entry.value() * probabilities[entry.column() - first_sender];
        }
        self.listing.put(receiver, first_sender, probabilities);
    }
}

impl Estimates {
    /// Scores the estimates that `attack` puts for the pairs of `estimator` against the `truth`.
    pub(crate) fn scored(
        estimator: &Estimator,
        detail: &Detail,
        truth: &Profiles,
        attack: impl FnOnce(&mut Tally) -> Result<Diagnostics>,
    ) -> Result<Self> {
        let senders = truth.totals.len();
        let mut tally = Tally {
            listing: detail.listing(senders),
            weights_by_receiver: truth.weights.transposed(),
            squares: vec![0.0; senders],
            products: vec![0.0; senders],
        };
        let diagnostics = attack(&mut tally)?;
        let profiles = estimates(tally.listing);
        let score = |(sender, profile): (usize, &Vec<Estimate>)| {
            let guess = profile.first().map(|top| top.receiver as usize);
            let (mut own_squares, mut largest, mut true_probability) = (0.0, 0.0_f64, 0.0);
            for (receiver, p) in truth.of(sender) {
                let is_own = estimator.senders.contains(&sender) && estimator.receivers.contains(&receiver);
                own_squares += if is_own { p * p } else { 0.0 };
                true_probability += if guess == Some(receiver) { p } else { 0.0 };
                largest = largest.max(p);
            }
            let product = tally.products[sender] / truth.totals[sender];
            Score {
                squared_error: tally.squares[sender] - 2.0 * product + own_squares,
                true_probability,
                top_found: true_probability == largest,
            }
        };
        Ok(Self { scores: profiles.iter().enumerate().map(score).collect(), profiles, diagnostics })
    }

    /// Lists the estimates that `attack` puts for so many `senders`.
    pub(crate) fn listed(
        senders: usize,
        detail: &Detail,
        attack: impl FnOnce(&mut Listing) -> Result<Diagnostics>,
    ) -> Result<Self> {
        let mut listing = detail.listing(senders);
        let diagnostics = attack(&mut listing)?;
        Ok(Self { profiles: estimates(listing), scores: Vec::new(), diagnostics })
    }

    /// Takes in the result for further pairs, whose senders are the same or later ones.
    pub(crate) fn extend(&mut self, other: Self, detail: &Detail) {
        if let Some((own, more)) = self.diagnostics.solution.as_mut().zip(other.diagnostics.solution) {
            own.predicted.extend(more.predicted);
        }
        for (sender, (profile, more)) in self.profiles.iter_mut().zip(other.profiles).enumerate() {
            let top = |profile: &[Estimate]| profile.first().map_or(f64::NEG_INFINITY, |top| top.probability);
            if let (Some(score), Some(&added)) = (self.scores.get_mut(sender), other.scores.get(sender)) {
                let leader = if top(&more) > top(profile) { added } else { *score };
                *score = Score { squared_error: score.squared_error + added.squared_error, ..leader };
            }
            profile.extend(more);
            keep_largest(profile, detail.room(sender), |estimate| (estimate.receiver, estimate.probability));
        }
    }

    /// Whether a worker's answer has the shape that was asked for.
    pub(crate) fn fits(&self, senders: usize, receivers: usize, has_truth: bool) -> bool {
        self.profiles.len() == senders
            && self.scores.len() == if has_truth { senders } else { 0 }
            && self.profiles.iter().flatten().all(|estimate| (estimate.receiver as usize) < receivers)
            && self
                .diagnostics
                .solution
                .as_ref()
                .is_none_or(|solution| solution.identifiable.len() == senders)
    }
}
