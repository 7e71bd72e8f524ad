//! The summaries of the classes that were asked about.

use super::kept::Summary;

/// By class. Only those that were set take room, so a portion of a large trace takes little.
#[derive(Clone, Default)]
pub(crate) struct Summaries {
    /// By class, one more than its place in `list`, or 0, so that untouched pages of memory mean none.
    places: Vec<u32>,
    list: Vec<Summary>,
}

impl Summaries {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn get(&self, class: u32) -> Option<&Summary> {
        self.list.get(self.places.get(class as usize)?.checked_sub(1)? as usize)
    }

    /// A class that was not asked about has no other end.
    pub(crate) fn of(&self, class: u32) -> Summary {
        self.get(class).copied().unwrap_or_default()
    }

    /// Sets that of one `class` out of so many `classes`.
    pub(crate) fn set(&mut self, class: u32, classes: u32, summary: Summary) {
        if self.is_empty() {
            *self = Self { places: vec![0; classes as usize], list: Vec::with_capacity(classes as usize) };
        }
        match &mut self.places[class as usize] {
            place @ 0 => {
                self.list.push(summary);
                *place = self.list.len() as u32;
            }
            place => self.list[*place as usize - 1] = summary,
        }
    }

    /// Each with its class, ascending.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &Summary)> {
        (0..self.places.len()).filter_map(|class| Some((class, self.get(class as u32)?)))
    }

    /// Has `change` change each, given its class, in ascending order.
    pub(crate) fn change(&mut self, mut change: impl FnMut(usize, &mut Summary)) {
        for (class, &place) in self.places.iter().enumerate().filter(|own| *own.1 > 0) {
            change(class, &mut self.list[place as usize - 1]);
        }
    }
}

/// Those of all classes in turn.
impl FromIterator<Summary> for Summaries {
    fn from_iter<I: IntoIterator<Item = Summary>>(all: I) -> Self {
        let list = Vec::from_iter(all);
        Self { places: (1..=list.len() as u32).collect(), list }
    }
}
