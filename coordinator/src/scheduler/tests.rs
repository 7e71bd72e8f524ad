//! The scheduler's rules, one at a time, and the invariants that hold between events.

use super::*;

pub(super) const LEASE: Duration = Duration::from_secs(3);
const ANN: WorkerId = WorkerId(1);
const BOB: WorkerId = WorkerId(2);

pub(super) fn key(index: usize) -> Digest {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&(index as u64).to_be_bytes());
    key
}

pub(super) fn submitted(indices: impl IntoIterator<Item = usize>) -> Event {
    Event::Submitted(indices.into_iter().map(|index| (key(index), Rank { point: 0, index })).collect())
}

impl Scheduler {
    pub(super) fn assert_invariants(&self) {
        for (key, task) in &self.wanted {
            let (is_ready, is_held) =
                (self.ready.contains(&(task.rank, *key)), self.holders.contains_key(key));
            assert!(is_ready != is_held, "a wanted task is either queued or held");
        }
        assert!(self.ready.iter().all(|(_, key)| self.wanted.contains_key(key)), "a closed task is queued");
        let mut leases = 0;
        for (worker, state) in &self.workers {
            assert_eq!(self.idle.contains(worker), state.leases.len() < state.threads);
            assert!(state.leases.keys().all(|key| self.holders[key].contains(worker)));
            assert!(state.leases.len() <= MAX_HELD);
            leases += state.leases.len();
        }
        assert_eq!(leases, self.holders.values().map(Vec::len).sum::<usize>());
        assert!(self.idle.iter().all(|worker| self.workers.contains_key(worker)));
        assert_eq!(self.threads, self.workers.values().map(|state| state.threads).sum::<usize>());
        assert!(self.ready.is_empty() || self.idle.is_empty(), "a thread idles while a task waits");
    }

    fn at(&mut self, seconds: f64, event: Event) -> Vec<Action> {
        let actions = self.handle(event, Duration::from_secs_f64(seconds));
        self.assert_invariants();
        actions
    }
}

fn with_tasks(count: usize) -> Scheduler {
    let mut scheduler = Scheduler::new(LEASE);
    assert_eq!(scheduler.at(0.0, submitted(0..count)), []);
    scheduler
}

fn joined(worker: WorkerId, holding: &[usize]) -> Event {
    Event::Joined { worker, threads: 1, holding: holding.iter().copied().map(key).collect() }
}

fn reported(worker: WorkerId, index: usize, outcome: Outcome) -> Event {
    Event::Reported { worker, outcomes: vec![(key(index), outcome)] }
}

fn assign(worker: WorkerId, indices: &[usize]) -> Action {
    Action::Assign { worker, keys: indices.iter().copied().map(key).collect() }
}

#[test]
fn heartbeats_keep_a_lease_and_silence_ends_it() {
    let mut scheduler = with_tasks(1);
    assert_eq!(scheduler.at(0.0, joined(ANN, &[])), [assign(ANN, &[0])]);
    scheduler.at(2.5, Event::Reported { worker: ANN, outcomes: Vec::new() });
    assert_eq!(scheduler.at(5.0, Event::Tick), []);
    assert_eq!(scheduler.at(5.6, Event::Tick), [Action::Expel(ANN)]);
    assert_eq!(scheduler.at(5.7, joined(BOB, &[])), [assign(BOB, &[0])]);
}

#[test]
fn a_straggler_gets_one_more_copy_and_the_loser_is_cancelled() {
    let mut scheduler = with_tasks(1);
    for worker in [ANN, BOB, WorkerId(3)] {
        scheduler.at(0.0, joined(worker, &[]));
    }
    assert_eq!(scheduler.at(0.9, Event::Tick), []);
    assert_eq!(scheduler.at(1.1, Event::Tick), [assign(BOB, &[0])]);
    assert_eq!(scheduler.at(2.9, Event::Tick), []);
    let answer = reported(BOB, 0, Outcome::Answered(Duration::from_secs(1)));
    assert_eq!(scheduler.at(2.9, answer), [Action::Cancel { worker: ANN, key: key(0) }]);
}

#[test]
fn a_worker_never_gets_a_copy_of_its_own_task() {
    let mut scheduler = with_tasks(1);
    scheduler.at(0.0, Event::Joined { worker: ANN, threads: 2, holding: Vec::new() });
    assert_eq!(scheduler.at(2.0, Event::Tick), []);
}

#[test]
fn quick_tasks_go_in_batches_and_slow_ones_do_not() {
    for (took, held) in [(Duration::from_millis(1), 51), (Duration::from_secs(1), 2)] {
        let mut scheduler = with_tasks(1000);
        scheduler.at(0.0, joined(ANN, &[]));
        scheduler.at(1.0, reported(ANN, 0, Outcome::Answered(took)));
        assert_eq!(scheduler.held_by(ANN), held);
    }
}

#[test]
fn a_task_held_from_before_a_restart_is_not_handed_out_again() {
    let mut scheduler = with_tasks(0);
    scheduler.at(0.0, joined(ANN, &[0]));
    scheduler.at(0.0, joined(BOB, &[]));
    assert_eq!(scheduler.at(0.0, submitted(0..2)), [assign(BOB, &[1])]);
}

#[test]
fn a_task_that_keeps_crashing_is_abandoned() {
    let mut scheduler = with_tasks(1);
    scheduler.at(0.0, joined(ANN, &[]));
    for _ in 1..MAX_CRASHES {
        assert_eq!(scheduler.at(0.0, reported(ANN, 0, Outcome::Crashed)), [assign(ANN, &[0])]);
    }
    let abandon = Action::Abandon { key: key(0), killed_workers: false };
    assert_eq!(scheduler.at(0.0, reported(ANN, 0, Outcome::Crashed)), [abandon]);
}

#[test]
fn a_task_that_keeps_killing_workers_is_abandoned_but_not_the_one_behind_it() {
    let mut scheduler = with_tasks(10);
    for death in 1..=MAX_DEATHS {
        let worker = WorkerId(death.into());
        assert_eq!(scheduler.at(0.0, joined(worker, &[])), [assign(worker, &[0, 1])]);
        let abandon = (death == MAX_DEATHS).then_some(Action::Abandon { key: key(0), killed_workers: true });
        assert_eq!(scheduler.at(0.0, Event::Left { worker, abruptly: true }), Vec::from_iter(abandon));
    }
}

#[test]
fn preemption_silence_and_broken_links_never_count_against_a_task() {
    let mut scheduler = with_tasks(1);
    for round in 0..100 {
        let now = round as f64 * 10.0;
        let [first, second, third] = [0, 1, 2].map(|session| WorkerId(3 * round + session));
        assert_eq!(scheduler.at(now, joined(first, &[])), [assign(first, &[0])]);
        assert_eq!(scheduler.at(now, Event::Left { worker: first, abruptly: true }), []);
        assert_eq!(scheduler.at(now, joined(second, &[0])), []);
        assert_eq!(scheduler.at(now, Event::Left { worker: second, abruptly: false }), []);
        assert_eq!(scheduler.at(now, joined(third, &[])), [assign(third, &[0])]);
        assert_eq!(scheduler.at(now + 5.0, Event::Tick), [Action::Expel(third)]);
    }
}
