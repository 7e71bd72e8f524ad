//! Tasks saved whole, so that a failure can be repeated away from its run.

use std::fs;
use std::path::{Path, PathBuf};

use mixtrace_common::NUMERICS;
use mixtrace_common::draft::Readers;
use mixtrace_common::task::{Blob, Digest, Task};
use mixtrace_proto::v1::SavedTask;
use mixtrace_proto::{Bytes, Message};

use crate::folder;
use crate::{Error, Result};

/// How messages and file names call a task.
pub(crate) fn task_name(key: &Digest) -> String {
    format!("{:016x}", u64::from_be_bytes(key.as_chunks().0[0]))
}

pub(crate) fn save(dir: &Path, task: &Task) -> Result<PathBuf> {
    let saved = SavedTask {
        numerics: NUMERICS,
        work: Bytes::copy_from_slice(&task.work),
        inputs: task.inputs.iter().map(|input| Bytes::copy_from_slice(input.bytes())).collect(),
    };
    let path = dir.join(format!("failed-{}.task", task_name(&task.key())));
    folder::replace(&path, &saved.encode_to_vec(), Readers::Anyone)?;
    Ok(path)
}

/// Reads the task that a failed run saved in `path`.
pub fn load_task(path: &Path) -> Result<Task> {
    let fault = |problem: String| Error::BadInput(format!("{}: {problem}", path.display()));
    let bytes = fs::read(path).map_err(|error| fault(error.to_string()))?;
    match SavedTask::decode(Bytes::from(bytes)) {
        Ok(SavedTask { numerics: NUMERICS, work, inputs }) => Ok(Task {
            work: work.into(),
            inputs: inputs.into_iter().map(|input| Blob::new(input.into())).collect(),
        }),
        Ok(SavedTask { numerics: numerics @ 1.., .. }) => Err(fault(format!(
            "this task is of numerics {numerics} and this release has {NUMERICS}; use the release that saved it"
        ))),
        _ => Err(fault("this is not a task that a failed run saved".to_owned())),
    }
}
