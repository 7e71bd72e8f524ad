//! What is kept of an attack's estimates: the likeliest receivers, and either their error against
//! the truth or their standard errors.

use serde::{Deserialize, Serialize};

use super::algebra::{Entry, Sparse};
use super::attacks::{Diagnostics, Estimator, Noise};
use super::rounds::View;
use super::sink::{Listing, Sink, keep_largest};
use super::truth::Profiles;
use crate::Result;

/// The groups of rounds that the jackknife leaves out in turn.
const GROUPS: usize = 20;

/// The runs of consecutive rounds in a group. Runs keep a burst together; many of them spread a
/// short-lived sender over the groups.
const RUNS: usize = 10;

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

/// The result of an attack on some or all receivers.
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
fn within(row: &[Entry], first: usize, count: usize) -> impl Iterator<Item = (usize, Entry)> {
    let start = row.partition_point(|entry| entry.column() < first);
    (start..).zip(row[start..].iter().copied()).take_while(move |(_, entry)| entry.column() < first + count)
}

/// Adds up Σp̂² and Σp̂·p, so that the truth can stay sparse.
struct Tally {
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

/// Picks out the estimates of some pairs.
struct Probe<'a> {
    pairs_by_receiver: &'a Sparse,
    values: Vec<f64>,
}

impl Sink for Probe<'_> {
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]) {
        let start = self.pairs_by_receiver.span(receiver).start;
        for (at, entry) in within(self.pairs_by_receiver.row(receiver), first_sender, probabilities.len()) {
            self.values[start + at] = probabilities[entry.column() - first_sender];
        }
    }
}

impl Estimates {
    /// Runs `estimator` and scores it against the `truth`.
    pub(crate) fn scored(
        estimator: &Estimator,
        view: &View,
        detail: &Detail,
        truth: &Profiles,
        noise: Option<&Noise>,
    ) -> Result<Self> {
        let senders = view.senders();
        let mut tally = Tally {
            listing: detail.listing(senders),
            weights_by_receiver: truth.weights.transposed(),
            squares: vec![0.0; senders],
            products: vec![0.0; senders],
        };
        let diagnostics = estimator.run(view, noise, &mut tally)?;
        let profiles = estimates(tally.listing);
        let score = |(sender, profile): (usize, &Vec<Estimate>)| {
            let guess = profile.first().map(|top| top.receiver as usize);
            let (mut own_squares, mut largest, mut true_probability) = (0.0, 0.0_f64, 0.0);
            for (receiver, p) in truth.of(sender) {
                own_squares += if estimator.receivers.contains(&receiver) { p * p } else { 0.0 };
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

    /// Runs `estimator`, and again without each group of rounds for the standard errors.
    pub(crate) fn jackknifed(estimator: &Estimator, view: &View, detail: &Detail) -> Result<Self> {
        let mut listing = detail.listing(view.senders());
        let diagnostics = estimator.run(view, None, &mut listing)?;
        let mut profiles = estimates(listing);
        let estimator = Estimator {
            self_addressed: estimator.self_addressed.or(Some(!diagnostics.replies)),
            ..estimator.clone()
        };

        let listed = profiles.iter().enumerate();
        let listed =
            listed.flat_map(|(sender, row)| row.iter().map(move |e| (e.receiver as usize, sender, 1.0)));
        let pairs = Sparse::sum(view.receivers(), view.senders(), listed);
        let rounds = view.expected.rows();
        let (groups, runs) = (GROUPS.min(rounds), (GROUPS * RUNS).min(rounds));
        let mut moments = vec![(0.0, 0.0); pairs.entries().len()];
        for group in 0..groups {
            let mut probe = Probe { pairs_by_receiver: &pairs, values: vec![0.0; moments.len()] };
            estimator.run(&view.select(|round| round * runs / rounds % groups != group), None, &mut probe)?;
            for ((mean, squares), value) in moments.iter_mut().zip(probe.values) {
                let change = value - *mean;
                *mean += change / (group + 1) as f64;
                *squares += change * (value - *mean);
            }
        }
        for (sender, profile) in profiles.iter_mut().enumerate() {
            for estimate in profile {
                let receiver = estimate.receiver as usize;
                let at =
                    pairs.span(receiver).start + pairs.row(receiver).partition_point(|e| e.column() < sender);
                estimate.error = Some((moments[at].1 * (groups - 1) as f64 / groups as f64).sqrt());
            }
        }
        Ok(Self { profiles, scores: Vec::new(), diagnostics })
    }

    /// Takes in the result for further receivers.
    pub(crate) fn extend(&mut self, other: Self, detail: &Detail) {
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
