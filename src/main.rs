//! The command line: arguments in, text out.

mod check;
mod cluster;
mod failure;
mod outcome;
mod run;
mod shortcuts;
mod simulate;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use crate::failure::Failure;
use crate::outcome::say;
use crate::run::{ExperimentArgs, Launch};
use crate::shortcuts::{DiscloseArgs, InferArgs};

/// Tasks make and drop large arrays, whose pages the system's allocator would hand back and fault in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const STATUSES: &str = "\
Exit status: 0 done; 2 bad input; 3 finished, but not converged, failed calibration or inconclusive; \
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
    /// Infers who talks to whom from a trace, with no experiment file
    Infer(InferArgs),
    /// Runs long-term disclosure attacks on a message log, with no experiment file
    Disclose(DiscloseArgs),
    /// Prints a commented experiment that runs as it is
    Init {
        /// What the experiment finds out, or the network that it describes
        #[arg(value_name = "infer|calibrate|disclose|nym|katzenpost|loopix")]
        kind: Template,
    },
    /// Validates an experiment and its inputs, and shows its sweep points and tasks
    Check(ExperimentArgs),
    /// Writes a simulated trace.csv, and what really happened as truth.csv
    Simulate {
        #[command(flatten)]
        experiment: ExperimentArgs,
        /// The folder for the files
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Computes tasks for a run that was started with --listen, until it is over
    Worker(cluster::WorkerArgs),
    /// Shows the progress, workers and time left of a live or a stopped run
    Status(cluster::StatusArgs),
    /// Writes the results and the report again from what a run has computed so far
    Report {
        /// The folder of the run
        #[arg(value_name = "DIR")]
        folder: PathBuf,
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

#[derive(Clone, Copy, ValueEnum)]
enum Template {
    /// Who talks to whom in one trace
    Infer,
    /// Whether those probabilities are right, over many simulated traces
    Calibrate,
    /// What long-term attacks learn of senders' profiles
    Disclose,
    /// Nym as deployed: constant-rate clients, gateways and acknowledgements
    Nym,
    /// Katzenpost with its default settings: services that reply
    Katzenpost,
    /// Loopix as published: providers and three streams from each client
    Loopix,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.log.init();
    execute(cli.command, cli.log).unwrap_or_else(|failure| {
        cli.log.complain(&failure);
        failure.exit_code()
    })
}

fn execute(command: Command, log: cluster::LogOptions) -> Result<ExitCode, Failure> {
    if matches!(command, Command::Run { .. } | Command::Infer(_) | Command::Disclose(_) | Command::Worker(_))
    {
        cluster::watch_signals(log)?;
    }
    match command {
        Command::Run { experiment, launch } => {
            let study = std::sync::Arc::new(experiment.load()?);
            return launch.run(&study, study.file());
        }
        Command::Infer(arguments) => return arguments.run(),
        Command::Disclose(arguments) => return arguments.run(),
        Command::Init { kind } => say(match kind {
            Template::Infer => include_str!("../examples/infer.toml"),
            Template::Calibrate => include_str!("../examples/calibrate.toml"),
            Template::Disclose => include_str!("../examples/disclose.toml"),
            Template::Nym => include_str!("../examples/deployed/nym.toml"),
            Template::Katzenpost => include_str!("../examples/deployed/katzenpost.toml"),
            Template::Loopix => include_str!("../examples/deployed/loopix.toml"),
        }),
        Command::Check(experiment) => check::check(&experiment.load()?)?,
        Command::Simulate { experiment, out } => simulate::simulate(&experiment.load()?, &out)?,
        Command::Worker(arguments) => return cluster::worker(&arguments),
        Command::Status(arguments) => return cluster::status(&arguments),
        Command::Report { folder } => return run::report(&folder),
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
