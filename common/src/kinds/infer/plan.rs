//! The `infer` experiment: one inference, then its tables.

use super::Findings;
use super::results::Results;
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
    inference: Inference,
}

pub(crate) fn plan(experiment: &Experiment) -> Result<impl Analysis<Findings = Findings> + use<>> {
    // The truth goes no further than this line.
    let Observation { trace, model, measured, mut facts, .. } = simulate::observe(experiment)?;
    let selection = Selection::new(&experiment.focus, &trace, &measured)?;
    facts.measured = selection.measured.iter().filter(|&&measured| measured).count() as u64;
    let mut problem = Problem::new(&trace, &model, experiment.sampler.method != Method::Paper);
    feasibility::check(&problem).map_err(|failure| failure.explain(&trace))?;
    selection.narrow(&mut problem);
    let seed = Seed::new(experiment.seed).child("inference", 0);
    let inference = Inference::new(problem, selection.request(), &experiment.sampler, seed);
    Ok(Infer { trace, facts, selection, inference })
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
        let Self { trace, facts, selection, inference } = *self;
        let Some((posterior, request)) = inference.finish(&trace) else { return Ok(None) };
        Results::new(&trace, facts, posterior, &selection, &request).write(tables).map(Some)
    }
}
