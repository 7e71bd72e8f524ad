//! Planning waves of stretches, one or more for each chain, until the stopping rule is met.

use super::moves::regrowth::{Regrowth, Visits};
use super::stopping::{Evidence, Series};
use super::stretch::{Report, Stretch};
use super::tuning::excursion::{RAISED_EFFORT, RIGID_EFFORT, TOKEN_EFFORT};
use super::tuning::{start, stopping, waves};
use crate::experiment::Sampler;
use crate::inference::Convergence;
use crate::inference::engines::work::Job;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::Tally;
use crate::inference::problem::Problem;
use crate::task::{Blob, Task};
use crate::{Error, Result, Seed};

pub(crate) struct Waves {
    seed: Seed,
    precision: f64,
    chains: usize,
    /// The most sweeps of a chain.
    budget: u64,
    /// The most swaps of a chain while chains disagree. None if the user set the budget.
    patience: Option<u64>,
    /// The sweeps of a chain so far.
    spent: u64,
    wave: u64,
    /// The current wave, but for its seeds.
    stretch: Stretch,
    visits: Visits,
    forks: u64,
    /// Where each chain stands, once it has a start.
    positions: Vec<Option<Blob>>,
    /// The chain of each task of the current wave.
    running: Vec<usize>,
    /// The searches for a start that each chain has made.
    attempts: Vec<u32>,
    current: Series,
    evidence: Evidence,
}

impl Waves {
    pub(crate) fn new(problem: &Problem, sampler: &Sampler, seed: Seed) -> Self {
        let (swaps, precision, rigidity) = (swaps(problem), sampler.precision(), Rigidity::of(problem));
        let scale = (stopping::USUAL_PRECISION / precision) * (stopping::USUAL_PRECISION / precision);
        let budget = sampler.max_sweeps.unwrap_or((stopping::MAX_SWEEPS * scale.max(1.0)) as u64);
        let patience =
            sampler.max_sweeps.is_none().then_some((stopping::PATIENCE_SWAPS * scale.min(1.0)) as u64);
        let [fewest, most] = waves::FIRST_SWEEPS;
        let sweeps = ((waves::FIRST_SWAPS * scale) as u64 / swaps)
            .clamp(if rigidity.any() { waves::FIRST_RIGID_SWEEPS } else { fewest }, most)
            .min(budget * waves::PER_BURN_IN_AT_START / (waves::PER_BURN_IN_AT_START + 1));
        let steps = |rigid, effort: f64| {
            if rigid { effort * swaps as f64 } else { (TOKEN_EFFORT * swaps as f64).max(1.0) }
        };
        let excursion_steps =
            [steps(rigidity.senders, RIGID_EFFORT[0]), steps(rigidity.lengths, RIGID_EFFORT[1])];
        let burn_in = sweeps / waves::PER_BURN_IN_AT_START;
        let chains = sampler.chains.map_or(GROUPS, |chains| chains as usize);
        Self {
            seed,
            precision,
            chains,
            budget: budget
                .min(countable(problem) / sampler.chains.map_or(1, |n| u64::from(n) / GROUPS as u64)),
            patience,
            spent: 0,
            wave: 0,
            stretch: Stretch { seed, attempts: 0, burn_in, sweeps, excursion_steps, windows: Vec::new() },
            visits: Visits::default(),
            forks: 1,
            positions: vec![None; chains],
            running: Vec::new(),
            attempts: vec![0; chains],
            current: Series::default(),
            evidence: Evidence::default(),
        }
    }

    /// The next wave, or none. Counts from chains that disagreed are dropped as burn-in.
    pub(crate) fn next(&mut self, problem: &Problem, blob: &Blob, tally: &mut Tally) -> Result<Vec<Task>> {
        if self.wave > 0 && !self.has_started() {
            self.running = self.seekers();
        } else if self.wave == 0 || self.go_on(problem, tally) {
            self.spent += self.stretch.burn_in + self.stretch.sweeps * self.forks;
            self.current = Series { chains: Vec::new(), stride: self.stretch.stride() };
            self.running = (0..self.chains).cycle().take(self.chains * self.forks as usize).collect();
        } else {
            return Ok(Vec::new());
        }
        self.wave += 1;
        let visits = (!self.visits.is_empty()).then(|| Blob::of(&self.visits)).transpose()?;
        let tasks = (0..).zip(&self.running).map(|(index, &chain)| {
            let seed = self.seed.child("wave", self.wave).child("chain", index);
            let inputs = std::iter::once(blob).chain(&self.positions[chain]).chain(&visits).cloned();
            Stretch { seed, attempts: self.attempts[chain], ..self.stretch.clone() }.task(inputs.collect())
        });
        tasks.collect()
    }

    /// Whether every chain has found a start.
    pub(crate) fn has_started(&self) -> bool {
        self.positions.iter().all(Option::is_some)
    }

    /// The chains that are to seek a start once more. Each needs its own, or they could agree by being stuck together.
    fn seekers(&self) -> Vec<usize> {
        let is_possible = self.positions.iter().any(Option::is_some);
        let (chains, attempts) = if is_possible {
            (self.chains, start::ATTEMPTS)
        } else {
            (start::SEEKERS, start::BLIND_ATTEMPTS)
        };
        (0..chains)
            .filter(|&chain| self.positions[chain].is_none() && self.attempts[chain] <= attempts)
            .collect()
    }

    /// Folds in the report of the task at `index`. Forks of a chain share its group, so that their
    /// common start cannot make the errors look small.
    pub(crate) fn absorb(
        &mut self,
        problem: &Problem,
        tally: &mut Tally,
        index: usize,
        report: Option<Report>,
    ) -> Result<()> {
        let chain =
            *self.running.get(index).ok_or_else(|| Error::Malformed("an answer has no task".into()))?;
        let Some(report) = report else {
            self.attempts[chain] += 1;
            return Ok(());
        };
        if report.draws.len() as u64 != self.stretch.sweeps.div_ceil(self.stretch.stride()) {
            return Err(Error::Malformed("a chain reports the wrong number of draws".into()));
        }
        tally.add(problem, chain % GROUPS, &report.counts)?;
        if index < self.chains {
            self.positions[chain] = Some(Blob::of(&report.position)?);
            self.current.chains.push(report.draws);
        }
        Ok(())
    }

    /// Judges the wave that has ended, and plans another if one is needed and allowed.
    fn go_on(&mut self, problem: &Problem, tally: &mut Tally) -> bool {
        let wave = std::mem::take(&mut self.current);
        self.evidence.update(problem, tally, wave, self.stretch.sweeps, self.precision);
        let Evidence { errors, samples, agree, converged, .. } = &self.evidence;
        if *converged {
            return false;
        }
        let regrowth = Regrowth::new(problem, &self.visits).map(|regrowth| regrowth.cost());
        if regrowth.is_some() {
            self.visits.raise(problem, &errors.missed, errors.largest, *samples);
        }
        let excursions = self.stretch.excursion_steps.iter().sum::<f64>() as u64;
        let cost = swaps(problem)
            + excursions * waves::SWAPS_PER_EXCURSION_STEP
            + regrowth.unwrap_or(0) / waves::REGROWTH_STEPS_PER_SWAP;
        if *agree { self.lengthen(problem, cost) } else { self.restart(problem, tally, cost) }
    }

    /// Plans more of the same, if the budget allows. A sweep costs as much as `cost` swaps.
    fn lengthen(&mut self, problem: &Problem, cost: u64) -> bool {
        let Evidence { errors, samples, longest_sweeps, .. } = &self.evidence;
        let (left, excess) = (self.budget.saturating_sub(self.spent), errors.excess(self.precision));
        let counted = (samples / self.chains as u64) as f64;
        let needed = counted * (waves::OVERSHOOT * excess * excess - 1.0);
        if left < waves::FEWEST_SWEEPS
            || (self.patience.is_some() && needed > stopping::HOPELESS * left as f64)
        {
            return false;
        }
        let windows = if Rigidity::of(problem).any() { errors.windows.clone() } else { Vec::new() };
        let is_aimed = !(windows.is_empty() && self.visits.is_empty());
        let growth = if is_aimed { waves::MOST_AIMED_GROWTH } else { waves::MOST_GROWTH };
        let wanted = needed.clamp(waves::LEAST_GROWTH * counted, growth * counted) as u64;
        let wanted = wanted.clamp(waves::FEWEST_SWEEPS, left);
        self.forks = (wanted / (waves::TASK_SWAPS / cost).max(*longest_sweeps)).clamp(1, waves::MAX_FORKS);
        let sweeps = wanted / self.forks;
        let settling = sweeps / waves::PER_BURN_IN_IN_WINDOWS + waves::FEWEST_SWEEPS;
        let burn_in = if windows == self.stretch.windows { 0 } else { settling };
        self.stretch = Stretch { burn_in, sweeps, windows, ..self.stretch };
        true
    }

    /// Drops the samples so far and plans a longer wave with more excursions, if patience allows.
    fn restart(&mut self, problem: &Problem, tally: &mut Tally, cost: u64) -> bool {
        let patience = self.patience.map_or(u64::MAX, |swaps| (swaps / cost).max(stopping::PATIENCE_SWEEPS));
        let (left, longest) =
            (self.budget.min(patience).saturating_sub(self.spent), self.evidence.longest_sweeps);
        if left < 2 * longest {
            return false;
        }
        let per_burn_in = waves::PER_BURN_IN_AT_RESTART;
        let sweeps = (waves::RESTART_GROWTH * longest).min(left * (per_burn_in - 1) / per_burn_in);
        let most = RAISED_EFFORT * swaps(problem) as f64;
        let excursion_steps = self.stretch.excursion_steps.map(|now| (2.0 * now).min(now.max(most)));
        self.stretch = Stretch {
            burn_in: sweeps / per_burn_in,
            sweeps,
            excursion_steps,
            windows: Vec::new(),
            ..self.stretch
        };
        self.evidence.forget_samples();
        (self.forks, *tally) = (1, Tally::default());
        true
    }

    /// The evidence on `tally`. None if some group has no samples yet.
    pub(crate) fn convergence(&self, problem: &Problem, tally: &Tally) -> Option<Convergence> {
        (!tally.samples.contains(&0)).then(|| Convergence {
            chains: self.chains as u32,
            ..self.evidence.convergence(problem, tally, self.precision)
        })
    }
}

/// The swaps in a sweep.
fn swaps(problem: &Problem) -> u64 {
    problem.graph.departures.len().max(1) as u64
}

/// The most samples of a group that cannot overflow its counts.
fn countable(problem: &Problem) -> u64 {
    let classes = (0..problem.inputs.len()).map(|class| problem.inputs.members(class).len());
    let senders = (0..problem.senders()).filter(|&sender| problem.scope.joint[sender as usize]);
    let most = classes.chain(senders.map(|sender| problem.messages_of(sender).len())).max();
    u64::from(u32::MAX) / most.unwrap_or(1) as u64
}

/// What swaps between valid states are likely to get stuck on.
#[derive(Clone, Copy)]
struct Rigidity {
    /// The mixes that senders know, and whom they write to.
    senders: bool,
    /// The lengths of routes.
    lengths: bool,
}

impl Rigidity {
    fn of(problem: &Problem) -> Self {
        let weights = &problem.weights;
        let gapless = |exactly: &[f64]| exactly.iter().skip(1).is_sorted_by_key(|&p| p == 0.0);
        Self {
            senders: weights.profiles.iter().any(|profile| profile.floor == 0.0) || weights.routes.len() > 1,
            lengths: weights.free && weights.routes.iter().any(|routes| !gapless(&routes.lengths.exactly)),
        }
    }

    fn any(self) -> bool {
        self.senders || self.lengths
    }
}
