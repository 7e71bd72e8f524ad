//! Why a run stopped short.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The run was told to stop. Its journal is on disk.
    #[error("interrupted; the same command resumes the run")]
    Interrupted,
    /// Another coordinator holds the folder.
    #[error("{0} is in use by another run; `mixtrace status` on that folder shows its progress")]
    Busy(PathBuf),
    /// A file of the run could not be read or written.
    #[error("cannot {action} {path}: {source}{}", cure(source))]
    Storage {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A file of the run comes from a later release.
    #[error("{0} was written by a later release of mixtrace; use that release")]
    LaterFormat(PathBuf),
    /// An address, certificate or token that the user gave cannot be used.
    #[error("{0}")]
    Setup(String),
    /// The system refused a port, a thread or random numbers.
    #[error("cannot {action}: {problem}")]
    System {
        /// What was tried.
        action: String,
        /// The system's reason.
        problem: String,
    },
    /// Planning, a task or a fold found the user's input at fault.
    #[error("{0}")]
    BadInput(String),
    /// Planning or folding found the experiment or one of its files at fault.
    #[error(transparent)]
    Experiment(mixtrace_common::Error),
    /// Planning, a task or a fold failed in a way that trying again cannot mend.
    #[error("{0}")]
    Analysis(String),
    /// A task broke every time that it was tried.
    #[error("{problem}\nTo replay it: mixtrace replay {}", quoted(saved))]
    Crashed {
        /// Which task, how often, and its last message.
        problem: String,
        /// The file that holds the task.
        saved: PathBuf,
    },
    /// Two computations of one task disagreed.
    #[error(
        "task {task} has two different answers, the second from worker {worker}. A machine may be faulty, or \
         the workers may be different builds. Both answers were discarded; the same command resumes the run"
    )]
    Disagreement {
        /// The task's name.
        task: String,
        /// The worker that answered last.
        worker: String,
    },
}

impl Error {
    /// Whether the user's input is at fault (exit status 2).
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::BadInput(_) | Self::Experiment(_) | Self::Setup(_) | Self::LaterFormat(_))
    }

    /// Whether workers should wait for the run to come back.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Interrupted | Self::Storage { .. } | Self::System { .. })
    }

    pub(crate) fn storage(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Storage { action, path: path.to_owned(), source }
    }

    pub(crate) fn in_the_way(file: &Path) -> Self {
        let problem = "the run would replace this file, which is not its own: move it, or choose another folder with --out";
        Self::Setup(format!("{}: {problem}", file.display()))
    }

    pub(crate) fn system(action: impl Into<String>, problem: impl ToString) -> Self {
        Self::System { action: action.into(), problem: problem.to_string() }
    }
}

impl From<mixtrace_common::Error> for Error {
    fn from(error: mixtrace_common::Error) -> Self {
        match error {
            mixtrace_common::Error::Write(source) => {
                Self::Storage { action: "write", path: "the results".into(), source }
            }
            error if error.is_bad_input() => Self::Experiment(error),
            error => Self::Analysis(error.to_string()),
        }
    }
}

fn cure(error: &io::Error) -> &'static str {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => ". Make room; the same command then resumes the run",
        _ => "",
    }
}

/// `path` as one word of a shell command.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
