//! The paper's sampler as an engine: one task.

use super::Run;
use crate::Result;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::sampler::check_size;
use crate::inference::engines::work::{Job, input};
use crate::inference::posterior::{Algorithm, Posterior};
use crate::inference::problem::Problem;
use crate::task::{Blob, Task, encode};

#[derive(Default)]
pub(crate) struct Paper {
    planned: bool,
    posterior: Option<Posterior>,
}

/// On a [`Problem`].
impl Job for Run {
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
        let run = Run::new(context.problem, context.sampler, context.seed);
        Ok(vec![run.long_task(f64::INFINITY, vec![Blob::of(&**context.problem)?])?])
    }

    fn absorb(&mut self, context: &Context<'_>, _: usize, answer: &[u8]) -> Result<()> {
        let run = Run::new(context.problem, context.sampler, context.seed);
        let mut posterior = Posterior::empty(context.problem, Algorithm::Paper);
        posterior.convergence =
            Some(run.absorb(context.problem, &mut posterior.tally, context.decode(answer)?)?);
        check_size(context, self.posterior.insert(posterior))
    }

    fn finish(self: Box<Self>, _: &Context<'_>, _: bool) -> Option<Posterior> {
        self.posterior
    }
}
