//! The trace that a worker holds for all its portions.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experiment::{Experiment, Method, Sampler};
use crate::inference::engines::{Groundwork, Inference};
use crate::inference::request::Request;
use crate::kinds::infer::parcel::unpack;
use crate::kinds::infer::results::Results;
use crate::kinds::infer::selection::Selection;
use crate::kinds::infer::shelf::misfit;
use crate::kinds::infer::subject::Subject;
use crate::simulate::{Scenario, Size, TrafficSummary};
use crate::task::Blob;
use crate::trace::LinkId;

/// The seconds that summing up takes: for the rows of a packet, and for a class of them for each packet under way.
const ROW: f64 = 2e-6;
const PUSH: f64 = 1.5e-8;
/// The seconds that contacts take for each packet of their senders.
const CONTACT: f64 = 2e-6;

/// The coordinator is done with a trace of fewer links in a second or two.
const LEAST_LINKS: u64 = 500_000;

/// Whether portions are tried. It depends on the trace alone, and not on how its file is spelled.
pub(super) fn may_suit(experiment: &Experiment, scenario: &Scenario) -> bool {
    experiment.sampler.method == Method::Auto
        && scenario.size().links >= LEAST_LINKS
        && !scenario.knowledge_matters()
}

pub(super) struct Held {
    pub(super) subject: Subject,
    sampler: Sampler,
    in_flight: f64,
    groundwork: Arc<Groundwork>,
}

/// All that the coordinator learns of the trace.
#[derive(Serialize, Deserialize)]
pub(super) struct Outline {
    pub traffic: TrafficSummary,
    pub inputs: u64,
    pub outputs: u64,
    pub targets: usize,
    /// About how long all entropies take, and all contacts of senders of several packets.
    pub seconds: [f64; 2],
    pub has_learner: bool,
    pub has_rivals: bool,
}

impl Held {
    /// None if it is no case for portions, or is at fault. The coordinator then says why.
    pub(super) fn of(parcel: &Blob) -> Result<Arc<Option<Self>>> {
        parcel.prepared(|_| {
            let made = || {
                let (experiment, scenario) = unpack(parcel).ok()?;
                let scenario = Some(scenario).filter(|own| may_suit(&experiment, own))?;
                let Size { bytes, in_flight, .. } = scenario.size();
                let subject = Subject::new(&experiment, scenario).ok()?;
                let (problem, selection) = (&subject.problem, &subject.selection);
                let weights = &problem.weights;
                let suits = weights.are_equal() && weights.noncompliance.is_none() && !problem.related;
                (suits && !selection.is_censored).then(|| parcel.charge(bytes as usize))?;
                Some(Self { subject, sampler: experiment.sampler, in_flight, groundwork: Arc::default() })
            };
            Ok(made())
        })
    }

    pub(super) fn outline(&self) -> Outline {
        let Subject { problem, selection, request, summary, learner, .. } = &self.subject;
        let (graph, targets) = (&problem.graph, selection.targets.len());
        let (inputs, outputs) = (graph.inputs.len(), graph.outputs.len());
        // A closed trace may have no times, but shows how many packets it holds.
        let held = |rank: usize| graph.inputs.partition_point(|&input| input < graph.outputs[rank]) - rank;
        let in_flight = if problem.open || outputs == 0 { self.in_flight } else { held(outputs / 2) as f64 };
        let each = ROW + PUSH * in_flight * f64::from(problem.inputs.len()) / inputs.max(1) as f64;
        let joint = (0..problem.senders()).filter(|&sender| self.is_joint(sender));
        let followed: usize = joint.map(|sender| problem.messages_of(sender).len()).sum();
        Outline {
            traffic: summary.clone(),
            inputs: inputs as u64,
            outputs: outputs as u64,
            targets,
            seconds: [
                each * (targets + if request.origins { outputs } else { 0 }) as f64,
                followed as f64 * if problem.open { CONTACT + each } else { CONTACT },
            ],
            has_learner: learner.is_some(),
            has_rivals: !request.traced.is_empty(),
        }
    }

    /// Whether the contacts of `sender` are drawn or summed, and so need no rows.
    pub(super) fn is_joint(&self, sender: u32) -> bool {
        let Subject { problem, request, .. } = &self.subject;
        (if problem.open { &request.summed } else { &request.drawn })[sender as usize]
    }

    /// The targets at these `positions`.
    pub(super) fn targets(&self, positions: Range<usize>) -> Result<&[LinkId]> {
        self.subject.selection.targets.get(positions).ok_or_else(misfit)
    }

    /// Asks for the rows of the targets of `selection`, and the contacts of the senders who are `wanted`.
    pub(super) fn rows(&self, selection: &Selection, wanted: impl Fn(u32) -> bool) -> Request {
        let only = |all: &[bool]| (0..).zip(all).map(|(sender, &own)| own && wanted(sender)).collect();
        let Request { summed, drawn, .. } = &self.subject.request;
        let (targets, summed, drawn) = (selection.targets.clone(), only(summed), only(drawn));
        Request { targets, most_rows: u64::MAX, summed, drawn, ..Request::default() }
    }

    /// Answers `request`, which is about `selection`, and hands the results to `read`.
    pub(super) fn analyse<T>(
        &self,
        selection: &Selection,
        request: Request,
        read: impl FnOnce(&Results<'_>) -> Result<T>,
    ) -> Result<T> {
        let Subject { trace, summary, problem, seed, .. } = &self.subject;
        let inference = Inference::new(problem.clone(), request, &self.sampler, *seed);
        let (posterior, request) =
            inference.on(self.groundwork.clone()).complete(trace)?.ok_or_else(misfit)?;
        read(&Results::new(trace, summary.clone(), posterior, selection, &request))
    }
}
