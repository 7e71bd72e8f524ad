//! Where estimates go: there can be too many to store, so most sinks keep each sender's largest.

/// Where an attack puts its estimates, which can be too many to store.
pub(crate) trait Sink {
    /// Takes the probabilities that the senders from `first_sender` on write to `receiver`. Each
    /// sender's receivers come in order.
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]);
}

/// A receiver and a value.
pub(super) type Listed = (u32, f64);

/// Keeps, for each sender, a number of the receivers whose values are largest and above a floor.
pub(crate) struct Listing {
    room: Vec<usize>,
    floors: Vec<f64>,
    rows: Vec<Vec<Listed>>,
}

/// Sorts `row`, the largest value first and ties by receiver, and keeps `room` of it.
pub(super) fn keep_largest<T>(row: &mut Vec<T>, room: usize, listed: impl Fn(&T) -> Listed) {
    row.sort_unstable_by(|a, b| rank(&listed(a), &listed(b)));
    row.truncate(room);
}

fn rank(a: &Listed, b: &Listed) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

impl Listing {
    /// Each sender's `room` must be at least 1.
    pub(super) fn new(room: Vec<usize>, floors: Vec<f64>) -> Self {
        Self { rows: vec![Vec::new(); room.len()], room, floors }
    }

    /// Each sender's receivers, the largest value first.
    pub(super) fn finish(mut self) -> Vec<Vec<Listed>> {
        self.rows.iter_mut().zip(self.room).for_each(|(row, room)| keep_largest(row, room, |&listed| listed));
        self.rows
    }

    #[inline(never)]
    fn admit(&mut self, receiver: usize, first_sender: usize, values: &[f64]) {
        for (sender, &value) in (first_sender..).zip(values) {
            if value > self.floors[sender] {
                let (row, room) = (&mut self.rows[sender], self.room[sender]);
                row.push((receiver as u32, value));
                if row.len() / 2 >= room {
                    self.floors[sender] = row.select_nth_unstable_by(room - 1, rank).1.1;
                    row.truncate(room);
                }
            }
        }
    }
}

impl Sink for Listing {
    #[inline(always)]
    fn put(&mut self, receiver: usize, first_sender: usize, values: &[f64]) {
        // Nearly all values are below their floors, and this test has no branches.
        if values
            .iter()
            .zip(&self.floors[first_sender..])
            .fold(false, |any, (value, floor)| any | (value > floor))
        {
            self.admit(receiver, first_sender, values);
        }
    }
}

/// Passes on the estimates of the first so many senders.
pub(crate) struct FirstSenders<'a, S>(pub(crate) usize, pub(crate) &'a mut S);

impl<S: Sink> Sink for FirstSenders<'_, S> {
    fn put(&mut self, receiver: usize, first_sender: usize, values: &[f64]) {
        self.1.put(receiver, first_sender, &values[..values.len().min(self.0.saturating_sub(first_sender))]);
    }
}
