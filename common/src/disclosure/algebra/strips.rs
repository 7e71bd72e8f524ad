//! The product of a sparse matrix and a narrow dense one.
//!
//! The dense rows are read at random, so the sparse matrix is cut into strips of columns whose dense rows
//! stay in the cache. Each sum is still added up in order of column, however the strips fall.

use std::ops::Range;

use multiversion::multiversion;

use super::{Entry, Sparse};

/// The columns of the dense matrix. One row of sums fills eight AVX registers.
pub(crate) const LANES: usize = 32;

/// The columns of a strip. The fewest fit the first-level cache, and the most the second.
const NARROWEST: usize = 128;
const WIDEST: usize = 2400;

/// The entries that a row should have in a strip, to be worth loading and storing its sums.
const ENTRIES: usize = 12;

/// A row of the dense matrix, aligned so that no load straddles two cache lines.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Lanes(pub(crate) [f64; LANES]);

impl Lanes {
    /// Adds `factor` times `other`.
    #[inline(always)]
    pub(crate) fn add(&mut self, factor: f64, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(lane, other)| *lane += factor * other);
    }

    /// Multiplies lanes that are not negative. It drops one before it is so small that arithmetic on it is slow.
    #[inline(always)]
    pub(crate) fn scale(&mut self, factor: f64) {
        self.0.iter_mut().for_each(|lane| *lane = if *lane > 1e-100 { *lane * factor } else { 0.0 });
    }
}

/// A sparse matrix, ready to be multiplied.
pub(crate) struct Strips {
    strips: Vec<Sparse>,
    /// What all strips but the last add up to. Zero between products.
    carried: Vec<Lanes>,
}

impl Strips {
    pub(crate) fn of(matrix: &Sparse) -> Self {
        Self::new(matrix.split_columns(width(matrix, matrix.columns())))
    }

    /// The transpose of some `columns` of `matrix`.
    pub(crate) fn of_transpose(matrix: &Sparse, columns: Range<usize>) -> Self {
        let (rows, width) = (matrix.rows(), width(matrix, matrix.rows()));
        let strip = |first: usize| matrix.transposed_block(first..rows.min(first + width), columns.clone());
        Self::new((0..rows).step_by(width).map(strip).collect())
    }

    fn new(strips: Vec<Sparse>) -> Self {
        let carried = vec![Lanes::default(); strips.get(1).map_or(0, Sparse::rows)];
        Self { strips, carried }
    }

    /// Gives `take` the rows of the product with `dense` from `first_row` on. It may skip rows of zeros.
    pub(crate) fn multiply(&mut self, dense: &[Lanes], first_row: usize, take: impl FnMut(usize, &Lanes)) {
        multiply(self, dense, first_row, take);
    }
}

/// The width of equal strips of `matrix` or its transpose, whichever has so many `columns`.
fn width(matrix: &Sparse, columns: usize) -> usize {
    let cells_for_an_entry = matrix.rows() * matrix.columns() / matrix.entries().len().max(1);
    let strips = columns / (ENTRIES * cells_for_an_entry).clamp(NARROWEST, WIDEST);
    columns.div_ceil(strips.max(1)).max(1)
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn multiply<F: FnMut(usize, &Lanes)>(
    matrix: &mut Strips,
    mut dense: &[Lanes],
    first_row: usize,
    mut take: F,
) {
    let Some((last, earlier)) = matrix.strips.split_last() else { return };
    for strip in earlier {
        for (index, sums) in matrix.carried.iter_mut().enumerate().skip(first_row) {
            let row = strip.row(index);
            if !row.is_empty() {
                *sums = combine(*sums, row, dense);
            }
        }
        dense = &dense[strip.columns()..];
    }
    for index in first_row..last.rows() {
        let (row, carried) = (last.row(index), matrix.carried.get_mut(index).map(std::mem::take));
        if carried.is_some() || !row.is_empty() {
            take(index, &combine(carried.unwrap_or_default(), row, dense));
        }
    }
}

#[inline(always)]
fn combine(Lanes(mut sums): Lanes, row: &[Entry], dense: &[Lanes]) -> Lanes {
    for entry in row {
        let (factor, Lanes(lanes)) = (entry.value(), &dense[entry.column()]);
        for lane in 0..LANES {
            sums[lane] += factor * lanes[lane];
        }
    }
    Lanes(sums)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Seed;
    use crate::disclosure::algebra::sparse::random;

    #[test]
    fn the_cut_changes_no_bit_of_a_product() {
        let mut rng = Seed::new(1).rng();
        for (rows, columns, entries, strips) in [(1, 1, 1, 1), (9, 200, 5, 1), (40, 700, 9000, 5)] {
            let matrix = random(rows, columns, entries, &mut rng);
            let dense: Vec<_> = (0..columns).map(|_| Lanes(rng.random())).collect();
            for mut cut in [Strips::of(&matrix), Strips::of_transpose(&matrix.transposed(), 0..rows)] {
                assert_eq!(cut.strips.len(), strips);
                for first_row in [rows / 2, 0] {
                    let mut product = vec![[0.0; LANES]; rows];
                    cut.multiply(&dense, first_row, |row, sums| product[row] = sums.0);
                    let mut expected = vec![[0.0; LANES]; rows];
                    for (row, column, value) in matrix.cells().filter(|cell| cell.0 >= first_row) {
                        (0..LANES).for_each(|lane| expected[row][lane] += value * dense[column].0[lane]);
                    }
                    assert_eq!(product, expected);
                }
            }
        }
    }
}
