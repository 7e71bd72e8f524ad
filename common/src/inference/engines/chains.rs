//! The two samplers as engines.

use super::engine::{Context, Engine};
use super::sampler::{Stretch, Waves, paper};
use super::work::{Job, input};
use crate::Result;
use crate::inference::posterior::tally::MAX_CELLS;
use crate::inference::posterior::{Algorithm, Posterior};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::task::{Blob, Task, decode, encode};

pub(super) struct Chains {
    problem: Blob,
    waves: Waves,
    posterior: Posterior,
}

impl Chains {
    pub(super) fn new(context: &Context<'_>) -> Result<Self> {
        Ok(Self {
            problem: Blob::of(&**context.problem)?,
            waves: Waves::new(context.problem, context.sampler, context.seed),
            posterior: Posterior::empty(context.problem, Algorithm::Sampler),
        })
    }
}

/// On a [`Problem`], a position unless it starts afresh, and then any efforts.
impl Job for Stretch {
    const ALGORITHM: Algorithm = Algorithm::Sampler;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let position = inputs.get(1).map(|blob| decode(blob.bytes())).transpose()?;
        let efforts = inputs.get(2).map(|blob| decode(blob.bytes())).transpose()?.unwrap_or_default();
        encode(&self.run(&*input::<Problem>(inputs, 0)?, position, &efforts)?)
    }
}

impl Engine for Chains {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        self.waves.next(context.problem, &self.problem, &mut self.posterior.tally)
    }

    fn absorb(&mut self, context: &Context<'_>, index: usize, answer: &[u8]) -> Result<()> {
        self.waves.absorb(context.problem, &mut self.posterior.tally, index, context.decode(answer)?)?;
        check_size(context, &self.posterior)
    }

    fn finish(mut self: Box<Self>, context: &Context<'_>, _: bool) -> Option<Posterior> {
        self.posterior.convergence = Some(self.waves.convergence(context.problem, &self.posterior.tally)?);
        Some(self.posterior)
    }
}

#[derive(Default)]
pub(super) struct Paper {
    planned: bool,
    posterior: Option<Posterior>,
}

/// On a [`Problem`].
impl Job for paper::Run {
    const ALGORITHM: Algorithm = Algorithm::Paper;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        encode(&self.run(&*input::<Problem>(inputs, 0)?))
    }
}

impl Engine for Paper {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        if std::mem::replace(&mut self.planned, true) {
            return Ok(Vec::new());
        }
        let run = paper::Run::new(context.problem, context.sampler, context.seed);
        Ok(vec![run.task(vec![Blob::of(&**context.problem)?])?])
    }

    fn absorb(&mut self, context: &Context<'_>, _: usize, answer: &[u8]) -> Result<()> {
        let run = paper::Run::new(context.problem, context.sampler, context.seed);
        let mut posterior = Posterior::empty(context.problem, Algorithm::Paper);
        posterior.convergence =
            Some(run.absorb(context.problem, &mut posterior.tally, context.decode(answer)?)?);
        check_size(context, self.posterior.insert(posterior))
    }

    fn finish(self: Box<Self>, _: &Context<'_>, _: bool) -> Option<Posterior> {
        self.posterior
    }
}

fn check_size(context: &Context<'_>, posterior: &Posterior) -> Result<()> {
    if posterior.tally.cells > MAX_CELLS { Err(Failure::TooLarge.explain(context.trace)) } else { Ok(()) }
}
