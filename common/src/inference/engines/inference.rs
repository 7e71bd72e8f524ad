//! One inference: the chosen engines in turn, until one meets the precision.

use std::sync::Arc;

use super::choice::{choose, comparison, start};
use super::engine::{Context, Engine, Groundwork};
use super::work::Work;
use crate::analysis::{self, Analysis};
use crate::experiment::Sampler;
use crate::inference::posterior::{Algorithm, Posterior, Summaries};
use crate::inference::problem::Problem;
use crate::inference::request::Request;
use crate::table::Tables;
use crate::task::Task;
use crate::trace::Trace;
use crate::{Error, Result, Seed};

/// Every call is given the trace that the problem was made from.
pub(crate) struct Inference {
    state: State,
    /// The engines that have not begun.
    untried: std::vec::IntoIter<Algorithm>,
    engine: Option<Box<dyn Engine>>,
    /// Whether the comparison with the forward rule is still to come, or is what `engine` works out.
    comparing: bool,
    /// The answers still missing from the current wave.
    awaited: usize,
}

struct State {
    groundwork: Arc<Groundwork>,
    problem: Arc<Problem>,
    request: Request,
    sampler: Sampler,
    seed: Seed,
    forward_rule: Summaries,
    /// The first posterior found, unless a later one met the precision.
    best: Option<Posterior>,
    is_in_place: bool,
}

impl State {
    fn context<'a>(&'a self, trace: &'a Trace) -> Context<'a> {
        let Self { groundwork, problem, request, sampler, seed, forward_rule, best, is_in_place } = self;
        Context {
            trace,
            groundwork,
            problem,
            request,
            sampler,
            seed: *seed,
            forward_rule,
            earlier: best.as_ref(),
            is_in_place: *is_in_place,
        }
    }
}

/// An inference with its trace, and no tables to write.
struct Alone<'a>(Inference, &'a Trace);

impl Analysis for Alone<'_> {
    type Findings = (Posterior, Request);

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        self.0.next_wave(self.1)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        self.0.absorb(self.1, index, answer)
    }

    fn finish(self: Box<Self>, _: &mut dyn Tables) -> Result<Option<Self::Findings>> {
        Ok(self.0.finish(self.1))
    }
}

impl Inference {
    pub(crate) fn new(problem: Arc<Problem>, request: Request, sampler: &Sampler, seed: Seed) -> Self {
        let (untried, comparing) = (choose(&problem, sampler).into_iter(), request.comparison);
        let state = State {
            groundwork: Arc::default(),
            problem,
            request,
            sampler: sampler.clone(),
            seed,
            forward_rule: Summaries::default(),
            best: None,
            is_in_place: false,
        };
        Self { state, untried, engine: None, comparing, awaited: 0 }
    }

    /// Shares the `groundwork` of other inferences on its problem.
    pub(crate) fn on(mut self, groundwork: Arc<Groundwork>) -> Self {
        self.state.groundwork = groundwork;
        self
    }

    /// Does all its tasks on this thread, and [finishes](Self::finish).
    pub(crate) fn complete(mut self, trace: &Trace) -> Result<Option<(Posterior, Request)>> {
        self.state.is_in_place = true;
        let mut alone = Alone(self, trace);
        analysis::complete(&mut alone, Task::compute::<Work>)?;
        Ok(alone.0.finish(trace))
    }

    /// The next tasks. None means that the work is done.
    pub(crate) fn next_wave(&mut self, trace: &Trace) -> Result<Vec<Task>> {
        loop {
            let context = self.state.context(trace);
            if let Some(engine) = &mut self.engine {
                let wave = engine.next_wave(&context)?;
                self.awaited = wave.len();
                if !wave.is_empty() {
                    return Ok(wave);
                }
                self.end_engine(trace);
            } else if self.comparing {
                self.engine = comparison(self.untried.as_slice(), &context)?;
                self.comparing = self.engine.is_some();
            } else {
                let is_wanted = !self.state.best.as_ref().is_some_and(Posterior::is_precise);
                let Some(algorithm) = self.untried.next().filter(|_| is_wanted) else {
                    return Ok(Vec::new());
                };
                self.engine = start(algorithm, &context)?;
            }
        }
    }

    /// Folds in the answer at `index` of the current wave.
    pub(crate) fn absorb(&mut self, trace: &Trace, index: usize, answer: &[u8]) -> Result<()> {
        let engine = self.engine.as_mut().ok_or_else(|| Error::Malformed("an answer has no task".into()))?;
        self.awaited = self.awaited.saturating_sub(1);
        engine.absorb(&self.state.context(trace), index, answer)
    }

    fn end_engine(&mut self, trace: &Trace) {
        let context = self.state.context(trace);
        let found = self.engine.take().and_then(|engine| engine.finish(&context, self.awaited == 0));
        if std::mem::take(&mut self.comparing) {
            self.state.forward_rule = found.map(|found| found.kept.sent).unwrap_or_default();
        } else if self.state.best.is_none() || found.as_ref().is_some_and(Posterior::is_precise) {
            self.state.best = found;
        }
    }

    /// The posterior and the request that it answers, or None if the answers so far say nothing.
    pub(crate) fn finish(mut self, trace: &Trace) -> Option<(Posterior, Request)> {
        self.end_engine(trace);
        let State { request, sampler, forward_rule, best, .. } = self.state;
        let mut posterior = Posterior { forward_rule, ..best? };
        posterior.admit_model_error(&request, &sampler);
        Some((posterior, request))
    }
}
