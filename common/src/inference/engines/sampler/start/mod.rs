//! Finding a valid state from the trace alone.
//!
//! Nearly every random matching breaks a rule. Most are soon [repaired](repair). Where that is slow, the start comes
//! from propagation, whose probabilities are [rounded](round) to paths. Where that sticks, it takes turns with an
//! [`auction`]. The problem is NP-complete, so the search comes in attempts of bounded length. Each
//! begins with a random matching, so enough of them find any state.

mod auction;
mod repair;
mod trellis;

use rand::Rng;
use serde::{Deserialize, Serialize};

use self::auction::Auction;
use self::repair::repair;
use super::state::{Paths, State, Weigher, WithWeigher, with_weigher};
use super::tuning::start as tuning;
use crate::inference::engines::exact::search_for_proof;
use crate::inference::engines::propagation::{Guess, round};
use crate::inference::problem::feasibility::Failure;
use crate::inference::problem::graph::{Graph, NONE};
use crate::inference::problem::weights::Label;
use crate::inference::problem::{Problem, supply};

/// How far one chain's search has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Search {
    guess: Guess,
    /// The fewest departures that any of its guesses left over. None before the first attempt.
    fewest: Option<usize>,
    /// The attempts since that last fell.
    pub(crate) idle: u32,
}

impl Search {
    /// Makes one attempt, of some seconds at most. Gives a valid state if it finds one, or the proof that there is none.
    pub(crate) fn attempt<'a, W: Weigher, R: Rng>(
        &mut self,
        problem: &'a Problem,
        weigher: W,
        rng: &mut R,
    ) -> Result<Option<Paths<'a, W>>, Failure> {
        let graph = &problem.graph;
        // Starting compliant keeps senders from being stuck with a label that their paths do not need.
        let label = match problem.weights.per_sender() {
            true if problem.weights.prior(Label::Compliant) > 0.0 => Label::Compliant,
            true => Label::Noncompliant,
            false => Label::Either,
        };
        let steps = tuning::PATIENCE + tuning::STEPS_PER_LINK * u64::from(graph.inside()) / W::cost(problem);
        let mut paths = Paths::hidden(problem, weigher, State::random(graph, label, rng));
        let longer = self.fewest.map_or(0, |_| tuning::LATER_STEPS / W::cost(problem));
        if repair(&mut paths, steps + longer, rng) {
            return Ok(Some(paths));
        } else if self.fewest.is_none() {
            search_for_proof(problem)?;
            supply::check(problem)?;
        } else if self.idle > 0 && self.idle.is_multiple_of(tuning::IDLE_ATTEMPTS) {
            self.guess = Guess::default();
        }
        let (mut is_valid, mut fewest) = (false, usize::MAX);
        let mut finish = |guess: &Guess, steps: u64, rng: &mut R| {
            paths.restart(following(guess, graph, State::random(graph, label, rng)));
            if problem.weights.per_sender() {
                fit_labels(&mut paths);
            }
            is_valid = repair(&mut paths, steps, rng);
            is_valid
        };
        if let Some(mut auction) = (self.idle % 2 == 1).then(|| Auction::new(problem)).flatten() {
            auction.run(tuning::AUCTION_WORK, rng);
            finish(&auction.guess(), steps + longer, rng);
        } else {
            round(problem, &mut self.guess, tuning::ATTEMPT_STEPS, rng, |guess, rng| {
                fewest = fewest.min(guess.left_over(graph.departures.len()).len());
                finish(guess, steps / tuning::FINISHING, rng)
            });
        }
        self.idle = if self.fewest.is_some_and(|before| before <= fewest) { self.idle + 1 } else { 0 };
        self.fewest = Some(fewest.min(self.fewest.unwrap_or(fewest)));
        Ok(is_valid.then_some(paths))
    }
}

/// Makes `state` follow the paths of `guess` wherever they do not collide.
fn following(guess: &Guess, graph: &Graph, mut state: State) -> State {
    let mut wanted = vec![NONE; graph.departures.len()];
    for (&input, path) in graph.inputs.iter().zip(&guess.paths) {
        path.iter().fold(input, |arrival, &departure| {
            wanted[departure as usize] = arrival;
            graph.departures[departure as usize].link
        });
    }
    for (departure, arrival) in graph.departures.iter().zip(wanted) {
        if arrival != NONE && state.after[arrival] > departure.link {
            state.swap(arrival, state.before[departure.link]);
        }
    }
    state
}

/// Gives each sender the label under which fewer of her paths break a rule.
fn fit_labels<W: Weigher>(paths: &mut Paths<'_, W>) {
    let problem = paths.problem;
    for inputs in (0..problem.senders()).map(|sender| problem.messages_of(sender)) {
        let defects = |label: &Label| {
            inputs.iter().for_each(|&input| paths.state.labels[input] = *label);
            inputs.iter().filter(|&&input| paths.through(input).faults > 0).count()
        };
        let possible = [Label::Compliant, Label::Noncompliant].into_iter();
        let best = possible.filter(|&label| problem.weights.prior(label) > 0.0).min_by_key(defects);
        inputs.iter().for_each(|&input| paths.state.labels[input] = best.unwrap_or(Label::Compliant));
    }
}

/// Attempt after attempt while they make progress, for a chain that is one task.
pub(crate) fn insist(problem: &Problem, rng: &mut impl Rng) -> Result<State, Failure> {
    struct Attempt<'a, R>(&'a Problem, &'a mut Search, &'a mut R);

    impl<R: Rng> WithWeigher for Attempt<'_, R> {
        type Output = Result<Option<State>, Failure>;

        fn run(self, weigher: impl Weigher) -> Self::Output {
            let Self(problem, search, rng) = self;
            Ok(search.attempt(problem, weigher, rng)?.map(|paths| paths.state))
        }
    }
    let mut search = Search::default();
    while search.idle < tuning::IDLE_ATTEMPTS {
        if let Some(state) = with_weigher(problem, Attempt(problem, &mut search, rng))? {
            return Ok(state);
        }
    }
    Err(GAVE_UP)
}

/// What a search comes to when it has long made no progress.
pub(crate) const GAVE_UP: Failure =
    Failure::GaveUp { steps: tuning::ATTEMPT_STEPS * tuning::IDLE_ATTEMPTS as u64 };
