//! Decides which worker computes which task. It has no clock, socket or disk: events and the time
//! go in, actions come out.

pub(crate) mod rehearsal;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mixtrace_common::task::Digest;
use mixtrace_proto::MAX_HELD;
use rustc_hash::FxHashMap;

/// A task that reports this many crashes is given up.
pub(crate) const MAX_CRASHES: u32 = 3;
/// A task that exhausts memory kills its worker without a word, just as a pre-emption with no
/// warning does. Only a long series of such deaths tells the two apart.
pub(crate) const MAX_DEATHS: u32 = 20;
/// How much work waits at a worker, so that it never idles for a round trip.
const PREFETCH: Duration = Duration::from_millis(50);
const MAX_PREFETCH_PER_THREAD: usize = 512;
/// No task gets a second copy sooner.
const MIN_STRAGGLE: Duration = Duration::from_secs(1);

/// One session of a worker. A worker that comes back gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkerId(pub u64);

/// A task's place in the queue: earlier points first, and then the order in which answers are folded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub point: usize,
    pub index: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// These tasks need answers.
    Submitted(Vec<(Digest, Rank)>),
    /// A session began. The worker still has the tasks in `holding` from earlier ones.
    Joined { worker: WorkerId, threads: usize, holding: Vec<Digest> },
    /// A worker spoke, which renews all of its leases.
    Reported { worker: WorkerId, outcomes: Vec<(Digest, Outcome)> },
    /// A session ended, with no goodbye if `abruptly`.
    Left { worker: WorkerId, abruptly: bool },
    /// Time passed.
    Tick,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Outcome {
    /// The answer is in the journal. It took this long to compute.
    Answered(Duration),
    Crashed,
    Returned,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Assign {
        worker: WorkerId,
        keys: Vec<Digest>,
    },
    /// Another worker answered first.
    Cancel {
        worker: WorkerId,
        key: Digest,
    },
    /// The worker was silent for a whole lease, and its session is over.
    Expel(WorkerId),
    /// The task crashed too often, or too many workers died on it.
    Abandon {
        key: Digest,
        killed_workers: bool,
    },
}

struct Wanted {
    rank: Rank,
    crashes: u32,
    deaths: u32,
}

struct Worker {
    threads: usize,
    heard: Duration,
    leases: FxHashMap<Digest, Lease>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lease {
    /// Rises with every lease. A worker starts its tasks in this order.
    number: u64,
    since: Duration,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    lease: Duration,
    now: Duration,
    wanted: FxHashMap<Digest, Wanted>,
    /// Exactly the wanted tasks that nobody holds.
    ready: BTreeSet<(Rank, Digest)>,
    /// Who holds each task. After a restart, a worker may hold one that is not wanted yet.
    holders: FxHashMap<Digest, Vec<WorkerId>>,
    workers: BTreeMap<WorkerId, Worker>,
    /// Exactly the workers with fewer tasks than threads.
    idle: BTreeSet<WorkerId>,
    /// Candidates for a second copy as of the last tick, the best last.
    stragglers: Vec<Digest>,
    threads: usize,
    leases_granted: u64,
    /// A moving average of the time that a task computes.
    usual: Option<Duration>,
    actions: Vec<Action>,
}

impl Scheduler {
    pub(crate) fn new(lease: Duration) -> Self {
        Self { lease, ..Self::default() }
    }

    pub(crate) fn handle(&mut self, event: Event, now: Duration) -> Vec<Action> {
        self.now = now;
        let mut speaker = None;
        match event {
            Event::Submitted(tasks) => tasks.into_iter().for_each(|(key, rank)| self.on_submitted(key, rank)),
            Event::Joined { worker, threads, holding } => self.on_joined(worker, threads, holding),
            Event::Reported { worker, outcomes } => {
                if let Some(state) = self.workers.get_mut(&worker) {
                    state.heard = now;
                    speaker = Some(worker);
                }
                outcomes.into_iter().for_each(|(key, outcome)| self.on_outcome(worker, key, outcome));
            }
            Event::Left { worker, abruptly } => self.on_left(worker, abruptly),
            Event::Tick => self.on_tick(),
        }
        self.dispatch(speaker);
        std::mem::take(&mut self.actions)
    }

    /// Whether every wanted task is with a worker.
    pub(crate) fn is_drained(&self) -> bool {
        self.ready.is_empty()
    }

    /// The threads of all workers.
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn holds(&self, worker: WorkerId, key: &Digest) -> bool {
        self.workers.get(&worker).is_some_and(|state| state.leases.contains_key(key))
    }

    pub(crate) fn held_by(&self, worker: WorkerId) -> usize {
        self.workers.get(&worker).map_or(0, |state| state.leases.len())
    }

    fn on_submitted(&mut self, key: Digest, rank: Rank) {
        if let Entry::Vacant(entry) = self.wanted.entry(key) {
            entry.insert(Wanted { rank, crashes: 0, deaths: 0 });
            if !self.holders.contains_key(&key) {
                self.ready.insert((rank, key));
            }
        }
    }

    fn on_joined(&mut self, worker: WorkerId, threads: usize, holding: Vec<Digest>) {
        self.workers.insert(worker, Worker { threads, heard: self.now, leases: FxHashMap::default() });
        self.threads += threads;
        self.idle.insert(worker);
        for key in holding {
            if let Some(task) = self.wanted.get_mut(&key) {
                // The link broke, not the worker.
                task.deaths = task.deaths.saturating_sub(1);
                self.ready.remove(&(task.rank, key));
            }
            self.grant(worker, key);
        }
    }

    fn on_outcome(&mut self, worker: WorkerId, key: Digest, outcome: Outcome) {
        let was_held = self.release(worker, key);
        match outcome {
            // An answer counts even if its lease ran out while it was being written.
            Outcome::Answered(took) => {
                self.usual = Some(self.usual.map_or(took, |usual| usual - usual / 8 + took / 8));
                self.close(key);
            }
            Outcome::Crashed if was_held => {
                let Some(task) = self.wanted.get_mut(&key) else { return };
                task.crashes += 1;
                if task.crashes >= MAX_CRASHES {
                    self.close(key);
                    self.actions.push(Action::Abandon { key, killed_workers: false });
                }
            }
            Outcome::Crashed | Outcome::Returned => {}
        }
    }

    fn on_left(&mut self, worker: WorkerId, abruptly: bool) {
        let Some(state) = self.workers.get(&worker) else { return };
        let threads = state.threads;
        let mut leases: Vec<_> = state.leases.iter().map(|(&key, &lease)| (lease, key)).collect();
        leases.sort_unstable();
        for (position, (_, key)) in leases.into_iter().enumerate() {
            self.release(worker, key);
            let is_suspect = abruptly && position < threads && !self.holders.contains_key(&key);
            if let Some(task) = self.wanted.get_mut(&key).filter(|_| is_suspect) {
                task.deaths += 1;
                if task.deaths >= MAX_DEATHS {
                    self.close(key);
                    self.actions.push(Action::Abandon { key, killed_workers: true });
                }
            }
        }
        self.workers.remove(&worker);
        self.idle.remove(&worker);
        self.threads -= threads;
    }

    fn on_tick(&mut self) {
        let silent =
            self.workers.iter().filter(|(_, state)| self.now.saturating_sub(state.heard) > self.lease);
        for worker in silent.map(|(&worker, _)| worker).collect::<Vec<_>>() {
            self.on_left(worker, false);
            self.actions.push(Action::Expel(worker));
        }
        self.stragglers.clear();
        if self.ready.is_empty() && !self.idle.is_empty() {
            let patience = self.usual.unwrap_or_default().saturating_mul(2).max(MIN_STRAGGLE);
            let leases = self.workers.values().flat_map(|state| &state.leases);
            let mut late: Vec<_> =
                leases.filter(|(_, lease)| self.now.saturating_sub(lease.since) > patience).collect();
            // The newest lease is the least likely to have started, so its copy wastes the least.
            late.sort_unstable_by_key(|&(_, lease)| lease);
            self.stragglers.extend(late.into_iter().map(|(key, _)| key));
        }
    }

    /// Gives every idle thread a task, and only then lets the workers concerned queue more.
    fn dispatch(&mut self, speaker: Option<WorkerId>) {
        let mut batches: BTreeMap<_, Vec<_>> =
            speaker.map(|worker| (worker, Vec::new())).into_iter().collect();
        let mut from = WorkerId(0);
        while !(self.ready.is_empty() && self.stragglers.is_empty()) {
            let Some(&worker) = self.idle.range(from..).next() else { break };
            match self.ready.pop_first().map(|(_, key)| key).or_else(|| self.straggler_for(worker)) {
                Some(key) => {
                    self.grant(worker, key);
                    batches.entry(worker).or_default().push(key);
                }
                None => from = WorkerId(worker.0 + 1),
            }
        }
        let by_time = self.usual.map_or(0, |usual| PREFETCH.as_micros() / usual.as_micros().max(1)) as usize;
        // Near the end of the queue, a task that waits at one worker may be missed by another.
        let by_supply = self.ready.len() / (2 * self.threads).max(1);
        let depth = 1 + by_time.clamp(1, MAX_PREFETCH_PER_THREAD).min(by_supply);
        for (worker, mut keys) in batches {
            let limit = (self.workers[&worker].threads * depth).min(MAX_HELD);
            for _ in self.held_by(worker)..limit {
                let Some((_, key)) = self.ready.pop_first() else { break };
                self.grant(worker, key);
                keys.push(key);
            }
            if !keys.is_empty() {
                self.actions.push(Action::Assign { worker, keys });
            }
        }
    }

    /// A late task that one other worker holds.
    fn straggler_for(&mut self, worker: WorkerId) -> Option<Digest> {
        for position in (0..self.stragglers.len()).rev() {
            let key = self.stragglers[position];
            match self.holders.get(&key).map(Vec::as_slice) {
                Some(&[holder]) if self.wanted.contains_key(&key) => {
                    if holder != worker {
                        return Some(self.stragglers.remove(position));
                    }
                }
                _ => drop(self.stragglers.remove(position)),
            }
        }
        None
    }

    fn grant(&mut self, worker: WorkerId, key: Digest) {
        let Some(state) = self.workers.get_mut(&worker) else { return };
        self.leases_granted += 1;
        if state.leases.insert(key, Lease { number: self.leases_granted, since: self.now }).is_none() {
            self.holders.entry(key).or_default().push(worker);
        }
        if state.leases.len() >= state.threads {
            self.idle.remove(&worker);
        }
    }

    /// Ends a lease, if there is one, and queues the task again if that leaves it with nobody.
    fn release(&mut self, worker: WorkerId, key: Digest) -> bool {
        let Some(state) = self.workers.get_mut(&worker) else { return false };
        if state.leases.remove(&key).is_none() {
            return false;
        }
        if state.leases.len() < state.threads {
            self.idle.insert(worker);
        }
        let holders = self.holders.entry(key).or_default();
        holders.retain(|&holder| holder != worker);
        if holders.is_empty() {
            self.holders.remove(&key);
            self.ready.extend(self.wanted.get(&key).map(|task| (task.rank, key)));
        }
        true
    }

    /// Stops wanting a task. Its other leases last until their workers report, as a computation that
    /// has begun keeps its thread.
    fn close(&mut self, key: Digest) {
        if let Some(task) = self.wanted.remove(&key) {
            self.ready.remove(&(task.rank, key));
            let holders = self.holders.get(&key).into_iter().flatten();
            self.actions.extend(holders.map(|&worker| Action::Cancel { worker, key }));
        }
    }
}
