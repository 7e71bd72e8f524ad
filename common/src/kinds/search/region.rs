//! Closing in on the best design of one branch, by successive response surfaces.
//!
//! Each wave runs the centre of a window and a design to either side along each axis. The window then
//! moves to the best place on the fitted planes. It keeps its size while that place is at its edge,
//! and otherwise shrinks.

use std::collections::BTreeMap;

use super::goal::{Goal, Rank};
use super::space::{Design, Space};
use super::surface::{Plane, Window};
use super::trial::Trial;
use crate::measure::Measure;

/// The first window stays clear of the ends of the axes, whose designs are often the slowest to run.
pub(super) const FIRST_RADIUS: f64 = 0.27;

/// How far a window may move in one wave, in radii. The first can then reach every design.
pub(super) const REACH: f64 = 2.0;

/// The last window spans at most this share of an axis to each side, and this logarithm of a ratio.
/// In a smaller one, noise would hide the slopes.
const LAST_RADIUS: f64 = 0.06;
const LAST_RATIO: f64 = 0.2;

/// The most moves of a window.
const MAX_MOVES: u32 = 12;

/// The most axes whose every corner is tried.
const MAX_CORNER_AXES: usize = 4;

/// The part of one branch that is still in question.
pub(super) struct Region {
    pub(super) window: Window,
    /// The last move, in radii.
    step: Vec<f64>,
    moves: u32,
    tried_corners: bool,
    /// Whether it will move no more.
    pub(super) settled: bool,
    /// The rank that is expected at the centre.
    pub(super) outlook: Rank,
    /// How much better than that the cost may yet prove.
    pub(super) doubt: f64,
}

/// The planes of one branch.
pub(super) struct Forecast<'a> {
    window: &'a Window,
    trials: &'a [&'a Trial],
    /// Which of the trials gave no result.
    failed: Vec<bool>,
    pub(super) planes: BTreeMap<Measure, Plane>,
}

impl<'a> Forecast<'a> {
    pub(super) fn fit(goal: &Goal, trials: &'a [&'a Trial], window: &'a Window) -> Self {
        let plane = |measure| Some((measure, Plane::fit(measure, trials, window)?));
        let failed = trials.iter().map(|trial| trial.rank(goal) == Rank::WORST).collect();
        Self { window, trials, failed, planes: goal.measures().into_iter().filter_map(plane).collect() }
    }

    /// What `design` is expected to measure: nothing, if the nearest design that was run gave no result.
    pub(super) fn at(&self, design: &Design, measure: Measure) -> Option<f64> {
        if self.failed.contains(&true) {
            let distances =
                self.trials.iter().map(|trial| trial.design.squared_distance(design)).zip(&self.failed);
            distances.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(_, failed)| !**failed)?;
        }
        Some(self.planes.get(&measure)?.at(self.window, design))
    }
}

impl Region {
    pub(super) fn new(space: &Space, branch: usize) -> Self {
        let centre = space.nearest(branch, std::iter::repeat(0.5));
        let radii = space.axes.iter().map(|axis| FIRST_RADIUS.max(axis.grain(0.5))).collect();
        Self {
            window: Window { centre, radii },
            step: vec![0.0; space.axes.len()],
            moves: 0,
            tried_corners: false,
            settled: false,
            outlook: Rank::WORST,
            doubt: f64::INFINITY,
        }
    }

    /// The designs to run in the present window, but for those with a near neighbour among `trials`.
    pub(super) fn probes(&self, space: &Space, trials: &[&Trial]) -> Vec<Design> {
        let Window { centre, radii } = &self.window;
        let mut designs = vec![centre.clone()];
        for (axis, side) in (0..radii.len()).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
            let mut place = centre.place.clone();
            place[axis] += side * radii[axis];
            let design = space.nearest(centre.branch, place);
            let is_near = |trial: &&Trial| {
                let gaps = self.window.offsets(&trial.design).zip(self.window.offsets(&design));
                gaps.map(|(a, b)| (a - b).abs()).all(|gap| gap < 0.4)
            };
            if !self.settled && !trials.iter().any(is_near) {
                designs.push(design);
            }
        }
        designs
    }

    /// Learns from `trials`, which are those of its branch, and gives the designs to run next.
    pub(super) fn advance(&mut self, space: &Space, goal: &Goal, trials: &[&Trial]) -> Vec<Design> {
        if !self.tried_corners && is_blind(goal, trials) {
            self.tried_corners = true;
            return corners(space, self.window.centre.branch);
        }
        let forecast = Forecast::fit(goal, trials, &self.window);
        let rank = |design: &Design| goal.rank(|measure| Some((forecast.at(design, measure)?, 0.0)));
        let (target, outlook) = self.window.best(space, REACH, rank);
        let step: Vec<f64> = self.window.offsets(&target).collect();
        let was_feasible = self.outlook.is_feasible();
        let change = if was_feasible { (outlook.cost - self.outlook.cost).abs() } else { f64::INFINITY };
        let is_stuck = !outlook.is_feasible() && !was_feasible && target == self.window.centre;
        let is_fine = self.resize(space, &target, &step);
        self.moves += 1;
        self.settled = is_fine || is_stuck || self.moves == MAX_MOVES;
        self.doubt = if space.axes.is_empty() { 0.0 } else { 2.0 * change + 0.05 * outlook.cost.abs() };
        (self.window.centre, self.outlook, self.step) = (target, outlook, step);
        self.probes(space, trials)
    }

    /// Sizes the window for its move to `target`, and says whether it was already as small as it gets.
    fn resize(&mut self, space: &Space, target: &Design, step: &[f64]) -> bool {
        let at_edge = |axis: usize| step[axis].abs() > 0.9 * REACH && target.place[axis].fract() != 0.0;
        let turned = |axis: usize| step[axis] * self.step[axis] < 0.0;
        let is_travelling = (0..step.len()).any(|axis| at_edge(axis) && !turned(axis));
        let mut is_fine = !is_travelling;
        for (position, (axis, radius)) in space.axes.iter().zip(&mut self.window.radii).enumerate() {
            let least = LAST_RADIUS.min(LAST_RATIO / axis.span()).max(axis.grain(target.place[position]));
            is_fine &= *radius <= 1.2 * least;
            let factor = match is_travelling {
                true if at_edge(position) && turned(position) => 0.5,
                true => 1.0,
                // A short move says that the planes were right, and allows a smaller window.
                false => 0.3 + 0.15 * step[position].abs(),
            };
            *radius = (*radius * factor).max(least);
        }
        is_fine
    }
}

/// Whether the trials give no slope to follow: none has a result, or all miss a limit by the same amount.
fn is_blind(goal: &Goal, trials: &[&Trial]) -> bool {
    let sound: Vec<_> = trials.iter().filter(|trial| trial.rank(goal) != Rank::WORST).collect();
    let Some(first) = sound.first() else { return true };
    goal.limits.iter().any(|limit| {
        let value = first.first(limit.measure).unwrap_or_default();
        let is_same = |other: f64| (other - value).abs() <= 1e-9 * (1.0 + value.abs());
        limit.shortfall(value, 0.0) > 0.0
            && sound.iter().filter_map(|trial| trial.first(limit.measure)).all(is_same)
    })
}

fn corners(space: &Space, branch: usize) -> Vec<Design> {
    let axes = space.axes.len();
    let wanted = |corner: &u32| axes <= MAX_CORNER_AXES || [0, axes as u32].contains(&corner.count_ones());
    let design = |corner: u32| space.nearest(branch, (0..axes).map(|axis| f64::from(corner >> axis & 1)));
    (0..1 << axes).filter(wanted).map(design).collect()
}
