//! The `infer` experiment: one inference, then its tables.

use super::activity::Purposes;
use super::findings::Findings;
use super::learner::Learner;
use super::results::Results;
use super::scoring::Deliveries;
use super::selection::Selection;
use super::subject::Subject;
use crate::Result;
use crate::analysis::Analysis;
use crate::experiment::Experiment;
use crate::inference::engines::Inference;
use crate::simulate::{Scenario, TrafficSummary};
use crate::table::Tables;
use crate::task::Task;
use crate::trace::Trace;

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
        let Subject { trace, summary, selection, problem, mut request, seed, deliveries, purposes, learner } =
            Subject::new(experiment, scenario)?;
        request.probes = deliveries.as_ref().map(|all| all.probes(&problem)).unwrap_or_default();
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
