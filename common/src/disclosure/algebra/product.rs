//! The product of dense matrices.
//!
//! nalgebra's own product fuses and reorders operations as the CPU allows, so two workers could
//! answer one task with different bits. This one adds in the same order at any vector width.

use std::ops::Range;

use multiversion::multiversion;
use nalgebra::DMatrix;

/// The rows of a panel, which fill two AVX registers.
const PANEL: usize = 8;

/// The columns, and the panels, that are worked on together. They fit the second-level cache.
const DEPTH: usize = 256;
const PANELS: usize = 12;

/// Which part of a result is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Whole,
    /// The diagonal and what lies below it. The rest is left in no useful state.
    Lower,
}

/// A·Bᵀ.
pub(crate) fn product(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    let mut result = DMatrix::zeros(a.nrows(), b.nrows());
    add_product(&mut result, 1.0, a, b, Part::Whole);
    result
}

/// A·Aᵀ.
pub(super) fn square(a: &DMatrix<f64>) -> DMatrix<f64> {
    let mut result = DMatrix::zeros(a.nrows(), a.nrows());
    add_product(&mut result, 1.0, a, a, Part::Lower);
    if !result.is_empty() {
        result.fill_upper_triangle_with_lower_triangle();
    }
    result
}

/// Adds `factor`·A·Bᵀ to `sum`.
pub(super) fn add_product(
    sum: &mut DMatrix<f64>,
    factor: f64,
    a: &DMatrix<f64>,
    b: &DMatrix<f64>,
    part: Part,
) {
    for start in (0..a.ncols()).step_by(DEPTH) {
        let columns = start..a.ncols().min(start + DEPTH);
        let (left, right) = (Panel::cut(a, columns.clone()), Panel::cut(b, columns));
        for group in left.chunks(PANELS) {
            add_panels(sum, factor, group, &right, part);
        }
    }
}

/// Some rows of a matrix, without the zeros at either end that a triangular matrix has.
struct Panel {
    first_row: usize,
    used: Range<usize>,
    columns: Vec<[f64; PANEL]>,
}

impl Panel {
    fn cut(matrix: &DMatrix<f64>, columns: Range<usize>) -> Vec<Self> {
        let height = matrix.nrows();
        let panel = |first_row: usize| {
            let rows = PANEL.min(height - first_row);
            let column = |column: usize| {
                let values = &matrix.as_slice()[column * height + first_row..][..rows];
                values
                    .try_into()
                    .unwrap_or_else(|_| std::array::from_fn(|row| *values.get(row).unwrap_or(&0.0)))
            };
            let columns: Vec<[f64; PANEL]> = columns.clone().map(column).collect();
            let is_used = |column: &[f64; PANEL]| *column != [0.0; PANEL];
            let used = columns.iter().position(is_used)?..columns.iter().rposition(is_used)? + 1;
            Some(Self { first_row, used, columns })
        };
        (0..height).step_by(PANEL).filter_map(panel).collect()
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_panels(sum: &mut DMatrix<f64>, factor: f64, left: &[Panel], right: &[Panel], part: Part) {
    let (height, width) = sum.shape();
    for b in right {
        for a in left.iter().filter(|a| part == Part::Whole || a.first_row >= b.first_row) {
            let both = a.used.start.max(b.used.start)..a.used.end.min(b.used.end);
            if both.is_empty() {
                continue;
            }
            let (x, y) = (&a.columns[both.clone()], &b.columns[both]);
            let tile = [half_tile::<0>(x, y), half_tile::<4>(x, y)];
            for (column, values) in (b.first_row..width).zip(tile.as_flattened()) {
                let cells = &mut sum.as_mut_slice()[column * height + a.first_row..(column + 1) * height];
                cells.iter_mut().zip(values).for_each(|(cell, value)| *cell += factor * value);
            }
        }
    }
}

#[inline(always)]
fn half_tile<const FIRST: usize>(a: &[[f64; PANEL]], b: &[[f64; PANEL]]) -> [[f64; PANEL]; 4] {
    let mut tile = [[0.0; PANEL]; 4];
    for (a, b) in a.iter().zip(b) {
        for column in 0..4 {
            for row in 0..PANEL {
                tile[column][row] += a[row] * b[FIRST + column];
            }
        }
    }
    tile
}
