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
        /// The kind of cure, for a front end to put in its own terms.
        hint: Option<Hint>,
    },
    /// A key of the experiment has a value that cannot be used.
    #[error("{key}: {problem}")]
    Setting {
        /// The dotted key.
        key: String,
        /// The cause and the cure.
        problem: String,
        /// The kind of cure, for a front end to put in its own terms.
        hint: Option<Hint>,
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

/// The kind of cure that an error names. Messages speak of an experiment file's keys, so a front end
/// with other means, such as options, can add how to do the same there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Set `traffic.columns`.
    Columns,
    /// Set `traffic.columns.time_format`.
    TimeFormat,
    /// Set `traffic.top_senders`.
    TopSenders,
    /// Remove one of two keys that exclude each other.
    RemoveKey,
    /// The text is no experiment file at all.
    NotAnExperiment,
}

impl Error {
    /// A fault in `file`, at `line` if it has one.
    pub fn file(file: &Path, line: Option<u64>, problem: impl Into<String>) -> Self {
        Self::File { file: file.to_owned(), line, problem: problem.into(), hint: None }
    }

    /// A fault in the value of `key`.
    pub fn setting(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Setting { key: key.into(), problem: problem.into(), hint: None }
    }

    /// The same fault of a file or a setting, with the kind of its cure.
    #[must_use]
    pub fn with_hint(mut self, cure: impl Into<Option<Hint>>) -> Self {
        if let Self::File { hint, .. } | Self::Setting { hint, .. } = &mut self {
            *hint = cure.into();
        }
        self
    }

    /// The kind of cure, if the fault has one.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::File { hint, .. } | Self::Setting { hint, .. } => *hint,
            _ => None,
        }
    }

    /// Whether the user's input is at fault (exit status 2).
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Setting { .. } | Self::Impossible(_))
    }
}
