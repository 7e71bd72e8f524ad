//! Markov chains over hidden states.

mod counter;
mod defects;
mod excursion;
mod monitor;
pub(crate) mod paper;
mod start;
mod state;
mod sweep;
mod waves;
mod weigher;

use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use self::counter::Counter;
use self::excursion::Excursions;
use self::monitor::{DRAWS, Draw};
use self::state::{Saved, State};
use self::sweep::Sweeper;
pub(crate) use self::waves::Waves;
use self::weigher::{Weigher, WithWeigher, with_weigher};
use super::impossible::Failure;
use super::problem::Problem;
use super::tally::Counts;
use crate::{Result, Seed};

/// A stretch of one chain.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Stretch {
    seed: Seed,
    /// The sweeps before any is counted.
    burn_in: u64,
    /// The sweeps counted.
    sweeps: u64,
    /// The steps of excursions to aim for in each sweep. Their number is set during burn-in.
    excursion_steps: u64,
}

/// Where a chain stands between two stretches.
#[derive(Serialize, Deserialize)]
pub(crate) struct Position {
    state: Saved,
    /// The excursions in each sweep.
    excursions: u64,
}

/// What a stretch found.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    position: Position,
    counts: Counts,
    draws: Vec<Draw>,
}

impl Stretch {
    /// Runs on from `position`, or from a start of its own.
    pub(crate) fn run(
        self,
        problem: &Problem,
        position: Option<Position>,
    ) -> Result<Result<Report, Failure>> {
        let mut rng = self.seed.rng();
        let (state, excursions) = match position {
            Some(position) => (State::restore(problem, &position.state)?, position.excursions),
            None => match start::find(problem, &mut rng) {
                Ok(state) => (state, 1),
                Err(failure) => return Ok(Err(failure)),
            },
        };
        Ok(with_weigher(problem, Chain { stretch: self, problem, state, excursions, rng }))
    }

    /// The sweeps from one draw to the next.
    fn stride(self) -> u64 {
        self.sweeps.div_ceil(DRAWS)
    }
}

struct Chain<'a> {
    stretch: Stretch,
    problem: &'a Problem,
    state: State,
    excursions: u64,
    rng: ChaCha8Rng,
}

impl WithWeigher for Chain<'_> {
    type Output = Result<Report, Failure>;

    fn run(self, weigher: impl Weigher) -> Self::Output {
        let Self { stretch, problem, mut state, mut excursions, mut rng } = self;
        let (state, rng) = (&mut state, &mut rng);
        let mut sweeper = Sweeper::new(problem, weigher);
        let mut walks = Excursions::new(problem);
        let message_labels = problem.weights.noncompliance.is_some() && !problem.weights.per_sender();

        // Stopping by the steps taken would bias the samples, so only burn-in does.
        let (mut steps, mut made) = (0, 0_u64);
        for sweep in 1..=stretch.burn_in {
            if message_labels {
                sweeper.draw_labels(state, rng);
            }
            while steps < sweep * stretch.excursion_steps {
                steps += walks.run(state, rng);
                made += 1;
            }
            sweeper.sweep(state, rng);
            excursions = (made * stretch.excursion_steps).div_ceil(steps.max(1)).max(1);
        }

        let mut counter = Counter::new(problem);
        let mut draws = Vec::new();
        for sweep in 0..stretch.sweeps {
            if message_labels {
                sweeper.draw_labels(state, rng);
            }
            for _ in 0..excursions {
                walks.run(state, rng);
            }
            sweeper.sweep(state, rng);
            let input_of = |output| sweeper.input_of(output);
            counter.add(input_of, &sweeper.noncompliance)?;
            if sweep % stretch.stride() == 0 {
                draws.push(Draw::new(problem, state, input_of, &sweeper.noncompliance));
            }
        }
        Ok(Report {
            position: Position { state: state.save(problem), excursions },
            counts: counter.finish(),
            draws,
        })
    }
}
