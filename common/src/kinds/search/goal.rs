//! What a search is after, and which of two designs comes nearer to it.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::experiment::Search;
use crate::measure::Measure;
use crate::{Error, Result};

/// The share by which rounding alone may put a measure past its limit.
const ROUNDING: f64 = 1e-7;

/// One measure to make best, and limits on others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Goal {
    /// The measure to make best.
    pub objective: Measure,
    /// Whether more of it is better.
    pub maximise: bool,
    /// The limits.
    pub limits: Vec<Limit>,
}

/// The least or the most that a measure may be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limit {
    /// The measure.
    pub measure: Measure,
    /// Its limit.
    pub value: f64,
    /// Whether that is the least, and not the most.
    pub is_min: bool,
}

impl Limit {
    /// How far `value` is on the wrong side once it is `margin` worse: from 0, if not at all, to 1.
    pub fn shortfall(self, value: f64, margin: f64) -> f64 {
        let past = margin + if self.is_min { self.value - value } else { value - self.value };
        let share = past / (value.abs() + self.value + margin).max(f64::MIN_POSITIVE);
        if share > ROUNDING { share } else { 0.0 }
    }
}

/// How good a design is. Any that meets the limits comes before any that does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rank {
    /// The sum over the limits of how far it misses them.
    pub(super) shortfall: f64,
    /// The objective, with the sign that makes less better.
    pub(super) cost: f64,
}

impl Rank {
    /// The rank of a design that gave no result.
    pub(super) const WORST: Self = Self { shortfall: f64::INFINITY, cost: f64::INFINITY };

    pub(super) fn is_feasible(self) -> bool {
        self.shortfall == 0.0
    }

    pub(super) fn compare(self, other: Self) -> Ordering {
        self.shortfall.total_cmp(&other.shortfall).then(self.cost.total_cmp(&other.cost))
    }
}

impl Goal {
    pub(super) fn of(search: &Search) -> Result<Self> {
        let objective = search.minimise.or(search.maximise);
        let objective = objective.ok_or_else(|| Error::setting("search", "give minimise or maximise"))?;
        let mut limits = Vec::new();
        for (&measure, given) in &search.require {
            let (min, max) = given.sizes(measure)?;
            for (value, is_min) in [(min, true), (max, false)] {
                limits.extend(value.map(|value| Limit { measure, value, is_min }));
            }
        }
        Ok(Self { objective, maximise: search.maximise.is_some(), limits })
    }

    /// Whether more of `measure` is never worse, so that a lower bound may stand in for it.
    pub(super) fn wants_more(&self, measure: Measure) -> bool {
        (self.maximise || self.objective != measure)
            && self.limits.iter().all(|limit| limit.is_min || limit.measure != measure)
    }

    /// The position of the limit that the objective is traded against: one on anonymity, if there is any.
    pub(super) fn main_limit(&self) -> Option<usize> {
        let costs = [Measure::LatencyP50, Measure::LatencyP99, Measure::Overhead];
        let others = (0..self.limits.len()).filter(|&limit| self.limits[limit].measure != self.objective);
        others.min_by_key(|&limit| costs.contains(&self.limits[limit].measure))
    }

    /// The objective, then each other measure that has a limit, that of the main limit first.
    pub fn measures(&self) -> Vec<Measure> {
        let mut measures = vec![self.objective];
        for limit in self.main_limit().map(|main| &self.limits[main]).into_iter().chain(&self.limits) {
            if !measures.contains(&limit.measure) {
                measures.push(limit.measure);
            }
        }
        measures
    }

    /// The rank of a design, given for each measure its value and the margin that it must have.
    pub(super) fn rank(&self, estimate: impl Fn(Measure) -> Option<(f64, f64)>) -> Rank {
        let miss =
            |limit: &Limit| estimate(limit.measure).map(|(value, margin)| limit.shortfall(value, margin));
        match (self.limits.iter().map(miss).sum::<Option<f64>>(), estimate(self.objective)) {
            (Some(shortfall), Some((value, _))) => {
                // A sum of nothing is a negative zero, which would sort first.
                Rank { shortfall: shortfall.abs(), cost: if self.maximise { -value } else { value } }
            }
            _ => Rank::WORST,
        }
    }
}
