//! How long a run would take with any number of workers: the real scheduler on a simulated clock, with
//! measured times. The coordinator has one core, and messages take no time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use mixtrace_common::task::Digest;

use super::{Action, Event, Outcome, Rank, Scheduler, WorkerId};
use crate::progress::most_open_points;

/// Work of the coordinator on one point, and the wave of tasks that follows from it.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The coordinator's time.
    pub serial: Duration,
    /// The time of each task.
    pub tasks: Vec<Duration>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Happening {
    Planned { point: usize },
    Answered { worker: WorkerId, key: Digest },
}

struct Rehearsal<'a> {
    points: &'a [Vec<Step>],
    scheduler: Scheduler,
    now: Duration,
    agenda: BinaryHeap<Reverse<(Duration, Happening)>>,
    coordinator_free: Duration,
    workers_free: Vec<Duration>,
    /// For each point that has begun, its current step and the answers which that awaits.
    begun: Vec<(usize, usize)>,
    ended: usize,
}

/// The time that `points`, each a series of steps, take with so many `workers` of one thread.
pub fn rehearse(points: &[Vec<Step>], workers: usize) -> Duration {
    let mut run = Rehearsal {
        points,
        scheduler: Scheduler::new(Duration::MAX),
        now: Duration::ZERO,
        agenda: BinaryHeap::new(),
        coordinator_free: Duration::ZERO,
        workers_free: vec![Duration::ZERO; workers],
        begun: Vec::new(),
        ended: 0,
    };
    (0..workers as u64)
        .for_each(|id| run.tell(Event::Joined { worker: WorkerId(id), threads: 1, holding: Vec::new() }));
    loop {
        while run.has_room() {
            run.begun.push((0, 0));
            run.plan(run.begun.len() - 1);
        }
        let Some(Reverse((time, happening))) = run.agenda.pop() else { return run.now };
        run.now = time;
        run.react(happening);
    }
}

fn key(point: usize, step: usize, index: usize) -> Digest {
    let mut key = Digest::default();
    key.copy_from_slice([point, step, index, 0].map(|part| (part as u64).to_le_bytes()).as_flattened());
    key
}

fn parts(key: &Digest) -> [usize; 3] {
    std::array::from_fn(|position| u64::from_le_bytes(key.as_chunks().0[position]) as usize)
}

impl Rehearsal<'_> {
    fn has_room(&self) -> bool {
        self.begun.len() < self.points.len().min(self.ended + most_open_points(self.workers_free.len()))
            && self.coordinator_free <= self.now
            && self.scheduler.is_drained()
    }

    fn plan(&mut self, point: usize) {
        let Some(step) = self.points[point].get(self.begun[point].0) else { return self.ended += 1 };
        self.coordinator_free = self.coordinator_free.max(self.now) + step.serial;
        self.agenda.push(Reverse((self.coordinator_free, Happening::Planned { point })));
    }

    fn react(&mut self, happening: Happening) {
        let point = match happening {
            Happening::Planned { point } => {
                let step = self.begun[point].0;
                self.begun[point].1 = self.points[point][step].tasks.len();
                let tasks =
                    (0..self.begun[point].1).map(|index| (key(point, step, index), Rank { point, index }));
                self.tell(Event::Submitted(tasks.collect()));
                point
            }
            Happening::Answered { worker, key } => {
                let [point, step, index] = parts(&key);
                let outcomes = vec![(key, Outcome::Answered(self.points[point][step].tasks[index]))];
                self.tell(Event::Reported { worker, outcomes });
                self.begun[point].1 -= 1;
                point
            }
        };
        if self.begun[point].1 == 0 {
            self.begun[point].0 += 1;
            self.plan(point);
        }
    }

    fn tell(&mut self, event: Event) {
        for action in self.scheduler.handle(event, self.now) {
            let Action::Assign { worker, keys } = action else { continue };
            for key in keys {
                let ([point, step, index], free) = (parts(&key), &mut self.workers_free[worker.0 as usize]);
                *free = self.now.max(*free) + self.points[point][step].tasks[index];
                self.agenda.push(Reverse((*free, Happening::Answered { worker, key })));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_point_follows_amdahls_law_and_many_overlap() {
        let second = Duration::from_secs(1);
        let step = |tasks: usize| Step { serial: second, tasks: vec![10 * second; tasks] };
        let one = [vec![step(100), step(0)]];
        assert_eq!([1, 10, 1000].map(|workers| rehearse(&one, workers).as_secs()), [1002, 102, 12]);
        assert_eq!(rehearse(&vec![vec![step(1)]; 100], 1000).as_secs(), 110);
    }
}
