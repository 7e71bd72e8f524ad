//! The pairs of a sender and a receiver that `em` keeps track of, round by round.

use crate::disclosure::algebra::Sparse;
use crate::disclosure::rounds::View;

/// What one sender explains of one receiver's receipts in one round.
#[derive(Clone, Copy)]
pub(super) struct Share {
    /// The place of the sender and round among the entries of Û.
    pub(super) sending: u32,
    pub(super) amount: f32,
}

/// The shares worth storing, by receipt, and where each receipt's begin. A pair that meets in one
/// round only has no credit from others. If the rest are too many, those that meet most beyond
/// chance are kept.
pub(super) fn choose_shares(
    view: &View,
    receipts: &Sparse,
    background: &[f64],
    most: usize,
) -> (Vec<Share>, Vec<u32>) {
    let expected = &view.expected;
    let sizes = view.received.row_sums();
    let (mut exposure, mut spread) = (vec![0.0; view.senders()], vec![0.0; view.senders()]);
    for (round, sender, count) in expected.cells() {
        exposure[sender] += count * sizes[round];
        spread[sender] += count * count * sizes[round];
    }
    let meetings: usize = receipts.entries().iter().map(|receipt| expected.row(receipt.column()).len()).sum();
    let per_receipt =
        if meetings <= most { view.senders() } else { (most / receipts.entries().len()).max(2) };

    let mut shares = Vec::new();
    let mut starts = vec![0];
    let mut met = vec![(0_usize, 0.0); view.senders()];
    let mut is_kept = vec![false; view.senders()];
    let mut candidates = Vec::new();
    for (row, background) in receipts.iter().zip(background) {
        met.fill((0, 0.0));
        for receipt in row {
            for entry in expected.row(receipt.column()) {
                let (rounds, overlap) = &mut met[entry.column()];
                *rounds += 1;
                *overlap += entry.value() * receipt.value();
            }
        }
        candidates.clear();
        candidates.extend((0..met.len()).filter(|&sender| met[sender].0 > 1).map(|sender| {
            let excess = met[sender].1 - background * exposure[sender];
            (excess / (background * spread[sender] + spread[sender] / exposure[sender]).sqrt(), sender)
        }));
        if meetings > most {
            candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        }
        let mut room = per_receipt * row.len();
        for &(_, sender) in &candidates {
            is_kept[sender] = met[sender].0 <= room;
            room = room.saturating_sub(met[sender].0);
        }
        for receipt in row {
            let kept = expected.span(receipt.column()).filter(|&at| is_kept[expected.entries()[at].column()]);
            shares.extend(kept.map(|sending| Share { sending: sending as u32, amount: 0.0 }));
            starts.push(shares.len() as u32);
        }
        candidates.iter().for_each(|&(_, sender)| is_kept[sender] = false);
    }
    (shares, starts)
}
