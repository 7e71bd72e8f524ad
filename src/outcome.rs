//! What a command says on standard output.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use mixtrace_common::NUMERICS;
use mixtrace_report::{Published, Status};

/// `text` with the control characters that a name from a file could steer a terminal with replaced.
pub(crate) fn printable(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Prints `text` and a line break. A reader that has stopped reading, such as `head`, is no fault.
pub(crate) fn say(text: impl Display) {
    let _ = writeln!(std::io::stdout().lock(), "{}", printable(text).trim_end());
}

/// Says what a run found and where its files are, and gives its exit status.
pub(crate) fn announce(Published { summary, folder, earlier }: &Published) -> ExitCode {
    let tables =
        summary.designs.iter().chain(&summary.tables).map(|name| format!("{name}, ")).collect::<String>();
    let mut text = format!("{summary}\n");
    if summary.numerics < NUMERICS {
        text += "An earlier release computed these results, and numbers have been corrected since. \
                 Run the experiment again for the current ones; these are then kept.\n";
    }
    text += &format!("Results are in {}: {tables}summary.json\n", folder.display());
    text.extend(
        earlier
            .iter()
            .map(|earlier| format!("The files that they replace are kept in {}\n", earlier.display())),
    );
    say(format_args!("{text}The report is {}", folder.join("report.html").display()));
    match summary.status {
        Status::Done | Status::Partial => ExitCode::SUCCESS,
        Status::Inconclusive | Status::NotConverged | Status::CalibrationFailed => ExitCode::from(3),
    }
}
