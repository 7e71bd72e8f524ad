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
        let Context { sampler, earlier, request, .. } = context;
        let insists = sampler.max_sweeps.is_none() && earlier.is_none() && !request.is_dispensable;
        Ok(Self {
            problem: Blob::of(&**context.problem)?,
            waves: Waves::new(context.problem, sampler, context.seed, insists)?,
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::start::Search;
    use super::super::stretch::{Position, Report};
    use super::*;
    use crate::Seed;
    use crate::experiment::Sampler;
    use crate::inference::request::Request;

    /// The waves, up to 1,000, through which chains seek a start that none ever comes nearer to.
    fn vain_waves(max_sweeps: Option<u64>, is_dispensable: bool) -> (u32, Result<()>) {
        let text = "kind = 'infer'\ntraffic.messages = 30\n\
                    network = { mixes = 4, mix = { kind = 'threshold', threshold = 3 } }";
        let observation = crate::simulate::observe(&toml::from_str(text).unwrap()).unwrap();
        let problem = Arc::new(Problem::new(&observation.trace, &observation.model, true));
        let context = Context {
            trace: &observation.trace,
            groundwork: &Default::default(),
            request: &Request { is_dispensable, ..Request::all_rows(&problem) },
            problem: &problem,
            sampler: &Sampler { max_sweeps, ..Sampler::default() },
            seed: Seed::new(1),
            forward_rule: &Default::default(),
            earlier: None,
            is_in_place: true,
        };
        let (mut chains, mut search) = (Chains::new(&context).unwrap(), Search::default());
        while search.idle < 1_000 {
            let tasks = match chains.next_wave(&context) {
                Ok(wave) => wave.len(),
                Err(error) => return (search.idle, Err(error)),
            };
            assert!(tasks > 0);
            search.idle += 1;
            let position = Position::Seeking(search.clone());
            let report = Report { position, counts: Default::default(), draws: Vec::new() };
            let answer = encode(&Ok::<_, Failure>(report)).unwrap();
            (0..tasks).for_each(|index| chains.absorb(&context, index, &answer).unwrap());
        }
        (search.idle, Ok(()))
    }

    #[test]
    fn a_start_is_given_up_only_under_a_stated_limit_or_where_the_answer_can_be_spared() {
        assert!(matches!(vain_waves(None, false), (1_000, Ok(()))));
        assert!(matches!(vain_waves(Some(100), false), (10, Err(Error::GaveUp(_)))));
        assert!(matches!(vain_waves(None, true), (10, Err(Error::GaveUp(_)))));
    }
}
