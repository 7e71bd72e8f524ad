//! AᵀA of a sparse matrix.

use nalgebra::DMatrix;

use super::sparse::{TOGETHER, touch};
use super::{LANES, Lanes, Sparse, Strips};

/// With an entry in one cell of so many, multiplying by the zeros in vector lanes costs no more than
/// finding the pairs of entries.
const DENSE: usize = 12;

/// AᵀA. Either way of computing it adds the rows in order, and so gives the same bits.
pub(crate) fn gram(matrix: &Sparse) -> DMatrix<f64> {
    let is_dense = DENSE * matrix.entries().len() > matrix.rows() * matrix.columns();
    let mut gram = if is_dense { in_lanes(matrix) } else { by_pairs(matrix) };
    gram.fill_upper_triangle_with_lower_triangle();
    gram
}

/// The lower triangle, from each pair of entries in a row.
fn by_pairs(matrix: &Sparse) -> DMatrix<f64> {
    let size = matrix.columns();
    let mut gram = DMatrix::zeros(size, size);
    // Columns are taken in order, so each row's next unused entry is the column's own.
    let mut unused: Vec<_> = matrix.iter().collect();
    for (sums, uses) in gram.as_mut_slice().chunks_mut(size.max(1)).zip(matrix.transposed().iter()) {
        for some in uses.chunks(TOGETHER) {
            touch(some.iter().map(|used| unused[used.column()]));
            for used in some {
                let rest = &mut unused[used.column()];
                rest.iter().for_each(|entry| sums[entry.column()] += used.value() * entry.value());
                rest.split_off_first();
            }
        }
    }
    gram
}

/// The lower triangle, from a few columns at a time written out in full.
fn in_lanes(matrix: &Sparse) -> DMatrix<f64> {
    let size = matrix.columns();
    let mut gram = DMatrix::zeros(size, size);
    let mut transpose = Strips::of_transpose(matrix, 0..size);
    let mut unused: Vec<_> = matrix.iter().collect();
    let mut dense = vec![Lanes::default(); matrix.rows()];
    for first in (0..size).step_by(LANES) {
        for (lanes, rest) in dense.iter_mut().zip(&mut unused) {
            *lanes = Lanes::default();
            while let Some((entry, later)) = rest.split_first().filter(|(e, _)| e.column() < first + LANES) {
                (lanes.0[entry.column() - first], *rest) = (entry.value(), later);
            }
        }
        transpose.multiply(&dense, first, |row, sums| {
            (first..size).zip(sums.0).for_each(|(column, sum)| gram[(row, column)] = sum);
        });
    }
    gram
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;
    use crate::disclosure::algebra::sparse::random;

    #[test]
    fn both_ways_give_the_dense_product() {
        let mut rng = Seed::new(1).rng();
        for (rows, columns, entries) in [(1, 1, 1), (5, 70, 20), (600, 33, 9000), (300, 100, 900)] {
            let matrix = random(rows, columns, entries, &mut rng);
            let mut dense = DMatrix::zeros(rows, columns);
            matrix.cells().for_each(|(row, column, value)| dense[(row, column)] = value);
            assert!((gram(&matrix) - dense.tr_mul(&dense)).amax() < 1e-10);
            assert_eq!(by_pairs(&matrix).lower_triangle(), in_lanes(&matrix).lower_triangle());
        }
    }
}
