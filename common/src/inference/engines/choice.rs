//! Which engines there are, and which of them suit a problem.

use super::engine::{Context, Engine};
use super::exact::{Exact, Sum};
use super::forward::{self, Forward};
use super::paper::{self, Paper};
use super::sampler::{Chains, Stretch};
use super::work::Work;
use crate::experiment::{Method, Sampler};
use crate::inference::posterior::Algorithm;
use crate::inference::problem::Problem;
use crate::task::{self, Blob};
use crate::{Error, Result};

/// The engines to try, in order, until one meets the precision.
pub(crate) fn choose(problem: &Problem, sampler: &Sampler) -> Vec<Algorithm> {
    match sampler.method {
        _ if problem.graph.inputs.is_empty() => vec![Algorithm::Forward],
        Method::Paper => vec![Algorithm::Paper],
        Method::Sampler => vec![Algorithm::Sampler],
        Method::Auto if problem.weights.are_equal() => vec![Algorithm::Forward],
        // The exact sum weighs each path on its own, which a label that covers several rules out.
        Method::Auto if problem.weights.per_sender() => vec![Algorithm::Sampler],
        Method::Auto => vec![Algorithm::Exact, Algorithm::Sampler],
    }
}

/// The engine of `algorithm`, or None if it sees that it would not finish.
pub(super) fn start(algorithm: Algorithm, context: &Context<'_>) -> Result<Option<Box<dyn Engine>>> {
    Ok(Some(match algorithm {
        Algorithm::Exact if context.problem.open => return Ok(None),
        Algorithm::Sampler | Algorithm::Paper if context.problem.open => {
            let problem = "no sampler takes a trace that starts mid-run, has loss, dummies or delays with memory, or \
                           is seen from its edges. Use the default method, with one label of non-compliance for each \
                           message if there are any";
            return Err(Error::setting("sampler.method", problem));
        }
        Algorithm::Forward => Box::new(Forward::new(context)?),
        Algorithm::Exact => Box::new(Exact::default()),
        Algorithm::Sampler => Box::new(Chains::new(context)?),
        Algorithm::Paper => Box::new(Paper::default()),
    }))
}

/// The engine that works out the forward rule's claims beside `chosen`, unless those are no comparison.
pub(super) fn comparison(chosen: &[Algorithm], context: &Context<'_>) -> Result<Option<Box<dyn Engine>>> {
    Ok(match chosen {
        [Algorithm::Forward | Algorithm::Paper, ..] => None,
        _ => Some(Box::new(Forward::for_comparison(context)?)),
    })
}

impl task::Work for Work {
    const TAG: u8 = 1;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        match self.algorithm {
            Algorithm::Forward => self.compute_as::<forward::Job>(inputs),
            Algorithm::Exact => self.compute_as::<Sum>(inputs),
            Algorithm::Sampler => self.compute_as::<Stretch>(inputs),
            Algorithm::Paper => self.compute_as::<paper::Run>(inputs),
        }
    }
}
