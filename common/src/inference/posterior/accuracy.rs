//! How a posterior was computed, and how far it may be off.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::experiment::Sampler;

/// A way of computing the posterior.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    /// Probability pushed forward through the trace: exact when all hidden states weigh the same.
    Forward,
    /// A sum over all hidden states by dynamic programming.
    Exact,
    /// Markov chains that reach every valid hidden state.
    Sampler,
    /// The chain of Troncoso and Danezis (2009).
    Paper,
    /// Prices on links, at which each is used once on average: an approximation.
    Propagation,
}

/// What kind of error a result has, from none to the least well known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accuracy {
    /// None but rounding.
    Exact,
    /// That of sampling, which more samples shrink. Errors are standard errors.
    #[serde(rename = "sampled")]
    MonteCarlo,
    /// A bias, which no more work removes. Errors are bounds.
    Approximate,
}

impl Accuracy {
    /// The spelling in tables and in the summary.
    pub fn code(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::MonteCarlo => "sampled",
            Self::Approximate => "approximate",
        }
    }
}

impl Algorithm {
    /// What it gives at best.
    pub fn accuracy(self) -> Accuracy {
        match self {
            Self::Forward | Self::Exact => Accuracy::Exact,
            Self::Sampler | Self::Paper => Accuracy::MonteCarlo,
            Self::Propagation => Accuracy::Approximate,
        }
    }

    /// What a reader of its results must know.
    pub(crate) fn warning(self) -> Option<&'static str> {
        (self == Self::Paper).then_some(
            "This sampler cannot reach every hidden state, its one chain cannot show when it is stuck, and its \
             entropies in anonymity.csv are too high. Use it for comparison only.",
        )
    }
}

/// How far an approximation may be off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approximation {
    /// The bound on the total-variation error of a message, averaged over messages.
    pub total_variation: f64,
    /// The precision that was stated, if any.
    pub precision: Option<f64>,
    /// Whether it meets that precision, or else the default one.
    pub precise: bool,
    /// The row of a link for which no packet was found. The trace may be impossible under the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unexplained: Option<u32>,
}

/// The evidence that chains agree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Convergence {
    /// Whether they agree and met the precision.
    pub converged: bool,
    /// The independent chains.
    pub chains: u32,
    /// The hidden states counted, over all chains.
    pub samples: u64,
    /// The precision asked for. None for the paper's algorithm, which has a fixed length.
    pub precision: Option<f64>,
    /// The largest standard error of a link probability.
    pub largest_error: f64,
    /// The expected total-variation error of a message, averaged over messages.
    pub total_variation: f64,
    /// The worst rank-normalised split R-hat of the monitored statistics. None if they never varied.
    pub rhat: Option<f64>,
    /// Their least effective sample size, within the draws kept for diagnosis.
    pub ess: Option<f64>,
    /// The fewest samples apart at which a message's outputs pass the paper's test of independence
    /// (its equation 4). None if no distance tried was enough.
    pub independent_after: Option<u64>,
    /// The course of one monitored statistic in a few chains.
    pub traces: Vec<Vec<f64>>,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forward => "the forward computation",
            Self::Exact => "a sum over all hidden states",
            Self::Sampler => "the sampler",
            Self::Paper => "the 2009 paper's sampler",
            Self::Propagation => "propagation",
        })
    }
}

impl Approximation {
    /// From the bound of each message. A stated precision must hold for every one of them, since a bound is all
    /// that is known of a link. By default they may be as large as the errors of whole rows are in the sampler.
    pub(crate) fn of(bounds: impl Iterator<Item = f64>, sampler: &Sampler) -> Self {
        let (count, sum, worst) = bounds
            .fold((0.0, 0.0, 0.0), |(count, sum, worst), bound| (count + 1.0, sum + bound, bound.max(worst)));
        Self::new(sum / f64::max(count, 1.0), worst, sampler)
    }

    /// From the mean of those bounds, and the `worst`.
    pub(crate) fn new(total_variation: f64, worst: f64, sampler: &Sampler) -> Self {
        let precise = match sampler.precision {
            Some(precision) => worst <= precision,
            None => total_variation <= 5.0 * sampler.precision() && worst <= 15.0 * sampler.precision(),
        };
        Self { total_variation, precision: sampler.precision, precise, unexplained: None }
    }

    /// Whether its numbers may be used.
    pub(crate) fn is_sound(&self) -> bool {
        self.unexplained.is_none() && (self.precise || self.precision.is_none())
    }
}

impl fmt::Display for Approximation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The total-variation error of a message is within {:.4} on average.",
            self.total_variation
        )?;
        if let Some(row) = self.unexplained {
            write!(
                f,
                " No packet fits row {row}, so the trace may be impossible. Check the route lengths, known mixes \
                 and profiles."
            )?;
        }
        match self.precision.filter(|_| !self.precise) {
            Some(precision) => {
                write!(f, " That misses sampler.precision = {precision}. Remove it, or ask for less.")
            }
            None => Ok(()),
        }
    }
}

impl fmt::Display for Convergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} samples from {} chain{}; largest standard error {:.4}, mean total-variation error {:.4}",
            self.samples,
            self.chains,
            if self.chains == 1 { "" } else { "s" },
            self.largest_error,
            self.total_variation
        )?;
        if let Some(rhat) = self.rhat {
            write!(f, ", R-hat {rhat:.3}")?;
        }
        f.write_str(match (self.converged, self.precision) {
            (true, _) => ".",
            (false, Some(_)) => ". Raise sampler.max_sweeps, or ask for less precision.",
            (false, None) => ". Raise sampler.iterations, or use the default method.",
        })
    }
}
