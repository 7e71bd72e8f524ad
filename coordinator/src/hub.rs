//! Where points and workers meet: it feeds the scheduler its events and carries out its actions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use mixtrace_common::task::{Blob, Digest};
use mixtrace_proto::Bytes;
use mixtrace_proto::v1::Orders;
use tokio::sync::Notify;
use tracing::{debug, info, warn};

use crate::forecast::Forecast;
use crate::peer::Peer;
use crate::pending::{Pending, Wave};
use crate::progress::Progress;
use crate::replay::{self, task_name};
use crate::scheduler::{Action, Event, MAX_CRASHES, MAX_DEATHS, Outcome, Rank, Scheduler, WorkerId};
use crate::status::{self, Status, WorkerStatus};
use crate::{Error, Journal, Result, Sweep, lock};

/// A longer gap between ticks means that this process was frozen, which is no fault of the workers.
const MAX_TICK: Duration = Duration::from_millis(500);
const HEARTBEATS_PER_LEASE: u32 = 6;

/// A worker's last word on a task.
pub(crate) enum Reply {
    Answer(Bytes, Duration),
    /// The task failed in a way that ends the run: the kind of error, and its message.
    Fatal(fn(String) -> Error, String),
    Crash(String),
    Returned,
}

pub(crate) struct Hub {
    pub journal: Arc<Journal>,
    pub sweep: Arc<dyn Sweep>,
    pub dir: PathBuf,
    pub lease: Duration,
    /// Signals that a point can begin, or that the run or its last session has ended.
    pub changed: Notify,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    scheduler: Scheduler,
    pending: Pending,
    progress: Progress,
    peers: BTreeMap<WorkerId, Peer>,
    sessions: u64,
    /// The scheduler's time, and the real time of the last tick.
    clock: Duration,
    ticked: Duration,
    last_heartbeat: Duration,
    /// How the run ended, until the supervisor takes it.
    ending: Option<Result<()>>,
    has_ended: bool,
    /// Set once the workers have been told whether the run is over for good.
    is_over: Option<bool>,
}

impl State {
    fn can_begin_point(&self) -> bool {
        !self.has_ended && self.scheduler.is_drained() && self.progress.has_room(self.scheduler.threads())
    }
}

impl Hub {
    pub(crate) fn new(dir: PathBuf, journal: Journal, sweep: Arc<dyn Sweep>, lease: Duration) -> Self {
        let points = sweep.points();
        let cpus = if points > 1 { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
        // One point may plan while another writes, and few are in memory however many CPUs there are.
        let most_busy = cpus.clamp(2, 4);
        let forecast = Forecast::new((0..points).map(|point| sweep.group(point)).collect());
        let progress =
            Progress { points, most_busy, inherited: journal.inherited, forecast, ..Progress::default() };
        let state = State { scheduler: Scheduler::new(lease), progress, ..State::default() };
        Self {
            journal: Arc::new(journal),
            sweep,
            dir,
            lease,
            changed: Notify::new(),
            started: Instant::now(),
            state: state.into(),
        }
    }

    /// Ends the run, unless it has ended.
    pub(crate) fn end(&self, ending: Result<()>) {
        self.end_locked(&mut self.state(), ending);
    }

    pub(crate) fn take_ending(&self) -> Option<Result<()>> {
        self.state().ending.take()
    }

    /// The next point to begin, if it is time for one.
    pub(crate) fn begin_point(&self) -> Option<usize> {
        let mut state = self.state();
        let point = state.can_begin_point().then_some(state.progress.begun)?;
        state.progress.forecast.begin(point);
        state.progress.begun += 1;
        state.progress.busy += 1;
        Some(point)
    }

    /// Changes the counts, and acts on what follows from them.
    pub(crate) fn count(&self, change: impl FnOnce(&mut Progress)) {
        let mut state = self.state();
        change(&mut state.progress);
        if state.progress.computed == state.progress.points {
            // Frees their cached inputs before the last tables are written.
            let local = state.peers.values().filter(|peer| peer.is_local);
            local.for_each(Peer::dismiss);
        }
        if state.progress.recorded == state.progress.points {
            self.end_locked(&mut state, Ok(()));
        } else if state.can_begin_point() {
            self.changed.notify_one();
        }
    }

    /// Moves these tasks of `wave` from the backlog to the scheduler.
    pub(crate) fn submit(&self, wave: &Arc<Wave>, indices: &[usize]) {
        let mut state = self.state();
        state.progress.backlog -= indices.len() as u64;
        let mut tasks = Vec::with_capacity(indices.len());
        // An answer reaches the journal before this lock, so none can slip between the two checks.
        for &index in indices.iter().filter(|&&index| !self.journal.contains(&wave.keys[index])) {
            state.pending.insert(wave, index);
            tasks.push((wave.keys[index], Rank { point: wave.point, index }));
        }
        self.handle(&mut state, Event::Submitted(tasks));
    }

    /// Blocks until a task has an answer, submitting it again if its first answer was lost.
    pub(crate) fn wait_for(&self, wave: &Arc<Wave>, index: usize) -> Result<()> {
        let (waiter, woken) = mpsc::sync_channel(0);
        let mut state = self.state();
        if state.has_ended {
            return Err(Error::Interrupted);
        }
        if !self.journal.contains(&wave.keys[index]) {
            state.pending.insert(wave, index).waiters.push(waiter);
            state.progress.busy -= 1;
            self.handle(
                &mut state,
                Event::Submitted(vec![(wave.keys[index], Rank { point: wave.point, index })]),
            );
            drop(state);
            woken.recv().ok();
            self.state().progress.busy += 1;
        }
        Ok(())
    }

    /// How many points are yet to be written before `point`, while the run goes on.
    pub(crate) fn points_ahead(&self, point: usize) -> Option<usize> {
        let state = self.state();
        (!state.has_ended).then(|| point - state.progress.recorded)
    }

    pub(crate) fn input(&self, digest: &Digest) -> Option<Blob> {
        self.state().pending.input(digest)
    }

    /// Begins a session, unless the run has closed.
    pub(crate) fn join(&self, peer: Peer, holding: Vec<Digest>) -> Option<WorkerId> {
        let mut state = self.state();
        let lease_millis = self.lease.as_millis().try_into().unwrap_or(u32::MAX);
        peer.send(Orders { lease_millis, over: state.is_over == Some(true), ..Orders::default() });
        if state.is_over.is_some() {
            return None;
        }
        state.sessions += 1;
        let (worker, threads) = (WorkerId(state.sessions), peer.threads);
        if !peer.is_local {
            info!(worker = peer.name, threads, holding = holding.len(), "a worker joined");
        }
        state.peers.insert(worker, peer);
        self.handle(&mut state, Event::Joined { worker, threads, holding });
        Some(worker)
    }

    /// Takes in a worker's replies. False, with nothing taken, if one is on a task that it does not hold.
    pub(crate) fn report(&self, worker: WorkerId, replies: Vec<(Digest, Reply)>) -> bool {
        let state = self.state();
        let Some(name) = state.peers.get(&worker).map(|peer| peer.name.clone()) else { return false };
        if !replies.iter().all(|(key, _)| state.scheduler.holds(worker, key)) {
            return false;
        }
        drop(state);
        let answers = replies.iter().filter_map(|(key, reply)| match reply {
            Reply::Answer(answer, _) => Some((*key, answer.clone())),
            _ => None,
        });
        let answers: Vec<_> = answers.collect();
        let answered = answers.len() as u64;
        let appended = self.journal.append(answers).and_then(|appended| match appended.disputed {
            Some(key) => Err(Error::Disagreement { task: task_name(&key), worker: name.clone() }),
            None => Ok(appended.new),
        });
        let mut state = self.state();
        match appended {
            Ok(new) => state.progress.tasks_computed += new as u64,
            Err(error) => {
                // With no receipt the worker keeps its answers for the next coordinator.
                self.end_locked(&mut state, Err(error));
                return true;
            }
        }
        if let Some(peer) = state.peers.get_mut(&worker).filter(|_| !replies.is_empty()) {
            peer.answered += answered;
            let received = replies.iter().map(|(key, _)| Bytes::copy_from_slice(key)).collect();
            peer.send(Orders { received, ..Orders::default() });
        }
        let outcomes =
            replies.into_iter().map(|(key, reply)| (key, self.note(&mut state, &name, key, reply)));
        let outcomes = outcomes.collect();
        self.handle(&mut state, Event::Reported { worker, outcomes });
        true
    }

    pub(crate) fn leave(&self, worker: WorkerId, abruptly: bool) {
        let mut state = self.state();
        let Some(peer) = state.peers.remove(&worker) else { return };
        match (peer.is_local || state.has_ended, abruptly) {
            (true, _) => debug!(worker = peer.name, "a session ended"),
            (false, true) => warn!(worker = peer.name, "lost a worker; its tasks go to others"),
            (false, false) => info!(worker = peer.name, "a worker left"),
        }
        self.handle(&mut state, Event::Left { worker, abruptly });
        self.changed.notify_one();
    }

    pub(crate) fn tick(&self) {
        let state = &mut *self.state();
        let now = self.started.elapsed();
        state.clock += (now - std::mem::replace(&mut state.ticked, now)).min(MAX_TICK);
        if now - state.last_heartbeat >= self.lease / HEARTBEATS_PER_LEASE {
            state.last_heartbeat = now;
            state.peers.values().for_each(|peer| peer.send(Orders::default()));
        }
        state.progress.forecast.observe(state.clock, state.scheduler.threads());
        self.handle(state, Event::Tick);
    }

    /// Tells the workers that the run is over, or else hangs up so that they wait for its return.
    pub(crate) fn dismiss(&self, is_over: bool) {
        let mut state = self.state();
        state.is_over = Some(is_over);
        state.peers.retain(|_, peer| is_over && !peer.is_local);
        state.peers.values().for_each(Peer::dismiss);
    }

    pub(crate) fn has_sessions(&self) -> bool {
        !self.state().peers.is_empty()
    }

    pub(crate) fn status(&self) -> Status {
        let state = self.state();
        let counts = state.progress.status(state.pending.count());
        let workers = state.peers.iter().map(|(&worker, peer)| WorkerStatus {
            name: peer.name.clone(),
            threads: peer.threads,
            tasks_held: state.scheduler.held_by(worker),
            tasks_done: peer.answered,
        });
        Status {
            format: Status::FORMAT,
            host: mixtrace_proto::host_name(),
            pid: std::process::id(),
            updated: status::unix_time(),
            elapsed_seconds: self.started.elapsed().as_secs_f64(),
            workers: workers.collect(),
            ..counts
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The end of a message about `point`.
    fn place(&self, point: usize) -> String {
        self.sweep.label(point).map(|label| format!("\n    in the sweep, at {label}")).unwrap_or_default()
    }

    fn end_locked(&self, state: &mut State, ending: Result<()>) {
        if !std::mem::replace(&mut state.has_ended, true) {
            state.ending = Some(ending);
            state.pending.wake_all();
            self.changed.notify_one();
        }
    }

    /// Acts on one reply, and puts it in the scheduler's terms.
    fn note(&self, state: &mut State, worker: &str, key: Digest, reply: Reply) -> Outcome {
        match (reply, state.pending.get(&key)) {
            (Reply::Answer(_, took), _) => {
                if let Some(task) = state.pending.remove(&key) {
                    state.progress.forecast.answered(task.point(), took);
                }
                return Outcome::Answered(took);
            }
            (Reply::Crash(message), Some(task)) => {
                warn!(worker, task = task_name(&key), problem = message, "a task crashed");
                task.last_crash = Some(message.into());
                return Outcome::Crashed;
            }
            (Reply::Fatal(kind, message), Some(task)) => {
                let error = kind(message + &self.place(task.point()));
                self.end_locked(state, Err(error));
            }
            _ => {}
        }
        Outcome::Returned
    }

    fn handle(&self, state: &mut State, event: Event) {
        if state.has_ended {
            return;
        }
        let now = state.clock + (self.started.elapsed() - state.ticked).min(MAX_TICK);
        for action in state.scheduler.handle(event, now) {
            match action {
                Action::Assign { worker, keys } => {
                    if let Some(peer) = state.peers.get(&worker) {
                        peer.assign(keys.iter().filter_map(|key| Some(state.pending.get(key)?.assignment())));
                    }
                }
                Action::Cancel { worker, key } => {
                    if let Some(peer) = state.peers.get(&worker) {
                        peer.cancel(&key);
                    }
                }
                Action::Expel(worker) => {
                    if let Some(peer) = state.peers.remove(&worker) {
                        warn!(
                            worker = peer.name,
                            "a worker was silent for a whole lease; its tasks go to others"
                        );
                    }
                }
                Action::Abandon { key, killed_workers } => self.abandon(state, key, killed_workers),
            }
        }
        if state.can_begin_point() {
            self.changed.notify_one();
        }
    }

    fn abandon(&self, state: &mut State, key: Digest, killed_workers: bool) {
        let Some(pending) = state.pending.get(&key) else { return };
        let fate = match killed_workers {
            true => format!("was running on {MAX_DEATHS} workers when they died; it may need more memory"),
            false => {
                format!("crashed {MAX_CRASHES} times: {}", pending.last_crash.as_deref().unwrap_or_default())
            }
        };
        let problem = format!("task {} {fate}{}", task_name(&key), self.place(pending.point()));
        let error = match replay::save(&self.dir, pending.task()) {
            Ok(saved) => Error::Crashed { problem, saved },
            Err(error) => Error::Analysis(format!("{problem}\nIt could not be saved: {error}")),
        };
        self.end_locked(state, Err(error));
    }
}
