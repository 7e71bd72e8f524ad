//! What is known of a design that was run.

use std::collections::{BTreeMap, BTreeSet};

use super::goal::{Goal, Rank};
use super::space::Design;
use crate::measure::Measure;
use crate::statistics::beta_quantile;

/// The outcome of one design on one seed.
#[derive(Clone, Default)]
pub(super) struct Run {
    pub(super) seed: u64,
    /// The measures that are known.
    pub(super) measures: BTreeMap<Measure, f64>,
    pub(super) caveats: BTreeSet<String>,
    /// Why it has no numbers that can be trusted, if it has none.
    pub(super) fault: Option<String>,
}

/// A design and its runs.
pub(super) struct Trial {
    pub(super) design: Design,
    /// The first is on the experiment's own seed, which all designs share so that they differ less by
    /// chance. The others are on fresh seeds, which played no part in choosing the design.
    pub(super) runs: Vec<Run>,
}

/// A measure over some runs.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) mean: f64,
    /// The standard deviation of one run.
    pub(super) deviation: f64,
    pub(super) count: usize,
}

impl Sample {
    /// Half the width of the 95% interval of the mean.
    pub(super) fn error(self) -> f64 {
        if self.count < 2 { 0.0 } else { self.deviation * half_width(self.count) }
    }
}

/// Half the width of Student's 95% interval for a mean of `count` runs, in their standard deviations.
pub(super) fn half_width(count: usize) -> f64 {
    let freedom = count as f64 - 1.0;
    let share = beta_quantile(freedom / 2.0, 0.5, 0.05);
    (freedom * (1.0 - share) / share / count as f64).sqrt()
}

impl Trial {
    pub(super) fn is_confirmed(&self) -> bool {
        self.runs.len() > 1
    }

    /// The runs that it is judged by: the fresh ones, if it has any.
    pub(super) fn judged(&self) -> &[Run] {
        &self.runs[usize::from(self.is_confirmed())..]
    }

    /// `measure` on the experiment's own seed.
    pub(super) fn first(&self, measure: Measure) -> Option<f64> {
        self.runs.first().filter(|run| run.fault.is_none())?.measures.get(&measure).copied()
    }

    /// `measure` over the runs that it is judged by, if all of them have it.
    pub(super) fn sample(&self, measure: Measure) -> Option<Sample> {
        let value = |run: &Run| run.measures.get(&measure).copied().filter(|_| run.fault.is_none());
        let values: Vec<f64> = self.judged().iter().map(value).collect::<Option<_>>()?;
        let (first, count) = (*values.first()?, values.len());
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
        let deviation = (squares / (count as f64 - 1.0).max(1.0)).sqrt();
        // A measure in closed form differs between seeds by rounding alone.
        Some(Sample { mean, deviation: if deviation > 1e-9 * mean.abs() { deviation } else { 0.0 }, count })
    }

    /// Its rank. Once it is confirmed, its whole interval must lie within each limit.
    pub(super) fn rank(&self, goal: &Goal) -> Rank {
        goal.rank(|measure| self.sample(measure).map(|sample| (sample.mean, sample.error())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_students() {
        for (count, t) in [(3, 4.303), (8, 2.365), (32, 2.040)] {
            assert!((half_width(count) * (count as f64).sqrt() - t).abs() < 1e-3, "{count}");
        }
    }
}
