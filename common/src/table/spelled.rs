//! Tables that a task spells as CSV, so that the coordinator has only to join them.
//!
//! An answer is the rows of all tables, then the list of tables, a value of the task's own, and the length of
//! the rows.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Cell, Speller, Tables};
use crate::task::{decode, encode};
use crate::{Error, Result};

/// The rows of all tables, one after another.
pub(crate) struct Spelled {
    /// With 0, tables are discarded.
    most_bytes: usize,
    speller: Speller,
    tables: Vec<TableHead>,
    rows: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct TableHead {
    name: String,
    columns: Vec<String>,
    /// Where its rows start, among those of all tables.
    start: usize,
}

impl Spelled {
    pub(crate) fn new(most_bytes: usize) -> Self {
        Self { most_bytes, speller: Speller::new(), tables: Vec::new(), rows: Vec::new() }
    }

    /// The answer of a task that has this `value` besides its tables.
    pub(crate) fn answer(mut self, value: &impl Serialize) -> Result<Vec<u8>> {
        let length = (self.rows.len() as u64).to_le_bytes();
        self.rows.extend(encode(&(&self.tables, value))?.into_iter().chain(length));
        Ok(self.rows)
    }

    /// The value in an `answer`.
    pub(crate) fn value<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
        decode(parts(answer)?.value)
    }

    /// Adds the rows in an `answer` to their tables.
    pub(crate) fn copy(answer: &[u8], out: &mut dyn Tables) -> Result<()> {
        let Parts { rows, tables, .. } = parts(answer)?;
        let ends = tables.iter().skip(1).map(|next| next.start).chain([rows.len()]);
        tables.iter().zip(ends).try_for_each(|(table, end)| {
            let columns: Vec<_> = table.columns.iter().map(String::as_str).collect();
            out.spelled_rows(&table.name, &columns, &rows[table.start..end])
        })
    }
}

struct Parts<'a> {
    rows: &'a [u8],
    tables: Vec<TableHead>,
    value: &'a [u8],
}

fn parts(answer: &[u8]) -> Result<Parts<'_>> {
    let split = || {
        let (content, length) = answer.split_last_chunk()?;
        let (rows, rest) = content.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        let (tables, value): (Vec<TableHead>, _) = postcard::take_from_bytes(rest).ok()?;
        let fits = tables.iter().map(|table| table.start).chain([rows.len()]).is_sorted();
        fits.then_some(Parts { rows, tables, value })
    };
    split().ok_or_else(|| Error::Malformed("the tables of a task do not parse".into()))
}

impl Tables for Spelled {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        if self.most_bytes > 0 {
            let columns = columns.iter().map(|&column| column.to_owned()).collect();
            self.tables.push(TableHead { name: name.to_owned(), columns, start: self.rows.len() });
        }
        Ok(())
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let Some(table) = self.tables.last() else { return Ok(()) };
        if table.columns.len() != cells.len() || self.rows.len() > self.most_bytes {
            return Err(Error::GaveUp(format!("{} is too much for one task", table.name)));
        }
        self.speller.push_cells(&mut self.rows, cells);
        self.rows.push(b'\n');
        Ok(())
    }
}
