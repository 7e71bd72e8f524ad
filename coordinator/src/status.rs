//! How far a run has come, as it tells those who watch it.

use std::path::Path;
use std::time::SystemTime;

use mixtrace_common::draft::Readers;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::folder::{self, STATUS_FILE};

/// Where locks cannot tell, a run that has not written for this long is taken to be dead.
const STALE_SECONDS: u64 = 15;

/// The state of a run at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The version of this format.
    pub format: u32,
    /// Whether it runs, and if not, why.
    pub state: State,
    /// The message of a failed run.
    pub error: Option<String>,
    /// The coordinator's machine.
    pub host: String,
    /// The coordinator's process.
    pub pid: u32,
    /// When this was written, in seconds since 1970.
    pub updated: u64,
    /// How long this coordinator has run.
    pub elapsed_seconds: f64,
    /// An estimate, given only while all the remaining work is like work that has been timed.
    pub seconds_left: Option<f64>,
    /// The points of the sweep; 1 without one.
    pub points: usize,
    /// The points whose results are written.
    pub points_done: usize,
    /// The tasks planned so far.
    pub tasks: u64,
    /// Those, and a guess at the tasks of the points not yet begun.
    pub tasks_expected: u64,
    /// The planned tasks that have an answer.
    pub tasks_done: u64,
    /// The tasks that had an answer when they were planned.
    pub tasks_reused: u64,
    /// The answers that this coordinator added to the journal.
    pub tasks_computed: u64,
    /// The workers connected now.
    pub workers: Vec<WorkerStatus>,
}

/// Whether a run is going on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A coordinator is at work.
    #[default]
    Running,
    /// It was interrupted or killed, and can be resumed.
    Stopped,
    /// It ended with an error.
    Failed,
    /// Its results are written.
    Finished,
}

/// One connected worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    /// Its host and process, or `local`.
    pub name: String,
    /// How many tasks it computes at once.
    pub threads: usize,
    /// The tasks that it has now.
    pub tasks_held: usize,
    /// The tasks that it has answered since it connected.
    pub tasks_done: u64,
}

impl Status {
    pub(crate) const FORMAT: u32 = 1;

    /// The status of the run in `dir`, live or not.
    pub fn read(dir: &Path) -> Result<Self> {
        // The lock comes first: a run that ends in between has then written its last status.
        let is_locked = folder::is_locked(dir);
        let mut status: Self = folder::read_json(&folder::own_file(dir, STATUS_FILE))?;
        let is_alive = match is_locked {
            Some(true) => true,
            Some(false) => status.is_alive_elsewhere(),
            None => status.is_fresh(),
        };
        if status.state == State::Running && !is_alive {
            status.end(State::Stopped);
        }
        Ok(status)
    }

    /// Whether a run on another machine seems alive in `dir`. Some cluster file systems keep each
    /// machine's locks to itself, so this can hold although the folder could be locked.
    pub fn has_rival(dir: &Path) -> bool {
        folder::read_json(&folder::own_file(dir, STATUS_FILE))
            .is_ok_and(|status: Self| status.is_alive_elsewhere())
    }

    fn is_fresh(&self) -> bool {
        unix_time().abs_diff(self.updated) < STALE_SECONDS
    }

    fn is_alive_elsewhere(&self) -> bool {
        self.state == State::Running && self.is_fresh() && self.host != mixtrace_proto::host_name()
    }

    pub(crate) fn write(&self, dir: &Path) -> Result<()> {
        folder::write_json(&folder::own_file(dir, STATUS_FILE), self, Readers::Anyone)
    }

    pub(crate) fn end(&mut self, state: State) {
        self.state = state;
        self.workers.clear();
        if state == State::Finished {
            self.seconds_left = Some(0.0);
        }
    }
}

pub(crate) fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}
