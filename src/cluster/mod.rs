//! The commands that start a coordinator or a worker, or look at their work.

mod coordinate;
mod logging;
mod progress;
mod signals;
mod status;
mod study;
mod worker;

use mixtrace_common::experiment::Seconds;
use mixtrace_proto::MAX_THREADS;
use tokio::runtime::Builder;

pub(crate) use self::coordinate::{RunOptions, run};
pub(crate) use self::logging::LogOptions;
pub(crate) use self::signals::watch_signals;
pub(crate) use self::status::{StatusArgs, status};
pub(crate) use self::study::report;
pub(crate) use self::worker::{ReplayArgs, WorkerArgs, replay, worker};
use crate::failure::Failure;

impl From<mixtrace_coordinator::Error> for Failure {
    fn from(error: mixtrace_coordinator::Error) -> Self {
        match error {
            mixtrace_coordinator::Error::Interrupted => Self::interrupted(error),
            mixtrace_coordinator::Error::Experiment(error) => error.into(),
            error if error.is_bad_input() => Self::bad_input(error),
            error => Self::other(error),
        }
    }
}

/// Runs `job` and returns at once, without waiting for threads that are in the middle of a task.
fn block_on<T>(mut builder: Builder, job: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime =
        builder.enable_all().build().map_err(|error| Failure::other(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(job);
    runtime.shutdown_background();
    outcome
}

/// The CPUs that this process may use, given its affinity and its cgroup's quota.
fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

/// A time such as `30`, `90s` or `10m`.
fn duration(text: &str) -> Result<std::time::Duration, String> {
    let seconds: Seconds = text.parse()?;
    match seconds.0 {
        seconds @ 0.0..=MAX_SECONDS => Ok(std::time::Duration::from_secs_f64(seconds)),
        _ => Err("give a time from 0 to 30 days".to_owned()),
    }
}

const MAX_SECONDS: f64 = 30.0 * 86_400.0;
