//! Takes each point of a sweep from its plan, through its waves, to its results.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mixtrace_common as common;
use mixtrace_common::analysis;
use mixtrace_common::kinds::AnyAnalysis;
use mixtrace_common::task::{Archive, Digest, Task};
use mixtrace_proto::MAX_CONTENT_BYTES;

use crate::hub::Hub;
use crate::pending::Wave;
use crate::replay::task_name;
use crate::{Error, Journal, Result, lock};

/// How far the scheduler sees past the next answer to fold. It bounds the scheduler's memory.
const WINDOW: usize = 1 << 16;
/// How many tasks it is given at a time.
const STEP: usize = 1 << 12;
/// With the tasks before it in one message, a task of this size stays under gRPC's limit.
const MAX_TASK_BYTES: usize = 3 << 20;

/// About how much memory the answers of points that wait to be written may take.
const WAITING_BYTES: usize = 256 << 20;

/// The points of a run, and where their results go.
pub trait Sweep: Send + Sync {
    /// How many points there are.
    fn points(&self) -> usize;

    /// How messages name a point, if there is a need to.
    fn label(&self, _point: usize) -> Option<String> {
        None
    }

    /// A number that the points share which should cost about the same, as those that differ only in seed do.
    fn group(&self, point: usize) -> usize {
        point
    }

    /// Adds to an error of a point's analysis whatever helps to find its cause.
    fn explain(&self, _point: usize, error: common::Error) -> common::Error {
        error
    }

    /// Plans a point. Several may be planned at once.
    fn plan(&self, point: usize) -> common::Result<Box<AnyAnalysis>>;

    /// Takes a point whose answers are folded in. Points come in order, one at a time.
    fn record(&self, point: usize, analysis: Box<AnyAnalysis>) -> common::Result<()>;
}

/// Finished points that wait for earlier ones.
#[derive(Default)]
pub(crate) struct Finished {
    next: usize,
    analyses: BTreeMap<usize, Box<AnyAnalysis>>,
}

/// Does all of one point on this thread, and ends the run if that fails.
pub(crate) fn drive(hub: &Hub, point: usize, finished: &Mutex<Finished>) {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let analysis = compute(hub, point)?;
        let finished = &mut *lock(finished);
        finished.analyses.insert(point, analysis);
        while let Some(analysis) = finished.analyses.remove(&finished.next) {
            hub.sweep
                .record(finished.next, analysis)
                .map_err(|error| hub.sweep.explain(finished.next, error))?;
            finished.next += 1;
            hub.count(|progress| progress.recorded += 1);
        }
        hub.count(|progress| progress.busy -= 1);
        Ok(())
    }));
    let panicked = |_| Err(Error::Analysis("mixtrace has a bug; the message above shows where".to_owned()));
    if let Err(error) = outcome.unwrap_or_else(panicked) {
        hub.end(Err(error));
    }
}

impl Archive for Journal {
    fn read(&self, key: &Digest, reader: &mut dyn FnMut(&[u8]) -> common::Result<()>) -> common::Result<()> {
        let failed = |problem: String| common::Error::Write(std::io::Error::other(problem));
        match Journal::read(self, key).map_err(|error| failed(error.to_string()))? {
            Some(answer) => reader(&answer),
            None => Err(failed("the journal was damaged during the run; run the same command again".into())),
        }
    }
}

/// Why a point stopped short of its end.
enum Halt {
    /// Its own error, which the sweep can explain.
    Point(common::Error),
    Run(Error),
    /// The journal lacks an answer, and nothing is being computed.
    Unanswered,
}

impl From<common::Error> for Halt {
    fn from(error: common::Error) -> Self {
        Self::Point(error)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Run(error)
    }
}

/// Whether `point` came to its end, unless it failed.
fn is_complete(outcome: Result<(), Halt>, sweep: &dyn Sweep, point: usize) -> Result<bool> {
    match outcome {
        Ok(()) => Ok(true),
        Err(Halt::Unanswered) => Ok(false),
        Err(Halt::Point(error)) => Err(sweep.explain(point, error).into()),
        Err(Halt::Run(error)) => Err(error),
    }
}

fn compute(hub: &Hub, point: usize) -> Result<Box<AnyAnalysis>> {
    let mut analysis = hub.sweep.plan(point).map_err(|error| hub.sweep.explain(point, error))?;
    analysis.use_archive(hub.journal.clone());
    let mut planned = 0;
    let outcome = analysis::drive(analysis.as_mut(), |tasks, analysis| {
        tasks.iter().try_for_each(check_size)?;
        planned += tasks.len() as u64;
        let keys = tasks.iter().map(Task::key).collect();
        fold_wave(hub, &Arc::new(Wave { point, tasks, keys }), analysis)
    });
    is_complete(outcome, &*hub.sweep, point)?;
    hub.count(|progress| {
        progress.forecast.end(point);
        progress.computed += 1;
        progress.tasks_of_computed += planned;
    });
    Ok(analysis)
}

fn fold_wave(hub: &Hub, wave: &Arc<Wave>, analysis: &mut AnyAnalysis) -> Result<(), Halt> {
    let missing: Vec<_> =
        (0..wave.keys.len()).filter(|&index| !hub.journal.contains(&wave.keys[index])).collect();
    let reused = (wave.keys.len() - missing.len()) as u64;
    hub.count(|progress| {
        progress.forecast.planned(wave.point, analysis.alike_tasks(), reused);
        progress.tasks += wave.keys.len() as u64;
        progress.tasks_reused += reused;
        progress.backlog += missing.len() as u64;
    });
    let mut backlog = missing.chunks(STEP).peekable();
    for (index, key) in wave.keys.iter().enumerate() {
        while let Some(step) = backlog.next_if(|step| step[0] < index + WINDOW) {
            hub.submit(wave, step);
        }
        let answer = loop {
            hold_back(hub, wave.point, key);
            match hub.journal.read(key)? {
                Some(answer) => break answer,
                None => hub.wait_for(wave, index)?,
            }
        };
        match analysis.absorb(index, &answer) {
            Err(error @ common::Error::Malformed(_)) => {
                // Left in the journal, it would stop every later run too.
                hub.journal.retract(key)?;
                let problem = format!("discarded the answer to task {}: {error}", task_name(key));
                return Err(Error::Analysis(problem).into());
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Workers can finish points faster than they are written. A large answer therefore stays on disk until
/// the points ahead of its own are few.
fn hold_back(hub: &Hub, point: usize, key: &Digest) {
    let Some(size) = hub.journal.size(key).filter(|&size| size > WAITING_BYTES / 1024) else { return };
    while let Some(excess @ 1..) =
        hub.points_ahead(point).and_then(|ahead| ahead.checked_sub(WAITING_BYTES / size))
    {
        std::thread::sleep(Duration::from_millis(excess as u64));
    }
}

fn check_size(task: &Task) -> Result<()> {
    let named_inputs = task.inputs.len() * (size_of::<common::task::Digest>() + 2);
    if task.work.len() + named_inputs > MAX_TASK_BYTES
        || task.inputs.iter().any(|input| input.bytes().len() > MAX_CONTENT_BYTES)
    {
        let limits = format!("{} MiB, or {} GiB for an input", MAX_TASK_BYTES >> 20, MAX_CONTENT_BYTES >> 30);
        return Err(Error::BadInput(format!("a task is larger than {limits}; make the experiment smaller")));
    }
    Ok(())
}

/// Records every point of `sweep` from the journal in `dir`, computing nothing. A point stops at
/// its first missing answer. Returns whether none was missing.
pub fn fold_journal(dir: &Path, sweep: &dyn Sweep) -> Result<bool> {
    let journal = Arc::new(Journal::open(dir)?);
    let answer = |task: &Task| journal.read(&task.key())?.map(Vec::from).ok_or(Halt::Unanswered);
    let mut all_complete = true;
    for point in 0..sweep.points() {
        let explain = |error| sweep.explain(point, error);
        let mut analysis = sweep.plan(point).map_err(explain)?;
        analysis.use_archive(journal.clone());
        all_complete &= is_complete(analysis::complete(analysis.as_mut(), answer), sweep, point)?;
        sweep.record(point, analysis).map_err(explain)?;
    }
    Ok(all_complete)
}
