//! The Moore-Penrose inverse of UᵀU, by Cholesky factorisation.

use nalgebra::DMatrix;

use super::product::{Part, add_product, product, square};
use crate::{Error, Result};

/// The largest block that nalgebra factorises whole.
const BLOCK: usize = 32;

/// A column is a combination of others if they leave less than this share of its squared length.
/// Rounding leaves about 1e-14.
const DEPENDENT: f64 = 1e-11;

/// Without pivoting, rounding can leave more. Above this share there is no doubt.
const INDEPENDENT: f64 = 1e-8;

/// The largest squared length of a sender's part in the null space that counts as none.
const NO_PART: f64 = 1e-12;

/// (UᵀU)⁺, and what it says of U.
pub(crate) struct PseudoInverse {
    pub(crate) matrix: DMatrix<f64>,
    pub(crate) rank: usize,
    /// For each column of U, whether all least-squares solutions agree on its coefficient.
    pub(crate) identifiable: Vec<bool>,
}

impl PseudoInverse {
    /// Inverts `gram`, which is UᵀU for a U with `rows` rows.
    pub(crate) fn new(gram: DMatrix<f64>, rows: usize) -> Result<Self> {
        let size = gram.nrows();
        let is_sound = |factor: &DMatrix<f64>| {
            squared_row_lengths(factor)
                .iter()
                .enumerate()
                .all(|(i, length)| length * gram[(i, i)] < 1.0 / INDEPENDENT)
        };
        if let Some(factor) = (rows >= size).then(|| inverse_factor(&gram)).flatten().filter(is_sound) {
            drop(gram);
            return Ok(Self { matrix: square(&factor), rank: size, identifiable: vec![true; size] });
        }
        Self::singular(gram).ok_or_else(|| {
            Error::GaveUp(
                "some senders' rounds are too nearly alike for least squares; leave out lsda".into(),
            )
        })
    }

    /// Inverts on a basis of the columns, then projects the null space out of the result.
    fn singular(gram: DMatrix<f64>) -> Option<Self> {
        let size = gram.nrows();
        let (basis, others) = split_columns(gram.clone());
        let block =
            |rows: &[usize]| DMatrix::from_fn(rows.len(), basis.len(), |i, k| gram[(rows[i], basis[k])]);
        let factor = inverse_factor(&block(&basis))?;
        let coefficients = product(&product(&block(&others), &factor.transpose()), &factor);
        drop(gram);

        let mut null = DMatrix::zeros(size, others.len());
        for (vector, &other) in others.iter().enumerate() {
            null[(other, vector)] = 1.0;
            basis
                .iter()
                .enumerate()
                .for_each(|(k, &sender)| null[(sender, vector)] = -coefficients[(vector, k)]);
        }
        let overlaps = square(&coefficients) + DMatrix::identity(others.len(), others.len());
        let null = product(&null, &inverse_factor(&overlaps)?.transpose());

        let mut padded = DMatrix::zeros(size, basis.len());
        basis.iter().enumerate().for_each(|(k, &sender)| padded.set_row(sender, &factor.row(k)));
        drop(factor);
        let parts = product(&padded.transpose(), &null.transpose());
        add_product(&mut padded, -1.0, &null, &parts, Part::Whole);
        Some(Self {
            matrix: square(&padded),
            rank: basis.len(),
            identifiable: squared_row_lengths(&null).iter().map(|&part| part < NO_PART).collect(),
        })
    }
}

fn squared_row_lengths(matrix: &DMatrix<f64>) -> Vec<f64> {
    let mut lengths = vec![0.0; matrix.nrows()];
    for column in matrix.as_slice().chunks(matrix.nrows().max(1)) {
        lengths.iter_mut().zip(column).for_each(|(length, value)| *length += value * value);
    }
    lengths
}

/// The upper-triangular R with R·Rᵀ = `matrix`⁻¹, if the matrix is positive definite. Only its
/// lower triangle is read.
fn inverse_factor(matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let size = matrix.nrows();
    if size <= BLOCK {
        let cholesky = matrix.clone().cholesky()?;
        return Some(cholesky.l_dirty().solve_lower_triangular(&DMatrix::identity(size, size))?.transpose());
    }
    let top = (size / 2).next_multiple_of(8);
    let rest = size - top;
    let first = inverse_factor(&matrix.view((0, 0), (top, top)).into_owned())?;
    let below = product(&matrix.view((top, 0), (rest, top)).into_owned(), &first.transpose());
    let mut remainder = matrix.view((top, top), (rest, rest)).into_owned();
    add_product(&mut remainder, -1.0, &below, &below, Part::Lower);
    let second = inverse_factor(&remainder)?;
    let corner = -product(&product(&first, &below), &second.transpose());

    let mut factor = DMatrix::zeros(size, size);
    factor.view_mut((0, 0), (top, top)).copy_from(&first);
    factor.view_mut((0, top), (top, rest)).copy_from(&corner);
    factor.view_mut((top, top), (rest, rest)).copy_from(&second);
    Some(factor)
}

/// A basis of U's columns and the other columns, by Cholesky factorisation with pivoting.
fn split_columns(mut gram: DMatrix<f64>) -> (Vec<usize>, Vec<usize>) {
    let mut others: Vec<usize> = (0..gram.nrows()).collect();
    let lengths: Vec<f64> = gram.diagonal().iter().map(|length| length.max(f64::MIN_POSITIVE)).collect();
    let mut basis = Vec::new();
    loop {
        let size = others.len();
        let mut unexplained = gram.diagonal();
        let mut panel = DMatrix::<f64>::zeros(size, 2 * BLOCK);
        let mut pivots = Vec::new();
        while pivots.len() < panel.ncols() {
            let share = |i: usize| unexplained[i] / lengths[others[i]];
            let best = (0..size).max_by(|&a, &b| share(a).total_cmp(&share(b)));
            let Some(pivot) = best.filter(|&best| share(best) > DEPENDENT) else { break };
            let mut column = nalgebra::DVector::from_fn(size, |i, _| gram[(i.max(pivot), i.min(pivot))]);
            (0..pivots.len()).for_each(|k| column.axpy(-panel[(pivot, k)], &panel.column(k), 1.0));
            column /= unexplained[pivot].sqrt();
            unexplained -= column.component_mul(&column);
            unexplained[pivot] = 0.0;
            panel.set_column(pivots.len(), &column);
            pivots.push(pivot);
        }
        let kept: Vec<usize> = (0..size).filter(|i| !pivots.contains(i)).collect();
        basis.extend(pivots.iter().map(|&pivot| others[pivot]));
        others = kept.iter().map(|&i| others[i]).collect();
        if pivots.len() < panel.ncols() {
            return (basis, others);
        }
        let panel = panel.select_rows(&kept);
        gram = DMatrix::from_fn(kept.len(), kept.len(), |i, k| gram[(kept[i], kept[k])]);
        add_product(&mut gram, -1.0, &panel, &panel, Part::Lower);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Seed;

    /// nalgebra's singular value decomposition of U shares no code with ours.
    #[test]
    fn agrees_with_the_singular_value_decomposition() {
        let mut rng = Seed::new(1).rng();
        for (rows, columns, twins) in
            [(1, 1, 0), (3, 7, 0), (90, 33, 0), (150, 70, 3), (70, 150, 0), (400, 280, 1)]
        {
            let mut u =
                DMatrix::from_fn(rows, columns, |_, _| f64::from(rng.random_range(1..30_u32) / 20 + 1));
            for twin in 0..twins {
                let sum = u.column(3 * twin) + 2.0 * u.column(3 * twin + 1);
                u.set_column(3 * twin + 2, &sum);
            }
            let ours = PseudoInverse::new(u.tr_mul(&u), rows).unwrap();
            let inverse = u.clone().pseudo_inverse(1e-9).unwrap();
            let expected = &inverse * inverse.transpose();
            assert!((&ours.matrix - &expected).amax() < 1e-8 * expected.amax(), "{rows} by {columns}");
            assert_eq!(ours.rank, u.rank(1e-9));
            let projection = inverse * u;
            let identifiable: Vec<bool> = projection.diagonal().iter().map(|&own| own > 1.0 - 1e-9).collect();
            assert_eq!(ours.identifiable, identifiable, "{rows} by {columns}");
        }
    }
}
