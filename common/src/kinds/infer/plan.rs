//! The `infer` experiment: one inference, then its tables.

use super::activity::Purposes;
use super::findings::Findings;
use super::learner::Learner;
use super::results::Results;
use super::scoring::Deliveries;
use super::selection::Selection;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Method};
use crate::inference::engines::Inference;
use crate::inference::problem::{Problem, feasibility};
use crate::simulate::{Observation, Scenario, TrafficSummary};
use crate::table::Tables;
use crate::task::Task;
use crate::trace::Trace;
use crate::{Result, Seed};

pub(crate) struct Infer {
    trace: Trace,
    summary: TrafficSummary,
    selection: Selection,
    deliveries: Option<Deliveries>,
    purposes: Option<Purposes>,
    inference: Inference,
    learner: Option<Learner>,
    /// Whether the inference is done, so that the wave is the learner's.
    is_learning: bool,
}

pub(crate) fn plan(experiment: &Experiment) -> Result<Infer> {
    Infer::new(experiment, Scenario::load(experiment)?)
}

impl Infer {
    /// For an `experiment` whose files have been read into `scenario`.
    pub(super) fn new(experiment: &Experiment, scenario: Scenario) -> Result<Self> {
        let observation = scenario.into_observation(Scenario::seed_of(experiment))?;
        let selection = Selection::new(&experiment.focus, &observation)?;
        // The truth goes no further than these four.
        let deliveries = observation.truth.as_ref().map(|truth| Deliveries::new(truth, &selection));
        let purposes = Purposes::new(&observation, &selection);
        let replayed = observation.truth.as_ref().filter(|_| experiment.traffic.log.is_some());
        let learner = replayed.and_then(|truth| Learner::new(&observation.trace, truth));
        let Observation { trace, model, summary, .. } = { observation };
        let mut problem = Problem::new(&trace, &model, experiment.sampler.method != Method::Paper);
        feasibility::check(&problem).map_err(|failure| failure.explain(&trace))?;
        let seed = Seed::new(experiment.seed).child("inference", 0);
        let mut request = selection.narrow(&mut problem, seed);
        request.probes =
            deliveries.as_ref().map(|deliveries| deliveries.probes(&problem)).unwrap_or_default();
        let inference = Inference::new(problem, request, &experiment.sampler, seed);
        Ok(Self { trace, summary, selection, deliveries, purposes, inference, learner, is_learning: false })
    }
}

impl Analysis for Infer {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        let wave = if self.is_learning { Vec::new() } else { self.inference.next_wave(&self.trace)? };
        self.is_learning = wave.is_empty();
        match self.learner.as_mut().filter(|_| self.is_learning) {
            Some(learner) => Ok(learner.task(&self.trace)?.into_iter().collect()),
            None => Ok(wave),
        }
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        match (&mut self.learner, &self.deliveries) {
            (Some(learner), Some(deliveries)) if self.is_learning => {
                learner.absorb(&self.trace, deliveries, answer)
            }
            _ => self.inference.absorb(&self.trace, index, answer),
        }
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        let Self { trace, summary, selection, deliveries, purposes, inference, learner, .. } = *self;
        let Some((posterior, request)) = inference.finish(&trace) else { return Ok(None) };
        let results = Results::new(&trace, summary, posterior, &selection, &request);
        let mut findings = results.write(deliveries.as_ref(), purposes.as_ref(), tables)?;
        if let Some((score, learner)) = findings.score.as_mut().zip(learner) {
            score.learned_top_guess = learner.top_guess;
        }
        Ok(Some(findings))
    }
}
