//! What a command says on standard output.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use mixtrace_report::{Status, Summary};

/// `text` with the control characters that a name from a file could steer a terminal with replaced.
pub(crate) fn printable(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Prints `text` and a line break. A reader that has stopped reading, such as `head`, is no fault.
pub(crate) fn say(text: impl Display) {
    let _ = writeln!(std::io::stdout().lock(), "{}", printable(text).trim_end());
}

/// Says what the run in `folder` found and where its files are, and gives its exit status.
pub(crate) fn announce(summary: &Summary, folder: &Path) -> ExitCode {
    let tables =
        summary.designs.iter().chain(&summary.tables).map(|name| format!("{name}, ")).collect::<String>();
    say(format_args!(
        "{summary}\nResults are in {}: {tables}summary.json\nThe report is {}",
        folder.display(),
        folder.join("report.html").display()
    ));
    match summary.status {
        Status::Done | Status::Partial => ExitCode::SUCCESS,
        Status::Inconclusive | Status::NotConverged | Status::CalibrationFailed => ExitCode::from(3),
    }
}
