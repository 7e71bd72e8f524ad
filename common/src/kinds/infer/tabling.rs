//! Which targets `links.csv` has room for, where no one task sees them all.

use std::ops::Range;

use super::results::Results;
use crate::inference::request::candidates;

/// The rows of links.csv that one task spells.
const ROWS_PER_TASK: u64 = 400_000;

/// By each of the [`candidates`], the rows that it would have.
pub(super) struct Tabling(Vec<u64>);

impl Tabling {
    pub(super) fn new() -> Self {
        Self(vec![0; candidates(0).count()])
    }

    /// Adds what [`Results::rows`] gave for one part.
    pub(super) fn add(&mut self, rows: Vec<u64>) {
        self.0.iter_mut().zip(rows).for_each(|(all, own)| *all = all.saturating_add(own));
    }

    /// Those of so many `targets` that fit in the `most` rows, and the number of tasks to spell them.
    pub(super) fn choose(&self, targets: usize, most: u64) -> (Range<usize>, usize) {
        let fitting = candidates(targets).zip(&self.0).find(|candidate| *candidate.1 <= most);
        let (tabled, rows) = fitting.map_or((0..0, 0), |(tabled, &rows)| (tabled, rows));
        let tasks = rows.div_ceil(ROWS_PER_TASK).min(tabled.len() as u64).max(1);
        (tabled, tasks as usize)
    }
}

impl Results<'_> {
    /// The rows of links.csv among each of the `candidates`, by whose count the `first` target has this position.
    pub(super) fn rows(&self, candidates: impl Iterator<Item = Range<usize>>, first: usize) -> Vec<u64> {
        let rows = |candidate: Range<usize>| {
            let targets =
                (first..).zip(&self.selection.targets).filter(|target| candidate.contains(&target.0));
            targets.map(|(_, &input)| u64::from(self.summary(input).anonymity.reach) + 1).sum::<u64>()
        };
        candidates.map(rows).collect()
    }
}
