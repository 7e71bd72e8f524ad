//! Which part of each lane's probability is that of a real message.

use super::lanes::{LANES, Lanes, ZERO};
use crate::inference::problem::cover::{Cover, RealShare};

/// For a class of inputs in each lane, the probability that one is real, by its receiver.
pub(crate) struct Shares {
    /// For all receivers but the `named`, and then for each of those.
    table: Vec<Lanes>,
    named: Vec<u32>,
    /// By receiver, her position in the table.
    places: Vec<u32>,
}

impl Shares {
    pub(crate) fn new(cover: &Cover) -> Self {
        let last = cover.shares.iter().filter_map(|share| share.named.last()).map(|entry| entry.0).max();
        Self {
            table: vec![ZERO],
            named: Vec::new(),
            places: vec![0; last.map_or(0, |last| last as usize + 1)],
        }
    }

    pub(crate) fn set(&mut self, cover: &Cover, classes: impl Iterator<Item = u32> + Clone) {
        self.named.drain(..).for_each(|receiver| self.places[receiver as usize] = 0);
        let mut others = ZERO;
        others.iter_mut().zip(classes.clone()).for_each(|(own, class)| *own = cover.of(class).others);
        self.table.clear();
        self.table.push(others);
        for (lane, class) in classes.enumerate() {
            for &(receiver, share) in &cover.of(class).named {
                let place = &mut self.places[receiver as usize];
                if *place == 0 {
                    *place = self.table.len() as u32;
                    self.table.push(others);
                    self.named.push(receiver);
                }
                self.table[*place as usize][lane] = share;
            }
        }
    }

    /// Looking back from an output to one of the `receivers` in each lane, at an input that has this `share`.
    #[inline(never)]
    pub(super) fn look_back(&mut self, share: &RealShare, receivers: impl Iterator<Item = u32>) {
        self.table[0] = [share.others; LANES];
        if !share.named.is_empty() {
            self.table[0].iter_mut().zip(receivers).for_each(|(own, receiver)| *own = share.to(receiver));
        }
    }

    #[inline(always)]
    pub(crate) fn to(&self, receiver: u32) -> &Lanes {
        &self.table[self.places.get(receiver as usize).map_or(0, |&place| place as usize)]
    }
}
