//! What goes to standard error while a command works.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressDrawTarget};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::Failure;
use crate::outcome::printable;

/// The progress bar, where one is wanted. Log lines go above it.
pub(super) static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// How much is logged, and in what form.
#[derive(Args, Clone, Copy)]
pub(crate) struct LogOptions {
    /// The form of the log on standard error
    #[arg(
        long,
        global = true,
        help_heading = "Logging",
        value_name = "FORM",
        default_value = "text",
        env = "MIXTRACE_LOG_FORMAT"
    )]
    log_format: Format,
    /// Logs only warnings and errors, and shows no progress
    #[arg(long, short, global = true, help_heading = "Logging", conflicts_with = "verbose")]
    quiet: bool,
    /// Logs more detail
    #[arg(long, short, global = true, help_heading = "Logging")]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogOptions {
    pub(crate) fn init(&self) {
        let level = match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::WARN,
            (_, true) => LevelFilter::DEBUG,
            _ => LevelFilter::INFO,
        };
        // The libraries stay silent, as their logs can show the headers that carry the token.
        let log = tracing_subscriber::registry().with(Targets::new().with_target("mixtrace", level));
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| AboveBar);
        let is_terminal = io::stderr().is_terminal();
        match self.log_format {
            Format::Json => log.with(lines.json().flatten_event(true)).init(),
            Format::Text if is_terminal => log.with(lines.without_time()).init(),
            Format::Text => log.with(lines.with_ansi(false)).init(),
        }
        if is_terminal && self.log_format == Format::Text && !self.quiet {
            BAR.get_or_init(|| ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()));
        }
    }

    /// Says why a command failed.
    pub(crate) fn complain(&self, failure: &Failure) {
        match self.log_format {
            Format::Json => tracing::error!("{failure}"),
            Format::Text => drop(writeln!(io::stderr(), "mixtrace: {}", printable(failure))),
        }
    }
}

struct AboveBar;

impl Write for AboveBar {
    /// A log that cannot be written does not stop a run.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(line).ok();
        BAR.get().map_or_else(write, |bar| bar.suspend(write));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
