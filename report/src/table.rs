//! One tidy CSV file, written as a stream.

use std::io::{BufRead, BufReader};

use mixtrace_common::Result;
use mixtrace_common::table::Cell;

use crate::Status;
use crate::cell::Speller;
use crate::draft::{Draft, failure};

const BUFFER: usize = 1 << 16;

/// A CSV file that gathers the rows of every point.
pub(crate) struct Table {
    pub(crate) name: &'static str,
    pub(crate) columns: Vec<String>,
    draft: Draft,
    speller: Speller,
    buffer: Vec<u8>,
    rows: u64,
    /// For each point that is done, its status and the number of rows up to its end.
    stretches: Vec<(Status, u64)>,
}

impl Table {
    pub(crate) fn new(draft: Draft, name: &'static str, columns: &[&str], keys: &[String]) -> Self {
        let header = columns.iter().copied().chain(keys.iter().map(String::as_str)).map(Cell::Text);
        let mut buffer = Vec::with_capacity(BUFFER + 1024);
        let mut speller = Speller::new();
        speller.push_cells(&mut buffer, &header.collect::<Vec<_>>());
        buffer.push(b'\n');
        let columns = columns.iter().map(|&column| column.to_owned()).collect();
        Self { name, columns, draft, speller, buffer, rows: 0, stretches: Vec::new() }
    }

    /// Adds a row, which `ending` completes with the swept values and a line break.
    pub(crate) fn row(&mut self, cells: &[Cell<'_>], ending: &[u8]) -> Result<()> {
        self.speller.push_cells(&mut self.buffer, cells);
        self.buffer.extend_from_slice(ending);
        self.rows += 1;
        if self.buffer.len() >= BUFFER {
            self.draft.append(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Gives `status` to the rows since the last point ended.
    pub(crate) fn end_point(&mut self, status: Status) {
        self.stretches.push((status, self.rows));
    }

    /// The whole file. With `mark`, it gains a `status` column.
    pub(crate) fn finish(mut self, mark: Option<&dyn Fn(Status) -> Status>) -> Result<Draft> {
        self.draft.append(&self.buffer)?;
        let Some(mark) = mark else { return Ok(self.draft) };
        // A status is known only after its rows, so the rare file that needs it is copied.
        let mut marked = Draft::new(self.draft.target().to_owned())?;
        let mut unmarked = BufReader::with_capacity(BUFFER, self.draft.read_back()?);
        self.buffer.clear();
        let statuses = self.stretches.iter().map(|&(status, rows)| (mark(status).code(), rows + 1));
        let mut copied = 0;
        for (label, end) in [("status", 1)].into_iter().chain(statuses) {
            for _ in copied..end {
                copy_record(&mut unmarked, &mut self.buffer)
                    .map_err(|error| failure(marked.target(), &error))?;
                self.buffer.pop();
                self.buffer.push(b',');
                self.buffer.extend_from_slice(label.as_bytes());
                self.buffer.push(b'\n');
                if self.buffer.len() >= BUFFER {
                    marked.append(&self.buffer)?;
                    self.buffer.clear();
                }
            }
            copied = end;
        }
        marked.append(&self.buffer)?;
        Ok(marked)
    }
}

/// Copies up to the next line break that is not inside quotes.
fn copy_record(from: &mut impl BufRead, to: &mut Vec<u8>) -> std::io::Result<()> {
    let mut quotes = 0;
    loop {
        let start = to.len();
        let read = from.read_until(b'\n', to)?;
        quotes += to[start..].iter().filter(|&&byte| byte == b'"').count();
        if read == 0 || quotes % 2 == 0 {
            return Ok(());
        }
    }
}
