//! The errors of estimates where there is no truth: noise by the jackknife, and bias by a bootstrap.

use std::ops::Range;

use rand::RngExt;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use serde::{Deserialize, Serialize};

use super::algebra::Sparse;
use super::attacks::{Estimator, Evidence};
use super::network::{Channel, Sums};
use super::rounds::Rounds;
use super::scoring::{Detail, Estimate, Estimates, within};
use super::sink::Sink;
use crate::experiment::Attack;
use crate::simulate::flush_pool;
use crate::{Result, Seed};

/// The groups of rounds that the jackknife leaves out in turn.
const GROUPS: usize = 20;

/// The runs of consecutive rounds in a group. Runs keep a burst together; many of them spread a
/// short-lived sender over the groups.
const RUNS: usize = 10;

/// So many errors either way make a 95% interval: Student's t for the jackknife's 19 degrees of freedom.
pub const ERRORS_IN_AN_INTERVAL: f64 = 2.093;

/// The draws of a bootstrap. The bias that they show has a third of the estimate's noise.
const DRAWS: usize = 10;

/// The group of the jackknife that holds the `index`-th of `count` rounds.
fn group_of(index: usize, count: usize) -> usize {
    index * (GROUPS * RUNS).min(count) / count % GROUPS
}

/// The listed estimates of one run.
struct Replicate {
    pairs_by_receiver: Sparse,
    values: Vec<f64>,
}

impl Sink for Replicate {
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]) {
        let start = self.pairs_by_receiver.span(receiver).start;
        for (at, entry) in within(self.pairs_by_receiver.row(receiver), first_sender, probabilities.len()) {
            self.values[start + at] = probabilities[entry.column() - first_sender];
        }
    }
}

/// For each listed estimate in turn, its mean and its sum of squared deviations over runs of its attack.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    runs: usize,
    list: Vec<(f64, f64)>,
}

impl Moments {
    /// Has `run` put its estimates for each of the `runs`, and follows those that `profiles` list.
    fn of(
        profiles: &[Vec<Estimate>],
        receivers: usize,
        runs: Range<usize>,
        mut run: impl FnMut(usize, &mut Replicate) -> Result<()>,
    ) -> Result<Self> {
        let listed = || {
            let rows = profiles.iter().enumerate();
            rows.flat_map(|(sender, row)| row.iter().map(move |own| (own.receiver as usize, sender, 1.0)))
        };
        let pairs = Sparse::sum(receivers, profiles.len(), listed());
        let place = |(receiver, sender, _)| {
            pairs.span(receiver).start + pairs.row(receiver).partition_point(|own| own.column() < sender)
        };
        let (places, values): (Vec<_>, _) = (listed().map(place).collect(), vec![0.0; pairs.entries().len()]);
        let (mut replicate, mut all) = (Replicate { pairs_by_receiver: pairs, values }, Self::default());
        for index in runs {
            replicate.values.fill(0.0);
            run(index, &mut replicate)?;
            all.add(Self { runs: 1, list: places.iter().map(|&at| (replicate.values[at], 0.0)).collect() });
        }
        Ok(all)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs == 0
    }

    /// Whether these, which came from a peer, are those of `reruns` on `profiles`.
    pub(crate) fn fit(&self, reruns: &Reruns, profiles: &[Vec<Estimate>]) -> bool {
        self.runs == reruns.runs.len() && self.list.len() == profiles.iter().map(Vec::len).sum::<usize>()
    }

    /// Adds those of further runs.
    pub(crate) fn add(&mut self, other: Self) {
        self.list.resize(other.list.len(), (0.0, 0.0));
        let (earlier, share) = (self.runs as f64, other.runs as f64 / (self.runs + other.runs) as f64);
        for ((mean, squares), (own_mean, own_squares)) in self.list.iter_mut().zip(other.list) {
            let change = own_mean - *mean;
            *mean += change * share;
            *squares += own_squares + change * change * earlier * share;
        }
        self.runs += other.runs;
    }

    /// Gives each estimate its standard error, if each run left out one group.
    pub(crate) fn set_jackknife_errors(&self, profiles: &mut [Vec<Estimate>]) {
        let runs = self.runs as f64;
        for (estimate, (_, squares)) in profiles.iter_mut().flatten().zip(&self.list) {
            estimate.error = Some((squares * (runs - 1.0) / runs).sqrt());
        }
    }

    /// `profiles` without the bias that these runs show on traffic drawn from them.
    pub(crate) fn corrected(&self, profiles: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let mut corrected = profiles.to_vec();
        for (estimate, (mean, _)) in corrected.iter_mut().flatten().zip(&self.list) {
            estimate.probability = (2.0 * estimate.probability - mean).max(0.0);
        }
        for profile in &mut corrected {
            let total = profile.iter().map(|estimate| estimate.probability).sum::<f64>().max(1.0);
            profile.iter_mut().for_each(|estimate| estimate.probability /= total);
        }
        corrected
    }

    /// Widens each error for the bias that these runs show on traffic drawn from the `corrected` profiles.
    pub(crate) fn allow_for_bias(&self, profiles: &mut [Vec<Estimate>], corrected: &[Vec<Estimate>]) {
        let biases = corrected.iter().flatten().zip(&self.list).map(|(truth, own)| own.0 - truth.probability);
        for (estimate, bias) in profiles.iter_mut().flatten().zip(biases) {
            estimate.error = estimate.error.map(|noise| noise + bias.abs() / ERRORS_IN_AN_INTERVAL);
        }
    }
}

/// What an attack is run on again. One that flattens profiles shows less bias on its own flat estimates than on the
/// truth, so a second bootstrap draws from estimates that the first has corrected.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Resampling {
    Jackknife,
    FirstBootstrap,
    SecondBootstrap,
}

/// Some runs of an attack on all the rounds of one mix.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reruns {
    estimator: Estimator,
    pub(crate) resampling: Resampling,
    runs: Range<usize>,
}

impl Reruns {
    /// Those that `estimator` needs on so many `rounds`, with at most so many in a `batch`.
    pub(crate) fn all(
        estimator: &Estimator,
        resampling: Resampling,
        rounds: usize,
        batch: usize,
    ) -> impl Iterator<Item = Self> {
        let runs = match (resampling, estimator.attack) {
            (Resampling::Jackknife, _) => GROUPS.min(rounds),
            (_, Attack::Em | Attack::Constrained) => DRAWS,
            _ => 0,
        };
        let batch = batch.clamp(1, GROUPS);
        let batches = (0..runs).step_by(batch).map(move |first| first..runs.min(first + batch));
        batches.map(move |runs| Self { estimator: estimator.clone(), resampling, runs })
    }

    /// Follows what `profiles` list. A bootstrap also draws from them. None if they do not fit the `rounds`.
    pub(crate) fn compute(&self, rounds: &Rounds, profiles: &[Vec<Estimate>]) -> Option<Result<Moments>> {
        let (Self { estimator, resampling, runs }, count) = (self, rounds.count());
        let view = rounds.view(count);
        let fits = profiles.len() == view.senders()
            && profiles.iter().flatten().all(|own| (own.receiver as usize) < view.receivers())
            && estimator.receivers.end <= view.receivers()
            && runs.end <= GROUPS;
        let addresser = Addresser { profiles, background: WeightedIndex::new(view.background()).ok() };
        let drawn = |name: &str, draw: usize| {
            let received = redraw(rounds, &addresser, Seed::new(0).child(name, draw as u64));
            Rounds { received, ..rounds.clone() }.view(count)
        };
        let run = |index: usize, sink: &mut Replicate| {
            let view = match resampling {
                Resampling::Jackknife => view.select(|round| group_of(round, count) != index),
                Resampling::FirstBootstrap => drawn("first bootstrap", index),
                Resampling::SecondBootstrap => drawn("second bootstrap", index),
            };
            estimator.run(&view, None, sink).map(drop)
        };
        fits.then(|| Moments::of(profiles, view.receivers(), runs.clone(), run))
    }
}

/// Runs `estimator` on all outputs of `channel`, whose sums are `all`. The attacks that are linear give each
/// estimate a standard error. No bootstrap shows the bias of the others here, so they give none.
pub(crate) fn estimate_through(
    channel: &Channel,
    (all, empty): (&Sums, &Sums),
    evidence: &Evidence<'_>,
    estimator: &Estimator,
    detail: &Detail,
) -> Result<Estimates> {
    let mut estimates = Estimates::listed(channel.senders, detail, |sink| evidence.attack(estimator, sink))?;
    let count = channel.outputs.len();
    if !matches!(estimator.attack, Attack::Em | Attack::Constrained) && count >= GROUPS * RUNS {
        let jackknife = Moments::of(&estimates.profiles, channel.receivers, 0..GROUPS, |group, sink| {
            let (mut left_out, mut rest) = (empty.clone(), all.clone());
            let border = |run: usize| count * run / (GROUPS * RUNS);
            (group..GROUPS * RUNS)
                .step_by(GROUPS)
                .for_each(|run| left_out.count(channel, border(run)..border(run + 1), 0.0));
            rest.remove(&left_out);
            Evidence::new(&rest, evidence.cover, None).attack(estimator, sink).map(drop)
        })?;
        jackknife.set_jackknife_errors(&mut estimates.profiles);
    }
    Ok(estimates)
}

/// Draws receivers from estimated profiles. What a profile does not list goes to the background.
struct Addresser<'a> {
    profiles: &'a [Vec<Estimate>],
    background: Option<WeightedIndex<f64>>,
}

impl Addresser<'_> {
    fn draw(&self, sender: usize, rng: &mut impl RngExt) -> usize {
        let mut point: f64 = rng.random();
        let listed = self.profiles[sender].iter().find(|estimate| {
            point -= estimate.probability;
            point < 0.0
        });
        let anyone = || self.background.as_ref().map_or(0, |background| background.sample(rng));
        listed.map_or_else(anyone, |estimate| estimate.receiver as usize)
    }
}

/// Receipts that the same sends could have given, if the estimated profiles were true.
fn redraw(rounds: &Rounds, addresser: &Addresser<'_>, seed: Seed) -> Sparse {
    let mut rng = seed.rng();
    let (mut receipts, mut held) = (Vec::new(), Vec::new());
    for (round, row) in (0_u32..).zip(rounds.sent.iter()) {
        for entry in row {
            let count = (entry.value() + rng.random::<f64>()) as u64;
            held.extend((0..count).map(|_| addresser.draw(entry.column(), &mut rng) as u32));
        }
        let left = if rounds.leave < 1.0 {
            flush_pool(&mut held, rounds.leave, &mut rng)
        } else {
            std::mem::take(&mut held)
        };
        receipts.extend(left.into_iter().map(|receiver| (round, receiver)));
    }
    let cells = receipts.iter().map(|&(round, receiver)| (round as usize, receiver as usize, 1.0));
    Sparse::sum(rounds.count(), rounds.received.columns(), cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_of_any_size_add_up_to_the_mean_and_the_squares_of_all_runs() {
        let mut rng = Seed::new(1).rng();
        let values: Vec<f64> = (0..GROUPS).map(|_| rng.random()).collect();
        let mean = values.iter().sum::<f64>() / GROUPS as f64;
        let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
        let profiles = [vec![Estimate { receiver: 1, probability: mean, error: None }]];
        for batch in [1, 3, GROUPS] {
            let mut all = Moments::default();
            for first in (0..GROUPS).step_by(batch) {
                let run = |index: usize, sink: &mut Replicate| {
                    sink.put(1, 0, &values[index..=index]);
                    Ok(())
                };
                all.add(Moments::of(&profiles, 2, first..GROUPS.min(first + batch), run).unwrap());
            }
            assert!((all.list[0].0 - mean).abs() < 1e-12 && (all.list[0].1 - squares).abs() < 1e-12);
        }
    }
}
