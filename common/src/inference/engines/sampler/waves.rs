//! Deciding, on complete waves of chains, whether and how long to go on.

use super::errors::Errors;
use super::monitor::Series;
use super::regrowth::Regrowth;
use super::turns::Efforts;
use super::{Report, Stretch};
use crate::experiment::Sampler;
use crate::inference::Convergence;
use crate::inference::engines::work::Job;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::Tally;
use crate::inference::problem::Problem;
use crate::task::{Blob, Task};
use crate::{Error, Result, Seed};

/// Chains agree below this R-hat, at which each is about 20 autocorrelation times long.
const RHAT: f64 = 1.05;
/// The swaps of a task beyond which a chain is forked, so that more workers can share a wave.
const TASK_STEPS: u64 = 200_000_000;
const MAX_FORKS: u64 = 64;

pub(crate) struct Waves {
    seed: Seed,
    precision: f64,
    chains: usize,
    /// The most sweeps of a chain.
    budget: u64,
    /// The most steps of a chain while chains disagree. None if the user set the budget.
    patience: Option<u64>,
    spent: u64,
    wave: u64,
    /// The current wave, but for its seeds.
    stretch: Stretch,
    efforts: Efforts,
    forks: u64,
    /// Where each chain stands.
    positions: Vec<Blob>,
    current: Series,
    /// The longest wave in the tally, its length and its R-hat.
    judged: (Series, u64, Option<f64>),
    /// The errors after the last wave, and the samples that they came from.
    errors: (Errors, u64),
    /// The excess of the errors when the samples last quadrupled, and those samples.
    milestone: (f64, u64),
    converged: bool,
}

impl Waves {
    pub(crate) fn new(problem: &Problem, sampler: &Sampler, seed: Seed) -> Self {
        let (steps, precision) = (steps(problem), sampler.precision());
        let scale = (0.005 / precision) * (0.005 / precision);
        let budget = sampler.max_sweeps.unwrap_or((1e6 * scale.max(1.0)) as u64);
        let patience = sampler.max_sweeps.is_none().then_some((2e8 * scale.min(1.0)) as u64);
        let sweeps = ((5e4 * scale) as u64 / steps)
            .clamp(if rigidity(problem) == [false; 2] { 64 } else { 256 }, 512)
            .min(budget * 3 / 4);
        let [singles, pairs] = rigidity(problem);
        let effort =
            |rigid, share: f64| if rigid { share * steps as f64 } else { (steps as f64 / 512.0).max(1.0) };
        let excursion_steps = [effort(singles, 2.0), effort(pairs, 0.3)];
        Self {
            seed,
            precision,
            chains: sampler.chains.map_or(GROUPS, |chains| chains as usize),
            budget: budget
                .min(countable(problem) / sampler.chains.map_or(1, |n| u64::from(n) / GROUPS as u64)),
            patience,
            spent: 0,
            wave: 0,
            stretch: Stretch { seed, burn_in: sweeps / 3, sweeps, excursion_steps, windows: Vec::new() },
            efforts: Efforts::default(),
            forks: 1,
            positions: Vec::new(),
            current: Series::default(),
            judged: Default::default(),
            errors: Default::default(),
            milestone: (0.0, 0),
            converged: false,
        }
    }

    /// The next wave, or none. Counts from chains that disagreed are dropped as burn-in.
    pub(crate) fn next(&mut self, problem: &Problem, blob: &Blob, tally: &mut Tally) -> Result<Vec<Task>> {
        if self.wave > 0 && !self.go_on(problem, tally) {
            return Ok(Vec::new());
        }
        self.wave += 1;
        self.spent += self.stretch.burn_in + self.stretch.sweeps * self.forks;
        self.current = Series { chains: Vec::new(), stride: self.stretch.stride() };
        let positions = std::mem::take(&mut self.positions);
        let efforts = (!self.efforts.is_empty()).then(|| Blob::of(&self.efforts)).transpose()?;
        let tasks = (0..self.chains * self.forks as usize).map(|index| {
            let seed = self.seed.child("wave", self.wave).child("chain", index as u64);
            let inputs =
                std::iter::once(blob).chain(positions.get(index % self.chains)).chain(&efforts).cloned();
            Job::Chain(Stretch { seed, ..self.stretch.clone() }).task(inputs.collect())
        });
        tasks.collect()
    }

    /// Folds in the report of the task at `index`. Forks of a chain share its group, so that their
    /// common start cannot make the errors look small.
    pub(crate) fn absorb(
        &mut self,
        problem: &Problem,
        tally: &mut Tally,
        index: usize,
        report: Report,
    ) -> Result<()> {
        if report.draws.len() as u64 != self.stretch.sweeps.div_ceil(self.stretch.stride()) {
            return Err(Error::Malformed("a chain reports the wrong number of draws".into()));
        }
        tally.add(problem, index % GROUPS, &report.counts)?;
        if index < self.chains {
            self.positions.push(Blob::of(&report.position)?);
            self.current.chains.push(report.draws);
        }
        Ok(())
    }

    /// Judges the wave that has ended, and plans another if one is needed and allowed.
    fn go_on(&mut self, problem: &Problem, tally: &mut Tally) -> bool {
        let agree = self.judge(problem, tally);
        let excess = self.errors.0.excess(self.precision);
        self.converged = agree && excess <= 1.0;
        if self.converged {
            return false;
        }
        let regrowth = Regrowth::new(problem, &self.efforts).map(|regrowth| regrowth.cost());
        if regrowth.is_some() {
            self.efforts.raise(problem, &self.errors.0, self.errors.1);
        }
        // A step of an excursion costs about four of a sweep, and one of regrowth a quarter.
        let excursions = self.stretch.excursion_steps.iter().sum::<f64>() as u64;
        let cost = steps(problem) + 4 * excursions + regrowth.unwrap_or(0) / 4;
        if agree { self.lengthen(problem, excess, cost) } else { self.start_over(problem, tally, cost) }
    }

    /// Whether the chains agree.
    fn judge(&mut self, problem: &Problem, tally: &Tally) -> bool {
        if self.stretch.sweeps >= self.judged.1 {
            let rhat = self.current.rhat();
            self.judged = (std::mem::take(&mut self.current), self.stretch.sweeps, rhat);
        }
        let samples = tally.samples.iter().sum::<u64>();
        self.errors = (Errors::of(problem, tally, self.precision), samples);
        // Chains stuck apart in one corner of a large trace barely raise R-hat. But four times the samples
        // should halve the error, and theirs stays.
        let (excess, mut stalled) = (self.errors.0.excess(self.precision), false);
        if samples >= 4 * self.milestone.1 {
            let (before, samples_before) = std::mem::replace(&mut self.milestone, (excess, samples));
            stalled = samples_before > 0 && excess > f64::max(1.0, 0.85 * before);
        }
        self.judged.1 >= 16 && self.judged.2.is_none_or(|rhat| rhat <= RHAT) && !stalled
    }

    /// Plans more of the same for chains whose errors are `excess` times too large, if the budget allows.
    fn lengthen(&mut self, problem: &Problem, excess: f64, cost: u64) -> bool {
        let left = self.budget.saturating_sub(self.spent);
        let counted = (self.errors.1 / self.chains as u64) as f64;
        let needed = counted * (1.1 * excess * excess - 1.0);
        if left < 8 || (self.patience.is_some() && needed > 2.0 * left as f64) {
            return false;
        }
        let windows =
            if rigidity(problem) == [false; 2] { Vec::new() } else { self.errors.0.windows.clone() };
        // Windows and efforts make the errors fall faster than the forecast says.
        let growth = if windows.is_empty() && self.efforts.is_empty() { 7.0 } else { 1.5 };
        let wanted = (needed.clamp(0.25 * counted, growth * counted) as u64).clamp(8, left);
        self.forks = (wanted / (TASK_STEPS / cost).max(self.judged.1)).clamp(1, MAX_FORKS);
        let sweeps = wanted / self.forks;
        let burn_in = if windows == self.stretch.windows { 0 } else { sweeps / 16 + 8 };
        self.stretch = Stretch { burn_in, sweeps, windows, ..self.stretch };
        true
    }

    /// Drops the samples so far and plans a longer wave with more excursions, if patience allows.
    fn start_over(&mut self, problem: &Problem, tally: &mut Tally, cost: u64) -> bool {
        let patience = self.patience.map_or(u64::MAX, |steps| (steps / cost).max(2_000));
        let left = self.budget.min(patience).saturating_sub(self.spent);
        if left < 2 * self.judged.1 {
            return false;
        }
        let sweeps = (3 * self.judged.1).min(left * 7 / 8);
        let most = 0.5 * steps(problem) as f64;
        let excursion_steps = self.stretch.excursion_steps.map(|now| (2.0 * now).min(now.max(most)));
        self.stretch =
            Stretch { burn_in: sweeps / 8, sweeps, excursion_steps, windows: Vec::new(), ..self.stretch };
        (self.forks, self.errors.1, self.milestone.1, *tally) = (1, 0, 0, Tally::default());
        true
    }

    /// The evidence on `tally`. None if some group has no samples yet.
    pub(crate) fn convergence(&self, problem: &Problem, tally: &Tally) -> Option<Convergence> {
        let samples = tally.samples.iter().sum::<u64>();
        if tally.samples.contains(&0) {
            return None;
        }
        let errors = if samples == self.errors.1 {
            self.errors.0.clone()
        } else {
            Errors::of(problem, tally, self.precision)
        };
        Some(Convergence {
            converged: self.converged,
            chains: self.chains as u32,
            samples,
            precision: Some(self.precision),
            ..evidence(&self.judged.0, self.judged.2, errors)
        })
    }
}

/// What `series` and `errors` show, for one chain that has not converged.
pub(crate) fn evidence(series: &Series, rhat: Option<f64>, errors: Errors) -> Convergence {
    Convergence {
        converged: false,
        chains: 1,
        samples: 0,
        precision: None,
        largest_error: errors.largest,
        total_variation: errors.total_variation,
        rhat,
        ess: series.ess(),
        independent_after: series.independent_after(),
        traces: series.traces(),
    }
}

/// The swaps in a sweep.
fn steps(problem: &Problem) -> u64 {
    problem.graph.departures.len().max(1) as u64
}

/// The most samples of a group that cannot overflow its counts.
fn countable(problem: &Problem) -> u64 {
    let classes = (0..problem.inputs.len()).map(|class| problem.inputs.members(class).len());
    let senders = (0..problem.senders()).filter(|&sender| problem.scope.joint[sender as usize]);
    let most = classes.chain(senders.map(|sender| problem.messages_of(sender).len())).max();
    u64::from(u32::MAX) / most.unwrap_or(1) as u64
}

/// Whether swaps between valid states are likely to get stuck on what senders know and whom they write
/// to, and whether on the lengths of routes.
fn rigidity(problem: &Problem) -> [bool; 2] {
    let weights = &problem.weights;
    let gapless = |exactly: &[f64]| exactly.iter().skip(1).is_sorted_by_key(|&p| p == 0.0);
    [
        weights.profiles.iter().any(|profile| profile.floor == 0.0) || weights.routes.len() > 1,
        weights.free && weights.routes.iter().any(|routes| !gapless(&routes.lengths.exactly)),
    ]
}
