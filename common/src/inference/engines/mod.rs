//! From a problem to its posterior, in waves of tasks, by the best method that suits it.

pub(crate) mod exact;
pub(crate) mod forward;
mod sampler;
pub(crate) mod work;

use std::sync::Arc;

use self::exact::Marginals;
use self::forward::Origins;
use self::forward::Sources;
use self::sampler::{Waves, paper};
use self::work::Job;
use crate::experiment::{Method, Sampler};
use crate::inference::posterior::ExactRow;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::{MAX_CELLS, Tally};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::{Algorithm, Posterior};
use crate::task::{Blob, Task, decode};
use crate::trace::Trace;
use crate::{Error, Result, Seed};

enum Stage {
    /// Nothing is planned yet.
    New(Option<Sources>),
    /// The classes of each task for rows. The tasks after those count contacts.
    Forward(Vec<Vec<u32>>),
    Lattice(Blob),
    Chains(Blob, Box<Waves>),
    Paper(paper::Run),
}

pub(crate) struct Engine {
    sampler: Sampler,
    seed: Seed,
    stage: Stage,
    posterior: Posterior,
    /// The answers still missing from the current wave.
    awaited: usize,
}

impl Engine {
    /// Whether the forward computation is exact for `problem`, and `sampler` allows it.
    pub(crate) fn goes_forward(problem: &Problem, sampler: &Sampler) -> bool {
        problem.graph.inputs.is_empty() || (sampler.method == Method::Auto && problem.weights.are_equal())
    }

    /// An engine that takes the forward computation from `forward`, if that is given.
    pub(crate) fn new(problem: Problem, sampler: &Sampler, seed: Seed, forward: Option<Sources>) -> Self {
        let posterior = Posterior {
            algorithm: Algorithm::Forward,
            convergence: None,
            problem: Arc::new(problem),
            exact: Vec::new(),
            exact_noncompliance: Vec::new(),
            tally: Tally::default(),
        };
        Self { sampler: sampler.clone(), seed, stage: Stage::New(forward), posterior, awaited: 0 }
    }

    /// The next tasks. None means that the work is done.
    pub(crate) fn next_wave(&mut self) -> Result<Vec<Task>> {
        let problem = self.posterior.problem.clone();
        let wave = match &mut self.stage {
            Stage::New(forward) => match forward.take() {
                Some(sources) => self.go_forward(&problem, &sources)?,
                None => self.begin(&problem)?,
            },
            Stage::Lattice(blob) if self.posterior.exact.is_empty() => {
                let blob = blob.clone();
                self.begin_chains(&problem, blob)?
            }
            Stage::Chains(blob, waves) => waves.next(&problem, blob, &mut self.posterior.tally)?,
            Stage::Forward(_) | Stage::Lattice(_) | Stage::Paper(_) => Vec::new(),
        };
        self.awaited = wave.len();
        Ok(wave)
    }

    /// How many times more samples the precision takes than the default does.
    fn effort(&self) -> f64 {
        (0.005 / self.sampler.precision()) * (0.005 / self.sampler.precision())
    }

    /// The independent states in which each group counts contacts, where links are exact: enough for the
    /// precision, unless the trace is so large that this would take far longer than the links did.
    fn contact_samples(&self, problem: &Problem) -> u64 {
        let affordable = (3e7 * self.effort().max(1.0)) / problem.graph.departures.len() as f64;
        (affordable.min(1e4 * self.effort()) as u64).max(64).div_ceil(GROUPS as u64)
    }

    fn go_forward(&mut self, problem: &Problem, sources: &Sources) -> Result<Vec<Task>> {
        self.posterior.exact = vec![None; problem.inputs.len() as usize];
        let (classes, mut wave) = sources.tasks(&problem.scope.analysed, 128, Job::Rows)?;
        if let Some(origins) = Origins::new(problem, &sources.entries) {
            let samples = self.contact_samples(problem);
            let inputs = vec![sources.flow.clone(), Blob::of(&origins)?];
            for group in 0..GROUPS as u64 {
                wave.push(Job::Contacts(self.seed.child("contacts", group), samples).task(inputs.clone())?);
            }
        }
        self.stage = Stage::Forward(classes);
        Ok(wave)
    }

    fn begin(&mut self, problem: &Problem) -> Result<Vec<Task>> {
        let blob = Blob::of(problem)?;
        if self.sampler.method == Method::Paper {
            let run = paper::Run::new(problem, &self.sampler, self.seed);
            (self.stage, self.posterior.algorithm) = (Stage::Paper(run), Algorithm::Paper);
            return Ok(vec![Job::Paper(run).task(vec![blob])?]);
        }
        // The lattice weighs each path on its own, which a label that covers several rules out.
        if self.sampler.method == Method::Sampler || problem.weights.per_sender() {
            return self.begin_chains(problem, blob);
        }
        // It may take about as long as the sampler would.
        let work = (3e4 * self.effort().max(0.125) * problem.graph.departures.len() as f64).clamp(1e5, 1e8);
        (self.stage, self.posterior.algorithm) = (Stage::Lattice(blob.clone()), Algorithm::Exact);
        let (samples, seed) = (self.contact_samples(problem), self.seed.child("contacts", 0));
        Ok(vec![Job::Lattice { work: work as u64, samples, seed }.task(vec![blob])?])
    }

    fn begin_chains(&mut self, problem: &Problem, blob: Blob) -> Result<Vec<Task>> {
        let mut waves = Box::new(Waves::new(problem, &self.sampler, self.seed));
        let wave = waves.next(problem, &blob, &mut self.posterior.tally);
        (self.stage, self.posterior.algorithm) = (Stage::Chains(blob, waves), Algorithm::Sampler);
        wave
    }

    /// Folds in the answer at `index` of the current wave. `trace` lends its names to an error.
    pub(crate) fn absorb(&mut self, trace: &Trace, index: usize, answer: &[u8]) -> Result<()> {
        let explain = |failure: Failure| failure.explain(trace);
        let Posterior { problem, tally, exact, exact_noncompliance, convergence, .. } = &mut self.posterior;
        self.awaited = self.awaited.saturating_sub(1);
        match &mut self.stage {
            Stage::New(_) => return Err(Error::Malformed("an answer came before any task".into())),
            Stage::Forward(tasks) => match tasks.get(index) {
                Some(classes) => {
                    let rows: Vec<ExactRow> = decode(answer)?;
                    check_rows(problem, rows.len() == classes.len(), rows.iter())?;
                    classes.iter().zip(rows).for_each(|(&class, row)| exact[class as usize] = Some(row));
                }
                None => tally.add(problem, (index - tasks.len()) % GROUPS, &decode(answer)?)?,
            },
            Stage::Lattice(_) => {
                if let Some(Marginals { rows, noncompliance, contacts }) =
                    decode::<Result<_, _>>(answer)?.map_err(explain)?
                {
                    let whole =
                        rows.len() == problem.inputs.len() as usize && noncompliance.len() == rows.len();
                    check_rows(problem, whole, rows.iter().flatten())?;
                    (0..GROUPS)
                        .zip(&contacts)
                        .try_for_each(|(group, counts)| tally.add(problem, group, counts))?;
                    (*exact, *exact_noncompliance) = (rows, noncompliance);
                }
            }
            Stage::Chains(_, waves) => {
                waves.absorb(problem, tally, index, decode::<Result<_, _>>(answer)?.map_err(explain)?)?;
            }
            Stage::Paper(run) => {
                *convergence =
                    Some(run.absorb(problem, tally, decode::<Result<_, _>>(answer)?.map_err(explain)?)?);
            }
        }
        if tally.cells > MAX_CELLS { Err(explain(Failure::TooLarge)) } else { Ok(()) }
    }

    /// The posterior, or None if the answers so far say nothing.
    pub(crate) fn finish(mut self) -> Option<Posterior> {
        match &self.stage {
            Stage::Chains(_, waves) => {
                self.posterior.convergence =
                    Some(waves.convergence(&self.posterior.problem, &self.posterior.tally)?);
            }
            Stage::New(_) => return None,
            Stage::Lattice(_) if self.posterior.exact.is_empty() => return None,
            _ if self.awaited > 0 => return None,
            _ => {}
        }
        Some(self.posterior)
    }
}

fn check_rows<'a>(problem: &Problem, whole: bool, rows: impl Iterator<Item = &'a ExactRow>) -> Result<()> {
    let fits = |&(class, p): &(u32, f64)| class < problem.outputs.len() && p > 0.0 && p < 1.001;
    if whole && rows.flatten().all(fits) {
        Ok(())
    } else {
        Err(Error::Malformed("link probabilities do not fit their trace".into()))
    }
}
