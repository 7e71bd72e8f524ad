//! The pairs of a sender and a receiver that `em` keeps track of, and their shares round by round.
//!
//! An iteration reads each share's pair and each share's sending. So receivers are taken in blocks whose pairs fit
//! the cache, and a block's receipts in the order of the rounds, which is that of the sendings.

use std::ops::Range;

use multiversion::multiversion;

use crate::disclosure::algebra::{Entry, Sparse};
use crate::disclosure::rounds::View;

/// A block ends at so many pairs or shares. Speed only.
const BLOCK_PAIRS: usize = 1 << 18;
const BLOCK_SHARES: usize = 1 << 23;
/// From so many pairs, which fill the second-level cache, it ends once it has a share for each sending that it reads.
const CACHED_PAIRS: usize = 1 << 14;
/// A run ends at so many receipts or shares.
pub(super) const RUN: usize = 1 << 10;

/// One sender's part in one receiver's receipts in one round.
#[derive(Clone, Copy)]
pub(super) struct Share {
    /// The place of its pair in the block, times [`RUN`], plus that of its receipt in the run.
    places: u32,
    /// The place of the sender and round among the entries of Û.
    pub(super) sending: u32,
}

impl Share {
    pub(super) fn pair(self) -> usize {
        self.places as usize / RUN
    }

    pub(super) fn receipt(self) -> usize {
        self.places as usize % RUN
    }
}

/// An entry of Y.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub(super) round: u32,
    pub(super) count: f32,
    /// Its receiver's share of all receipts.
    pub(super) background: f32,
}

/// Some receipts of one block, and their shares.
pub(super) struct Run {
    pub(super) first_pair: usize,
    pub(super) receipts: Range<usize>,
    pub(super) shares: Range<usize>,
}

#[derive(Default)]
pub(super) struct Shares {
    /// The sender of each pair, receiver after receiver, and where each receiver's begin.
    pub(super) senders: Vec<u32>,
    starts: Vec<usize>,
    pub(super) runs: Vec<Run>,
    pub(super) receipts: Vec<Receipt>,
    pub(super) shares: Vec<Share>,
    /// For each entry of Y by receiver, its place in `receipts`.
    pub(super) places: Vec<u32>,
}

impl Shares {
    /// The shares worth storing, where `receipts` is Y by receiver. A pair that meets in one round only has no
    /// credit from others. If the rest are over `most`, those that meet most beyond chance are kept.
    pub(super) fn choose(view: &View, receipts: &Sparse, background: &[f64], most: usize) -> Self {
        let (expected, all) = (&view.expected, receipts.entries());
        let meetings: usize = all.iter().map(|receipt| expected.span(receipt.column()).len()).sum();
        let per_receipt = (meetings > most).then(|| (most / all.len()).max(2));
        let mut chosen = Self { starts: vec![0], places: vec![0; all.len()], ..Self::default() };
        chosen.shares.reserve_exact(per_receipt.map_or(meetings, |each| each * all.len()));
        chosen.receipts.reserve_exact(all.len());
        let (mut judge, mut block) = (Judge::new(view), Block::default());
        let mut pair_of = vec![0; view.senders()];
        for (receiver, row) in receipts.iter().enumerate() {
            let first = chosen.senders.len();
            let room = per_receipt.map(|each| each * row.len());
            judge.choose(expected, row, background[receiver] as f32, room, &mut chosen.senders);
            chosen.starts.push(chosen.senders.len());
            let (kept, after) = (&chosen.senders[first..], (first - block.first_pair) as u32 + 1);
            kept.iter().zip(after..).for_each(|(&sender, pair)| pair_of[sender as usize] = pair);
            for (entry, receipt) in receipts.span(receiver).zip(row) {
                block.add(expected, (entry, *receipt), background[receiver] as f32, &pair_of);
            }
            kept.iter().for_each(|&sender| pair_of[sender as usize] = 0);
            let most = if block.used >= expected.entries().len() { CACHED_PAIRS } else { BLOCK_PAIRS };
            let is_full = chosen.senders.len() - block.first_pair >= most || block.used >= BLOCK_SHARES;
            if is_full || receiver + 1 == receipts.rows() {
                chosen.add_block(&mut block);
            }
        }
        chosen
    }

    /// The places of the pairs of `receiver`.
    pub(super) fn pairs_of(&self, receiver: usize) -> Range<usize> {
        self.starts[receiver]..self.starts[receiver + 1]
    }

    /// Drops the shares, and their `amounts`, of each pair but those that are kept.
    pub(super) fn retain(&mut self, is_kept: &[bool], amounts: &mut [f32]) {
        let mut end = 0;
        for run in &mut self.runs {
            let start = end;
            for at in run.shares.clone() {
                (self.shares[end], amounts[end]) = (self.shares[at], amounts[at]);
                end += usize::from(is_kept[run.first_pair + self.shares[at].pair()]);
            }
            run.shares = start..end;
        }
    }

    /// Empties `block` into runs.
    fn add_block(&mut self, block: &mut Block) {
        let first_pair = std::mem::replace(&mut block.first_pair, self.senders.len());
        let rounds = block.receipts.iter().map(|own| u64::from(own.0.round) << 32);
        let mut order: Vec<u64> = rounds.zip(0..).map(|(round, place)| round | place).collect();
        order.sort_unstable();
        for (index, key) in order.into_iter().enumerate() {
            let (receipt, entry, ref span) = block.receipts[key as u32 as usize];
            let (receipts, shares) = (self.receipts.len(), self.shares.len());
            if index == 0
                || self.runs.last().is_some_and(|run| run.receipts.len().max(run.shares.len()) >= RUN)
            {
                self.runs.push(Run { first_pair, receipts: receipts..receipts, shares: shares..shares });
            }
            let Some(run) = self.runs.last_mut() else { continue };
            let place = run.receipts.len() as u32;
            let share =
                |&(pair, sending): &(u32, u32)| Share { places: (pair - 1) * RUN as u32 + place, sending };
            self.shares.extend(block.shares[span.start as usize..span.end as usize].iter().map(share));
            self.receipts.push(receipt);
            self.places[entry as usize] = receipts as u32;
            (run.receipts.end, run.shares.end) = (self.receipts.len(), self.shares.len());
        }
        block.receipts.clear();
        block.used = 0;
    }
}

/// The shares of some receivers, in their order.
#[derive(Default)]
struct Block {
    first_pair: usize,
    /// Each with its place in Y by receiver, and its part of `shares`.
    receipts: Vec<(Receipt, u32, Range<u32>)>,
    /// One more than the place of a pair, and a sending. Only so many are `used`.
    shares: Vec<(u32, u32)>,
    used: usize,
}

impl Block {
    /// `pair_of` has 0 for each sender who gets no share.
    fn add(&mut self, expected: &Sparse, (entry, receipt): (usize, Entry), background: f32, pair_of: &[u32]) {
        let (round, start) = (receipt.column(), self.used);
        let sendings = expected.span(round);
        self.shares.resize(self.shares.len().max(start + sendings.len()), (0, 0));
        // Writing every one and keeping some takes no branch.
        let (free, mut kept) = (&mut self.shares[start..], 0);
        for (sending, sent) in sendings.zip(expected.row(round)) {
            let pair = pair_of[sent.column()];
            free[kept] = (pair, sending as u32);
            kept += usize::from(pair > 0);
        }
        self.used += kept;
        let receipt = Receipt { round: round as u32, count: receipt.value() as f32, background };
        self.receipts.push((receipt, entry as u32, start as u32..self.used as u32));
    }
}

/// Ranks the senders of one receiver after another.
struct Judge {
    /// By sender, the sum over rounds of their size times her messages, and times their square.
    exposure: Vec<f32>,
    spread: Vec<f32>,
    /// By sender, the rounds in which she meets the receiver, and the sum of their messages' products.
    met: Vec<(u32, f32)>,
    /// By sender, how far that is beyond chance, in standard errors.
    scores: Vec<f32>,
}

impl Judge {
    fn new(view: &View) -> Self {
        let (sizes, senders) = (view.received.row_sums(), view.senders());
        let mut sums = vec![[0.0; 2]; senders];
        view.expected.cells().for_each(|(round, sender, count)| {
            sums[sender][0] += count * sizes[round];
            sums[sender][1] += count * count * sizes[round];
        });
        let [exposure, spread] = [0, 1].map(|power| sums.iter().map(|sums| sums[power] as f32).collect());
        Self { exposure, spread, met: vec![(0, 0.0); senders], scores: vec![0.0; senders] }
    }

    /// Adds to `kept` the senders whose shares of these `receipts` fit the `room`, if there is a limit.
    fn choose(
        &mut self,
        expected: &Sparse,
        receipts: &[Entry],
        background: f32,
        room: Option<usize>,
        kept: &mut Vec<u32>,
    ) {
        if receipts.len() < 2 {
            return;
        }
        self.met.fill((0, 0.0));
        expected.visit_rows(receipts, |receipt, row| {
            for entry in row {
                let (rounds, overlap) = &mut self.met[entry.column()];
                (*rounds, *overlap) = (*rounds + 1, *overlap + entry.value() as f32 * receipt as f32);
            }
        });
        let Some(mut room) = room else {
            return kept.extend((0..).zip(&self.met).filter(|met| met.1.0 > 1).map(|met| met.0));
        };
        let floor = score(self, background, room);
        let mut candidates: Vec<_> =
            self.scores.iter().copied().zip(0_u32..).filter(|own| own.0 > floor).collect();
        candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let fits = |&sender: &u32| {
            room.checked_sub(self.met[sender as usize].0 as usize).map(|left| room = left).is_some()
        };
        kept.extend(candidates.into_iter().map(|own| own.1).take_while(fits));
    }
}

/// Sets the scores, and gives one above which the senders would fill the `room`, so that few need be sorted.
#[multiversion(targets("x86_64+avx2"))]
fn score(judge: &mut Judge, background: f32, room: usize) -> f32 {
    let chances = judge.exposure.iter().zip(&judge.spread);
    for ((score, &(rounds, overlap)), (exposure, spread)) in
        judge.scores.iter_mut().zip(&judge.met).zip(chances)
    {
        let beyond = (overlap - background * exposure) / (background * spread + spread / exposure).sqrt();
        *score = if rounds > 1 { beyond } else { f32::NEG_INFINITY };
    }
    for floor in [2.5, 2.0, 1.5, 1.0, 0.5, 0.0] {
        let mut taken = 0_u32;
        for (&score, met) in judge.scores.iter().zip(&judge.met) {
            taken += if score > floor { met.0 } else { 0 };
        }
        if taken as usize > room {
            return floor;
        }
    }
    f32::NEG_INFINITY
}
