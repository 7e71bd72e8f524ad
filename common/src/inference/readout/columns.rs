//! Where outputs come from, summed up from probabilities that arrive sixteen inputs at a time.

use std::array::from_fn;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::lanes::{LANES, Lanes, ZERO, across, log2};
use super::questions::Direction;
use super::readings::Readings;
use super::rows::{End, Shares, entropy};
use crate::inference::posterior::Summary;
use crate::inference::problem::Problem;
use crate::inference::problem::cover::Cover;

/// Classes of inputs that may have become some outputs, one for each lane.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contributors {
    classes: Vec<Contributor>,
    /// The senders with several messages among them.
    repeated: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Contributor {
    class: u32,
    members: u32,
    /// For each member whose sender is repeated, her position.
    repeated: Vec<u32>,
    /// The sender of one of the other members.
    single: u32,
}

impl Contributors {
    pub(crate) fn new(problem: &Problem, classes: &[u32]) -> Self {
        let senders = |class| problem.inputs.members(class).iter().map(|&input| problem.user(input));
        let mut sent = FxHashMap::<u32, u32>::default();
        classes
            .iter()
            .flat_map(|&class| senders(class))
            .for_each(|sender| *sent.entry(sender).or_default() += 1);
        let mut repeated: Vec<u32> = sent.into_iter().filter(|sent| sent.1 > 1).map(|sent| sent.0).collect();
        repeated.sort_unstable();
        let position = |sender: &u32| repeated.binary_search(sender).ok().map(|at| at as u32);
        let classes = classes.iter().map(|&class| Contributor {
            class,
            members: senders(class).len() as u32,
            repeated: senders(class).filter_map(|sender| position(&sender)).collect(),
            single: senders(class).find(|sender| position(sender).is_none()).unwrap_or_default(),
        });
        Self { classes: classes.collect(), repeated }
    }
}

/// Sums up some outputs: [`begin`](Self::begin) for each block of sixteen [`Contributors`], and
/// [`add`](Self::add) for each output that it reaches. It takes four bytes for each output and repeated sender.
pub(crate) struct Columns<'a> {
    contributors: &'a Contributors,
    cover: &'a Cover,
    outputs: &'a [End],
    columns: Vec<Column>,
    /// In tiles of sixteen outputs for each sender, so that neighbouring outputs share their cache lines.
    by_sender: Vec<[f32; LANES]>,
    block: &'a [Contributor],
    shares: Shares,
    /// The members of each lane's class, and those of them whose senders sent nothing else.
    members: Lanes,
    singles: Lanes,
    has_singles: bool,
    /// A lane, and the position of a repeated sender in it.
    repeated: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Default)]
struct Column {
    packets: f64,
    reach: f64,
    total: f64,
    links: Outcomes,
    /// Over the senders of one message, until the end adds the others.
    senders: Outcomes,
}

#[derive(Clone, Copy, Default)]
struct Outcomes {
    weighted_logs: f64,
    largest: f64,
    likeliest: u32,
}

impl Outcomes {
    /// Adds so many `copies` of an outcome in each lane.
    #[inline(always)]
    fn add(&mut self, p: &Lanes, weighted_logs: &Lanes, copies: &Lanes, name: impl Fn(usize) -> u32) {
        self.weighted_logs += sum(from_fn(|l| weighted_logs[l] * copies[l]));
        let p: Lanes = from_fn(|l| if copies[l] > 0.0 { p[l] } else { 0.0 });
        let largest = across(&p, |a, b| if a > b { a } else { b });
        if largest > self.largest * (1.0 + 1e-12) {
            (self.largest, self.likeliest) = (largest, p.iter().position(|&p| p == largest).map_or(0, name));
        }
    }
}

#[inline(always)]
fn sum(lanes: Lanes) -> f64 {
    across(&lanes, |a, b| a + b)
}

impl<'a> Columns<'a> {
    /// One member of each class of `outputs` is enough.
    pub(crate) fn new(contributors: &'a Contributors, cover: &'a Cover, outputs: &'a [End]) -> Self {
        Self {
            contributors,
            cover,
            outputs,
            columns: vec![Column::default(); outputs.len()],
            by_sender: vec![[0.0; LANES]; outputs.len().div_ceil(LANES) * contributors.repeated.len()],
            block: &[],
            shares: Shares::new(cover),
            members: ZERO,
            singles: ZERO,
            has_singles: false,
            repeated: Vec::new(),
        }
    }

    /// Gives a lane to each of the contributors at these positions, which are sixteen at most.
    pub(crate) fn begin(&mut self, block: Range<usize>) {
        self.block = &self.contributors.classes[block];
        self.shares.set(self.cover, self.block.iter().map(|class| class.class));
        (self.members, self.singles) = (ZERO, ZERO);
        self.repeated.clear();
        for (l, class) in self.block.iter().enumerate() {
            self.members[l] = f64::from(class.members);
            self.singles[l] = self.members[l] - class.repeated.len() as f64;
            self.repeated.extend(class.repeated.iter().map(|&sender| (l, sender as usize)));
        }
        self.has_singles = self.singles != ZERO;
    }

    /// Notes the probability that one packet of each lane is the output at position `output`.
    #[inline(always)]
    pub(crate) fn add(&mut self, output: usize, p: &Lanes) {
        let (column, block, members) = (&mut self.columns[output], self.block, &self.members);
        let shares = self.shares.to(self.outputs[output].user);
        let real: Lanes = from_fn(|l| p[l] * shares[l]);
        let weighted_logs = from_fn(|l| real[l] * log2(real[l] + 1e-300));
        column.packets += sum(from_fn(|l| p[l] * members[l]));
        column.reach += sum(from_fn(|l| if p[l] > 0.0 { members[l] } else { 0.0 }));
        column.total += sum(from_fn(|l| real[l] * members[l]));
        column.links.add(&real, &weighted_logs, members, |l| block[l].class);
        if self.has_singles {
            column.senders.add(&real, &weighted_logs, &self.singles, |l| block[l].single);
        }
        let senders = self.contributors.repeated.len();
        let by_sender = &mut self.by_sender[output / LANES * senders..][..senders];
        self.repeated.iter().for_each(|&(l, sender)| by_sender[sender][output % LANES] += real[l] as f32);
    }

    #[inline(always)]
    pub(crate) fn finish(self) -> Readings {
        let (senders, unseen) = (&self.contributors.repeated, self.cover.mean());
        let mut readings = Readings::new(Direction::Backward);
        for (output, (mut column, end)) in self.columns.into_iter().zip(self.outputs).enumerate() {
            let by_sender = &self.by_sender[output / LANES * senders.len()..][..senders.len()];
            for (p, senders) in by_sender.chunks(LANES).zip(senders.chunks(LANES)) {
                let p: Lanes = from_fn(|l| p.get(l).map_or(0.0, |tile| tile[output % LANES].into()));
                let weighted_logs = from_fn(|l| p[l] * log2(p[l] + 1e-300));
                column.senders.add(&p, &weighted_logs, &from_fn(|_| 1.0), |l| senders[l]);
            }
            let entropies = [column.links, column.senders].map(|own| {
                entropy(column.total, own.weighted_logs, own.largest.min(column.total), own.likeliest)
            });
            let summary =
                Summary::new([column.packets, column.total], unseen, column.reach as u32, entropies);
            readings.summaries.push((end.class, summary));
        }
        readings
    }
}
