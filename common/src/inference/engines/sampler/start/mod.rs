//! Finding a valid state from the trace alone.
//!
//! Nearly every random matching breaks a rule. Most are soon [repaired](repair), and where that is slow,
//! messages bid for whole paths in an [`auction`]. The problem is NP-complete, so the search comes in attempts
//! of bounded length, and whoever calls it decides how many are worth making.

mod auction;
mod repair;
mod trellis;

use rand::Rng;

use self::auction::Auction;
use self::repair::repair;
use super::state::{Paths, State, Weigher, WithWeigher, with_weigher};
use super::tuning::start as tuning;
use crate::inference::engines::exact::search_for_proof;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::problem::weights::Label;

/// A valid state if one is found, or the proof that there is none. The first attempt is quick, and later ones take some seconds.
pub(crate) fn find<'a, W: Weigher>(
    problem: &'a Problem,
    weigher: W,
    is_first: bool,
    rng: &mut impl Rng,
) -> Result<Option<Paths<'a, W>>, Failure> {
    let graph = &problem.graph;
    // Starting compliant keeps senders from being stuck with a label that their paths do not need.
    let label = match problem.weights.per_sender() {
        true if problem.weights.prior(Label::Compliant) > 0.0 => Label::Compliant,
        true => Label::Noncompliant,
        false => Label::Either,
    };
    let steps = |work: u64| work / (tuning::WORK_PER_STEP * W::cost(problem));
    let budget = tuning::ATTEMPT_WORK[usize::from(!is_first)];
    let linear = tuning::PATIENCE + tuning::STEPS_PER_LINK * u64::from(graph.inside()) / W::cost(problem);
    let mut paths = Paths::hidden(problem, weigher, State::random(graph, label, rng));
    if repair(&mut paths, linear + if is_first { 0 } else { steps(budget) }, rng) {
        return Ok(Some(paths));
    } else if is_first {
        search_for_proof(problem)?;
    }
    let Some(mut auction) = Auction::new(problem) else { return Ok(None) };
    // Most cases are easy, so the first attempt begins with a short auction, and doubles it.
    let shortest = (tuning::FEWEST_PASSES * auction.pass()).max(if is_first { 0 } else { budget });
    for work in std::iter::successors(Some(shortest), |work| Some(2 * work).filter(|&work| work <= budget)) {
        auction.run(work, rng);
        let mut state = State::random(graph, label, rng);
        auction.impose(&mut state);
        paths = Paths::whole(problem, paths.weigher, state);
        if repair(&mut paths, steps(work) / 4, rng) {
            return Ok(Some(paths));
        }
    }
    Ok(None)
}

/// What a search comes to when its last attempt has failed.
pub(crate) const GAVE_UP: Failure =
    Failure::GaveUp { steps: tuning::ATTEMPT_WORK[1] * tuning::BLIND_ATTEMPTS as u64 };

/// Attempt after attempt, for a chain that is on its own.
pub(crate) fn insist(problem: &Problem, rng: &mut impl Rng) -> Result<State, Failure> {
    struct Attempt<'a, R>(&'a Problem, bool, &'a mut R);

    impl<R: Rng> WithWeigher for Attempt<'_, R> {
        type Output = Result<Option<State>, Failure>;

        fn run(self, weigher: impl Weigher) -> Self::Output {
            let Self(problem, is_first, rng) = self;
            Ok(find(problem, weigher, is_first, rng)?.map(|paths| paths.state))
        }
    }
    let attempt = |attempt| with_weigher(problem, Attempt(problem, attempt == 0, rng)).transpose();
    (0..=tuning::BLIND_ATTEMPTS).find_map(attempt).unwrap_or(Err(GAVE_UP))
}
