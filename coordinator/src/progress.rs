//! The count of points and tasks, and the choice of when to begin another point.

use crate::forecast::Forecast;
use crate::status::Status;

/// The most points in memory at once, when the workers have so many threads.
pub(crate) fn most_open_points(threads: usize) -> usize {
    (2 * threads + 2).min(1024)
}

#[derive(Default)]
pub(crate) struct Progress {
    pub points: usize,
    /// Points begun, always the first ones.
    pub begun: usize,
    /// Points that need no more tasks.
    pub computed: usize,
    /// Points whose results are written.
    pub recorded: usize,
    /// Points that are planning, folding or writing, rather than waiting for an answer or their turn.
    pub busy: usize,
    /// No point begins while this many are busy.
    pub most_busy: usize,
    pub tasks: u64,
    /// The tasks of the computed points.
    pub tasks_of_computed: u64,
    pub tasks_reused: u64,
    pub tasks_computed: u64,
    /// Tasks that are planned but not yet with the scheduler.
    pub backlog: u64,
    /// The answers that earlier coordinators left for this release.
    pub inherited: u64,
    pub forecast: Forecast,
}

impl Progress {
    /// Whether to begin another point, given that `threads` workers have nothing left to take.
    pub(crate) fn has_room(&self, threads: usize) -> bool {
        self.begun < self.points
            && self.busy < self.most_busy
            && self.begun - self.recorded < most_open_points(threads)
    }

    /// The counts of a status, with `pending` tasks at the scheduler.
    pub(crate) fn status(&self, pending: usize) -> Status {
        let (sample, points) = match self.computed {
            0 => (self.tasks, self.begun.max(1)),
            computed => (self.tasks_of_computed, computed),
        };
        let guess = |count: usize| (sample as f64 * count as f64 / points as f64) as u64;
        let tasks_expected = match self.computed == self.points {
            true => self.tasks,
            false => guess(self.points).max(self.tasks + guess(self.points - self.begun)),
        };
        // Any point that is yet to begin may turn out to be in the journal.
        let may_reuse = self.begun < self.points && self.tasks_reused < self.inherited;
        Status {
            seconds_left: self.forecast.seconds_left().filter(|_| !may_reuse),
            points: self.points,
            points_done: self.recorded,
            tasks: self.tasks,
            tasks_expected,
            tasks_done: self.tasks.saturating_sub(self.backlog + pending as u64),
            tasks_reused: self.tasks_reused,
            tasks_computed: self.tasks_computed,
            ..Status::default()
        }
    }
}
