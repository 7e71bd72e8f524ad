//! `worker` and `replay`: computing tasks away from the coordinator.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use clap::{ArgGroup, Args};
use mixtrace_proto::{MAX_THREADS, host_name};
use mixtrace_worker::{Error, Settings, Source};
use tokio::runtime::Builder;
use tracing::info;

use super::{block_on, cpus, duration, signals};
use crate::failure::Failure;
use crate::outcome::say;

#[derive(Args)]
#[command(group(ArgGroup::new("coordinator").required(true)))]
pub(crate) struct WorkerArgs {
    /// The folder of the run, or a copy of its join.json. It need not exist yet
    #[arg(long, value_name = "DIR|FILE", group = "coordinator")]
    join: Option<PathBuf>,
    /// Instead of --join, the coordinator's address
    #[arg(long, value_name = "HOST:PORT", group = "coordinator", requires_all = ["tls_cert", "token_file"])]
    connect: Vec<String>,
    /// With --connect, the coordinator's certificate
    #[arg(long, value_name = "FILE", conflicts_with = "join")]
    tls_cert: Option<PathBuf>,
    /// With --connect, the token
    #[arg(long, value_name = "FILE", conflicts_with = "join")]
    token_file: Option<PathBuf>,
    /// How many tasks to compute at once [default: the CPUs that this process may use]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS as u64))]
    threads: Option<usize>,
    /// Gives up after this long without a coordinator
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    patience: Duration,
    /// What logs and `status` call this worker [default: HOST/PID]
    #[arg(long)]
    name: Option<String>,
}

pub(crate) fn worker(args: &WorkerArgs) -> Result<ExitCode, Failure> {
    let source = match (args.join.clone(), args.tls_cert.clone().zip(args.token_file.clone())) {
        (_, Some((certificate, token))) => {
            Source::Address { addresses: args.connect.clone(), certificate, token }
        }
        (join, None) => Source::Join(join.unwrap_or_default()),
    };
    let settings = Settings {
        name: args.name.clone().unwrap_or_else(|| format!("{}/{}", host_name(), std::process::id())),
        threads: args.threads.unwrap_or_else(cpus),
        patience: args.patience,
    };
    block_on(Builder::new_current_thread(), async {
        let stop = signals::stop();
        info!(worker = settings.name, threads = settings.threads, "starting");
        let tasks = mixtrace_worker::work(&source, &settings, stop).await.map_err(|error| match error {
            Error::Interrupted => Failure::interrupted(error),
            Error::File { .. } => Failure::bad_input(error),
            Error::Refused(_) | Error::GaveUp { .. } | Error::Thread(_) => Failure::other(error),
        })?;
        info!(tasks, "the run is over");
        Ok(ExitCode::SUCCESS)
    })
}

#[derive(Args)]
pub(crate) struct ReplayArgs {
    /// The task that a failed run saved
    #[arg(value_name = "FILE")]
    task: PathBuf,
}

pub(crate) fn replay(args: &ReplayArgs) -> Result<ExitCode, Failure> {
    let task = mixtrace_coordinator::load_task(&args.task)?;
    let started = Instant::now();
    let answer = mixtrace_common::kinds::compute(&task)?;
    say(format_args!("The task gave an answer of {} bytes in {:.1?}.", answer.len(), started.elapsed()));
    Ok(ExitCode::SUCCESS)
}
