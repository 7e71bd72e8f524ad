//! From the probabilities of sixteen packets at each far end to all that is asked about them.

use std::array::from_fn;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::lanes::{LANES, Lanes, Sparse, ZERO, log2, only, rough_log2};
use super::questions::{Direction, Probe, Questions};
use super::readings::Readings;
use crate::inference::posterior::{Entropy, Marginal, Row, Summary};
use crate::inference::problem::cover::Cover;

/// The far end of a packet: an output, or looking backward an input.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct End {
    pub(crate) class: u32,
    pub(crate) user: u32,
}

/// Answers [`Questions`] in blocks of sixteen: [`begin`](Self::begin), [`add`](Self::add) for each far end
/// in any order, and [`end`](Self::end).
pub(crate) struct Readout<'a> {
    questions: &'a Questions,
    cover: &'a Cover,
    /// The share of real packets among those of an unseen sender.
    mean_share: f64,
    block: Range<usize>,
    shares: Shares,
    /// The probability of any far end, and the number of those that are possible, cover included.
    packets: Lanes,
    reach: Lanes,
    lost: Lanes,
    links: Sums,
    users: Sparse,
    reached: Vec<u32>,
    /// The lanes whose rows are needed.
    rows: Vec<(usize, Vec<(End, f64)>)>,
    /// Ascending by class of outputs, each with its probability.
    probes: Vec<(Probe, f64)>,
    /// Whether some probe has a class with this remainder.
    probed: [bool; FILTER],
    /// By sender and receiver.
    contacts: FxHashMap<u32, FxHashMap<u32, Marginal>>,
    traced: FxHashMap<(u32, u32), f64>,
    readings: Readings,
}

const FILTER: usize = 1_024;
/// Outcomes below this share of the likeliest get a rough logarithm. Where delays thin out, that moves an entropy by
/// under 1e-9 bits.
const TAIL: f64 = 3e-4;

impl<'a> Readout<'a> {
    pub(crate) fn new(questions: &'a Questions, cover: &'a Cover) -> Self {
        Self {
            questions,
            cover,
            mean_share: if questions.direction == Direction::Backward { cover.mean() } else { 0.0 },
            block: 0..0,
            shares: Shares::new(cover),
            packets: ZERO,
            reach: ZERO,
            lost: ZERO,
            links: Sums::new(),
            users: Sparse::new(questions.users as usize),
            reached: Vec::new(),
            rows: Vec::new(),
            probes: Vec::new(),
            probed: [false; FILTER],
            contacts: FxHashMap::default(),
            traced: FxHashMap::default(),
            readings: Readings::new(questions.direction),
        }
    }

    /// Gives a lane to each of the questions at these positions, which are sixteen at most.
    pub(crate) fn begin(&mut self, block: Range<usize>) {
        let questions = self.questions;
        (self.packets, self.reach, self.lost, self.links) = (ZERO, ZERO, ZERO, Sums::new());
        if questions.direction == Direction::Onward {
            self.shares.set(self.cover, questions.classes[block.clone()].iter().map(|class| class.0));
        }
        let kept = within(&questions.rows, &block, |&position| position).iter().copied();
        let traced = within(&questions.traced, &block, |member| member.0).iter().map(|member| member.0);
        self.rows.extend(kept.chain(traced).map(|position| (position as usize - block.start, Vec::new())));
        self.rows.sort_by_key(|row| row.0);
        self.rows.dedup_by_key(|row| row.0);
        self.probes
            .extend(within(&questions.probes, &block, |probe| probe.position).iter().map(|&p| (p, 0.0)));
        self.probes.sort_by_key(|probe| probe.0.outputs);
        self.probes.iter().for_each(|probe| self.probed[probe.0.outputs as usize % FILTER] = true);
        self.block = block;
    }

    /// Notes the probability that each lane's packet, be it real or cover, is this one link.
    #[inline(always)]
    pub(crate) fn add(&mut self, end: End, p: &Lanes) {
        self.packets = from_fn(|l| self.packets[l] + p[l]);
        self.reach = from_fn(|l| self.reach[l] + if p[l] > 0.0 { 1.0 } else { 0.0 });
        let shares = match self.questions.direction {
            Direction::Onward => *self.shares.to(end.user),
            Direction::Backward => self.shares_from(end.class),
        };
        let real = from_fn(|l| p[l] * shares[l]);
        self.links.add(&real, end);
        if self.questions.users > 0 && self.users.add(end.user as usize, &real) {
            self.reached.push(end.user);
        }
        if !self.rows.is_empty() || self.probed[end.class as usize % FILTER] {
            self.keep(end, *p);
        }
    }

    /// Notes a probability that each lane's packet was lost.
    #[inline(always)]
    pub(crate) fn lose(&mut self, p: &Lanes) {
        self.lost = from_fn(|l| self.lost[l] + p[l]);
    }

    #[inline(always)]
    fn shares_from(&self, inputs: u32) -> Lanes {
        let share = self.cover.of(inputs);
        if share.named.is_empty() {
            return [share.others; LANES];
        }
        let receivers = &self.questions.classes[self.block.clone()];
        from_fn(|l| receivers.get(l).map_or(0.0, |class| share.to(class.1)))
    }

    fn keep(&mut self, end: End, p: Lanes) {
        let class = end.class;
        for (lane, row) in self.rows.iter_mut().filter(|row| p[row.0] > 0.0) {
            row.push((end, p[*lane]));
        }
        let first = self.probes.partition_point(|probe| probe.0.outputs < class);
        for (probe, found) in self.probes[first..].iter_mut().take_while(|probe| probe.0.outputs == class) {
            *found = p[probe.position as usize - self.block.start];
        }
    }

    /// Sums up the block, and gives its summaries for an engine to add its error bounds to.
    #[inline(always)]
    pub(crate) fn end(&mut self) -> &mut [(u32, Summary)] {
        let (questions, start) = (self.questions, self.block.start);
        // One sender at a time, so that her receivers stay in the cache.
        for &(position, sender) in within(&questions.contacts, &self.block, |member| member.0) {
            let own = self.contacts.entry(sender).or_default();
            for &user in &self.reached {
                let p = self.users.get(user as usize).map_or(0.0, |p| p[position as usize - start]);
                if p > 0.0 {
                    *own.entry(user).or_default() += Marginal::of(p);
                }
            }
        }
        let mut by_user = Sums::new();
        for user in self.reached.drain(..) {
            by_user.add(&self.users.take(user as usize), End { class: user, user });
        }
        let by_user = if questions.users > 0 { &by_user } else { &self.links };
        let first = self.readings.summaries.len();
        for (l, &(class, _)) in questions.classes[self.block.clone()].iter().enumerate() {
            let undelivered = match questions.direction {
                Direction::Onward => self.cover.of(class).undelivered,
                Direction::Backward => self.mean_share,
            };
            let entropies = [self.links.entropy(l, self.links.class[l]), by_user.entropy(l, by_user.user[l])];
            let ends = [self.packets[l], self.links.total[l]];
            self.readings
                .summaries
                .push((class, Summary::new(ends, undelivered, self.reach[l] as u32, entropies)));
        }
        self.end_rows();
        &mut self.readings.summaries[first..]
    }

    fn end_rows(&mut self) {
        let questions = self.questions;
        for (lane, mut ends) in self.rows.drain(..) {
            ends.sort_by_key(|cell| cell.0.class);
            ends.dedup_by_key(|cell| cell.0.class);
            let position = self.block.start + lane;
            let share = self.cover.of(questions.classes[position].0);
            for &(_, sender) in within(&questions.traced, &(position..position + 1), |member| member.0) {
                for &(end, p) in &ends {
                    *self.traced.entry((sender, end.class)).or_default() += p * share.to(end.user);
                }
            }
            if questions.rows.binary_search(&(position as u32)).is_ok() {
                let cells = ends.into_iter().map(|(end, p)| (end.class, p)).collect();
                self.readings
                    .rows
                    .push((questions.classes[position].0, Row { cells, lost: self.lost[lane] }));
            }
        }
        for (probe, p) in self.probes.drain(..) {
            self.probed[probe.outputs as usize % FILTER] = false;
            self.readings.probes.push((probe.index, p));
        }
    }

    pub(crate) fn finish(mut self) -> Readings {
        for (sender, own) in self.contacts {
            self.readings.contacts.extend(own.into_iter().map(|(user, sums)| ((sender, user), sums)));
        }
        self.readings.contacts.sort_unstable_by_key(|contact| contact.0);
        self.readings.traced = self.traced.into_iter().collect();
        self.readings.traced.sort_unstable_by_key(|traced| traced.0);
        self.readings
    }
}

/// The part of `items`, which ascend by `position`, that is in `block`.
pub(super) fn within<'a, T>(items: &'a [T], block: &Range<usize>, position: impl Fn(&T) -> u32) -> &'a [T] {
    let [start, end] =
        [block.start, block.end].map(|bound| items.partition_point(|item| (position(item) as usize) < bound));
    &items[start..end]
}

/// For a class of inputs in each lane, the probability that one is real, by its receiver.
pub(crate) struct Shares {
    others: Lanes,
    named: Sparse,
    receivers: Vec<u32>,
}

impl Shares {
    pub(crate) fn new(cover: &Cover) -> Self {
        let last = cover.shares.iter().filter_map(|share| share.named.last()).map(|entry| entry.0).max();
        Self {
            others: ZERO,
            named: Sparse::new(last.map_or(0, |last| last as usize + 1)),
            receivers: Vec::new(),
        }
    }

    pub(crate) fn set(&mut self, cover: &Cover, classes: impl Iterator<Item = u32> + Clone) {
        self.receivers.drain(..).for_each(|receiver| _ = self.named.take(receiver as usize));
        self.others = ZERO;
        classes.clone().enumerate().for_each(|(l, class)| self.others[l] = cover.of(class).others);
        for (l, class) in classes.enumerate() {
            for &(receiver, share) in &cover.of(class).named {
                let at = receiver as usize;
                if self.named.get(at).is_none() {
                    self.named.add(at, &self.others);
                    self.receivers.push(receiver);
                }
                // In two steps, so that the share comes out exactly.
                self.named.add(at, &only(l, -self.others[l]));
                self.named.add(at, &only(l, share));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn to(&self, receiver: u32) -> &Lanes {
        self.named.get(receiver as usize).unwrap_or(&self.others)
    }
}

/// The sums behind an entropy, and the likeliest outcome so far.
struct Sums {
    total: Lanes,
    weighted_logs: Lanes,
    largest: Lanes,
    class: Lanes,
    user: Lanes,
}

impl Sums {
    fn new() -> Self {
        Self { total: ZERO, weighted_logs: ZERO, largest: ZERO, class: ZERO, user: ZERO }
    }

    #[inline(always)]
    fn add(&mut self, p: &Lanes, end: End) {
        self.total = from_fn(|l| self.total[l] + p[l]);
        let exceeds = |share: f64| (0..LANES).fold(false, |any, l| any | (p[l] > share * self.largest[l]));
        if !exceeds(TAIL) {
            self.weighted_logs = from_fn(|l| self.weighted_logs[l] + p[l] * rough_log2(p[l] + 1e-300));
            return;
        }
        let has_peak = exceeds(1.0);
        // A lane's sums must not depend on which others share its block.
        let logs: Lanes = from_fn(|l| {
            let (fine, rough) = (log2(p[l] + 1e-300), rough_log2(p[l] + 1e-300));
            if p[l] > TAIL * self.largest[l] { fine } else { rough }
        });
        self.weighted_logs = from_fn(|l| self.weighted_logs[l] + p[l] * logs[l]);
        if has_peak {
            self.note_largest(p, end);
        }
    }

    #[inline(always)]
    fn note_largest(&mut self, p: &Lanes, end: End) {
        for (l, &p) in p.iter().enumerate() {
            let best = p > self.largest[l] * (1.0 + 1e-12);
            self.largest[l] = if best { p } else { self.largest[l] };
            self.class[l] = if best { f64::from(end.class) } else { self.class[l] };
            self.user[l] = if best { f64::from(end.user) } else { self.user[l] };
        }
    }

    fn entropy(&self, l: usize, likeliest: f64) -> Entropy {
        entropy(self.total[l], self.weighted_logs[l], self.largest[l], likeliest as u32)
    }
}

/// The entropy of outcomes with this `total` probability and this sum of `p log p`.
pub(crate) fn entropy(total: f64, weighted_logs: f64, largest: f64, likeliest: u32) -> Entropy {
    if total < 1e-290 {
        return Entropy::default();
    }
    let bits = (log2(total) - weighted_logs / total).max(0.0);
    Entropy { bits, likeliest, probability: largest / total, ..Entropy::default() }
}
