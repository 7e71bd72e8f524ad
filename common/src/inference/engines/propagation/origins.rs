//! Where outputs come from, summed up from probabilities that arrive a block of inputs at a time.

use std::array::from_fn;

use multiversion::multiversion;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::gates::GateId;
use super::lanes::{LANES, Lanes, Partial};
use super::rows::{Rows, Totals};
use crate::inference::posterior::Summary;
use crate::inference::problem::Problem;
use crate::inference::problem::cover::Cover;
use crate::inference::readout::lanes::LANES as PART;
use crate::inference::readout::{Direction, End, Readings, Shares, entropy};
use crate::statistics::single_log2;

/// The outputs whose probabilities stay in the fastest cache.
const RECENT: usize = 128;

/// The outputs to sum up, one of each class.
#[derive(Serialize, Deserialize)]
pub(super) struct Origins {
    /// The packets before the core and in it.
    pub contributors: Contributors,
    pub gates: Vec<GateId>,
    pub ends: Vec<End>,
}

/// Classes of inputs that may have become some outputs, one for each lane.
#[derive(Serialize, Deserialize)]
pub(super) struct Contributors {
    classes: Vec<Contributor>,
    /// The senders with several messages among them.
    repeated: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Contributor {
    class: u32,
    members: u32,
    /// For each member whose sender is repeated, her position.
    repeated: Vec<u32>,
    /// The sender of one of the other members.
    single: u32,
}

impl Contributors {
    pub(super) fn new(problem: &Problem, classes: &[u32]) -> Self {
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

/// The sums so far. They take four bytes for each output and repeated sender.
pub(super) struct Columns<'a> {
    origins: &'a Origins,
    cover: &'a Cover,
    /// By gate, the position of its output among those wanted.
    positions: Vec<Option<u32>>,
    columns: Vec<Column>,
    /// By repeated sender, and then by output.
    by_sender: Vec<Vec<f32>>,
    /// For each half of a block.
    shares: [Shares; 2],
    /// The contributors so far.
    taken: usize,
}

#[derive(Clone, Copy, Default)]
struct Column {
    packets: Partial,
    reach: Partial,
    total: Partial,
    /// How far corrections moved it.
    shift: Partial,
    links: Outcomes,
    /// Over the senders of one message.
    senders: Outcomes,
}

#[derive(Clone, Copy, Default)]
struct Outcomes {
    weighted_logs: Partial,
    largest: f32,
    likeliest: u32,
}

impl Outcomes {
    /// Adds so many `copies` of an outcome in each lane.
    #[inline(always)]
    fn add(&mut self, p: Lanes, weighted_logs: Lanes, copies: Lanes, name: impl Fn(usize) -> u32) {
        self.weighted_logs.add(weighted_logs * copies);
        let p = Lanes(from_fn(|lane| if copies.0[lane] > 0.0 { p.0[lane] } else { 0.0 }));
        if p.any_above(self.largest) {
            let mut largest = Partial::default();
            largest.raise(p);
            self.largest = largest.largest();
            self.likeliest = p.0.iter().position(|&p| p == self.largest).map_or(0, name);
        }
    }
}

impl<'a> Columns<'a> {
    pub(super) fn new(origins: &'a Origins, cover: &'a Cover, gates: usize) -> Self {
        let (mut positions, outputs) = (vec![None; gates], origins.ends.len());
        (0..).zip(&origins.gates).for_each(|(position, &gate)| positions[gate as usize] = Some(position));
        Self {
            origins,
            cover,
            positions,
            columns: vec![Column::default(); outputs],
            by_sender: origins.contributors.repeated.iter().map(|_| vec![0.0; outputs]).collect(),
            shares: from_fn(|_| Shares::new(cover)),
            taken: 0,
        }
    }
}

/// Adds the `rows` of the next block of contributors.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn add(sums: &mut Columns<'_>, rows: &Rows, totals: &Totals) {
    let Columns {
        origins: Origins { contributors, ends, .. },
        cover,
        positions,
        columns,
        by_sender,
        shares,
        taken,
    } = sums;
    let block = &contributors.classes[*taken..][..rows.noncompliance.len()];
    *taken += block.len();
    for (half, shares) in shares.iter_mut().enumerate() {
        shares.set(cover, block.iter().skip(half * PART).take(PART).map(|own| own.class));
    }
    let (mut members, mut singles, mut repeated) = (Lanes::ZERO, Lanes::ZERO, Vec::new());
    for (lane, class) in block.iter().enumerate() {
        members.0[lane] = class.members as f32;
        singles.0[lane] = members.0[lane] - class.repeated.len() as f32;
        repeated.extend(class.repeated.iter().map(|&sender| (lane, sender as usize)));
    }
    let (scale, has_singles) = (Lanes(totals.scale.map(|scale| scale as f32)), singles.any_above(0.0));
    // The latest outputs, which are neighbours. Each sender's sums then take them at one visit.
    let (mut recent, mut first) = (Vec::with_capacity(RECENT), 0);
    let mut flush = |recent: &mut Vec<Lanes>, first: usize| {
        for &(lane, sender) in &repeated {
            let sums = by_sender[sender][first..].iter_mut();
            sums.zip(&*recent).for_each(|(sum, real)| *sum += real.0[lane % LANES]);
        }
        recent.clear();
    };
    for ((gate, p), &shift) in rows.outputs.iter().zip(&rows.shifts) {
        let Some(output) = positions[*gate as usize].map(|position| position as usize) else { continue };
        let (column, p, mut real) = (&mut columns[output], *p * scale, Lanes::ZERO);
        for (half, shares) in real.0.chunks_exact_mut(PART).zip(&*shares) {
            half.iter_mut().zip(shares.to(ends[output].user)).for_each(|(own, &share)| *own = share as f32);
        }
        let real = real * p;
        let weighted_logs = real * real.map(single_log2);
        column.packets.add(p * members);
        column.reach.add(p.map(|p| f32::from(p > 0.0)) * members);
        column.total.add(real * members);
        column.shift.add(shift * members);
        column.links.add(real, weighted_logs, members, |lane| block[lane].class);
        if has_singles {
            column.senders.add(real, weighted_logs, singles, |lane| block[lane].single);
        }
        if output != first + recent.len() || recent.len() == RECENT {
            flush(&mut recent, first);
            first = output;
        }
        recent.push(real);
    }
    flush(&mut recent, first);
}

/// The summary of each output, and how far corrections moved it.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn finish(sums: Columns<'_>) -> (Readings, Vec<f32>) {
    let (senders, unseen) = (&sums.origins.contributors.repeated, sums.cover.mean());
    let (mut readings, mut shifts) = (Readings::new(Direction::Backward), Vec::new());
    let mut repeated = vec![(Lanes::ZERO, Lanes::ZERO, [0; LANES]); sums.columns.len().div_ceil(LANES)];
    for (own, &sender) in sums.by_sender.iter().zip(senders) {
        for (own, (weighted_logs, largest, likeliest)) in own.chunks(LANES).zip(&mut repeated) {
            let mut p = Lanes::ZERO;
            p.0[..own.len()].copy_from_slice(own);
            *weighted_logs += p * p.map(single_log2);
            *likeliest = from_fn(|lane| if p.0[lane] > largest.0[lane] { sender } else { likeliest[lane] });
            *largest = largest.max(p);
        }
    }
    for (output, (column, end)) in sums.columns.into_iter().zip(&sums.origins.ends).enumerate() {
        let ((weighted_logs, largest, likeliest), lane) = (&repeated[output / LANES], output % LANES);
        let mut senders = column.senders;
        if largest.0[lane] > senders.largest {
            (senders.largest, senders.likeliest) = (largest.0[lane], likeliest[lane]);
        }
        let [packets, total] = [column.packets, column.total].map(|sum| f64::from(sum.sum()));
        let entropies = [(column.links, 0.0), (senders, weighted_logs.0[lane])].map(|(own, more)| {
            let weighted_logs = own.weighted_logs.sum() + more;
            entropy(total, weighted_logs.into(), f64::from(own.largest).min(total), own.likeliest)
        });
        readings
            .summaries
            .push((end.class, Summary::new([packets, total], unseen, column.reach.sum() as u32, entropies)));
        shifts.push(0.5 * column.shift.sum());
    }
    (readings, shifts)
}
