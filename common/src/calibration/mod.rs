//! The calibration analysis.
#![allow(missing_docs, dead_code)]
mod findings;
mod residuals;
mod scores;
pub use self::findings::*;
pub use self::scores::Scores;
use crate::{Result, analysis::Analysis, experiment::Experiment, task::Blob};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Work {}

impl Work {
    pub(crate) fn compute(self, _inputs: &[Blob]) -> Result<Vec<u8>> {
        match self {}
    }
}

pub(crate) fn plan(_experiment: &Experiment) -> Result<Box<dyn Analysis>> {
    Err(crate::Error::setting("kind", "calibration is not built yet"))
}
