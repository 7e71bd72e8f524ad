//! The command line: arguments in, text out.

mod failure;
mod outcome;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::failure::Failure;
use crate::outcome::{printable, say};
use crate::run::{ExperimentArgs, Launch};

const STATUSES: &str = "\
Exit status: 0 done; 2 bad input; 3 finished, but the sampler did not converge or the calibration failed; \
75 interrupted and resumable; 1 anything else.";

/// Measures how much anonymity a mix network gives.
#[derive(Parser)]
#[command(name = "mixtrace", version, after_help = STATUSES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs an experiment. The same command again resumes it
    Run {
        #[command(flatten)]
        experiment: ExperimentArgs,
        #[command(flatten)]
        launch: Launch,
    },
    /// Prints the JSON Schema of experiment files, for editors
    Schema,
    /// Prints a script that completes commands and options in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    execute(cli.command).unwrap_or_else(|failure| {
        let _ = writeln!(std::io::stderr(), "mixtrace: {}", printable(&failure));
        failure.exit_code()
    })
}

fn execute(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Run { experiment, launch } => {
            let study = experiment.load()?;
            return launch.run(&study, study.file());
        }
        Command::Schema => say(format_args!("{:#}", mixtrace_common::experiment::schema())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mixtrace", &mut script);
            say(String::from_utf8_lossy(&script));
        }
    }
    Ok(ExitCode::SUCCESS)
}
