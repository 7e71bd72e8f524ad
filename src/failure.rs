//! How a command ends when it cannot do its job.

use std::fmt::{self, Display};
use std::process::ExitCode;

use mixtrace_common::Hint;

const BAD_INPUT: u8 = 2;

/// What to tell the user, and the exit status.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    message: String,
    hint: Option<Hint>,
}

impl Failure {
    /// The user's files or arguments are at fault.
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { status: BAD_INPUT, message: message.to_string(), hint: None }
    }

    /// The run stopped early, and the same command resumes it.
    pub(crate) fn interrupted(message: impl Display) -> Self {
        Self { status: 75, message: message.to_string(), hint: None }
    }

    /// Anything else.
    pub(crate) fn other(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string(), hint: None }
    }

    /// Adds the advice that goes with the error's hint, if any does.
    pub(crate) fn advising(mut self, advice: &[(Hint, &str)]) -> Self {
        if let Some((_, advice)) = advice.iter().find(|(hint, _)| self.hint == Some(*hint)) {
            self.message = format!("{}\n{advice}", self.message);
        }
        self
    }

    pub(crate) fn is_bad_input(&self) -> bool {
        self.status == BAD_INPUT
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        self.status.into()
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<mixtrace_common::Error> for Failure {
    fn from(error: mixtrace_common::Error) -> Self {
        if error.is_bad_input() {
            Self { hint: error.hint(), ..Self::bad_input(error) }
        } else {
            Self::other(error)
        }
    }
}
