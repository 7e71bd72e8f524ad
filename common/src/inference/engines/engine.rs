//! What every method of inference has in common.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;

use crate::experiment::Sampler;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::{Posterior, Summaries};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::request::Request;
use crate::task::{Task, decode};
use crate::trace::{Passages, Trace};
use crate::{Result, Seed};

/// One method of inference, on its way from a problem to a posterior in waves of tasks.
pub(crate) trait Engine: Send {
    /// The next tasks, decided from all earlier answers. None means that it has ended.
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>>;

    /// Folds in the answer at `index` of the current wave. Answers come in order.
    fn absorb(&mut self, context: &Context<'_>, index: usize, answer: &[u8]) -> Result<()>;

    /// What it has found, or None if it gave the problem up or has too few answers. A run that is interrupted
    /// calls this early, and perhaps not `between_waves` but with answers missing.
    fn finish(self: Box<Self>, context: &Context<'_>, between_waves: bool) -> Option<Posterior>;
}

/// What engines work out from a problem whatever is asked of it, so that several inferences can share it.
#[derive(Default)]
pub(crate) struct Groundwork {
    passages: OnceLock<Passages>,
    /// One of each type that an engine has asked for.
    others: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Groundwork {
    /// An engine's own part.
    pub(super) fn part<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        let part = others.iter().find_map(|own| own.clone().downcast().ok());
        part.unwrap_or_else(|| {
            let part = Arc::<T>::default();
            others.push(part.clone());
            part
        })
    }
}

/// All that an engine has to go by.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) trace: &'a Trace,
    pub(super) groundwork: &'a Groundwork,
    pub(crate) problem: &'a Arc<Problem>,
    pub(crate) request: &'a Request,
    pub(crate) sampler: &'a Sampler,
    pub(crate) seed: Seed,
    /// By class of inputs, the forward rule's summary of the targets. Empty unless a comparison is requested.
    pub(crate) forward_rule: &'a Summaries,
    /// What an engine before this one found, short of the precision.
    pub(crate) earlier: Option<&'a Posterior>,
    /// Whether tasks are done one by one on this thread, so that long waves gain nothing.
    pub(super) is_in_place: bool,
}

impl Context<'_> {
    /// The passages of the trace, worked out once for all engines.
    pub(crate) fn passages(&self) -> &Passages {
        self.groundwork.passages.get_or_init(|| Passages::of(self.trace))
    }

    /// By class of inputs, whether its row is to be kept. Without `summaries`, it may reach every output.
    pub(crate) fn tabled(&self, summaries: &Summaries) -> Vec<bool> {
        let problem = self.problem;
        problem.classes_of(self.request.tabled(|input| {
            let summary = summaries.get(problem.inputs.of(input));
            summary.map_or(problem.graph.outputs.len() as u64, |summary| summary.anonymity.reach.into())
        }))
    }

    /// How many times more samples the precision takes than the default does.
    pub(crate) fn effort(&self) -> f64 {
        let ratio = Sampler::default().precision() / self.sampler.precision();
        ratio * ratio
    }

    /// The independent states in which each group counts contacts, where links are exact: enough for the
    /// precision, unless the trace is so large that this would take far longer than the links did.
    pub(crate) fn contact_samples(&self) -> u64 {
        let affordable = (3e7 * self.effort().max(1.0)) / self.problem.graph.departures.len() as f64;
        (affordable.min(1e4 * self.effort()) as u64).max(64).div_ceil(GROUPS as u64)
    }

    /// Decodes the answer of a task that may have found that there is no posterior.
    pub(crate) fn decode<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T> {
        decode::<Result<T, Failure>>(answer)?.map_err(|failure| failure.explain(self.trace))
    }
}
