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

    /// A task that does this on `inputs`, in a time that the size of the trace bounds.
    fn task(self, inputs: Vec<Blob>) -> Result<Task> {
        self.long_task(0.0, inputs)
    }

    /// One that takes about so many `seconds`, with those that are likely to follow from it.
    fn long_task(self, seconds: f64, inputs: Vec<Blob>) -> Result<Task> {
        Task::new(&Work { algorithm: Self::ALGORITHM, seconds, job: encode(&self)? }, inputs)
    }
}

/// Part of an inference: the [`Job`] of some engine.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work {
    pub(super) algorithm: Algorithm,
    /// See [`Job::long_task`].
    pub(crate) seconds: f64,
    job: Vec<u8>,
}

impl Work {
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
