//! A scratch folder for the files of an experiment.

use std::collections::BTreeMap;

use mixtrace_common::Result;
use mixtrace_common::experiment::Experiment;
use mixtrace_common::simulate::Observation;
use mixtrace_common::table::{Cell, Tables};
use tempfile::TempDir;

use crate::support;

pub(crate) struct Folder(TempDir);

impl Folder {
    /// A folder with these files. In their text, `|` ends a line.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text.replace('|', "\n") + "\n").unwrap();
        }
        Self(folder)
    }

    /// Makes the paths of `experiment` point into the folder.
    pub(crate) fn place(&self, mut experiment: Experiment) -> Experiment {
        experiment.files_mut().into_iter().for_each(|file| *file = self.0.path().join(&file));
        experiment
    }

    /// The observation of an inference with these dotted `keys`, which `|` separates.
    pub(crate) fn observe(&self, keys: &str) -> Result<Observation> {
        support::observe(&self.place(inference(keys)))
    }
}

/// An inference with these dotted `keys`, which `|` separates.
pub(crate) fn inference(keys: &str) -> Experiment {
    support::experiment(&format!("kind = 'infer'\n{}", keys.replace('|', "\n")))
}

/// Asserts that the user's input is blamed, in a message that has all of `words`.
#[track_caller]
pub(crate) fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("accepted, not refused with {words:?}") };
    let message = error.to_string();
    assert!(error.is_bad_input() && words.iter().all(|word| message.contains(word)), "{words:?}: {message}");
}

/// Tables kept as rows of text, the header first.
#[derive(Default)]
pub(crate) struct Written {
    pub tables: BTreeMap<&'static str, Vec<Vec<String>>>,
    current: &'static str,
}

impl Written {
    /// A folder with each table as a CSV file.
    pub(crate) fn saved(&self) -> Folder {
        let text =
            |rows: &Vec<Vec<String>>| rows.iter().map(|row| row.join(",")).collect::<Vec<_>>().join("|");
        let files: Vec<_> = self.tables.iter().map(|(&name, rows)| (name, text(rows))).collect();
        Folder::with(&files.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>())
    }
}

impl Tables for Written {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        self.current = name;
        self.tables
            .entry(name)
            .or_insert_with(|| vec![columns.iter().map(|&column| column.into()).collect()]);
        Ok(())
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let text = |cell: &Cell<'_>| match *cell {
            Cell::Text(text) => text.to_owned(),
            Cell::Count(count) => count.to_string(),
            Cell::Number(number) => number.to_string(),
            Cell::Flag(flag) => flag.to_string(),
            Cell::Empty => String::new(),
        };
        let rows = self.tables.get_mut(self.current).unwrap();
        assert_eq!(cells.len(), rows[0].len());
        rows.push(cells.iter().map(text).collect());
        Ok(())
    }
}
