//! The summaries of the classes that were asked about.

use super::kept::Summary;

/// By class. It holds those from the first to the last that was set, so a portion of a large trace takes little room.
#[derive(Default)]
pub(crate) struct Summaries {
    first: usize,
    list: Vec<Summary>,
}

impl Summaries {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn get(&self, class: u32) -> Option<&Summary> {
        self.list.get((class as usize).wrapping_sub(self.first))
    }

    /// A class that was not asked about has no other end.
    pub(crate) fn of(&self, class: u32) -> Summary {
        self.get(class).copied().unwrap_or_default()
    }

    /// Sets that of one `class` out of so many `classes`.
    pub(crate) fn set(&mut self, class: u32, classes: u32, summary: Summary) {
        let class = class as usize;
        if self.list.is_empty() {
            // Pages that are never written cost nothing.
            *self = Self { first: class, list: Vec::with_capacity(classes as usize - class) };
        } else if class < self.first {
            // At least doubling keeps many such steps cheap.
            let first = class.min(self.first.saturating_sub(self.list.len()));
            self.list
                .splice(..0, vec![Summary::default(); std::mem::replace(&mut self.first, first) - first]);
        }
        self.list.resize(self.list.len().max(class - self.first + 1), Summary::default());
        self.list[class - self.first] = summary;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &Summary)> {
        (self.first..).zip(&self.list)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut Summary)> {
        (self.first..).zip(&mut self.list)
    }

    /// The same classes, each with the summary that `change` makes of its own.
    pub(crate) fn map(&self, change: impl FnMut((usize, &Summary)) -> Summary) -> Self {
        Self { first: self.first, list: self.iter().map(change).collect() }
    }
}

/// Those of all classes in turn.
impl FromIterator<Summary> for Summaries {
    fn from_iter<I: IntoIterator<Item = Summary>>(all: I) -> Self {
        Self { first: 0, list: all.into_iter().collect() }
    }
}
