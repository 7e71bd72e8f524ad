//! The command line: arguments in, text out.

mod cluster;
mod failure;
mod outcome;
mod run;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::failure::Failure;
use crate::outcome::say;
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
    #[command(flatten)]
    log: cluster::LogOptions,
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
    /// Computes tasks for a run that was started with --listen, until it is over
    Worker(cluster::WorkerArgs),
    /// Shows the progress, workers and time left of a live or a stopped run
    Status(cluster::StatusArgs),
    /// Writes the results and the report again from what a run has computed so far
    Report {
        /// The folder of the run
        #[arg(value_name = "DIR")]
        folder: std::path::PathBuf,
    },
    /// Computes again, on its own, a task that failed a run
    Replay(cluster::ReplayArgs),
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
    cli.log.init();
    execute(cli.command).unwrap_or_else(|failure| {
        cli.log.complain(&failure);
        failure.exit_code()
    })
}

fn execute(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Run { experiment, launch } => {
            let study = experiment.load()?;
            return launch.run(&study, study.file());
        }
        Command::Worker(arguments) => return cluster::worker(&arguments),
        Command::Status(arguments) => return cluster::status(&arguments),
        Command::Report { folder } => {
            return cluster::report(&mixtrace_report::RunFolder::study(&folder)?, &folder);
        }
        Command::Replay(arguments) => return cluster::replay(&arguments),
        Command::Schema => say(format_args!("{:#}", mixtrace_common::experiment::schema())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mixtrace", &mut script);
            say(String::from_utf8_lossy(&script));
        }
    }
    Ok(ExitCode::SUCCESS)
}
