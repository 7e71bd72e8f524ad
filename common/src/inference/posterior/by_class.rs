//! Values for those classes of links that were asked about.

/// Only those that were set take room, so a portion of a large trace takes little.
#[derive(Clone, Default)]
pub(crate) struct ByClass<T> {
    /// By class, one more than its place in `list`, or 0, so that untouched pages of memory mean none.
    places: Vec<u32>,
    list: Vec<T>,
}

impl<T: Copy + Default> ByClass<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn get(&self, class: u32) -> Option<&T> {
        self.list.get(self.places.get(class as usize)?.checked_sub(1)? as usize)
    }

    /// The default, for a class that was not asked about.
    pub(crate) fn of(&self, class: u32) -> T {
        self.get(class).copied().unwrap_or_default()
    }

    /// Sets that of one `class` out of so many `classes`.
    pub(crate) fn set(&mut self, class: u32, classes: u32, value: T) {
        if self.is_empty() {
            *self = Self { places: vec![0; classes as usize], list: Vec::with_capacity(classes as usize) };
        }
        match &mut self.places[class as usize] {
            place @ 0 => {
                self.list.push(value);
                *place = self.list.len() as u32;
            }
            place => self.list[*place as usize - 1] = value,
        }
    }

    /// Each with its class, ascending.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        (0..self.places.len()).filter_map(|class| Some((class, self.get(class as u32)?)))
    }

    /// Has `change` change each, given its class, in ascending order.
    pub(crate) fn change(&mut self, mut change: impl FnMut(usize, &mut T)) {
        for (class, &place) in self.places.iter().enumerate().filter(|own| *own.1 > 0) {
            change(class, &mut self.list[place as usize - 1]);
        }
    }
}

/// Those of all classes in turn.
impl<T> FromIterator<T> for ByClass<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let list = Vec::from_iter(all);
        Self { places: (1..=list.len() as u32).collect(), list }
    }
}
