//! Tables kept in memory, for programs that call the library.

use std::collections::BTreeMap;

use super::{Cell, Tables};
use crate::{Error, Result};

/// The tables of an analysis, by name.
///
/// ```
/// use mixtrace_common::experiment::Experiment;
/// use mixtrace_common::kinds;
/// use mixtrace_common::table::MemoryTables;
///
/// let experiment: Experiment = toml::from_str(
///     r#"
///     kind = "infer"
///     network = { mixes = 1, mix = { kind = "threshold", threshold = 4 } }
///     traffic = { messages = 40 }
///     "#,
/// )?;
/// let mut analysis = kinds::plan(&experiment)?;
/// kinds::complete(analysis.as_mut())?;
/// let mut tables = MemoryTables::default();
/// analysis.finish(&mut tables)?;
///
/// let anonymity = tables.get("anonymity.csv").ok_or("no such table")?;
/// let entropies = anonymity.numbers("entropy").ok_or("no such column")?;
/// assert_eq!(entropies.len(), 40);
/// assert!(entropies.iter().flatten().all(|bits| (bits - 2.0).abs() < 1e-9));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemoryTables {
    tables: BTreeMap<String, Table>,
    current: String,
}

/// One table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The header.
    pub columns: Vec<String>,
    /// The rows, each with a value for every column.
    pub rows: Vec<Vec<Value>>,
}

/// A [`Cell`] that owns its text. Numbers keep all their digits.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A name or a label.
    Text(String),
    /// A count or an index.
    Count(u64),
    /// A measured value.
    Number(f64),
    /// `true` or `false`.
    Flag(bool),
    /// No value.
    Empty,
}

impl MemoryTables {
    /// The table `name`, such as `links.csv`.
    pub fn get(&self, name: &str) -> Option<&Table> {
        self.tables.get(name)
    }

    /// Every table with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Table)> {
        self.tables.iter().map(|(name, table)| (name.as_str(), table))
    }
}

impl Table {
    /// The values in the column `name`.
    pub fn column(&self, name: &str) -> Option<impl Iterator<Item = &Value> + use<'_>> {
        let position = self.columns.iter().position(|column| column == name)?;
        Some(self.rows.iter().filter_map(move |row| row.get(position)))
    }

    /// The numbers in the column `name`, with `None` for a cell that holds none.
    pub fn numbers(&self, name: &str) -> Option<Vec<Option<f64>>> {
        let number = |value: &Value| match *value {
            Value::Count(count) => Some(count as f64),
            Value::Number(number) => Some(number),
            _ => None,
        };
        Some(self.column(name)?.map(number).collect())
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Empty => Ok(()),
        }
    }
}

impl Tables for MemoryTables {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        let empty =
            || Table { columns: columns.iter().map(|&column| column.into()).collect(), rows: Vec::new() };
        if self.tables.entry(name.to_owned()).or_insert_with(empty).columns != columns {
            return Err(Error::Malformed(format!("{name} already has other columns")));
        }
        name.clone_into(&mut self.current);
        Ok(())
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let table = self.tables.get_mut(&self.current).filter(|table| table.columns.len() == cells.len());
        let table = table.ok_or_else(|| Error::Malformed("a row does not fit its table".to_owned()))?;
        let owned = |cell: &Cell<'_>| match *cell {
            Cell::Text(text) => Value::Text(text.to_owned()),
            Cell::Count(count) => Value::Count(count),
            Cell::Number(number) => Value::Number(number),
            Cell::Flag(flag) => Value::Flag(flag),
            Cell::Empty => Value::Empty,
        };
        table.rows.push(cells.iter().map(owned).collect());
        Ok(())
    }
}
