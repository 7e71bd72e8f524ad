//! Tables written outside a run, such as a simulated trace.

use std::path::{Path, PathBuf};

use mixtrace_common::Result;
use mixtrace_common::table::{Cell, Tables};

use super::cannot_write;
use super::record::{self, Change, Record};
use super::table::Files;

/// Apart from a run's record, so that a run may read these tables and share their folder.
const RECORD: &str = "simulation.json";

/// CSV files on their way to a folder. They appear at [`Export::commit`], and replace only an earlier export.
pub struct Export {
    folder: PathBuf,
    files: Files,
}

impl Export {
    /// Writes to `folder`.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), files: Files::new(folder, &[]) }
    }

    /// Publishes the tables, and gives their names.
    pub fn commit(self) -> Result<Vec<String>> {
        let (names, new) = (self.files.names(), self.files.finish(None)?);
        let _lock = record::lock(&self.folder);
        let mut record = Record::read(&self.folder, RECORD)?;
        let obsolete = record.files.keys().cloned().collect();
        record.apply(Change { new, obsolete, earlier: Vec::new() })?;
        Ok(names)
    }
}

impl Tables for Export {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        std::fs::create_dir_all(&self.folder).map_err(cannot_write(&self.folder))?;
        self.files.begin(name, columns)
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        self.files.row(cells)
    }
}
