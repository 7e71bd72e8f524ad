//! The choices of a sender who is not known: the mean of those of many.

use std::collections::BTreeMap;

use super::{Profile, RealPart, Routes};

/// A weighted mean of tables, each with a floor. That of equal tables is exact, so that inference
/// still finds them equal.
#[derive(Default)]
struct MeanTable {
    first: Option<(f64, Vec<(u32, f64)>)>,
    differ: bool,
    weight: f64,
    floor: f64,
    entries: BTreeMap<u32, f64>,
}

impl MeanTable {
    fn add(&mut self, weight: f64, floor: f64, entries: &[(u32, f64)]) {
        let first = self.first.get_or_insert_with(|| (floor, entries.to_vec()));
        self.differ |= first.0 != floor || first.1 != entries;
        self.weight += weight;
        self.floor += weight * floor;
        entries.iter().for_each(|&(item, value)| *self.entries.entry(item).or_default() += weight * value);
    }

    fn finish(self) -> (f64, Vec<(u32, f64)>) {
        let entries = self.entries.into_iter().map(|(item, sum)| (item, sum / self.weight));
        self.first.filter(|_| !self.differ).unwrap_or_else(|| (self.floor / self.weight, entries.collect()))
    }
}

/// The weighted mean of some senders' mixes and profiles.
#[derive(Default)]
pub(super) struct MeanChoices {
    /// Its floor holds the share of real packets.
    real_share: MeanTable,
    real: MeanTable,
    receivers: MeanTable,
    mixes: MeanTable,
}

impl MeanChoices {
    pub(super) fn add(&mut self, weight: f64, routes: &Routes, profile: &Profile) {
        self.mixes.add(weight, 0.0, &routes.mixes);
        self.receivers.add(weight, profile.floor, &profile.contacts);
        self.real_share.add(weight, profile.real_share(), &[]);
        match &profile.real {
            Some(real) => self.real.add(weight, real.floor, &real.contacts),
            None => self.real.add(weight, profile.floor, &profile.contacts),
        }
    }

    /// The routes have the lengths of `common`.
    pub(super) fn finish(self, common: &Routes) -> (Routes, Profile) {
        let (share, (floor, contacts)) = (self.real_share.finish().0, self.real.finish());
        let real = (share < 1.0).then_some(RealPart { share, floor, contacts });
        let (floor, contacts) = self.receivers.finish();
        (Routes { mixes: self.mixes.finish().1, ..common.clone() }, Profile { floor, contacts, real })
    }
}
