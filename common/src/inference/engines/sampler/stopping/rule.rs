//! The stopping rule, applied to complete waves.

use super::errors::Errors;
use super::monitor::Series;
use crate::inference::Convergence;
use crate::inference::engines::sampler::tuning::stopping::{CHECKPOINT, FEWEST_SWEEPS, RHAT, STALLED};
use crate::inference::posterior::tally::Tally;
use crate::inference::problem::Problem;

/// What the waves so far show.
#[derive(Default)]
pub(crate) struct Evidence {
    /// The longest wave, which R-hat is taken on, and its sweeps.
    longest: Series,
    pub(crate) longest_sweeps: u64,
    rhat: Option<f64>,
    /// The errors after the last wave, and the samples that they came from.
    pub(crate) errors: Errors,
    pub(crate) samples: u64,
    checkpoint: Checkpoint,
    pub(crate) agree: bool,
    pub(crate) converged: bool,
}

/// The errors at some earlier time, to see whether they still fall.
#[derive(Default)]
struct Checkpoint {
    excess: f64,
    samples: u64,
}

impl Evidence {
    /// Takes in a `wave` of so many `sweeps`, whose counts are in `tally`.
    pub(crate) fn update(
        &mut self,
        problem: &Problem,
        tally: &Tally,
        wave: Series,
        sweeps: u64,
        precision: f64,
    ) {
        if sweeps >= self.longest_sweeps {
            (self.rhat, self.longest, self.longest_sweeps) = (wave.rhat(), wave, sweeps);
        }
        (self.errors, self.samples) = (Errors::of(problem, tally, precision), tally.samples.iter().sum());
        // Chains stuck apart in one corner of a large trace barely raise R-hat, but their error stays.
        let (excess, mut stalled) = (self.errors.excess(precision), false);
        if self.samples >= CHECKPOINT * self.checkpoint.samples {
            let before =
                std::mem::replace(&mut self.checkpoint, Checkpoint { excess, samples: self.samples });
            stalled = before.samples > 0 && excess > f64::max(1.0, STALLED * before.excess);
        }
        self.agree =
            self.longest_sweeps >= FEWEST_SWEEPS && self.rhat.is_none_or(|rhat| rhat <= RHAT) && !stalled;
        self.converged = self.agree && excess <= 1.0;
    }

    /// Notes that the samples so far have become burn-in.
    pub(crate) fn forget_samples(&mut self) {
        (self.samples, self.checkpoint.samples) = (0, 0);
    }

    /// The evidence on `tally`, which may hold part of a later wave.
    pub(crate) fn convergence(&self, problem: &Problem, tally: &Tally, precision: f64) -> Convergence {
        let samples = tally.samples.iter().sum::<u64>();
        let errors =
            if samples == self.samples { self.errors.clone() } else { Errors::of(problem, tally, precision) };
        Convergence {
            converged: self.converged,
            samples,
            precision: Some(precision),
            ..convergence(&self.longest, self.rhat, errors)
        }
    }
}

/// What `series` and `errors` show, for one chain that has not converged.
pub(crate) fn convergence(series: &Series, rhat: Option<f64>, errors: Errors) -> Convergence {
    Convergence {
        converged: false,
        chains: 1,
        samples: 0,
        precision: None,
        largest_error: errors.largest,
        total_variation: errors.total_variation,
        rhat,
        ess: series.ess(),
        independent_after: series.independent_after(),
        traces: series.traces(),
    }
}
