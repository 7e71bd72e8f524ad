//! Which engines there are, and which of them suit a problem.

use super::engine::{Context, Engine};
use super::exact::{Exact, Sum};
use super::forward::{self, Forward, OpenForward};
use super::paper::{self, Paper};
use super::propagation::{self, Propagation};
use super::sampler::{Chains, Stretch};
use super::work::Work;
use crate::experiment::{Method, Sampler};
use crate::inference::posterior::Algorithm;
use crate::inference::problem::Problem;
use crate::task::{self, Blob};
use crate::trace::Trace;
use crate::{Error, Result};

/// The seconds of CPU time for which sampling is worth it, by default and for a precision that was stated.
const PATIENCE: [f64; 2] = [10.0, 600.0];

/// The engines to try, in order, until one meets the precision.
pub(crate) fn choose(problem: &Problem, sampler: &Sampler) -> Vec<Algorithm> {
    let are_equal = problem.weights.are_equal() && !problem.related;
    match sampler.method {
        _ if problem.graph.inputs.is_empty() => vec![Algorithm::Forward],
        Method::Paper => vec![Algorithm::Paper],
        Method::Sampler => vec![Algorithm::Sampler],
        Method::Propagation => vec![Algorithm::Propagation],
        Method::Auto if are_equal && !problem.open => vec![Algorithm::Forward],
        Method::Auto => {
            // The exact sum weighs each path on its own, which a label that covers several rules out.
            let sums = !problem.related && !problem.weights.per_sender();
            let approximation = if are_equal { Algorithm::Forward } else { Algorithm::Propagation };
            let is_quick =
                sampling_time(problem, sampler) <= PATIENCE[usize::from(sampler.precision.is_some())];
            let samples = is_quick && !problem.open && !problem.related;
            let engines = [(sums, Algorithm::Exact), (true, approximation), (samples, Algorithm::Sampler)];
            engines.into_iter().filter_map(|(applies, engine)| applies.then_some(engine)).collect()
        }
    }
}

/// The seconds of CPU time that the sampler is expected to take, to within a factor of about five.
///
/// Each thing that makes swaps fail costs a factor of ten, and inputs that share a class share their samples.
fn sampling_time(problem: &Problem, sampler: &Sampler) -> f64 {
    const SECONDS_PER_DEPARTURE: f64 = 3e-3;
    let weights = &problem.weights;
    let skips_lengths = |exactly: &[f64]| !exactly.iter().skip(1).is_sorted_by_key(|&p| p == 0.0);
    let obstacles = [
        !weights.profiles.is_empty() || weights.routes.len() > 1,
        weights.free && weights.routes.iter().any(|routes| skips_lengths(&routes.lengths.exactly)),
    ];
    let hardness: f64 = obstacles.iter().map(|&present| if present { 10.0 } else { 1.0 }).product();
    let sharing = problem.graph.inputs.len() as f64 / f64::from(problem.inputs.len());
    let effort = Sampler::default().precision() / sampler.precision();
    SECONDS_PER_DEPARTURE * problem.graph.departures.len() as f64 * hardness * effort * effort / sharing
}

/// The engine of `algorithm`, or None if it sees that it would not finish.
pub(super) fn start(algorithm: Algorithm, context: &Context<'_>) -> Result<Option<Box<dyn Engine>>> {
    Ok(Some(match algorithm {
        Algorithm::Sampler | Algorithm::Paper if context.problem.open || context.problem.related => {
            let problem =
                format!("no sampler takes a trace {}. Use the default method", peculiarity(context.trace));
            return Err(Error::setting("sampler.method", problem));
        }
        Algorithm::Forward if context.problem.open => Box::new(OpenForward::new(context, false)?),
        Algorithm::Forward => Box::new(Forward::new(context)),
        Algorithm::Exact => Box::new(Exact::default()),
        Algorithm::Sampler => Box::new(Chains::new(context)?),
        Algorithm::Propagation => Box::new(Propagation::new(context)?),
        Algorithm::Paper => Box::new(Paper::default()),
    }))
}

/// What keeps the Markov chains from a trace that is open or has related packets.
fn peculiarity(trace: &Trace) -> &'static str {
    match &trace.weights {
        None if trace.relations.answered.is_empty() => "with messages of several packets",
        None => "with replies",
        Some(weights) if weights.edges => "that is seen only at its edges",
        Some(weights) if weights.running => "that starts mid-run",
        Some(weights) if weights.until.is_some() => "with mixes' dummies",
        Some(weights) if weights.lost(0, weights.end) > 0.0 => "with loss or missed rows",
        Some(_) => "with loss, jitter or uniform delays",
    }
}

/// The engine that works out the forward rule's claims beside `chosen`, unless those are no comparison.
pub(super) fn comparison(chosen: &[Algorithm], context: &Context<'_>) -> Result<Option<Box<dyn Engine>>> {
    Ok(match chosen {
        [Algorithm::Forward | Algorithm::Paper, ..] | [_, Algorithm::Forward] => None,
        _ if context.problem.open => Some(Box::new(OpenForward::new(context, true)?)),
        _ => Some(Box::new(Forward::for_comparison(context))),
    })
}

impl task::Work for Work {
    const TAG: u8 = 1;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        match self.algorithm {
            Algorithm::Forward => self.compute_as::<forward::Job>(inputs),
            Algorithm::Exact => self.compute_as::<Sum>(inputs),
            Algorithm::Sampler => self.compute_as::<Stretch>(inputs),
            Algorithm::Propagation => self.compute_as::<propagation::Job>(inputs),
            Algorithm::Paper => self.compute_as::<paper::Run>(inputs),
        }
    }
}
