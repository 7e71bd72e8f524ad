//! The errors of estimates where there is no truth: noise by the jackknife, and bias by a bootstrap.

use rand::RngExt;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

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

/// The mean and the sum of squared deviations of each listed estimate, over runs of its attack.
struct Replicates {
    pairs_by_receiver: Sparse,
    values: Vec<f64>,
    moments: Vec<(f64, f64)>,
    runs: f64,
}

impl Sink for Replicates {
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]) {
        let start = self.pairs_by_receiver.span(receiver).start;
        for (at, entry) in within(self.pairs_by_receiver.row(receiver), first_sender, probabilities.len()) {
            self.values[start + at] = probabilities[entry.column() - first_sender];
        }
    }
}

impl Replicates {
    /// Has `run` put its estimates `runs` times, and follows those that `profiles` list.
    fn of(
        profiles: &[Vec<Estimate>],
        receivers: usize,
        runs: usize,
        mut run: impl FnMut(usize, &mut Self) -> Result<()>,
    ) -> Result<Self> {
        let listed = profiles.iter().enumerate();
        let listed =
            listed.flat_map(|(sender, row)| row.iter().map(move |e| (e.receiver as usize, sender, 1.0)));
        let pairs_by_receiver = Sparse::sum(receivers, profiles.len(), listed);
        let pairs = pairs_by_receiver.entries().len();
        let mut all =
            Self { pairs_by_receiver, values: vec![0.0; pairs], moments: vec![(0.0, 0.0); pairs], runs: 0.0 };
        for index in 0..runs {
            run(index, &mut all)?;
            all.runs += 1.0;
            for ((mean, squares), value) in all.moments.iter_mut().zip(&mut all.values) {
                let change = *value - *mean;
                *mean += change / all.runs;
                *squares += change * (std::mem::take(value) - *mean);
            }
        }
        Ok(all)
    }

    fn moments(&self, sender: usize, estimate: &Estimate) -> (f64, f64) {
        let (pairs, receiver) = (&self.pairs_by_receiver, estimate.receiver as usize);
        self.moments
            [pairs.span(receiver).start + pairs.row(receiver).partition_point(|e| e.column() < sender)]
    }

    /// Gives each estimate its standard error, if each run left out one group.
    fn set_jackknife_errors(&self, profiles: &mut [Vec<Estimate>]) {
        for (sender, profile) in profiles.iter_mut().enumerate() {
            for estimate in profile {
                let (_, squares) = self.moments(sender, estimate);
                estimate.error = Some((squares * (self.runs - 1.0) / self.runs).sqrt());
            }
        }
    }

    /// `profiles` without the bias that these runs show on traffic drawn from them.
    fn corrected(&self, profiles: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let mut corrected = profiles.to_vec();
        for (sender, profile) in corrected.iter_mut().enumerate() {
            profile
                .iter_mut()
                .for_each(|e| e.probability = (2.0 * e.probability - self.moments(sender, e).0).max(0.0));
            let total = profile.iter().map(|estimate| estimate.probability).sum::<f64>().max(1.0);
            profile.iter_mut().for_each(|estimate| estimate.probability /= total);
        }
        corrected
    }
}

/// Widens each error for the bias of the attack, which `rerun` makes on traffic drawn from given profiles.
///
/// An attack that flattens profiles shows less bias on its own flat estimates than on the truth, so a
/// second bootstrap draws from estimates that the first has corrected.
fn allow_for_bias(
    profiles: &mut [Vec<Estimate>],
    background: &[f64],
    rerun: impl Fn(&Addresser<'_>, Seed, &mut Replicates) -> Result<()>,
) -> Result<()> {
    let bootstrap = |truth: &[Vec<Estimate>], name: &str| {
        let addresser = Addresser { profiles: truth, background: WeightedIndex::new(background).ok() };
        Replicates::of(truth, background.len(), DRAWS, |draw, sink| {
            rerun(&addresser, Seed::new(0).child(name, draw as u64), sink)
        })
    };
    let corrected = bootstrap(profiles, "first bootstrap")?.corrected(profiles);
    let runs = bootstrap(&corrected, "second bootstrap")?;
    for (sender, (profile, truths)) in profiles.iter_mut().zip(&corrected).enumerate() {
        for (estimate, truth) in profile.iter_mut().zip(truths) {
            let bias = (runs.moments(sender, truth).0 - truth.probability).abs();
            estimate.error = estimate.error.map(|noise| noise + bias / ERRORS_IN_AN_INTERVAL);
        }
    }
    Ok(())
}

/// Runs `estimator` on all `rounds`, and gives each estimate an error.
pub(crate) fn estimate(estimator: &Estimator, rounds: &Rounds, detail: &Detail) -> Result<Estimates> {
    let view = rounds.view(rounds.count());
    let (count, receivers) = (rounds.count(), view.receivers());
    let mut estimates = Estimates::listed(view.senders(), detail, |sink| estimator.run(&view, None, sink))?;
    let profiles = &mut estimates.profiles;
    let jackknife = Replicates::of(profiles, receivers, GROUPS.min(count), |group, sink| {
        estimator.run(&view.select(|round| group_of(round, count) != group), None, sink).map(drop)
    })?;
    jackknife.set_jackknife_errors(profiles);
    if matches!(estimator.attack, Attack::Em | Attack::Constrained) {
        allow_for_bias(profiles, &view.background(), |addresser, seed, sink| {
            let received = redraw(rounds, addresser, seed);
            estimator.run(&Rounds { received, ..rounds.clone() }.view(count), None, sink).map(drop)
        })?;
    }
    Ok(estimates)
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
        let jackknife = Replicates::of(&estimates.profiles, channel.receivers, GROUPS, |group, sink| {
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
