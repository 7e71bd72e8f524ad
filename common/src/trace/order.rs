//! The order of a trace's links.

use super::{Link, LinkId, NO_LINK, Trace};
use crate::numbering::renumber_names;

impl Trace {
    /// Puts the links in order of time. Ties keep their order.
    pub(super) fn sort(&mut self) {
        if !self.sent.is_sorted() {
            let mut order: Vec<LinkId> = (0..self.sent.len() as LinkId).collect();
            order.sort_by(|&a, &b| (self.sent[a as usize] + 0.0).total_cmp(&(self.sent[b as usize] + 0.0)));
            self.rearrange(&order);
            // A trace then gives the same result in any order of rows.
            renumber_names(&mut self.senders, self.links.iter_mut().filter_map(|link| link.from.user_mut()));
            renumber_names(&mut self.receivers, self.links.iter_mut().filter_map(|link| link.to.user_mut()));
        }
    }

    /// Keeps only the links of `order`, in that order.
    pub(super) fn rearrange(&mut self, order: &[LinkId]) {
        fn arrange<T: Clone>(values: &mut Vec<T>, order: &[LinkId]) {
            if !values.is_empty() {
                *values = order.iter().map(|&old| values[old as usize].clone()).collect();
            }
        }
        if !self.exposed.is_empty() {
            let mut places = vec![NO_LINK; self.links.len()];
            (0..).zip(order).for_each(|(new, &old)| places[old as usize] = new);
            self.exposed
                .iter_mut()
                .filter(|link| **link != NO_LINK)
                .for_each(|link| *link = places[*link as usize]);
        }
        arrange(&mut self.links, order);
        arrange(&mut self.ids, order);
        arrange(&mut self.sent, order);
        arrange(&mut self.arrived, order);
        arrange(&mut self.exposed, order);
    }

    /// Lets each link arrive later by a time, which may be negative. None arrives before it is sent.
    pub(super) fn postpone(&mut self, by: impl Fn(&Link) -> f64) {
        if self.arrived.is_empty() {
            self.arrived = self.sent.clone();
        }
        for ((arrived, sent), link) in self.arrived.iter_mut().zip(&self.sent).zip(&self.links) {
            *arrived = (*arrived + by(link)).max(*sent);
        }
    }
}
