//! Tidy result tables, written as streams.

mod csv;
mod digits;
mod memory;
mod spelled;

pub use self::csv::{Speller, count_records, push_text, records};
pub use self::memory::{MemoryTables, Table, Value};
pub(crate) use self::spelled::Spelled;
use crate::{Error, Result};

/// One value in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A name or a label. It stays text in whatever opens the table.
    Text(&'a str),
    /// A count or an index.
    Count(u64),
    /// A measured value.
    Number(f64),
    /// `true` or `false`.
    Flag(bool),
    /// No value.
    Empty,
}

/// Where an analysis puts its tables.
pub trait Tables {
    /// Sends the rows that follow to the table `name`, such as `links.csv`.
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()>;

    /// Adds a row, with one cell for each column.
    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()>;

    /// Whether the findings will be drawn. If not, they may leave out what only figures need.
    fn wants_figures(&self) -> bool {
        true
    }

    /// Adds rows that a task has already spelled as CSV, each with its line break, to the table `name`.
    fn spelled_rows(&mut self, _name: &str, _columns: &[&str], _csv: &[u8]) -> Result<()> {
        Err(Error::Malformed("only a file takes rows that are already spelled".to_owned()))
    }
}
