//! The least-squares disclosure attack: P̂ = Û⁺Y.
//!
//! Û⁺ is dense, so it is made for a few senders at a time and applied to the sparse Y. That costs
//! senders × messages, where solving for each receiver would cost senders² × receivers.

use std::ops::Range;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::disclosure::algebra::{Entry, LANES, Lanes, PseudoInverse, Strips, gram};
use crate::disclosure::rounds::{Rounds, View};
use crate::disclosure::sink::Sink;

/// What least squares says of the rounds themselves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Solution {
    pub(crate) rank: usize,
    pub(crate) identifiable: Vec<bool>,
    /// The variance of each sender who was wanted, given the inputs, under the multinomial and the maximum-variance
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
    wanted: Range<usize>,
    noise: Option<&Noise>,
    sink: &mut impl Sink,
) -> Result<Solution> {
    let (senders, end) = (view.senders(), wanted.end.min(view.senders()));
    let inverse = PseudoInverse::new(gram(&view.expected), view.expected.rows())?;
    let mut expected = Strips::of(&view.expected);
    let mut receipts = Strips::of_transpose(&view.received, 0..view.receivers());
    let mut predicted = Vec::new();
    let mut columns = vec![Lanes::default(); senders];
    let mut weights = vec![Lanes::default(); view.expected.rows()];
    for first in (wanted.start..end).step_by(LANES) {
        let width = LANES.min(end - first);
        for (Lanes(lanes), column) in columns.iter_mut().zip(inverse.matrix.as_slice().chunks(senders)) {
            lanes[..width].copy_from_slice(&column[first..first + width]);
        }
        expected.multiply(&columns, 0, |round, sums| weights[round] = *sums);
        receipts.multiply(
            &weights,
            0,
            #[inline(always)]
            |receiver, sums| sink.put(receiver, first, &sums.0[..width]),
        );
        if let Some(noise) = noise {
            let [multinomial, max_variance] = variances(noise, &weights);
            predicted
                .extend((0..width).map(|lane| [multinomial[lane].max(0.0), max_variance[lane].max(0.0)]));
        }
    }
    Ok(Solution { rank: inverse.rank, identifiable: inverse.identifiable, predicted })
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn variances(noise: &Noise, weights: &[Lanes]) -> [[f64; LANES]; 2] {
    let mut sums = [[0.0; LANES]; 2];
    let mut means = [0.0; LANES];
    for (round, Lanes(weights)) in weights.iter().enumerate().rev() {
        let (leaving, entering) = (noise.leaving[round], noise.entering[round]);
        for lane in 0..LANES {
            means[lane] = noise.leave * weights[lane] + (1.0 - noise.leave) * means[lane];
            let (direct, delayed) = (leaving * (weights[lane] * weights[lane]), means[lane] * means[lane]);
            sums[0][lane] += direct + entering[0] * delayed;
            sums[1][lane] += direct + entering[1] * delayed;
        }
    }
    sums
}
