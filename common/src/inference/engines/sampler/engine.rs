//! The sampler as an engine.

use super::start::GAVE_UP;
use super::stretch::Stretch;
use super::waves::Waves;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::{Job, input};
use crate::inference::posterior::tally::MAX_CELLS;
use crate::inference::posterior::{Algorithm, Posterior};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::task::{Blob, Task, decode, encode};
use crate::{Error, Result};

pub(crate) struct Chains {
    problem: Blob,
    waves: Waves,
    posterior: Posterior,
}

impl Chains {
    pub(crate) fn new(context: &Context<'_>) -> Result<Self> {
        Ok(Self {
            problem: Blob::of(&**context.problem)?,
            waves: Waves::new(context.problem, context.sampler, context.seed)?,
            posterior: Posterior::empty(context.problem, Algorithm::Sampler),
        })
    }
}

/// On a [`Problem`], a position, and then any visits.
impl Job for Stretch {
    const ALGORITHM: Algorithm = Algorithm::Sampler;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let position = inputs.get(1).ok_or_else(|| Error::Malformed("a chain lacks its position".into()))?;
        let visits = inputs.get(2).map(|blob| decode(blob.bytes())).transpose()?.unwrap_or_default();
        encode(&self.run(&*input::<Problem>(inputs, 0)?, decode(position.bytes())?, &visits)?)
    }
}

impl Engine for Chains {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        let wave = self.waves.next(context.problem, &self.problem, &mut self.posterior.tally)?;
        if wave.is_empty() && !self.waves.has_started() && context.earlier.is_none() {
            return Err(GAVE_UP.explain(context.trace));
        }
        Ok(wave)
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

pub(crate) fn check_size(context: &Context<'_>, posterior: &Posterior) -> Result<()> {
    if posterior.tally.cells > MAX_CELLS { Err(Failure::TooLarge.explain(context.trace)) } else { Ok(()) }
}
