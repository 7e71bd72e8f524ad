//! Matrices that are mostly zero, stored by row.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// One value in a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    column: u32,
    value: f32,
}

impl Entry {
    pub(crate) fn column(self) -> usize {
        self.column as usize
    }

    pub(crate) fn value(self) -> f64 {
        self.value.into()
    }
}

/// The rows that are best touched at once. Speed only.
pub(super) const TOGETHER: usize = 8;

/// Reads each cache line of some `rows` that lie far apart, so that their misses overlap.
#[inline(always)]
pub(super) fn touch<'a>(rows: impl Iterator<Item = &'a [Entry]>) {
    let mut all = 0;
    for row in rows {
        for line in row.chunks(8) {
            all |= line[0].column;
        }
    }
    std::hint::black_box(all);
}

/// A matrix of positive values, each row in order of column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sparse {
    columns: u32,
    starts: Vec<u32>,
    entries: Vec<Entry>,
}

impl Sparse {
    /// A matrix with no rows yet.
    pub(crate) fn new(columns: usize) -> Self {
        Self { columns: columns as u32, starts: vec![0], entries: Vec::new() }
    }

    /// Adds a row of (column, value), in order of column.
    pub(crate) fn push_row(&mut self, row: impl IntoIterator<Item = (usize, f64)>) {
        let entry = |(column, value)| Entry { column: column as u32, value: value as f32 };
        self.entries.extend(row.into_iter().map(entry));
        self.starts.push(self.entries.len() as u32);
    }

    /// The sums of (row, column, value), which may come in any order.
    pub(crate) fn sum(
        rows: usize,
        columns: usize,
        cells: impl Iterator<Item = (usize, usize, f64)> + Clone,
    ) -> Self {
        let unsorted = Self::scatter(rows, columns, cells);
        let mut sums = vec![0.0; columns];
        let mut marks = vec![0_u64; columns.div_ceil(64)];
        let mut touched = Vec::new();
        let mut matrix = Self::new(columns);
        matrix.entries.reserve(unsorted.entries.len());
        for row in unsorted.iter() {
            row.iter().for_each(|entry| sums[entry.column()] += entry.value());
            // Reading the columns off a bit set is faster than sorting, unless the set is nearly empty.
            if marks.len() > 8 * row.len() {
                touched.extend(row.iter().map(|entry| entry.column()));
                touched.sort_unstable();
                touched.dedup();
            } else {
                row.iter().for_each(|entry| marks[entry.column() / 64] |= 1 << (entry.column % 64));
                for (word, bits) in marks.iter_mut().enumerate() {
                    while *bits != 0 {
                        touched.push(64 * word + bits.trailing_zeros() as usize);
                        *bits &= *bits - 1;
                    }
                }
            }
            matrix.push_row(touched.drain(..).map(|column| (column, std::mem::take(&mut sums[column]))));
        }
        matrix
    }

    /// Puts each cell in its row, keeping their order.
    fn scatter(
        rows: usize,
        columns: usize,
        cells: impl Iterator<Item = (usize, usize, f64)> + Clone,
    ) -> Self {
        let mut starts = vec![0_u32; rows + 2];
        cells.clone().for_each(|(row, ..)| starts[row + 2] += 1);
        (2..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let mut entries = vec![Entry::default(); starts[rows + 1] as usize];
        cells.for_each(|(row, column, value)| {
            entries[starts[row + 1] as usize] = Entry { column: column as u32, value: value as f32 };
            starts[row + 1] += 1;
        });
        starts.pop();
        Self { columns: columns as u32, starts, entries }
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns as usize
    }

    /// All entries, row after row.
    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Where `row` lies among the entries.
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    pub(crate) fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.span(row)]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[Entry]> + Clone {
        (0..self.rows()).map(|row| self.row(row))
    }

    /// Every (row, column, value).
    pub(crate) fn cells(&self) -> impl Iterator<Item = (usize, usize, f64)> + Clone {
        let rows = self.iter().enumerate();
        rows.flat_map(|(row, entries)| entries.iter().map(move |entry| (row, entry.column(), entry.value())))
    }

    pub(crate) fn transposed(&self) -> Self {
        self.transposed_block(0..self.rows(), 0..self.columns())
    }

    /// The transpose of some rows and columns, each numbered from 0 again.
    pub(crate) fn transposed_block(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let inside = |row: usize| {
            let row = self.row(row);
            let place = |column: usize| row.partition_point(|entry| entry.column() < column);
            if columns.len() == self.columns() { row } else { &row[place(columns.start)..place(columns.end)] }
        };
        let cells = rows.clone().map(inside).enumerate().flat_map(|(index, row)| {
            row.iter().map(move |entry| (entry.column() - columns.start, index, entry.value()))
        });
        Self::scatter(columns.len(), rows.len(), cells)
    }

    /// Strips of `width` columns, each numbered from 0 again.
    pub(crate) fn split_columns(&self, width: usize) -> Vec<Self> {
        let mut unused: Vec<_> = self.iter().collect();
        let strip = |first: usize| {
            let mut strip = Self::new(width.min(self.columns() - first));
            for rest in &mut unused {
                let row;
                (row, *rest) = rest.split_at(rest.partition_point(|entry| entry.column() < first + width));
                strip.push_row(row.iter().map(|entry| (entry.column() - first, entry.value())));
            }
            strip
        };
        (0..self.columns()).step_by(width).map(strip).collect()
    }

    /// The first `rows` rows, which must lie within the first `columns` columns.
    pub(crate) fn head(&self, rows: usize, columns: usize) -> Self {
        let entries = self.entries[..self.starts[rows] as usize].to_vec();
        Self { columns: columns as u32, starts: self.starts[..=rows].to_vec(), entries }
    }

    /// The rows that `keep` accepts.
    pub(crate) fn select(&self, keep: impl Fn(usize) -> bool) -> Self {
        let mut kept = Self::new(self.columns());
        for row in (0..self.rows()).filter(|&row| keep(row)) {
            kept.push_row(self.row(row).iter().map(|entry| (entry.column(), entry.value())));
        }
        kept
    }

    pub(crate) fn row_sums(&self) -> Vec<f64> {
        self.iter().map(|row| row.iter().fold(0.0, |sum, entry| sum + entry.value())).collect()
    }

    /// The sum of each column over the first `rows` rows.
    pub(crate) fn column_sums(&self, rows: usize) -> Vec<f64> {
        let mut sums = vec![0.0; self.columns()];
        self.entries[..self.starts[rows] as usize]
            .iter()
            .for_each(|entry| sums[entry.column()] += entry.value());
        sums
    }

    /// Shows `visit` the row that each of `chosen` has as its column, with its value.
    #[inline(always)]
    pub(crate) fn visit_rows(&self, chosen: &[Entry], mut visit: impl FnMut(f64, &[Entry])) {
        for some in chosen.chunks(TOGETHER) {
            touch(some.iter().map(|own| self.row(own.column())));
            some.iter().for_each(|own| visit(own.value(), self.row(own.column())));
        }
    }

    /// Adds to `sums` the product of the row `factors` and this matrix.
    pub(crate) fn add_rows(&self, factors: &[Entry], sums: &mut [f64]) {
        self.visit_rows(factors, |factor, row| {
            row.iter().for_each(|entry| sums[entry.column()] += factor * entry.value());
        });
    }

    /// The same cells with other `values`, in the order of the entries.
    pub(crate) fn with_values(mut self, values: impl Iterator<Item = f32>) -> Self {
        self.entries.iter_mut().zip(values).for_each(|(entry, value)| entry.value = value);
        self
    }

    /// Whether a matrix that came as bytes can be indexed without a panic.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.starts.first() == Some(&0)
            && self.starts.is_sorted()
            && self.starts.last() == Some(&(self.entries.len() as u32))
            && self
                .entries
                .iter()
                .all(|entry| entry.column < self.columns && entry.value.is_normal() && entry.value > 0.0)
            && self.iter().all(|row| row.is_sorted_by(|a, b| a.column < b.column))
    }
}

/// A matrix with up to so many `entries`, for unit tests.
#[cfg(test)]
pub(super) fn random(rows: usize, columns: usize, entries: usize, rng: &mut impl rand::RngExt) -> Sparse {
    let cell = |_| (rng.random_range(0..rows), rng.random_range(0..columns), rng.random_range(0.1..3.0));
    Sparse::sum(rows, columns, (0..entries).map(cell).collect::<Vec<_>>().into_iter())
}
