//! Tidy CSV files, written as streams.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use mixtrace_common::draft::{Draft, Readers, Sealed};
use mixtrace_common::finding::Status;
use mixtrace_common::table::{Cell, Speller, Tables, count_records, records};
use mixtrace_common::{Error, Result};

use super::cannot_write;
use super::record::is_inside;

const BUFFER: usize = 1 << 16;

/// What the `status` column says for a point of some status.
pub(super) type Mark<'a> = &'a dyn Fn(Status) -> Status;

/// The tables of a run, each of which gathers the rows of every point.
pub(super) struct Files {
    folder: PathBuf,
    swept: Vec<String>,
    tables: Vec<Table>,
    current: Option<usize>,
    speller: Speller,
    /// What completes each row: the point's swept values and a line break.
    pub ending: Vec<u8>,
    pub wants_figures: bool,
}

struct Table {
    name: String,
    columns: Vec<String>,
    draft: Draft,
    buffer: Vec<u8>,
    rows: u64,
    /// For each point that is done, its status and the number of rows up to its end.
    points: Vec<(Status, u64)>,
}

impl Files {
    pub(super) fn new(folder: &Path, swept: &[String]) -> Self {
        let (folder, swept) = (folder.to_owned(), swept.to_vec());
        Self {
            folder,
            swept,
            tables: Vec::new(),
            current: None,
            speller: Speller::new(),
            ending: b"\n".into(),
            wants_figures: true,
        }
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.tables.iter().map(|table| table.name.clone()).collect()
    }

    /// Gives `status` to the rows since the last point ended.
    pub(super) fn end_point(&mut self, status: Status) {
        self.tables.iter_mut().for_each(|table| table.points.push((status, table.rows)));
    }

    /// The whole files. With `mark`, they gain a `status` column.
    pub(super) fn finish(self, mark: Option<Mark<'_>>) -> Result<Vec<(String, Sealed)>> {
        let finish = |table: Table| {
            let name = table.name.clone();
            let sealed = table.finish(&self.folder, mark).map_err(cannot_write(&self.folder.join(&name)))?;
            Ok((name, sealed))
        };
        self.tables.into_iter().map(finish).collect()
    }

    fn select(&mut self, name: &str, columns: &[&str]) -> Result<()> {
        let position = self.tables.iter().position(|table| table.name == name).unwrap_or(self.tables.len());
        if position == self.tables.len() {
            let table = self.create(name, columns)?;
            self.tables.push(table);
        }
        if self.tables[position].columns != columns {
            let problem =
                format!("its points give {name} different columns: run them as separate experiments");
            return Err(Error::setting("sweep", problem));
        }
        self.current = Some(position);
        Ok(())
    }

    fn create(&mut self, name: &str, columns: &[&str]) -> Result<Table> {
        if !(is_inside(name) && name.ends_with(".csv")) {
            return Err(Error::Malformed(format!("{name:?} is no name for a table")));
        }
        let header = columns.iter().copied().chain(self.swept.iter().map(String::as_str)).map(Cell::Text);
        let mut buffer = Vec::with_capacity(BUFFER + 1024);
        self.speller.push_cells(&mut buffer, &header.collect::<Vec<_>>());
        buffer.push(b'\n');
        let draft =
            Draft::new(&self.folder, Readers::Anyone).map_err(cannot_write(&self.folder.join(name)))?;
        let columns = columns.iter().map(|&column| column.to_owned()).collect();
        Ok(Table { name: name.to_owned(), columns, draft, buffer, rows: 0, points: Vec::new() })
    }
}

fn misfit() -> Error {
    Error::Malformed("a row does not fit its table".to_owned())
}

impl Tables for Files {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        self.select(name, columns)
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let table = self.current.map(|position| &mut self.tables[position]);
        let table = table.filter(|table| table.columns.len() == cells.len()).ok_or_else(misfit)?;
        self.speller.push_cells(&mut table.buffer, cells);
        table.end_row(&self.ending, &self.folder)
    }

    fn wants_figures(&self) -> bool {
        self.wants_figures
    }

    fn spelled_rows(&mut self, name: &str, columns: &[&str], csv: &[u8]) -> Result<()> {
        self.select(name, columns)?;
        let table = &mut self.tables[self.current.ok_or_else(misfit)?];
        if self.ending == b"\n" {
            table.rows += count_records(csv) as u64;
            table.buffer.extend_from_slice(csv);
            return table.spill(&self.folder);
        }
        records(csv).try_for_each(|record| {
            table.buffer.extend_from_slice(record);
            table.end_row(&self.ending, &self.folder)
        })
    }
}

impl Table {
    #[inline]
    fn end_row(&mut self, ending: &[u8], folder: &Path) -> Result<()> {
        match ending {
            &[only] => self.buffer.push(only),
            _ => self.buffer.extend_from_slice(ending),
        }
        self.rows += 1;
        if self.buffer.len() >= BUFFER { self.spill(folder) } else { Ok(()) }
    }

    /// Writes whole buffers alone, since those are the quickest to hash and to cache.
    fn spill(&mut self, folder: &Path) -> Result<()> {
        let whole = self.buffer.len() / BUFFER * BUFFER;
        self.draft.write_all(&self.buffer[..whole]).map_err(cannot_write(&folder.join(&self.name)))?;
        self.buffer.drain(..whole);
        Ok(())
    }

    fn finish(mut self, folder: &Path, mark: Option<Mark<'_>>) -> io::Result<Sealed> {
        self.draft.write_all(&self.buffer)?;
        let Some(mark) = mark else { return self.draft.seal() };
        // A status is known only after its rows, so the rare file that needs it is copied.
        let mut marked = io::BufWriter::with_capacity(BUFFER, Draft::new(folder, Readers::Anyone)?);
        let mut unmarked = BufReader::with_capacity(BUFFER, self.draft.read_back()?);
        let statuses = self.points.iter().map(|&(status, rows)| (mark(status).code(), rows + 1));
        let mut copied = 0;
        for (label, end) in [("status", 1)].into_iter().chain(statuses) {
            for _ in copied..end {
                read_record(&mut unmarked, &mut self.buffer)?;
                self.buffer.pop();
                [&self.buffer, &b","[..], label.as_bytes(), b"\n"]
                    .iter()
                    .try_for_each(|part| marked.write_all(part))?;
            }
            copied = end;
        }
        marked.into_inner()?.seal()
    }
}

/// Reads up to the next line break that is not inside quotes.
fn read_record(from: &mut impl BufRead, record: &mut Vec<u8>) -> io::Result<()> {
    record.clear();
    let mut quotes = 0;
    loop {
        let start = record.len();
        let read = from.read_until(b'\n', record)?;
        quotes += record[start..].iter().filter(|&&byte| byte == b'"').count();
        if read == 0 || quotes % 2 == 0 {
            return Ok(());
        }
    }
}
