//! The designs that follow the exploration: those that narrow the gap under the best one, and those that
//! show what other limits would cost.

use super::goal::{Goal, Rank};
use super::region::{FIRST_RADIUS, Forecast, REACH};
use super::space::{Design, Space};
use super::surface::Window;
use super::trial::Trial;
use crate::measure::Unit;

/// A gap in cost that is narrow enough, as a share of the cost.
const NARROW: f64 = 0.06;

/// The other limits that the front is traced at, in bits or doublings on the stricter side.
const STEPS: [f64; 3] = [-2.0, -1.0, 1.0];

/// The share by which those designs are planned to keep the remaining limits.
const CLEARANCE: f64 = 0.04;

/// The design halfway from `best` to the nearest of `trials` that costs less and misses a limit. Halving
/// needs no slope, so it also finds the edge of a cliff, where planes mislead.
pub(super) fn halfway(space: &Space, goal: &Goal, trials: &[&Trial], best: &Trial) -> Option<Design> {
    let held = best.rank(goal);
    let cheaper =
        trials.iter().map(|trial| (trial, trial.rank(goal).cost)).filter(|&(_, cost)| cost < held.cost);
    let distance = |trial: &Trial| trial.design.squared_distance(&best.design);
    let (other, cost) = cheaper.min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)))?;
    let middle = best.design.place.iter().zip(&other.design.place).map(|(a, b)| (a + b) / 2.0);
    (held.is_feasible() && held.cost - cost > NARROW * held.cost.abs())
        .then(|| space.nearest(best.design.branch, middle))
}

/// The best designs near `best` if the main limit were looser or stricter. With one axis every design
/// is on the front already.
pub(super) fn alternatives(space: &Space, goal: &Goal, trials: &[&Trial], best: &Trial) -> Vec<Design> {
    let Some(main) = goal.main_limit().filter(|_| space.axes.len() > 1) else { return Vec::new() };
    let window = Window { centre: best.design.clone(), radii: vec![FIRST_RADIUS / 2.0; space.axes.len()] };
    let forecast = Forecast::fit(goal, trials, &window);
    let alternative = |step: f64| {
        let mut moved = goal.clone();
        let limit = &mut moved.limits[main];
        let step = if limit.is_min { step } else { -step };
        limit.value = if limit.measure.unit() == Unit::Bits {
            (limit.value + step).max(0.0)
        } else {
            limit.value * libm::exp2(step)
        };
        let (design, rank) = window.best(space, 2.0 * REACH, |design| {
            moved.rank(|measure| {
                let value = forecast.at(design, measure)?;
                Some((value, if measure == goal.limits[main].measure { 0.0 } else { CLEARANCE * value }))
            })
        });
        (rank != Rank::WORST).then_some(design)
    };
    STEPS.into_iter().filter_map(alternative).collect()
}
