//! The life of a coordinator, from its first point to its farewell.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mixtrace_proto::Transport;
use mixtrace_proto::v1::coordinator_server::CoordinatorServer;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tower::ServiceExt;
use tracing::debug;

use crate::hub::Hub;
use crate::service::Service;
use crate::{Error, Folder, Journal, Listen, Result, State, Status, Sweep, fold, listen};

const TICK: Duration = Duration::from_millis(100);
/// The most finished work that a power cut can cost.
const SYNC: Duration = Duration::from_secs(1);
/// How long workers get to hear that the run is over.
const FAREWELL: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 16 << 20;

/// How a coordinator deals with workers.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How long a worker may be silent before its tasks go to others.
    pub lease: Duration,
    /// The door for remote workers. Without one no port opens.
    pub listen: Option<Listen>,
    /// Where to serve health checks without TLS.
    pub health: Option<SocketAddr>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { lease: Duration::from_secs(30), listen: None, health: None }
    }
}

/// One attempt at a run. It needs a Tokio runtime.
pub struct Coordinator {
    hub: Arc<Hub>,
    /// The servers, and the keeping of the journal and the status.
    _background: JoinSet<()>,
    /// Set once the last status is written, and held while any is.
    is_closed: Arc<std::sync::Mutex<bool>>,
}

impl Coordinator {
    /// Reads the journal, and opens the ports that `settings` ask for.
    pub async fn start(folder: &Folder, sweep: Arc<dyn Sweep>, settings: &Settings) -> Result<Self> {
        let dir = folder.path().to_owned();
        let lease = settings.lease;
        if settings.listen.is_some() {
            listen::reopen(&dir)?;
        }
        let open = move || Ok(Hub::new(dir.clone(), Journal::open(&dir)?, sweep, lease));
        let hub: Result<_> =
            spawn_blocking(open).await.map_err(|error| Error::system("read the journal", error))?;
        let hub = Arc::new(hub?);
        let (mut background, is_closed) = (JoinSet::new(), Arc::default());
        if let Some(address) = settings.health {
            listen::open_health(&hub, address, &mut background)?;
        }
        if let Some(listen) = &settings.listen {
            listen::open(&hub, listen, &mut background)?;
        }
        hub.status().write(&hub.dir)?;
        background.spawn(keep_time(hub.clone()));
        background.spawn(keep_files(hub.clone(), Arc::clone(&is_closed)));
        Ok(Self { hub, _background: background, is_closed })
    }

    /// The service that remote workers reach, for a worker in this process.
    pub fn local_transport(&self) -> Transport {
        let service = CoordinatorServer::new(Service { hub: self.hub.clone(), is_local: true });
        Transport::new(ServiceExt::<tonic::codegen::http::Request<tonic::body::Body>>::map_err(
            service,
            |never| match never {},
        ))
    }

    /// How far the run has come.
    pub fn status(&self) -> Status {
        self.hub.status()
    }

    /// Runs until every point is recorded or something fails. Dropping the future interrupts that.
    pub async fn run(&self) -> Result<()> {
        let finished = Arc::default();
        // Ends a sweep with no points.
        self.hub.count(|_| {});
        loop {
            if let Some(ending) = self.hub.take_ending() {
                return ending;
            }
            while let Some(point) = self.hub.begin_point() {
                let (hub, finished) = (self.hub.clone(), Arc::clone(&finished));
                let thread =
                    std::thread::Builder::new().name(format!("point {point}")).stack_size(STACK_BYTES);
                let spawned = thread.spawn(move || fold::drive(&hub, point, &finished));
                spawned.map_err(|error| Error::system("start a thread", error))?;
            }
            self.hub.changed.notified().await;
        }
    }

    /// Leaves the folder and the workers as they should be after `error`, or after success. Until the
    /// coordinator is dropped, it tells late workers of a run that is over.
    pub async fn close(&self, error: Option<&Error>) -> Result<Status> {
        let hub = &self.hub;
        hub.end(Err(Error::Interrupted));
        let is_over = !error.is_some_and(Error::is_passing);
        let synced = hub.journal.sync();
        let mut status = hub.status();
        status.end(match error {
            None => State::Finished,
            Some(Error::Interrupted) => State::Stopped,
            Some(_) => State::Failed,
        });
        status.error = error.filter(|_| status.state == State::Failed).map(Error::to_string);
        *crate::lock(&self.is_closed) = true;
        write_status(hub, &status);
        hub.dismiss(is_over);
        if is_over {
            listen::close(&hub.dir);
            let farewell = async {
                while hub.has_sessions() {
                    hub.changed.notified().await;
                }
            };
            timeout(FAREWELL, farewell).await.ok();
        }
        synced.map(|()| status)
    }
}

async fn keep_time(hub: Arc<Hub>) {
    let mut ticks = interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        hub.tick();
    }
}

async fn keep_files(hub: Arc<Hub>, is_closed: Arc<std::sync::Mutex<bool>>) {
    loop {
        sleep(SYNC).await;
        let (hub, is_closed) = (hub.clone(), is_closed.clone());
        let keep = move || {
            let is_closed = crate::lock(&is_closed);
            if !*is_closed {
                hub.journal.sync().unwrap_or_else(|error| hub.end(Err(error)));
                write_status(&hub, &hub.status());
            }
        };
        spawn_blocking(keep).await.ok();
    }
}

/// The run does not depend on its status, and the journal reports a disk that is full.
fn write_status(hub: &Hub, status: &Status) {
    if let Err(error) = status.write(&hub.dir) {
        debug!(%error, "the status is out of date");
    }
}
