//! Mending the defects of a matching while its trace is revealed a little at a time.
//!
//! Mending a whole trace at once takes time that grows faster than its length. Here only the few new
//! defects are mended, by swaps aimed at them.

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::{Defects, Paths, WeighedPath, Weigher, severity};
use crate::inference::engines::sampler::tuning::start::{PATIENCE, SLACK, STRIDE};

/// Goes on for up to `steps`, and tells whether the state is whole and valid.
pub(super) fn repair<W: Weigher>(paths: &mut Paths<'_, W>, mut steps: u64, rng: &mut impl Rng) -> bool {
    let (weights, end) = (&paths.problem.weights, paths.problem.graph.inside());
    let defects = &mut Defects::new(paths.problem);
    let revealed = paths.problem.graph.inputs.partition_point(|&input| input < paths.state.horizon);
    paths.problem.graph.inputs[..revealed].iter().for_each(|&input| defects.record(paths.through(input)));
    while paths.state.horizon < end || !defects.list.is_empty() {
        for _ in 0..STRIDE.min(end - paths.state.horizon) {
            let arrival = paths.reveal();
            defects.record(paths.through(arrival));
        }
        for _ in 0..PATIENCE {
            if defects.list.is_empty() {
                break;
            } else if steps == 0 {
                return false;
            }
            steps -= 1;
            mend(paths, defects, rng);
        }
        if weights.per_sender() && !defects.list.is_empty() {
            let (input, _) = defects.pick(paths, rng.next_u32());
            if weights.prior(paths.state.labels[input].flipped()) > 0.0 {
                defects.flip(paths, input);
            }
        }
    }
    true
}

#[inline(always)]
fn mend<W: Weigher>(paths: &mut Paths<'_, W>, defects: &mut Defects, rng: &mut impl Rng) {
    let (graph, random) = (&paths.problem.graph, rng.next_u64());
    let (_, a) = defects.pick(paths, random as u32);
    let partner = graph.partner(a, (random >> 32) as u32);
    let Some(b) = partner.filter(|&b| b < paths.state.horizon && paths.state.can_swap(graph, a, b)) else {
        return;
    };
    let (from_a, from_b) = (paths.state.after[a], paths.state.after[b]);
    let new = [paths.assess(a, from_b), paths.assess(b, from_a)];
    let rise = defects.rise(&new);
    if rise > 0 && !rng.random_bool(SLACK) {
        return;
    }
    let old = [paths.assess(a, from_a), paths.assess(b, from_b)];
    // A path of the wrong length can only be passed on until it meets its opposite or the horizon. Left to
    // wander it would take ever longer as the trace grows, so it is pulled toward the horizon.
    let horizon = paths.state.horizon;
    let appeal = |pair: &[WeighedPath; 2]| {
        let age = pair.iter().filter(|path| path.faults > 0).map(|path| horizon - path.input).max();
        let age = age.filter(|_| rise == 0).map_or(1.0, f64::from);
        severity(pair) / (age * age)
    };
    if rise < 0 || rng.random::<f64>() * appeal(&old) < appeal(&new) {
        paths.swap(a, b);
        new.into_iter().for_each(|path| defects.record(path));
    }
}
