//! One task: some sweeps of one chain, each with every move that the model calls for.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::moves::conversion::Conversions;
use super::moves::excursion::{Excursions, Walk};
use super::moves::labels;
use super::moves::regrowth::{Regrowth, Visits};
use super::moves::sweep::Sweeper;
use super::start::Search;
use super::state::{Paths, Saved, State, Weigher, WithWeigher, with_weigher};
use super::stopping::Draw;
use super::tuning::stopping::DRAWS;
use crate::inference::posterior::tally::Counts;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::trace::LinkId;
use crate::{Result, Seed};

/// A stretch of one chain.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub(super) seed: Seed,
    /// The part of the sweeps, burn-in included, that this task makes.
    pub(super) leg: Range<u64>,
    /// The sweeps before any is counted.
    pub(super) burn_in: u64,
    /// The sweeps counted.
    pub(super) sweeps: u64,
    /// The steps to aim for in a sweep, for excursions with one free defect and with two.
    pub(super) excursion_steps: [f64; 2],
    /// Where most excursions are to stay, if not anywhere.
    pub(super) windows: Vec<Range<LinkId>>,
}

/// Where a chain stands between two tasks.
#[derive(Serialize, Deserialize)]
pub(crate) enum Position {
    Seeking(Search),
    Valid {
        state: Saved,
        /// For each kind of excursion, their number in a sweep.
        rates: [f64; 2],
    },
}

/// What a stretch found.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub(super) position: Position,
    pub(super) counts: Counts,
    pub(super) draws: Vec<Draw>,
}

impl Stretch {
    /// Runs on from `position`. A chain that finds no start makes no sweeps.
    pub(crate) fn run(
        self,
        problem: &Problem,
        position: Position,
        visits: &Visits,
    ) -> Result<Result<Report, Failure>> {
        let (state, rates) = match position {
            Position::Seeking(search) => (Err(search), [0.0; 2]),
            Position::Valid { state, rates } => (Ok(State::restore(problem, &state)?), rates),
        };
        Ok(with_weigher(problem, Chain { stretch: self, problem, visits, state, rates }))
    }

    /// The sweeps of its leg that are counted.
    pub(super) fn samples(&self) -> u64 {
        self.leg.end.saturating_sub(self.leg.start.max(self.burn_in))
    }

    /// The draws of its leg.
    pub(super) fn draws(&self) -> u64 {
        let before = |sweep: u64| sweep.saturating_sub(self.burn_in).div_ceil(self.stride());
        before(self.leg.end) - before(self.leg.start)
    }

    /// The sweeps from one draw to the next.
    pub(super) fn stride(&self) -> u64 {
        self.sweeps.div_ceil(DRAWS)
    }
}

struct Chain<'a> {
    stretch: Stretch,
    problem: &'a Problem,
    visits: &'a Visits,
    state: Result<State, Search>,
    rates: [f64; 2],
}

impl WithWeigher for Chain<'_> {
    type Output = Result<Report, Failure>;

    fn run(self, weigher: impl Weigher) -> Self::Output {
        let Self { stretch, problem, visits, state, rates } = self;
        let rng = &mut stretch.seed.rng();
        let mut paths = match state {
            Ok(state) => Paths::whole(problem, weigher, state),
            Err(mut search) => match search.attempt(problem, weigher, rng)? {
                Some(paths) => paths,
                None => {
                    let position = Position::Seeking(search);
                    return Ok(Report { position, counts: Counts::default(), draws: Vec::new() });
                }
            },
        };
        let mut sweeper = Sweeper::new(&problem.graph);
        let mut excursions = Excursions::new(problem, &stretch.windows);
        let mut walks = [0, 1].map(|kind| Walk::new(kind + 1, stretch.excursion_steps[kind], rates[kind]));
        let mut conversions = Conversions::default();
        let mut regrowth = Regrowth::new(problem, visits);
        let labelled = problem.weights.noncompliance.is_some();
        let mut noncompliance = vec![0.0; if labelled { problem.graph.inside() as usize } else { 0 }];
        let (mut counter, mut draws) = (Counter::new(problem), Vec::new());
        for sweep in stretch.leg.clone() {
            if labelled {
                labels::draw(&mut paths, &mut noncompliance, rng);
            }
            if problem.weights.per_sender() {
                conversions.run(&mut paths, rng);
            }
            for walk in &mut walks {
                if sweep < stretch.burn_in {
                    excursions.tune(&mut paths, walk, rng);
                } else {
                    excursions.run(&mut paths, walk, rng);
                }
            }
            if let Some(regrowth) = &mut regrowth {
                regrowth.run(&mut paths.state, rng);
                paths.renew_all_tails();
            }
            sweeper.sweep(&mut paths, rng);
            if let Some(sample) = sweep.checked_sub(stretch.burn_in) {
                let input_of = |output| paths.input_of(output);
                counter.add(input_of, &noncompliance)?;
                if sample % stretch.stride() == 0 {
                    draws.push(Draw::new(problem, &paths.state, input_of, &noncompliance));
                }
            }
        }
        let position =
            Position::Valid { state: paths.state.save(problem), rates: walks.map(|walk| walk.rate) };
        Ok(Report { position, counts: counter.finish(), draws })
    }
}
