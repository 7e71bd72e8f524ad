//! Finding a valid state from the trace alone.
//!
//! Nearly every random matching breaks a rule. Most are soon [repaired](repair), and where that is slow,
//! messages bid for whole paths in an [`auction`].

mod auction;
mod repair;

use rand::Rng;

use self::auction::Auction;
use self::repair::repair;
use super::state::{Defects, Paths, State, Weigher};
use super::tuning::start as tuning;
use crate::inference::engines::exact::search_for_proof;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::problem::weights::Label;

/// A valid state, or why none was found.
pub(crate) fn find<'a, W: Weigher>(
    problem: &'a Problem,
    weigher: W,
    rng: &mut impl Rng,
) -> Result<Paths<'a, W>, Failure> {
    // Starting compliant keeps senders from being stuck with a label that their paths do not need.
    let label = match problem.weights.per_sender() {
        true if problem.weights.prior(Label::Compliant) > 0.0 => Label::Compliant,
        true => Label::Noncompliant,
        false => Label::Either,
    };
    let mut paths = Paths::hidden(problem, weigher, State::random(&problem.graph, label, rng));
    let mut defects = Defects::new(problem);
    let links = u64::from(problem.graph.inside());
    if repair(&mut paths, &mut defects, tuning::PATIENCE + tuning::FIRST_STEPS_PER_LINK * links, rng) {
        return Ok(paths);
    }
    search_for_proof(problem)?;
    let mut work = 0;
    if let Some(mut auction) = Auction::new(problem, label) {
        let mut passes = tuning::AUCTION_PASSES;
        while work < tuning::AUCTION_WORK {
            auction.anneal(passes, rng);
            let mut state = State::random(&problem.graph, label, rng);
            auction.impose(&mut state);
            paths = Paths::whole(problem, paths.weigher, state);
            problem.graph.inputs.iter().for_each(|&input| defects.record(paths.through(input)));
            if repair(&mut paths, &mut defects, passes * auction.work() / tuning::AUCTION_WORK_PER_STEP, rng)
            {
                return Ok(paths);
            }
            work += passes * auction.work();
            passes *= 2;
        }
    }
    let steps = tuning::LAST_STEPS + tuning::LAST_STEPS_PER_LINK * links;
    if repair(&mut paths, &mut defects, steps, rng) {
        Ok(paths)
    } else {
        Err(Failure::GaveUp { steps: steps + work })
    }
}
