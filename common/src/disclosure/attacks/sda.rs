//! The statistical disclosure attack, with the background measured where the sender is silent.
//!
//! The receipts of a sender's rounds, and those of the other rounds, are two mixtures of her profile
//! and the background. Without a pool the second holds nothing of hers, which is the classic attack.

use std::ops::Range;

use crate::disclosure::algebra::Sparse;
use crate::disclosure::rounds::View;
use crate::disclosure::sink::Sink;

pub(super) fn run(view: &View, receivers: Range<usize>, sink: &mut impl Sink) {
    let active = active_rounds(view);
    let sizes = view.expected.row_sums();
    let all: f64 = sizes.iter().sum();
    let own = view.expected.column_sums(sizes.len());
    let own_active = active.column_sums(sizes.len());
    let mut all_active = vec![0.0; view.senders()];
    active.cells().for_each(|(round, sender, _)| all_active[sender] += sizes[round]);

    // Her estimate is the first of these times the receipts in her rounds, plus the second times all.
    let factors = (0..view.senders()).map(|sender| {
        let others_active = all_active[sender] - own_active[sender];
        let others = all - own[sender];
        let determinant = own_active[sender] * others - others_active * own[sender];
        if determinant > 1e-9 * own[sender] * all {
            (others / determinant, -others_active / determinant)
        } else {
            (0.0, 1.0 / all.max(1.0))
        }
    });
    let factors: Vec<(f64, f64)> = factors.collect();

    let receipts = view.received.transposed();
    let mut estimates = vec![0.0; view.senders()];
    for receiver in receivers.filter(|&receiver| !receipts.row(receiver).is_empty()) {
        estimates.fill(0.0);
        let total: f64 = receipts.row(receiver).iter().map(|receipt| receipt.value()).sum();
        active.visit_rows(receipts.row(receiver), |count, row| {
            row.iter().for_each(|entry| estimates[entry.column()] += count);
        });
        for (estimate, (own, all)) in estimates.iter_mut().zip(&factors) {
            *estimate = own * *estimate + all * total;
        }
        sink.put(receiver, 0, &estimates);
    }
}

/// Û in the rounds that count as a sender's own: those in which she sends or, where a pool or
/// dummies put something of hers in nearly every round, those above her mean.
fn active_rounds(view: &View) -> Sparse {
    let rounds = view.expected.rows();
    let is_whole = view.expected.entries().iter().all(|entry| entry.value().fract() == 0.0);
    let totals = view.expected.column_sums(rounds);
    let mut active = Sparse::new(view.senders());
    for row in view.expected.iter() {
        let own =
            row.iter().filter(|entry| is_whole || entry.value() * rounds as f64 > totals[entry.column()]);
        active.push_row(own.map(|entry| (entry.column(), entry.value())));
    }
    active
}
