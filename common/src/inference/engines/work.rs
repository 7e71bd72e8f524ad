//! How the tasks of every engine travel.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::inference::posterior::Algorithm;
use crate::task::{Blob, Task, decode, encode};
use crate::{Error, Result};

/// What the tasks of one engine do.
pub(crate) trait Job: Serialize + DeserializeOwned {
    /// Whose they are.
    const ALGORITHM: Algorithm;

    /// The answer, computed on this thread.
    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>>;

    /// A task that does this on `inputs`.
    fn task(self, inputs: Vec<Blob>) -> Result<Task> {
        Task::new(&Work { algorithm: Self::ALGORITHM, job: encode(&self)? }, inputs)
    }
}

/// Part of an inference: the [`Job`] of some engine.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work {
    pub(super) algorithm: Algorithm,
    job: Vec<u8>,
}

impl Work {
    /// Whether its time is bounded by the size of the trace, so that a small point may do it in passing. Only
    /// one that `is_tiny` can afford more than the forward rule.
    pub(crate) fn is_light(&self, is_tiny: bool) -> bool {
        match self.algorithm {
            Algorithm::Forward => true,
            Algorithm::Exact | Algorithm::Propagation => is_tiny,
            Algorithm::Sampler | Algorithm::Paper => false,
        }
    }

    pub(super) fn compute_as<J: Job>(&self, inputs: &[Blob]) -> Result<Vec<u8>> {
        decode::<J>(&self.job)?.compute(inputs)
    }
}

/// The input at `index`, decoded once for all tasks that share it.
pub(crate) fn input<T: DeserializeOwned + Send + Sync + 'static>(
    inputs: &[Blob],
    index: usize,
) -> Result<Arc<T>> {
    inputs.get(index).ok_or_else(|| Error::Malformed("a task lacks an input".into()))?.prepared(decode)
}
