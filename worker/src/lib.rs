//! Computes tasks for a mixtrace coordinator.
//!
//! A worker keeps nothing but a cache of inputs and the answers that no coordinator has taken yet.
//! It goes on computing while it is cut off, and hands those answers in when it gets through again.

mod dial;
mod inputs;
mod outbox;
mod pin;
mod pool;
mod session;

use std::path::PathBuf;
use std::time::Duration;

use mixtrace_proto::Transport;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, info, warn};

use crate::dial::Dialled;
use crate::session::{Ending, Worker};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A worker started together with a new run may still find the join file of the last one.
const STALE_FILE_GRACE: Duration = Duration::from_secs(3);
/// How long a worker that must stop tries to hand in what it has.
const GOODBYE: Duration = Duration::from_secs(2);

/// Where a worker finds its coordinator. Files are read again at every attempt.
#[derive(Clone)]
pub enum Source {
    /// A join file, or the folder that has or will have one.
    Join(PathBuf),
    /// The same facts one by one.
    Address {
        /// Each `host:port` to try.
        addresses: Vec<String>,
        /// The file of the coordinator's certificate.
        certificate: PathBuf,
        /// The file of the token.
        token: PathBuf,
    },
    /// A coordinator in this process.
    Local(Transport),
}

/// How a worker works.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What the coordinator calls it.
    pub name: String,
    /// How many tasks it computes at once.
    pub threads: usize,
    /// How long it goes without a coordinator before it gives up.
    pub patience: Duration,
}

/// Why a worker stopped before the run was over.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was told to stop.
    #[error("interrupted")]
    Interrupted,
    /// A file that it was given is not what it should be.
    #[error("{file}: {problem}")]
    File {
        /// The file at fault.
        file: PathBuf,
        /// The cause and the cure.
        problem: String,
    },
    /// The coordinator will not have it.
    #[error("the coordinator refused this worker: {0}")]
    Refused(String),
    /// It ran out of patience.
    #[error("gave up after {} s without a coordinator: {reason}", patience.as_secs_f64())]
    GaveUp {
        /// How long it tried.
        patience: Duration,
        /// Why the last attempt failed.
        reason: String,
    },
    /// The system refused it a thread.
    #[error("cannot start a thread: {0}")]
    Thread(#[source] std::io::Error),
}

/// Works until the run is over or `stop` completes, and returns how many answers it handed in.
pub async fn work(
    source: &Source,
    settings: &Settings,
    stop: impl Future<Output = ()>,
) -> Result<u64, Error> {
    let mut worker = Worker::new(settings)?;
    tokio::select! {
        outcome = keep_working(&mut worker, source, settings.patience) => return outcome.map(|()| worker.handed_in()),
        () = stop => {}
    }
    tokio::time::timeout(GOODBYE, worker.say_goodbye()).await.ok();
    Err(Error::Interrupted)
}

async fn keep_working(worker: &mut Worker, source: &Source, patience: Duration) -> Result<(), Error> {
    let is_remote = !matches!(source, Source::Local(_));
    let (mut alone_since, mut pause) = (Instant::now(), FIRST_PAUSE);
    let (mut has_joined, mut last_reason) = (false, String::new());
    loop {
        let attempt = async {
            match dial::dial(source).await? {
                Dialled::Link(link) => worker.join(link).await,
                Dialled::Nobody(reason) => Ok(Some(Ending::Lost(reason))),
                Dialled::Over => Ok(Some(Ending::Over)),
            }
        };
        let silence = || Ok(Some(Ending::Lost("the coordinator does not answer".to_owned())));
        let ending =
            match timeout_at(Instant::now() + dial::ATTEMPT, attempt).await.unwrap_or_else(|_| silence())? {
                Some(ending) => ending,
                None => {
                    if is_remote {
                        info!("joined the run");
                    }
                    let ending = worker.serve().await;
                    (has_joined, alone_since, pause) = (true, Instant::now(), FIRST_PAUSE);
                    last_reason.clear();
                    ending
                }
            };
        match ending {
            Ending::Over if has_joined || alone_since.elapsed() >= STALE_FILE_GRACE.min(patience) => {
                return Ok(());
            }
            Ending::Over => {}
            Ending::Lost(reason) if alone_since.elapsed() >= patience => {
                return Err(Error::GaveUp { patience, reason });
            }
            Ending::Lost(reason) => {
                match (is_remote && reason != last_reason, has_joined) {
                    (true, true) => warn!(reason, "looking for the coordinator"),
                    (true, false) => info!(reason, "waiting for the coordinator"),
                    (false, _) => debug!(reason, "trying again"),
                }
                last_reason = reason;
            }
        }
        sleep(pause.min(patience.saturating_sub(alone_since.elapsed()))).await;
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}
