//! One trace and what is asked of it, made ready for inference.

use std::sync::Arc;

use super::activity::Purposes;
use super::learner::Learner;
use super::scoring::Deliveries;
use super::selection::Selection;
use crate::experiment::{Experiment, Method};
use crate::inference::problem::{Problem, feasibility};
use crate::inference::request::Request;
use crate::simulate::{Observation, Scenario, TrafficSummary};
use crate::trace::Trace;
use crate::{Result, Seed};

pub(super) struct Subject {
    pub(super) trace: Trace,
    pub(super) summary: TrafficSummary,
    pub(super) selection: Selection,
    pub(super) problem: Arc<Problem>,
    /// It has no probes.
    pub(super) request: Request,
    pub(super) seed: Seed,
    /// The truth goes no further than these three and the selection.
    pub(super) deliveries: Option<Deliveries>,
    pub(super) purposes: Option<Purposes>,
    pub(super) learner: Option<Learner>,
}

impl Subject {
    /// For an `experiment` whose files have been read into `scenario`.
    pub(super) fn new(experiment: &Experiment, scenario: Scenario) -> Result<Self> {
        let observation = scenario.into_observation(Scenario::seed_of(experiment))?;
        let selection = Selection::new(&experiment.focus, &observation)?;
        let deliveries = observation.truth.as_ref().map(|truth| Deliveries::new(truth, &selection));
        let purposes = Purposes::new(&observation, &selection);
        let replayed = observation.truth.as_ref().filter(|_| experiment.traffic.log.is_some());
        let learner = replayed.and_then(|truth| Learner::new(&observation.trace, truth));
        let Observation { trace, model, summary, .. } = { observation };
        let mut problem = Problem::new(&trace, &model, experiment.sampler.method != Method::Paper);
        feasibility::check(&problem).map_err(|failure| failure.explain(&trace))?;
        let seed = Seed::new(experiment.seed).child("inference", 0);
        let request = selection.narrow(&mut problem, seed);
        let problem = Arc::new(problem);
        Ok(Self { trace, summary, selection, problem, request, seed, deliveries, purposes, learner })
    }
}
