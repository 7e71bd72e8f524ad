//! What can go wrong, sorted by what the user should do about it.

use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an analysis could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the user's is unreadable or wrong.
    #[error("{}{}: {problem}", file.display(), line.map(|n| format!(":{n}")).unwrap_or_default())]
    File {
        /// The file at fault.
        file: PathBuf,
        /// The line at fault, from 1.
        line: Option<u64>,
        /// The cause and the cure.
        problem: String,
    },
    /// A key of the experiment has a value that cannot be used.
    #[error("{key}: {problem}")]
    Setting {
        /// The dotted key.
        key: String,
        /// The cause and the cure.
        problem: String,
    },
    /// The trace cannot have happened under the model. Names the row or round at fault.
    #[error("this trace is impossible: {0}")]
    Impossible(String),
    /// A search ended with neither an answer nor a proof that there is none.
    #[error("gave up: {0}")]
    GaveUp(String),
    /// A task or its answer is not what this version writes.
    #[error("malformed task data: {0}")]
    Malformed(String),
    /// A result could not be written.
    #[error("cannot write the results: {0}")]
    Write(#[source] std::io::Error),
}

impl Error {
    /// A fault in `file`, at `line` if it has one.
    pub fn file(file: &Path, line: Option<u64>, problem: impl Into<String>) -> Self {
        Self::File { file: file.to_owned(), line, problem: problem.into() }
    }

    /// A fault in the value of `key`.
    pub fn setting(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Setting { key: key.into(), problem: problem.into() }
    }

    /// Whether the user's input is at fault (exit status 2).
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Setting { .. } | Self::Impossible(_))
    }
}
