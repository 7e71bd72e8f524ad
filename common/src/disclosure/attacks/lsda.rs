//! The least-squares disclosure attack: P̂ = Û⁺Y.
//!
//! Û⁺ is dense, so it is made for a few senders at a time and applied to the sparse Y. That costs
//! senders × messages, where solving for each receiver would cost senders² × receivers.

use std::ops::Range;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::Sink;
use crate::Result;
use crate::disclosure::algebra::{Entry, PseudoInverse, Sparse};
use crate::disclosure::rounds::{Rounds, View};

/// The senders that are estimated together. Their sums fill eight AVX registers.
const GROUP: usize = 32;

/// The rounds that are applied together. Their weights, which are read at random, stay in the cache.
const STRETCH: usize = 2400;

/// One value for each sender of a group, aligned so that no load straddles two cache lines.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f64; GROUP]);

/// What least squares says of the rounds themselves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Solution {
    pub(crate) rank: usize,
    pub(crate) identifiable: Vec<bool>,
    /// Each sender's variance given the inputs, under the multinomial and the maximum-variance
    /// model. Empty if no noise was given.
    pub(crate) predicted: Vec<[f64; 2]>,
}

/// How much each round adds to the variance of an estimate.
///
/// With w a row of Û⁺, and z_r the mean of w over the rounds in which a message of round r may
/// leave, the variance summed over receivers is Σ_r (leaving_r·w_r² + entering_r·z_r²).
pub(crate) struct Noise {
    leaving: Vec<f64>,
    entering: Vec<[f64; 2]>,
    leave: f64,
}

impl Noise {
    pub(crate) fn new(rounds: &Rounds, view: &View, uniformities: &[f64]) -> Self {
        let count = view.expected.rows();
        let shares = rounds.real_shares(count);
        let entering = |row: &[Entry]| {
            let seen = row.iter().filter(|entry| entry.column() < shares.len());
            seen.fold([0.0; 2], |[multinomial, max_variance], entry| {
                let (count, share, uniformity) =
                    (entry.value(), shares[entry.column()], uniformities[entry.column()]);
                let weight = share * share * count;
                [
                    multinomial + weight * (uniformity - 1.0),
                    max_variance + weight * (count * uniformity - 1.0),
                ]
            })
        };
        Self {
            leaving: view.expected.row_sums(),
            entering: rounds.entered().iter().take(count).map(entering).collect(),
            leave: rounds.leave,
        }
    }
}

pub(super) fn run(
    view: &View,
    receivers: Range<usize>,
    noise: Option<&Noise>,
    sink: &mut impl Sink,
) -> Result<Solution> {
    let senders = view.senders();
    let inverse = PseudoInverse::new(view.expected.gram(), view.expected.rows())?;
    let rounds = view.expected.rows();
    let stretch =
        |start: usize| view.received.transposed_block(start..rounds.min(start + STRETCH), receivers.clone());
    let stretches: Vec<Sparse> = (0..rounds).step_by(STRETCH).map(stretch).collect();
    let mut sums = vec![Lanes::default(); if stretches.len() > 1 { receivers.len() } else { 0 }];
    let mut predicted = Vec::new();
    let mut columns = vec![Lanes::default(); senders];
    let mut weights = vec![Lanes::default(); view.expected.rows()];
    for first in (0..senders).step_by(GROUP) {
        let width = GROUP.min(senders - first);
        for (Lanes(lanes), column) in columns.iter_mut().zip(inverse.matrix.as_slice().chunks(senders)) {
            lanes[..width].copy_from_slice(&column[first..first + width]);
        }
        weigh_rounds(&view.expected, &columns, &mut weights);
        estimate(&stretches, &weights, &mut sums, (receivers.start, first..first + width), sink);
        if let Some(noise) = noise {
            let [multinomial, max_variance] = variances(noise, &weights);
            predicted
                .extend((0..width).map(|lane| [multinomial[lane].max(0.0), max_variance[lane].max(0.0)]));
        }
    }
    Ok(Solution { rank: inverse.rank, identifiable: inverse.identifiable, predicted })
}

#[inline(always)]
fn combine(mut sums: [f64; GROUP], row: &[Entry], table: &[Lanes]) -> [f64; GROUP] {
    for entry in row {
        let (factor, Lanes(lanes)) = (entry.value(), &table[entry.column()]);
        for lane in 0..GROUP {
            sums[lane] += factor * lanes[lane];
        }
    }
    sums
}

#[multiversion(targets("x86_64+avx2"))]
fn weigh_rounds(expected: &Sparse, columns: &[Lanes], weights: &mut [Lanes]) {
    for (round, weights) in weights.iter_mut().enumerate() {
        weights.0 = combine([0.0; GROUP], expected.row(round), columns);
    }
}

/// Applies the `weights` to each stretch of receipts. `sums` carries all but the last, and ends as zero.
#[multiversion(targets("x86_64+avx2"))]
fn estimate<S: Sink>(
    stretches: &[Sparse],
    weights: &[Lanes],
    sums: &mut [Lanes],
    (first_receiver, senders): (usize, Range<usize>),
    sink: &mut S,
) {
    let Some((last, earlier)) = stretches.split_last() else { return };
    for (receipts, weights) in earlier.iter().zip(weights.chunks(STRETCH)) {
        for (row, sums) in receipts.iter().zip(&mut *sums).filter(|(row, _)| !row.is_empty()) {
            sums.0 = combine(sums.0, row, weights);
        }
    }
    let weights = &weights[earlier.len() * STRETCH..];
    for (index, row) in last.iter().enumerate() {
        let carried = sums.get_mut(index).map(std::mem::take);
        if carried.is_some() || !row.is_empty() {
            let lanes = combine(carried.unwrap_or_default().0, row, weights);
            sink.put(first_receiver + index, senders.start, &lanes[..senders.len()]);
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn variances(noise: &Noise, weights: &[Lanes]) -> [[f64; GROUP]; 2] {
    let mut sums = [[0.0; GROUP]; 2];
    let mut means = [0.0; GROUP];
    for (round, Lanes(weights)) in weights.iter().enumerate().rev() {
        let (leaving, entering) = (noise.leaving[round], noise.entering[round]);
        for lane in 0..GROUP {
            means[lane] = noise.leave * weights[lane] + (1.0 - noise.leave) * means[lane];
            let (direct, delayed) = (leaving * (weights[lane] * weights[lane]), means[lane] * means[lane]);
            sums[0][lane] += direct + entering[0] * delayed;
            sums[1][lane] += direct + entering[1] * delayed;
        }
    }
    sums
}
