//! Tables written outside a run, such as a simulated trace.

use std::path::{Path, PathBuf};

use mixtrace_common::table::{Cell, Tables};
use mixtrace_common::{Error, Result};

use crate::draft::{Draft, failure};
use crate::table::Table;

/// CSV files on their way to a folder. They appear at [`Export::commit`].
pub struct Export {
    folder: PathBuf,
    tables: Vec<Table>,
    replace: bool,
}

impl Export {
    /// Writes to `folder`. Unless `replace` is set, a file that is already there is an error.
    pub fn new(folder: &Path, replace: bool) -> Self {
        Self { folder: folder.to_owned(), tables: Vec::new(), replace }
    }

    /// Publishes the tables, and gives their names.
    pub fn commit(self) -> Result<Vec<&'static str>> {
        let names = self.tables.iter().map(|table| table.name).collect();
        let drafts = self.tables.into_iter().map(|table| table.finish(None)).collect::<Result<Vec<_>>>()?;
        drafts.into_iter().try_for_each(Draft::publish)?;
        Ok(names)
    }
}

impl Tables for Export {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        let target = self.folder.join(name);
        if !self.replace && target.exists() {
            return Err(crate::folder::in_the_way(&target));
        }
        std::fs::create_dir_all(&self.folder).map_err(|error| failure(&self.folder, &error))?;
        self.tables.push(Table::new(Draft::new(target)?, name, columns, &[]));
        Ok(())
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let table =
            self.tables.last_mut().ok_or_else(|| Error::Malformed("a row has no table".to_owned()))?;
        table.row(cells, b"\n")
    }
}
