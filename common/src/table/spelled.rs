//! Tables that a task spells as CSV, so that the coordinator has only to join them.
//!
//! An answer is the rows of all tables in compressed chunks, then the list of tables, a value of the task's own,
//! and the length of the chunks. Rows repeat themselves, so that spares the wire and the journal most of them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Cell, Speller, Tables};
use crate::task::{decode, encode};
use crate::{Error, Result};

/// About the bytes of a chunk, which stay in the cache, and the most times that LZ4 can shorten them.
const CHUNK: usize = 128 << 10;
const MOST_RATIO: usize = 256;

/// The rows of all tables, one after another.
pub(crate) struct Spelled {
    /// Once compressed. With 0, tables are discarded.
    most_bytes: usize,
    speller: Speller,
    tables: Vec<TableHead>,
    chunks: Vec<u8>,
    /// Those that are in no chunk yet.
    rows: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct TableHead {
    name: String,
    columns: Vec<String>,
    /// The length of each chunk, and of the whole rows in it.
    chunks: Vec<(usize, usize)>,
}

impl Spelled {
    pub(crate) fn new(most_bytes: usize) -> Self {
        Self { most_bytes, speller: Speller::new(), tables: Vec::new(), chunks: Vec::new(), rows: Vec::new() }
    }

    fn end_chunk(&mut self) {
        if let Some(table) = self.tables.last_mut().filter(|_| !self.rows.is_empty()) {
            let chunk = lz4_flex::block::compress(&self.rows);
            table.chunks.push((chunk.len(), self.rows.len()));
            self.chunks.extend(chunk);
            self.rows.clear();
        }
    }

    /// The answer of a task that has this `value` besides its tables.
    pub(crate) fn answer(mut self, value: &impl Serialize) -> Result<Vec<u8>> {
        self.end_chunk();
        let length = (self.chunks.len() as u64).to_le_bytes();
        self.chunks.extend(encode(&(&self.tables, value))?.into_iter().chain(length));
        Ok(self.chunks)
    }

    /// The value in an `answer`.
    pub(crate) fn value<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
        decode(parts(answer).ok_or_else(malformed)?.value)
    }

    /// Adds the rows in an `answer` to their tables.
    pub(crate) fn copy(answer: &[u8], out: &mut dyn Tables) -> Result<()> {
        let (Parts { mut chunks, tables, .. }, mut rows) = (parts(answer).ok_or_else(malformed)?, Vec::new());
        for table in &tables {
            let columns: Vec<_> = table.columns.iter().map(String::as_str).collect();
            out.spelled_rows(&table.name, &columns, b"")?;
            for &(compressed, length) in &table.chunks {
                let chunk = chunks.split_off(..compressed).ok_or_else(malformed)?;
                rows.resize(length, 0);
                let length = lz4_flex::block::decompress_into(chunk, &mut rows).map_err(|_| malformed())?;
                out.spelled_rows(&table.name, &columns, &rows[..length])?;
            }
        }
        Ok(())
    }
}

fn malformed() -> Error {
    Error::Malformed("the tables of a task do not parse".into())
}

struct Parts<'a> {
    chunks: &'a [u8],
    tables: Vec<TableHead>,
    value: &'a [u8],
}

fn parts(answer: &[u8]) -> Option<Parts<'_>> {
    let (content, length) = answer.split_last_chunk()?;
    let (chunks, rest) = content.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
    let (tables, value): (Vec<TableHead>, _) = postcard::take_from_bytes(rest).ok()?;
    let take = |left: usize, &(compressed, length): &(usize, usize)| {
        left.checked_sub(compressed).filter(|_| length / MOST_RATIO <= compressed)
    };
    let left = tables.iter().flat_map(|table| &table.chunks).try_fold(chunks.len(), take)?;
    (left == 0).then_some(Parts { chunks, tables, value })
}

impl Tables for Spelled {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        if self.most_bytes > 0 {
            self.end_chunk();
            let columns = columns.iter().map(|&column| column.to_owned()).collect();
            self.tables.push(TableHead { name: name.to_owned(), columns, chunks: Vec::new() });
        }
        Ok(())
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let Some(table) = self.tables.last() else { return Ok(()) };
        if table.columns.len() != cells.len() || self.chunks.len() > self.most_bytes {
            return Err(Error::GaveUp(format!("{} is too much for one task", table.name)));
        }
        self.speller.push_cells(&mut self.rows, cells);
        self.rows.push(b'\n');
        if self.rows.len() >= CHUNK {
            self.end_chunk();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    impl Tables for Vec<u8> {
        fn begin(&mut self, _: &'static str, _: &[&str]) -> Result<()> {
            Ok(())
        }

        fn row(&mut self, _: &[Cell<'_>]) -> Result<()> {
            Ok(())
        }

        fn spelled_rows(&mut self, _: &str, _: &[&str], csv: &[u8]) -> Result<()> {
            self.extend(csv);
            Ok(())
        }
    }

    #[test]
    fn rows_come_back_whole_and_a_damaged_answer_never_panics() {
        let (mut tables, mut rows) = (Spelled::new(usize::MAX), Vec::<u8>::new());
        tables.begin("a.csv", &["n"]).unwrap();
        (0..40_000).for_each(|n| tables.row(&[Cell::Count(n)]).unwrap());
        let answer = tables.answer(&7_u32).unwrap();
        Spelled::copy(&answer, &mut rows).unwrap();
        assert_eq!(rows, (0..40_000).flat_map(|n| format!("{n}\n").into_bytes()).collect::<Vec<_>>());
        assert_eq!(Spelled::value::<u32>(&answer).unwrap(), 7);

        let mut rng = crate::Seed::new(1).rng();
        let refused = (0..300).filter(|_| {
            let mut damaged = answer.clone();
            damaged[answer.len() - rng.random_range(1..60)] = rng.random();
            Spelled::copy(&damaged, &mut Vec::<u8>::new()).is_err()
        });
        assert!(refused.count() > 50);
    }
}
