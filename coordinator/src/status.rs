//! How far a run has come, as it tells those who watch it.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::folder::{self, Readers};

const STATUS_FILE: &str = "status.json";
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
    /// An estimate from the recent pace. A sampler that needs more waves can outlast it.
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
        let is_fresh = unix_time().abs_diff(status.updated) < STALE_SECONDS;
        let is_alive = match is_locked {
            Some(true) => true,
            // Some cluster file systems keep each machine's locks to itself.
            Some(false) => is_fresh && status.host != mixtrace_proto::host_name(),
            None => is_fresh,
        };
        if status.state == State::Running && !is_alive {
            status.end(State::Stopped);
        }
        Ok(status)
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

/// The recent rate of answers.
#[derive(Default)]
pub(crate) struct Pace {
    /// Times at which the count of answers was seen to rise, and that count.
    marks: VecDeque<(Duration, u64)>,
}

impl Pace {
    const MARKS: usize = 240;

    pub(crate) fn observe(&mut self, now: Duration, computed: u64, has_workers: bool) {
        if !has_workers {
            self.marks.clear();
        } else if self.marks.back().is_none_or(|&(_, count)| count < computed) {
            if self.marks.len() == Self::MARKS {
                self.marks.pop_front();
            }
            self.marks.push_back((now, computed));
        }
    }

    pub(crate) fn seconds_for(&self, tasks: u64) -> Option<f64> {
        let (&(start, before), &(end, after)) = (self.marks.front()?, self.marks.back()?);
        (after > before).then(|| (end - start).as_secs_f64() * tasks as f64 / (after - before) as f64)
    }
}
