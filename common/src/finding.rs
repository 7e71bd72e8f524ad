//! What the findings of every kind of experiment can tell a report.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::measure::Measure;

/// What one point found. Displayed, it is plain words whose first paragraph is the main one.
pub trait Finding: Display {
    /// How far it can be trusted.
    fn status(&self) -> Status;

    /// The numbers by which points are compared, the main one first. One that is not known is `None`.
    fn measures(&self) -> Vec<(Measure, Option<f64>)>;

    /// For a measure that is not known, a value that it is known to exceed, such as the time observed
    /// when nobody was exposed in it.
    fn lower_bound(&self, _measure: Measure) -> Option<f64> {
        None
    }

    /// A few words for each thing that qualifies those numbers, such as `no steady state`.
    fn caveats(&self) -> Vec<String> {
        Vec::new()
    }

    /// Drops what only the figures of this one point need.
    fn shed_figures(&mut self) {}
}

/// How far results can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Finished and sound.
    Done,
    /// The calibration could not have shown a fault.
    Inconclusive,
    /// The probabilities did not match the truth.
    CalibrationFailed,
    /// The precision was not reached, or the chains still disagreed at the end of their budget.
    NotConverged,
    /// The run stopped before its end.
    Partial,
}

impl Status {
    /// The spelling in tables and in the summary.
    pub fn code(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Inconclusive => "inconclusive",
            Self::CalibrationFailed => "calibration_failed",
            Self::NotConverged => "not_converged",
            Self::Partial => "partial",
        }
    }

    /// What a figure or a row with this status is marked with.
    pub fn stamp(self) -> Option<&'static str> {
        match self {
            Self::Done => None,
            Self::Inconclusive => Some("INCONCLUSIVE"),
            Self::CalibrationFailed => Some("CALIBRATION FAILED"),
            Self::NotConverged => Some("NOT CONVERGED"),
            Self::Partial => Some("PARTIAL"),
        }
    }
}
