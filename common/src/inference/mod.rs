//! The inference analysis.
#![allow(missing_docs)]
use crate::{Result, analysis::Analysis, experiment::Experiment, task::Blob};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Work {}

impl Work {
    pub(crate) fn compute(self, _inputs: &[Blob]) -> Result<Vec<u8>> {
        match self {}
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub converged: bool,
}

pub(crate) fn plan(_experiment: &Experiment) -> Result<Box<dyn Analysis>> {
    Err(crate::Error::setting("kind", "inference is not built yet"))
}
