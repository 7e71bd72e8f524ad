//! The time left. Points and tasks can differ in cost by any factor, so it is known only when all the
//! remaining work is like work that has been timed.

use std::collections::BTreeMap;
use std::time::Duration;

/// So many alike tasks must have been timed for their mean to stand for the rest.
const FEWEST_TIMED: u64 = 8;
/// Progress is seen only as tasks and points end, so the work left must be this many times one of them.
const FEWEST_STEPS: f64 = 3.0;
/// The pace over a shorter time, and a shorter time left, are mostly the costs of starting and ending.
const SHORTEST: f64 = 1.0;

/// Work is counted in the seconds that workers report for their tasks.
#[derive(Default)]
pub(crate) struct Forecast {
    /// The group of each point. Those of one group cost about the same.
    group_of: Vec<usize>,
    groups: BTreeMap<usize, Group>,
    open: BTreeMap<usize, Open>,
    work_done: f64,
    threads: usize,
    /// The first and the last time at which work was seen to be done with these threads, and how much.
    marks: Option<[(Duration, f64); 2]>,
}

#[derive(Default)]
struct Group {
    unbegun: usize,
    timed: usize,
    work: f64,
}

#[derive(Default)]
struct Open {
    /// All the tasks that it will have, if they are alike.
    alike: Option<u64>,
    reused: u64,
    timed: u64,
    work: f64,
}

impl Open {
    /// The work of one task, and the number of tasks, if they are alike and enough have been timed.
    fn tasks(&self) -> Option<(f64, u64)> {
        self.alike.filter(|_| self.timed >= FEWEST_TIMED).map(|count| (self.work / self.timed as f64, count))
    }

    fn whole_work(&self) -> Option<f64> {
        self.tasks().map(|(each, count)| each * count as f64)
    }
}

impl Forecast {
    pub(crate) fn new(group_of: Vec<usize>) -> Self {
        let mut groups: BTreeMap<_, Group> = BTreeMap::new();
        group_of.iter().for_each(|&group| groups.entry(group).or_default().unbegun += 1);
        Self { group_of, groups, ..Self::default() }
    }

    pub(crate) fn begin(&mut self, point: usize) {
        self.groups.entry(self.group_of[point]).and_modify(|group| group.unbegun -= 1);
        self.open.insert(point, Open::default());
    }

    /// Notes a wave of `point`, of which the journal already answers `reused` tasks.
    pub(crate) fn planned(&mut self, point: usize, alike: Option<u64>, reused: u64) {
        let open = self.open.entry(point).or_default();
        (open.alike, open.reused) = (alike, open.reused + reused);
    }

    pub(crate) fn answered(&mut self, point: usize, took: Duration) {
        self.work_done += took.as_secs_f64();
        if let Some(open) = self.open.get_mut(&point) {
            (open.timed, open.work) = (open.timed + 1, open.work + took.as_secs_f64());
        }
    }

    pub(crate) fn end(&mut self, point: usize) {
        let work = self
            .open
            .remove(&point)
            .and_then(|open| (open.reused == 0).then_some(open.work).or(open.whole_work()));
        if let (Some(work), Some(group)) = (work, self.groups.get_mut(&self.group_of[point])) {
            (group.timed, group.work) = (group.timed + 1, group.work + work);
        }
    }

    pub(crate) fn observe(&mut self, now: Duration, threads: usize) {
        if std::mem::replace(&mut self.threads, threads) != threads {
            self.marks = None;
        }
        let mark = (now, self.work_done);
        match &mut self.marks {
            Some([_, last]) if last.1 < self.work_done => *last = mark,
            None if threads > 0 => self.marks = Some([mark; 2]),
            _ => {}
        }
    }

    pub(crate) fn seconds_left(&self) -> Option<f64> {
        let [(start, before), (end, after)] = self.marks?;
        let span = Some((end - start).as_secs_f64()).filter(|&span| span >= SHORTEST)?;
        Some(self.work_left()? * span / (after - before)).filter(|&seconds| seconds >= SHORTEST)
    }

    fn work_left(&self) -> Option<f64> {
        let under_way =
            self.open.iter().filter_map(|(&point, open)| Some((self.group_of[point], open.whole_work()?)));
        let under_way: BTreeMap<_, _> = under_way.collect();
        let work_of = |group: usize| match &self.groups[&group] {
            Group { timed: 0, .. } => under_way.get(&group).copied(),
            Group { timed, work, .. } => Some(work / *timed as f64),
        };
        let (mut left, mut unseen) = (0.0, 0.0);
        for (&point, open) in &self.open {
            let (rest, step) = match open.tasks() {
                Some((each, count)) => (
                    each * count.saturating_sub(open.reused + open.timed) as f64,
                    each * self.threads as f64 / self.open.len() as f64,
                ),
                None if open.reused > 0 => return None,
                None => {
                    let work = work_of(self.group_of[point])?;
                    let step = open.alike.map_or(work, |count| work / count as f64);
                    ((work - open.work).max(0.0), step)
                }
            };
            (left, unseen) = (left + rest, unseen + step);
        }
        for (&id, group) in self.groups.iter().rev().filter(|(_, group)| group.unbegun > 0) {
            left += work_of(id)? * group.unbegun as f64;
        }
        (left >= FEWEST_STEPS * unseen).then_some(left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Computes points of `(group, tasks, seconds for each)` on one thread. Asserts that each forecast after
    /// the first tenth is within a factor of two, and gives the share of that time for which there is one.
    fn share_known(points: &[(usize, u64, f64)], are_alike: bool) -> f64 {
        let total: f64 = points.iter().map(|&(_, tasks, each)| tasks as f64 * each).sum();
        let mut forecast = Forecast::new(points.iter().map(|point| point.0).collect());
        let (mut now, mut known) = (0.0, 0.0);
        forecast.observe(Duration::ZERO, 1);
        for (point, &(_, tasks, each)) in points.iter().enumerate() {
            forecast.begin(point);
            forecast.planned(point, are_alike.then_some(tasks), 0);
            for _ in 0..tasks {
                if let Some(left) = forecast.seconds_left().filter(|_| now >= total / 10.0) {
                    // It stands until this task ends.
                    for truth in [total - now, total - now - each] {
                        assert!(
                            (0.5..=2.0).contains(&(left / truth)),
                            "{left} s for {truth} s, at point {point}"
                        );
                    }
                    known += each;
                }
                now += each;
                forecast.answered(point, Duration::from_secs_f64(each));
                forecast.observe(Duration::from_secs_f64(now), 1);
            }
            forecast.end(point);
        }
        known / (0.9 * total)
    }

    #[test]
    fn alike_tasks_and_seeds_are_forecast() {
        assert!(share_known(&[(0, 200, 0.5)], true) > 0.95);
        let seeds =
            (0..60).map(|point| (point % 2, 1, [1.0, 50.0][point % 2] * (1.0 + (point % 7) as f64 / 20.0)));
        assert!(share_known(&Vec::from_iter(seeds), false) > 0.8);
    }

    #[test]
    fn work_that_was_never_timed_is_not() {
        assert_eq!(share_known(&[(0, 200, 0.5)], false), 0.0);
        let growing = (0..30).map(|point| (point / 10, 20, [1.0, 1.0, 10.0][point / 10]));
        let share = share_known(&Vec::from_iter(growing), true);
        assert!(share > 0.8 && share < 0.95, "{share}");
    }
}
