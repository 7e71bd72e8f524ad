//! Finding a valid state from the trace alone.
//!
//! Nearly every random matching breaks a rule, and mending a whole trace at once takes time that grows
//! faster than its length. So the trace is revealed a little at a time, and only the few new defects
//! are mended, by swaps aimed at them. Where that is slow, messages negotiate for whole paths.

use rand::{Rng, RngExt};

use super::defects::{Defects, severity};
use super::halves::Halves;
use super::negotiation::Negotiation;
use super::state::State;
use super::weigher::{Condition, Weigher};
use crate::inference::engines::exact::search_for_proof;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::problem::weights::Label;

/// The links revealed at a time.
const STRIDE: u32 = 16;
/// The steps spent on them before more are revealed anyway.
const PATIENCE: u64 = 20_000;
/// The chance of accepting one more defect.
const SLACK: f64 = 0.001;
/// The paths weighed in negotiation before it is given up.
const NEGOTIATION: u64 = 2_000_000_000;

/// A valid state, or why none was found.
pub(crate) fn find<'a, W: Weigher>(
    problem: &'a Problem,
    weigher: W,
    rng: &mut impl Rng,
) -> Result<Halves<'a, W>, Failure> {
    // Starting compliant keeps senders from being stuck with a label that their paths do not need.
    let label = match problem.weights.per_sender() {
        true if problem.weights.prior(Label::Compliant) > 0.0 => Label::Compliant,
        true => Label::Noncompliant,
        false => Label::Either,
    };
    let mut halves = Halves::hidden(problem, weigher, State::random(&problem.graph, label, rng));
    let mut defects = Defects::new(problem);
    let links = u64::from(problem.graph.inside());
    if search(&mut halves, &mut defects, 20_000 + 200 * links, rng) {
        return Ok(halves);
    }
    search_for_proof(problem)?;
    let mut work = 0;
    if let Some(mut negotiation) = Negotiation::new(problem, label) {
        let mut turns = 256;
        while work < NEGOTIATION {
            negotiation.anneal(turns, rng);
            let mut state = State::random(&problem.graph, label, rng);
            negotiation.impose(&mut state);
            halves = Halves::whole(problem, halves.weigher, state);
            problem.graph.inputs.iter().for_each(|&input| defects.record(halves.condition(input)));
            if search(&mut halves, &mut defects, turns * negotiation.work() / 8, rng) {
                return Ok(halves);
            }
            work += turns * negotiation.work();
            turns *= 2;
        }
    }
    let steps = 100_000_000 + 5_000 * links;
    if search(&mut halves, &mut defects, steps, rng) {
        Ok(halves)
    } else {
        Err(Failure::GaveUp { steps: steps + work })
    }
}

/// Goes on for up to `steps`, and tells whether the state is whole and valid.
fn search<W: Weigher>(
    halves: &mut Halves<'_, W>,
    defects: &mut Defects,
    mut steps: u64,
    rng: &mut impl Rng,
) -> bool {
    let (weights, end) = (&halves.problem.weights, halves.problem.graph.inside());
    while halves.state.horizon < end || !defects.list.is_empty() {
        for _ in 0..STRIDE.min(end - halves.state.horizon) {
            let arrival = halves.reveal();
            defects.record(halves.condition(arrival));
        }
        for _ in 0..PATIENCE {
            if defects.list.is_empty() {
                break;
            } else if steps == 0 {
                return false;
            }
            steps -= 1;
            mend(halves, defects, rng);
        }
        if weights.per_sender() && !defects.list.is_empty() {
            let (input, _) = defects.pick(halves, rng.next_u32());
            if weights.prior(halves.state.labels[input as usize].flipped()) > 0.0 {
                defects.flip(halves, input);
            }
        }
    }
    true
}

#[inline(always)]
fn mend<W: Weigher>(halves: &mut Halves<'_, W>, defects: &mut Defects, rng: &mut impl Rng) {
    let (graph, random) = (&halves.problem.graph, rng.next_u64());
    let (_, a) = defects.pick(halves, random as u32);
    let partner = graph.partner(a, (random >> 32) as u32);
    let Some(b) = partner.filter(|&b| b < halves.state.horizon && halves.state.can_swap(graph, a, b)) else {
        return;
    };
    let (from_a, from_b) = (halves.state.after[a as usize], halves.state.after[b as usize]);
    let new = [halves.judge(a, from_b), halves.judge(b, from_a)];
    let rise = defects.rise(&new);
    if rise > 0 && !rng.random_bool(SLACK) {
        return;
    }
    let old = [halves.judge(a, from_a), halves.judge(b, from_b)];
    // A path of the wrong length can only be passed on until it meets its opposite or the horizon. Left to
    // wander it would take ever longer as the trace grows, so it is pulled toward the horizon.
    let horizon = halves.state.horizon;
    let appeal = |paths: &[Condition; 2]| {
        let age = paths.iter().filter(|path| path.faults > 0).map(|path| horizon - path.input).max();
        let age = age.filter(|_| rise == 0).map_or(1.0, f64::from);
        severity(paths) / (age * age)
    };
    if rise < 0 || rng.random::<f64>() * appeal(&old) < appeal(&new) {
        halves.swap(a, b);
        new.into_iter().for_each(|path| defects.record(path));
    }
}
