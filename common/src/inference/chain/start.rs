//! Finding a valid state from the trace alone.
//!
//! Nearly every random matching breaks a rule, and mending a whole trace at once takes time that grows
//! faster than its length. So the trace is revealed a little at a time, and only the few new defects
//! are mended, by swaps aimed at them.

use rand::{Rng, RngExt};

use super::defects::Defects;
use super::state::State;
use crate::inference::impossible;
use crate::inference::impossible::Failure;
use crate::inference::layout::{NONE, below};
use crate::inference::problem::Problem;
use crate::inference::weights::Label;

/// The links revealed at a time.
const STRIDE: u32 = 16;
/// The steps spent on them before more are revealed anyway.
const PATIENCE: u64 = 20_000;
/// The chance of accepting one more fault.
const SLACK: f64 = 0.02;

/// A valid state, or why none was found.
pub(crate) fn find(problem: &Problem, rng: &mut impl Rng) -> Result<State, Failure> {
    let links = u64::from(problem.layout.inside());
    if let Some(state) = search(problem, 20_000 + 200 * links, rng) {
        return Ok(state);
    }
    impossible::search_for_proof(problem)?;
    let steps = 50_000_000 + 2_000 * links;
    search(problem, steps, rng).ok_or(Failure::GaveUp { steps })
}

fn search(problem: &Problem, mut steps: u64, rng: &mut impl Rng) -> Option<State> {
    let layout = &problem.layout;
    // Starting compliant keeps senders from being stuck with a label that their paths do not need.
    let label = match problem.weights.per_sender() {
        true if problem.weights.prior(Label::Compliant) > 0.0 => Label::Compliant,
        true => Label::Noncompliant,
        false => Label::Either,
    };
    let mut state = State::random(layout, label, rng);
    let mut defects = Defects::new(problem);
    defects.horizon = 0;
    while defects.horizon < layout.inside() || !defects.list.is_empty() {
        let revealed = defects.horizon..layout.inside().min(defects.horizon + STRIDE);
        defects.horizon = revealed.end;
        for link in revealed {
            let arrival = if layout.mix[link as usize] == NONE { state.before[link as usize] } else { link };
            let (path, _) = defects.examine(&state, arrival);
            defects.record(path);
        }
        for _ in 0..PATIENCE {
            if defects.list.is_empty() {
                break;
            }
            steps = steps.checked_sub(1)?;
            mend(problem, &mut state, &mut defects, rng);
        }
        if problem.weights.per_sender() && !defects.list.is_empty() {
            let input = defects.pick(rng.next_u32()).input;
            if problem.weights.prior(state.labels[input as usize].flipped()) > 0.0 {
                defects.flip(&mut state, input);
            }
        }
    }
    Some(state)
}

fn mend(problem: &Problem, state: &mut State, defects: &mut Defects<'_>, rng: &mut impl Rng) {
    let layout = &problem.layout;
    let path = defects.pick(rng.next_u32());
    let a = state.follow(path.input, below(path.hops, rng.next_u32()));
    let partner = layout.partner(a, rng.next_u32());
    let Some(b) = partner.filter(|&b| b < defects.horizon && state.can_swap(layout, a, b)) else { return };
    let swap = defects.weigh_swap(state, a, b);
    if (0..swap.damage()).all(|_| rng.random_bool(SLACK)) {
        state.swap(a, b);
        swap.new.into_iter().for_each(|path| defects.record(path));
    }
}
