//! Ûᵀ(Y − ÛP) for all pairs, from which `constrained` picks those worth working on.
//!
//! It takes a strip of senders at a time, whose part of ÛᵀÛ stays in the cache. Single precision will do, since
//! ÛᵀY is far noisier than that.

use multiversion::multiversion;
use nalgebra::DMatrix;

use crate::disclosure::algebra::{Entry, Sparse};
use crate::disclosure::sink::{Listing, Sink};

/// The senders of a strip, which fill eight AVX registers.
const STRIP: usize = 64;

/// The most entries of ÛᵀY that are held. With more, it is worked out anew for each pass.
const MOST_CELLS: usize = 1 << 28;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip([f32; STRIP]);

pub(super) struct Descents<F> {
    senders: usize,
    /// ÛᵀÛ, strip after strip.
    gram: Vec<Strip>,
    /// Writes a receiver's column of ÛᵀY, unless it says that she has no receipts.
    column: F,
    /// The same for a batch of receivers, with whether each has receipts, and the first of them.
    cross: Vec<Strip>,
    has_receipts: Vec<bool>,
    first: Option<usize>,
}

/// Puts `values` in the row `at` of each strip of a matrix with so many `rows`.
fn write(matrix: &mut [Strip], rows: usize, at: usize, values: &[f64]) {
    for (strip, values) in matrix.chunks_mut(rows).zip(values.chunks(STRIP)) {
        strip[at].0.iter_mut().zip(values).for_each(|(cell, &value)| *cell = value as f32);
    }
}

impl<F: Fn(usize, &mut [f64]) -> bool> Descents<F> {
    pub(super) fn new(gram: &DMatrix<f64>, receivers: usize, column: F) -> Self {
        Self::within(gram, receivers, column, MOST_CELLS)
    }

    fn within(gram: &DMatrix<f64>, receivers: usize, column: F, most_cells: usize) -> Self {
        let (senders, strips) = (gram.nrows(), gram.nrows().div_ceil(STRIP));
        let mut cut = vec![Strip([0.0; STRIP]); strips * senders];
        gram.as_slice()
            .chunks(senders.max(1))
            .enumerate()
            .for_each(|(at, values)| write(&mut cut, senders, at, values));
        let cells = strips.max(1) * STRIP;
        let batch = if receivers * cells <= most_cells { receivers } else { most_cells / 8 / cells }.max(1);
        let cross = vec![Strip([0.0; STRIP]); strips * batch];
        Self { senders, gram: cut, column, cross, has_receipts: vec![false; batch], first: None }
    }

    /// Lists the descents of the pairs that are not in `profiles`, which is P by receiver.
    pub(super) fn put_others(&mut self, profiles: &Sparse, listing: &mut Listing) {
        let (batch, mut sums) = (self.has_receipts.len(), vec![0.0; self.senders]);
        for first in (0..profiles.rows()).step_by(batch) {
            let receivers = first..profiles.rows().min(first + batch);
            if self.first.replace(first) != Some(first) {
                for (at, receiver) in receivers.clone().enumerate() {
                    self.has_receipts[at] = (self.column)(receiver, &mut sums);
                    write(&mut self.cross, batch, at, &sums);
                }
            }
            let known = receivers.enumerate().filter(|&(at, _)| self.has_receipts[at]);
            let mut rows: Vec<_> = known.map(|(at, receiver)| (at, profiles.row(receiver), 0)).collect();
            let strips = self.gram.chunks(self.senders.max(1)).zip(self.cross.chunks(batch));
            for (first_sender, (gram, cross)) in (0..).step_by(STRIP).zip(strips) {
                put_strip(gram, cross, &mut rows, [first, first_sender], listing);
            }
        }
    }
}

/// Each of `rows` has a place in `cross`, a receiver's pairs, and how many of those are in earlier strips.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn put_strip(
    gram: &[Strip],
    cross: &[Strip],
    rows: &mut [(usize, &[Entry], usize)],
    firsts: [usize; 2],
    listing: &mut Listing,
) {
    let [first_receiver, first_sender] = firsts;
    let width = STRIP.min(gram.len() - first_sender);
    for (at, pairs, passed) in rows {
        let Strip(mut sums) = cross[*at];
        for pair in *pairs {
            let (probability, Strip(overlaps)) = (pair.value() as f32, &gram[pair.column()]);
            for lane in 0..STRIP {
                sums[lane] -= probability * overlaps[lane];
            }
        }
        let mut descents = [0.0; STRIP];
        descents.iter_mut().zip(sums).for_each(|(descent, sum)| *descent = f64::from(sum));
        for pair in pairs[*passed..].iter().take_while(|pair| pair.column() < first_sender + width) {
            descents[pair.column() - first_sender] = f64::NEG_INFINITY;
            *passed += 1;
        }
        listing.put(first_receiver + *at, first_sender, &descents[..width]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disclosure::algebra::gram;
    use crate::disclosure::truth::example;

    #[test]
    fn held_or_in_batches_they_are_the_dense_gradient() {
        let (rounds, truth) = example();
        let profiles = truth.stretches[0].1.transposed();
        let dense = |matrix: &Sparse| {
            let mut dense = DMatrix::zeros(matrix.rows(), matrix.columns());
            matrix.cells().for_each(|(row, column, value)| dense[(row, column)] = value);
            dense
        };
        let (u, p) = (dense(&rounds.sent), dense(&profiles).transpose());
        let (cross, gram) = (u.tr_mul(&dense(&rounds.received)), gram(&rounds.sent));
        let expected = &cross - u.tr_mul(&u) * &p;
        for most_cells in [MOST_CELLS, 8 * 128 * 7] {
            let column = |receiver, sums: &mut [f64]| {
                sums.copy_from_slice(cross.column(receiver).as_slice());
                true
            };
            let mut descents = Descents::within(&gram, 120, column, most_cells);
            for _ in 0..2 {
                let mut listing = Listing::new(vec![usize::MAX; 120], vec![f64::NEG_INFINITY; 120]);
                descents.put_others(&profiles, &mut listing);
                for (sender, listed) in listing.finish().into_iter().enumerate() {
                    assert_eq!(listed.len(), p.row(sender).iter().filter(|&&own| own == 0.0).count());
                    for (receiver, descent) in listed {
                        let at = (sender, receiver as usize);
                        assert!((descent - expected[at]).abs() <= 1e-5 * (cross[at] + expected[at].abs()));
                    }
                }
            }
        }
    }
}
