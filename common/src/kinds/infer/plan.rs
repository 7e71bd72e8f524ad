//! The `infer` experiment: one inference, then its tables.

use super::activity::Purposes;
use super::findings::Findings;
use super::results::Results;
use super::scoring::Deliveries;
use super::selection::Selection;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Method};
use crate::inference::engines::Inference;
use crate::inference::problem::{Problem, feasibility};
use crate::simulate::{self, Observation, TrafficSummary};
use crate::table::Tables;
use crate::task::Task;
use crate::trace::Trace;
use crate::{Result, Seed};

struct Infer {
    trace: Trace,
    facts: TrafficSummary,
    selection: Selection,
    deliveries: Option<Deliveries>,
    purposes: Option<Purposes>,
    inference: Inference,
}

pub(crate) fn plan(experiment: &Experiment) -> Result<impl Analysis<Findings = Findings> + use<>> {
    let observation = simulate::observe(experiment)?;
    let selection = Selection::new(&experiment.focus, &observation)?;
    // The truth goes no further than these three.
    let deliveries = observation.truth.as_ref().map(|truth| Deliveries::new(truth, &selection));
    let purposes = Purposes::new(&observation, &selection);
    let (trace, model, mut facts) = {
        let Observation { trace, model, facts, .. } = { observation };
        (trace, model, facts)
    };
    facts.measured = selection.measured.iter().filter(|&&measured| measured).count() as u64;
    let mut problem = Problem::new(&trace, &model, experiment.sampler.method != Method::Paper);
    feasibility::check(&problem).map_err(|failure| failure.explain(&trace))?;
    let seed = Seed::new(experiment.seed).child("inference", 0);
    let mut request = selection.narrow(&mut problem, seed);
    request.probes = deliveries.as_ref().map(|deliveries| deliveries.probes(&problem)).unwrap_or_default();
    let inference = Inference::new(problem, request, &experiment.sampler, seed);
    Ok(Infer { trace, facts, selection, deliveries, purposes, inference })
}

impl Analysis for Infer {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        self.inference.next_wave(&self.trace)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        self.inference.absorb(&self.trace, index, answer)
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        let Self { trace, facts, selection, deliveries, purposes, inference } = *self;
        let Some((posterior, request)) = inference.finish(&trace) else { return Ok(None) };
        Results::new(&trace, facts, posterior, &selection, &request)
            .write(deliveries.as_ref(), purposes.as_ref(), tables)
            .map(Some)
    }
}
