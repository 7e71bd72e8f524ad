//! The scheduler among simulated workers, links and crashes, on a simulated clock.

use std::collections::VecDeque;

use mixtrace_common::Seed;
use rand::{Rng, RngExt};

use super::tests::{LEASE, key, submitted};
use super::*;

const STEP: Duration = Duration::from_millis(250);
const LEASE_STEPS: u32 = (LEASE.as_millis() / STEP.as_millis()) as u32;

/// The chance of each fault, for one worker in one step.
#[derive(Clone, Copy, Default)]
struct Faults {
    delay: f64,
    duplicate: f64,
    /// A link loses everything from then on, and neither end is told.
    blackout: f64,
    reset: f64,
    freeze: f64,
    kill: f64,
    preempt: f64,
    restart: f64,
}

#[derive(Clone)]
enum Order {
    Received(Vec<Digest>),
    Cancel(Digest),
    Assign(Vec<Digest>),
}

struct Link {
    session: WorkerId,
    reports: VecDeque<Vec<(Digest, Outcome)>>,
    orders: VecDeque<Order>,
    is_dark: bool,
    silence: u32,
}

#[derive(Default)]
struct Machine {
    threads: usize,
    link: Option<Link>,
    /// Unfinished tasks with their remaining steps. The first `threads` run.
    queue: Vec<(Digest, u32)>,
    /// Outcomes with no receipt yet, and whether this session has sent them.
    outbox: Vec<(Digest, Outcome, bool)>,
    frozen_for: u32,
}

impl Machine {
    fn held(&self) -> impl Iterator<Item = Digest> {
        self.queue.iter().map(|task| task.0).chain(self.outbox.iter().map(|outcome| outcome.0))
    }

    fn obey(&mut self, order: Order, rng: &mut impl Rng) {
        match order {
            Order::Received(keys) => {
                self.outbox.retain(|(key, _, is_sent)| !(*is_sent && keys.contains(key)))
            }
            Order::Cancel(key) => {
                if let Some(at) =
                    self.queue.iter().position(|task| task.0 == key).filter(|&at| at >= self.threads)
                {
                    self.queue.remove(at);
                    self.outbox.push((key, Outcome::Returned, false));
                }
            }
            Order::Assign(keys) => {
                for key in keys {
                    if !self.held().any(|held| held == key) {
                        self.queue
                            .push((key, if rng.random_bool(0.05) { 20 } else { rng.random_range(1..3) }));
                    }
                }
            }
        }
    }

    fn compute(&mut self) {
        self.queue.iter_mut().take(self.threads).for_each(|task| task.1 -= 1);
        let finished = self.queue.extract_if(.., |task| task.1 == 0);
        self.outbox.extend(finished.map(|(key, _)| (key, Outcome::Answered(STEP / 10), false)));
    }
}

/// How often the paths that matter were taken, to show that the schedules reach them.
#[derive(Debug, Default)]
struct Coverage {
    expulsions: u32,
    second_copies: u32,
    cancellations: u32,
    late_answers: u32,
    answers_lost: u32,
}

struct World<'a, R> {
    rng: R,
    scheduler: Scheduler,
    now: Duration,
    machines: Vec<Machine>,
    /// The machine of each session.
    sessions: Vec<usize>,
    journal: BTreeSet<Digest>,
    unsynced: Vec<Digest>,
    waves: Vec<std::ops::Range<usize>>,
    /// How many waves this coordinator has submitted.
    waves_begun: usize,
    checks_every_event: bool,
    coverage: &'a mut Coverage,
}

impl<R: Rng> World<'_, R> {
    fn link(&mut self, session: WorkerId) -> Option<&mut Link> {
        self.machines[self.sessions[session.0 as usize]].link.as_mut().filter(|link| link.session == session)
    }

    fn send(&mut self, session: WorkerId, order: Order) {
        if let Some(link) = self.link(session) {
            link.orders.push_back(order);
        }
    }

    fn handle(&mut self, event: Event) {
        for action in self.scheduler.handle(event, self.now) {
            match action {
                Action::Assign { worker, keys } => {
                    for key in &keys {
                        assert!(!self.journal.contains(key), "a journalled task was handed out");
                        let copies = self.scheduler.holders[key].len();
                        assert!(copies <= 2, "a third copy was handed out");
                        self.coverage.second_copies += u32::from(copies == 2);
                    }
                    self.send(worker, Order::Assign(keys));
                }
                Action::Cancel { worker, key } => {
                    assert!(self.journal.contains(&key), "a task with no answer was cancelled");
                    self.coverage.cancellations += 1;
                    self.send(worker, Order::Cancel(key));
                }
                Action::Expel(worker) => {
                    self.coverage.expulsions += 1;
                    self.link(worker).into_iter().for_each(|link| link.is_dark = true);
                }
                Action::Abandon { .. } => panic!("a sound task was abandoned"),
            }
        }
        if self.checks_every_event {
            self.scheduler.assert_invariants();
        }
    }

    /// Ends a machine's link. The coordinator notices unless the link is dark.
    fn hang_up(&mut self, machine: usize, abruptly: bool) {
        if let Some(link) = self.machines[machine].link.take().filter(|link| !link.is_dark) {
            self.handle(Event::Left { worker: link.session, abruptly });
        }
    }

    fn step_machine(&mut self, index: usize, faults: Faults) {
        let (is_killed, is_preempted) =
            (self.rng.random_bool(faults.kill), self.rng.random_bool(faults.preempt));
        if is_killed || is_preempted {
            self.hang_up(index, is_killed);
            self.machines[index] = Machine { threads: self.rng.random_range(1..4), ..Machine::default() };
            return;
        }
        if self.rng.random_bool(faults.reset) {
            self.hang_up(index, true);
        }
        let machine = &mut self.machines[index];
        if self.rng.random_bool(faults.freeze) {
            machine.frozen_for = self.rng.random_range(1..2 * LEASE_STEPS);
        }
        if machine.frozen_for > 0 {
            machine.frozen_for -= 1;
            return;
        }
        machine.compute();
        let Some(link) = machine.link.as_mut().filter(|link| link.silence <= LEASE_STEPS) else {
            return self.connect(index);
        };
        link.is_dark |= self.rng.random_bool(faults.blackout);
        link.silence += 1;
        let unsent = machine.outbox.iter_mut().filter(|outcome| !outcome.2);
        let report = unsent.map(|(key, outcome, is_sent)| {
            *is_sent = true;
            (*key, *outcome)
        });
        link.reports.push_back(report.collect());
        if link.is_dark || self.rng.random_bool(faults.delay) {
            return;
        }
        link.silence = 0;
        let (session, reports) = (link.session, std::mem::take(&mut link.reports));
        for order in std::mem::take(&mut link.orders) {
            if self.rng.random_bool(faults.duplicate) {
                machine.obey(order.clone(), &mut self.rng);
            }
            machine.obey(order, &mut self.rng);
        }
        for report in reports {
            if self.rng.random_bool(faults.duplicate) {
                self.receive(session, report.clone());
            }
            self.receive(session, report);
        }
    }

    fn connect(&mut self, index: usize) {
        self.hang_up(index, true);
        let session = WorkerId(self.sessions.len() as u64);
        self.sessions.push(index);
        let machine = &mut self.machines[index];
        machine.outbox.iter_mut().for_each(|outcome| outcome.2 = false);
        self.coverage.late_answers += machine.outbox.len() as u32;
        machine.link = Some(Link {
            session,
            reports: VecDeque::new(),
            orders: VecDeque::new(),
            is_dark: false,
            silence: 0,
        });
        let event =
            Event::Joined { worker: session, threads: machine.threads, holding: machine.held().collect() };
        self.handle(event);
    }

    fn receive(&mut self, worker: WorkerId, outcomes: Vec<(Digest, Outcome)>) {
        for &(key, outcome) in &outcomes {
            if matches!(outcome, Outcome::Answered(_)) && self.journal.insert(key) {
                self.unsynced.push(key);
            }
        }
        self.send(worker, Order::Received(outcomes.iter().map(|outcome| outcome.0).collect()));
        self.handle(Event::Reported { worker, outcomes });
    }

    /// Cuts the coordinator's power, which costs it the answers that it had not synced.
    fn restart(&mut self) {
        self.coverage.answers_lost += self.unsynced.len() as u32;
        for key in self.unsynced.drain(..) {
            self.journal.remove(&key);
        }
        self.scheduler = Scheduler::new(LEASE);
        self.waves_begun = 0;
        self.machines
            .iter_mut()
            .filter_map(|machine| machine.link.as_mut())
            .for_each(|link| link.is_dark = true);
    }

    /// Submits the next wave once the last is answered. True when all are.
    fn fold(&mut self) -> bool {
        let missing = |world: &Self, wave: usize| -> Vec<usize> {
            world.waves[wave].clone().filter(|&task| !world.journal.contains(&key(task))).collect()
        };
        while self.waves_begun == 0 || missing(self, self.waves_begun - 1).is_empty() {
            if self.waves_begun == self.waves.len() {
                return true;
            }
            self.handle(submitted(missing(self, self.waves_begun)));
            self.waves_begun += 1;
        }
        false
    }
}

/// Runs under faults for `stormy_steps`, and must then finish within `calm_steps`.
fn simulate(
    seed: u64,
    workers: usize,
    wave: usize,
    stormy_steps: u32,
    calm_steps: u32,
    coverage: &mut Coverage,
) {
    let mut rng = Seed::new(seed).rng();
    let mut chance =
        |most: f64| if rng.random_bool(0.7) || workers > 100 { rng.random_range(0.0..most) } else { 0.0 };
    let storm = Faults {
        delay: chance(0.7),
        duplicate: chance(0.3),
        blackout: chance(0.05),
        reset: chance(0.1),
        freeze: chance(0.05),
        kill: chance(0.03),
        preempt: chance(0.1),
        restart: chance(0.08),
    };
    let machines =
        (0..workers).map(|_| Machine { threads: rng.random_range(1..4), ..Machine::default() }).collect();
    let mut world = World {
        rng,
        scheduler: Scheduler::new(LEASE),
        now: Duration::ZERO,
        machines,
        sessions: Vec::new(),
        journal: BTreeSet::new(),
        unsynced: Vec::new(),
        waves: vec![0..wave, wave..wave + 2, wave + 2..2 * wave],
        waves_begun: 0,
        checks_every_event: workers <= 100,
        coverage,
    };
    for step in 0..stormy_steps + calm_steps {
        let faults = if step < stormy_steps { storm } else { Faults::default() };
        world.now += STEP;
        if world.rng.random_bool(faults.restart) {
            world.restart();
        } else if world.fold() {
            assert!(world.scheduler.wanted.is_empty(), "schedule {seed} still wants an answered task");
            return;
        }
        (0..workers).for_each(|machine| world.step_machine(machine, faults));
        world.handle(Event::Tick);
        world.scheduler.assert_invariants();
        if step % 4 == 0 {
            world.unsynced.clear();
        }
    }
    panic!("schedule {seed} did not finish after its faults ended");
}

#[test]
fn every_fault_schedule_ends_with_every_answer() {
    let mut coverage = Coverage::default();
    for seed in 0..1000 {
        simulate(seed, 1 + seed as usize % 5, 4 + seed as usize % 17, 100, 400, &mut coverage);
    }
    let Coverage { expulsions, second_copies, cancellations, late_answers, answers_lost } = coverage;
    let rarest = [expulsions, second_copies, cancellations, late_answers, answers_lost].into_iter().min();
    assert!(rarest > Some(500), "{coverage:?}");
}

#[test]
fn a_thousand_workers_share_a_run() {
    let mut coverage = Coverage::default();
    // One worker would need tens of thousands of steps.
    simulate(1, 1000, 10_000, 40, 160, &mut coverage);
    assert!(coverage.expulsions > 0 && coverage.second_copies > 0, "{coverage:?}");
}
