//! Planning waves of stretches, one or more for each chain, until the stopping rule is met.

use tracing::warn;

use super::moves::regrowth::{Regrowth, Visits};
use super::start::Search;
use super::state::cost;
use super::stopping::{Evidence, Series};
use super::stretch::{Position, Report, Stretch};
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
    /// Where each chain stands, and then each further fork of one.
    positions: Vec<Blob>,
    /// The position of each task of the current wave.
    running: Vec<usize>,
    /// For each chain that has no start yet, its attempts since it last came nearer to one.
    seeking: Vec<Option<u32>>,
    /// Whether a start is sought for as long as it takes.
    insists: bool,
    /// The swaps that weighing a path costs.
    weighing: u64,
    /// The swaps of one leg.
    task_swaps: u64,
    current: Series,
    evidence: Evidence,
}

impl Waves {
    pub(crate) fn new(problem: &Problem, sampler: &Sampler, seed: Seed, insists: bool) -> Result<Self> {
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
        Ok(Self {
            seed,
            precision,
            chains,
            budget: budget
                .min(countable(problem) / sampler.chains.map_or(1, |n| u64::from(n) / GROUPS as u64)),
            patience,
            spent: 0,
            wave: 0,
            stretch: Stretch { seed, leg: 0..0, burn_in, sweeps, excursion_steps, windows: Vec::new() },
            visits: Visits::default(),
            forks: 1,
            positions: vec![Blob::of(&Position::Seeking(Search::default()))?; chains],
            running: Vec::new(),
            seeking: vec![Some(0); chains],
            insists,
            weighing: cost(problem),
            task_swaps: waves::TASK_SWAPS,
            current: Series::default(),
            evidence: Evidence::default(),
        })
    }

    /// The next wave, or none. Counts from chains that disagreed are dropped as burn-in.
    pub(crate) fn next(&mut self, problem: &Problem, blob: &Blob, tally: &mut Tally) -> Result<Vec<Task>> {
        if self.wave > 0 && !self.has_started() {
            self.running = self.seekers();
            if self.insists && self.wave == u64::from(start::IDLE_ATTEMPTS) && !self.seeking.contains(&None) {
                warn!(
                    "the sampler has found no hidden state that fits the trace yet, and goes on seeking one. \
                     sampler.max_sweeps would end the search, and method = \"auto\" needs none"
                );
            }
        } else {
            let is_under_way =
                self.wave > 0 && self.stretch.leg.end < self.stretch.burn_in + self.stretch.sweeps;
            if !is_under_way {
                if self.wave > 0 && !self.go_on(problem, tally) {
                    return Ok(Vec::new());
                }
                self.begin();
            }
            let (start, all) = (self.stretch.leg.end, self.stretch.burn_in + self.stretch.sweeps);
            let longest = (self.task_swaps / self.cost(problem)).max(1);
            self.stretch.leg = start..start + (all - start).div_ceil((all - start).div_ceil(longest).max(1));
            self.running = (0..self.positions.len()).collect();
        }
        self.wave += 1;
        let visits = (!self.visits.is_empty()).then(|| Blob::of(&self.visits)).transpose()?;
        let swaps = self.stretch.leg.end.saturating_sub(self.stretch.leg.start) * self.cost(problem);
        let is_stuck = self.wave > 1 && !self.has_started();
        let seconds = if is_stuck {
            f64::INFINITY
        } else {
            waves::SECONDS_PER_SWAP * (1.0 + waves::MOST_GROWTH) * swaps as f64
        };
        let tasks = (0..).zip(&self.running).map(|(index, &fork)| {
            let seed = self.seed.child("wave", self.wave).child("chain", index);
            let inputs = [blob, &self.positions[fork]].into_iter().chain(&visits).cloned();
            Stretch { seed, ..self.stretch.clone() }.long_task(seconds, inputs.collect())
        });
        tasks.collect()
    }

    /// Begins the stretch that is planned, in each fork of each chain.
    fn begin(&mut self) {
        self.spent += self.stretch.burn_in + self.stretch.sweeps * self.forks;
        self.current = Series { chains: vec![Vec::new(); self.chains], stride: self.stretch.stride() };
        let forks = self.positions[..self.chains].iter().cycle().take(self.chains * self.forks as usize);
        (self.positions, self.stretch.leg) = (forks.cloned().collect(), 0..0);
    }

    /// Whether every chain has found a start.
    pub(crate) fn has_started(&self) -> bool {
        self.seeking.iter().all(Option::is_none)
    }

    /// The chains that are to seek a start once more. Each needs its own, or they could agree by being stuck together.
    /// Once one has shown that there is a valid state, none gives up.
    fn seekers(&self) -> Vec<usize> {
        let is_possible = self.seeking.contains(&None);
        let is_patient = |idle| self.insists || idle < start::IDLE_ATTEMPTS;
        let goes_on = |&chain: &usize| {
            self.seeking[chain]
                .is_some_and(|idle| is_possible || (chain < start::SEEKERS && is_patient(idle)))
        };
        (0..self.chains).filter(goes_on).collect()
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
        let misfit = || Error::Malformed("a chain's report does not fit its task".into());
        let fork = *self.running.get(index).ok_or_else(misfit)?;
        let chain = fork % self.chains;
        self.positions[fork] = Blob::of(&report.position)?;
        if let Position::Seeking(search) = &report.position {
            *self.seeking[chain].as_mut().ok_or_else(misfit)? = search.idle;
            return Ok(());
        } else if [report.draws.len() as u64, report.counts.samples]
            != [self.stretch.draws(), self.stretch.samples()]
        {
            return Err(misfit());
        }
        self.seeking[chain] = None;
        tally.add(problem, chain % GROUPS, &report.counts)?;
        if fork == chain {
            self.current.chains[chain].extend(report.draws);
        }
        Ok(())
    }

    /// The swaps that cost as much as a sweep.
    fn cost(&self, problem: &Problem) -> u64 {
        let regrowth = Regrowth::new(problem, &self.visits).map_or(0, |regrowth| regrowth.cost());
        let excursions = self.stretch.excursion_steps.iter().sum::<f64>() as u64;
        (swaps(problem) + excursions * waves::SWAPS_PER_EXCURSION_STEP) * self.weighing
            + regrowth / waves::REGROWTH_STEPS_PER_SWAP
    }

    /// Judges the wave that has ended, and plans another if one is needed and allowed.
    fn go_on(&mut self, problem: &Problem, tally: &mut Tally) -> bool {
        let wave = std::mem::take(&mut self.current);
        self.evidence.update(problem, tally, wave, self.stretch.sweeps, self.precision);
        let Evidence { errors, samples, agree, converged, .. } = &self.evidence;
        if *converged {
            return false;
        }
        if Regrowth::new(problem, &self.visits).is_some() {
            self.visits.raise(problem, &errors.missed, errors.largest, *samples);
        }
        let cost = self.cost(problem);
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
        self.stretch = Stretch { burn_in, sweeps, windows, leg: 0..0, ..self.stretch };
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
            leg: 0..0,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inference::engines::Work;
    use crate::inference::problem::feasibility::Failure;
    use crate::task::decode;

    /// The tally of `problem` from tasks of so many `swaps`, and their number.
    fn sampled(problem: &Problem, swaps: u64) -> (Tally, usize) {
        let sampler = Sampler { precision: Some(0.01), ..Sampler::default() };
        let mut waves =
            Waves { task_swaps: swaps, ..Waves::new(problem, &sampler, Seed::new(1), true).unwrap() };
        let (blob, mut tally, mut tasks) = (Blob::of(problem).unwrap(), Tally::default(), 0);
        while let Some(wave) =
            Some(waves.next(problem, &blob, &mut tally).unwrap()).filter(|own| !own.is_empty())
        {
            for (index, task) in wave.iter().enumerate() {
                let report: Result<Report, Failure> = decode(&task.compute::<Work>().unwrap()).unwrap();
                waves.absorb(problem, &mut tally, index, report.unwrap()).unwrap();
            }
            tasks += wave.len();
        }
        assert!(waves.convergence(problem, &tally).unwrap().converged);
        (tally, tasks)
    }

    #[test]
    fn short_legs_give_the_same_posterior_and_another_model_does_not() {
        let text = "kind = 'infer'\ntraffic.messages = 30\n\
                    network = { mixes = 4, mix = { kind = 'threshold', threshold = 3 } }";
        let mut observation = crate::simulate::observe(&toml::from_str(text).unwrap()).unwrap();
        let problem = Problem::new(&observation.trace, &observation.model, false);
        observation.model.routes[0].lengths.exactly[2] /= 10.0;
        let other = Problem::new(&observation.trace, &observation.model, false);
        let ((legs, many), (whole, few)) = (sampled(&problem, 500), sampled(&problem, u64::MAX));
        let agrees = |tally: &Tally| {
            (0..problem.inputs.len()).all(|class| {
                let row: Vec<_> = tally.row(&problem, class).collect();
                legs.row(&problem, class).all(|(output, p)| {
                    let q = crate::inference::posterior::cell(&row, output);
                    // A link too rare for its error to be known may be off by some hits.
                    (p.value - q.value).abs() <= 6.0 * (p.error() + q.error()) + 0.002
                })
            })
        };
        assert!(many > 10 * few && agrees(&whole) && !agrees(&sampled(&other, u64::MAX).0), "{many}, {few}");
    }
}
