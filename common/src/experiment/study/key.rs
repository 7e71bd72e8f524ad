//! Dotted keys, and the places in a TOML table that they name.

use std::fmt;

use toml::{Table, Value};

use crate::{Error, Result};

/// Deeper than any key of an experiment.
const MAX_DEPTH: usize = 16;

/// A path through nested tables, such as `network.mix.threshold`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(pub(super) Vec<String>);

impl Key {
    /// Splits at the dots that are not in quotes.
    pub(super) fn parse(text: &str) -> Self {
        let mut quote = None;
        let parts = text.split(|c| {
            if quote == Some(c) {
                quote = None;
            } else if quote.is_none() && matches!(c, '"' | '\'') {
                quote = Some(c);
            }
            c == '.' && quote.is_none()
        });
        let unquoted = |part: &str| match part.trim().parse() {
            Ok(Value::String(name)) => name,
            _ => part.trim().to_owned(),
        };
        Self(parts.map(unquoted).collect())
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self(self.0.iter().cloned().chain([name.to_owned()]).collect())
    }

    /// Whether this is `other`, or lies inside it.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub(super) fn get<'a>(&self, table: &'a Table) -> Option<&'a Value> {
        let (first, rest) = self.0.split_first()?;
        rest.iter().try_fold(table.get(first)?, |value, name| value.get(name))
    }

    /// Puts `value` in place, making the tables on the way.
    pub(super) fn set(&self, mut table: &mut Table, value: Value) -> Result<()> {
        let Some((last, parents)) = self.0.split_last().filter(|_| self.0.len() <= MAX_DEPTH) else {
            return Err(Error::setting(self.to_string(), "no key is nested so deeply"));
        };
        for name in parents {
            let parent = table.entry(name).or_insert_with(|| Table::new().into());
            table = parent.as_table_mut().ok_or_else(|| {
                Error::setting(self.to_string(), format!("`{name}` is not a table, so give its whole value"))
            })?;
        }
        table.insert(last.clone(), value);
        Ok(())
    }

    pub(super) fn remove(&self, table: &mut Table) -> Option<Value> {
        let (last, parents) = self.0.split_last()?;
        parents.iter().try_fold(table, |table, name| table.get_mut(name)?.as_table_mut())?.remove(last)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, name) in self.0.iter().enumerate() {
            if position > 0 {
                f.write_str(".")?;
            }
            if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
                f.write_str(name)?;
            } else {
                write!(f, "{}", Value::from(name.as_str()))?;
            }
        }
        Ok(())
    }
}

/// Every value in `table` that is not itself a table, with its key.
pub(super) fn leaves<'a>(table: &'a Table, parent: &Key) -> Vec<(Key, &'a Value)> {
    let below = |(name, value): (&String, &'a Value)| match value {
        Value::Table(inner) => leaves(inner, &parent.child(name)),
        _ => vec![(parent.child(name), value)],
    };
    table.iter().flat_map(below).collect()
}
