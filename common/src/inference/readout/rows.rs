//! From the probabilities of sixteen packets at each far end to all that is asked about them.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, Sparse, ZERO};
use super::questions::{Direction, Probe, Questions};
use super::readings::{Band, Readings};
use super::shares::Shares;
use super::sums::Sums;
use crate::inference::posterior::{Marginal, Row, Summary};
use crate::inference::problem::cover::Cover;

/// The far end of a packet: an output, or looking backward an input.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct End {
    pub(crate) class: u32,
    pub(crate) user: u32,
}

/// Answers [`Questions`] in blocks of sixteen: [`begin`](Self::begin), [`add`](Self::add) for each far end
/// in order of time, and [`end`](Self::end).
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
    by_user: Sums,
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
    traced: BTreeMap<u32, Band>,
    readings: Readings,
}

const FILTER: usize = 1_024;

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
            links: Sums::new(questions.is_rough),
            by_user: Sums::new(questions.is_rough),
            users: Sparse::new(questions.users as usize),
            reached: Vec::new(),
            rows: Vec::new(),
            probes: Vec::new(),
            probed: [false; FILTER],
            contacts: FxHashMap::default(),
            traced: BTreeMap::new(),
            readings: Readings::new(questions.direction),
        }
    }

    /// Gives a lane to each of the questions at these positions, which are sixteen at most.
    pub(crate) fn begin(&mut self, block: Range<usize>) {
        let questions = self.questions;
        (self.packets, self.reach, self.lost) = (ZERO, ZERO, ZERO);
        self.links.clear();
        self.by_user.clear();
        self.block = block.clone();
        match questions.direction {
            Direction::Onward => {
                self.shares.set(self.cover, questions.classes[block.clone()].iter().map(|class| class.0))
            }
            Direction::Backward => self.look_back(0),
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
    }

    /// Notes the probability that each lane's packet, be it real or cover, is this one link.
    #[inline(always)]
    pub(crate) fn add(&mut self, end: End, p: &Lanes) {
        self.packets = from_fn(|l| self.packets[l] + p[l]);
        self.reach = from_fn(|l| self.reach[l] + if p[l] > 0.0 { 1.0 } else { 0.0 });
        if self.questions.direction == Direction::Backward && self.cover.shares.len() > 1 {
            self.look_back(end.class);
        }
        let shares = self.shares.to(end.user);
        let real = from_fn(|l| p[l] * shares[l]);
        self.links.add(&real, [end.class, end.user]);
        if self.questions.users > 0 && self.users.add(end.user as usize, &real) {
            self.reached.push(end.user);
        }
        if !self.rows.is_empty() || self.probed[end.class as usize % FILTER] {
            self.keep(end, p);
        }
    }

    /// Notes a probability that each lane's packet was lost.
    #[inline(always)]
    pub(crate) fn lose(&mut self, p: &Lanes) {
        self.lost = from_fn(|l| self.lost[l] + p[l]);
    }

    #[inline(always)]
    fn look_back(&mut self, inputs: u32) {
        let receivers = self.questions.classes[self.block.clone()].iter().map(|class| class.1);
        self.shares.look_back(self.cover.of(inputs), receivers);
    }

    fn keep(&mut self, end: End, p: &Lanes) {
        let class = end.class;
        for (lane, row) in self.rows.iter_mut().filter(|row| p[row.0] > 0.0) {
            // Classes are numbered by their first members.
            if row.last().is_none_or(|last| last.0.class < class) {
                row.push((end, p[*lane]));
            }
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
        for user in self.reached.drain(..) {
            self.by_user.add(&self.users.take(user as usize), [user; 2]);
        }
        self.links.settle();
        self.by_user.settle();
        let by_user = if questions.users > 0 { &self.by_user } else { &self.links };
        let first = self.readings.summaries.len();
        for (l, &(class, _)) in questions.classes[self.block.clone()].iter().enumerate() {
            let undelivered = match questions.direction {
                Direction::Onward => self.cover.of(class).undelivered,
                Direction::Backward => self.mean_share,
            };
            let entropies = [self.links.entropy(l, 0), by_user.entropy(l, 1)];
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
        for (lane, ends) in self.rows.drain(..) {
            let position = self.block.start + lane;
            let share = self.cover.of(questions.classes[position].0);
            for &(_, sender) in within(&questions.traced, &(position..position + 1), |member| member.0) {
                let band = self.traced.entry(sender).or_default();
                band.add(ends.iter().map(|&(end, p)| (end.class, p * share.to(end.user))));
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
        self.readings
    }
}

/// The part of `items`, which ascend by `position`, that is in `block`.
pub(super) fn within<'a, T>(items: &'a [T], block: &Range<usize>, position: impl Fn(&T) -> u32) -> &'a [T] {
    let [start, end] =
        [block.start, block.end].map(|bound| items.partition_point(|item| (position(item) as usize) < bound));
    &items[start..end]
}
