//! Markov chains over hidden states.

mod conversion;
mod counter;
mod defects;
mod detour;
mod dispatch;
mod errors;
mod excursion;
mod halves;
mod loose;
mod masks;
mod monitor;
mod negotiation;
pub(crate) mod paper;
mod reach;
mod regrowth;
mod start;
mod state;
mod sweep;
mod turns;
mod walker;
mod waves;
mod weigher;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::conversion::Conversions;
use self::counter::Counter;
use self::dispatch::{WithWeigher, with_weigher};
use self::excursion::{Excursions, Walk};
use self::halves::Halves;
use self::monitor::{DRAWS, Draw};
use self::regrowth::Regrowth;
use self::state::{Saved, State};
use self::sweep::Sweeper;
use self::turns::Efforts;
pub(crate) use self::waves::Waves;
use self::weigher::Weigher;
use crate::inference::posterior::tally::Counts;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::trace::LinkId;
use crate::{Result, Seed};

/// A stretch of one chain.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stretch {
    seed: Seed,
    /// The sweeps before any is counted.
    burn_in: u64,
    /// The sweeps counted.
    sweeps: u64,
    /// For each kind of excursion, the steps to aim for in a sweep.
    excursion_steps: [f64; 2],
    /// Where most excursions are to stay, if not anywhere.
    windows: Vec<Range<LinkId>>,
}

/// Where a chain stands between two stretches.
#[derive(Serialize, Deserialize)]
pub(crate) struct Position {
    state: Saved,
    /// For each kind of excursion, their number in a sweep.
    rates: [f64; 2],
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
        efforts: &Efforts,
    ) -> Result<Result<Report, Failure>> {
        let restore =
            |position: Position| Result::<_>::Ok((State::restore(problem, &position.state)?, position.rates));
        Ok(with_weigher(
            problem,
            Job { stretch: self, problem, efforts, position: position.map(restore).transpose()? },
        ))
    }

    /// The sweeps from one draw to the next.
    fn stride(&self) -> u64 {
        self.sweeps.div_ceil(DRAWS)
    }
}

struct Job<'a> {
    stretch: Stretch,
    problem: &'a Problem,
    efforts: &'a Efforts,
    position: Option<(State, [f64; 2])>,
}

impl WithWeigher for Job<'_> {
    type Output = Result<Report, Failure>;

    fn run(self, weigher: impl Weigher) -> Self::Output {
        let Self { stretch, problem, efforts, position } = self;
        let rng = &mut stretch.seed.rng();
        let (mut halves, rates) = match position {
            Some((state, rates)) => (Halves::whole(problem, weigher, state), rates),
            None => (start::find(problem, weigher, rng)?, Default::default()),
        };
        let (mut sweeper, mut excursions) =
            (Sweeper::new(&problem.graph), Excursions::new(problem, &stretch.windows));
        let mut conversions = Conversions::default();
        let mut regrowth = Regrowth::new(problem, efforts);
        let labelled = problem.weights.noncompliance.is_some();
        let mut noncompliance = vec![0.0; if labelled { problem.graph.inside() as usize } else { 0 }];
        let (mut counter, mut draws) = (Counter::new(problem), Vec::new());
        let mut walks = [0, 1].map(|kind| Walk::new(kind + 1, stretch.excursion_steps[kind], rates[kind]));
        for sweep in 0..stretch.burn_in + stretch.sweeps {
            if labelled {
                halves.draw_labels(&mut noncompliance, rng);
            }
            if problem.weights.per_sender() {
                conversions.run(&mut halves, rng);
            }
            for walk in &mut walks {
                if sweep < stretch.burn_in {
                    excursions.tune(&mut halves, walk, rng);
                } else {
                    excursions.run(&mut halves, walk, rng);
                }
            }
            if !problem.weights.profiles.is_empty() {
                detour::run(&mut halves, rng);
            }
            if let Some(regrowth) = &mut regrowth {
                regrowth.run(&mut halves.state, rng);
                halves.renew_all_tails();
            }
            sweeper.sweep(&mut halves, rng);
            if let Some(sample) = sweep.checked_sub(stretch.burn_in) {
                let input_of = |output| halves.input_of(output);
                counter.add(input_of, &noncompliance)?;
                if sample % stretch.stride() == 0 {
                    draws.push(Draw::new(problem, &halves.state, input_of, &noncompliance));
                }
            }
        }
        let position = Position { state: halves.state.save(problem), rates: walks.map(|walk| walk.rate) };
        Ok(Report { position, counts: counter.finish(), draws })
    }
}
