//! The text of an experiment, the settings laid over it, and where each key came from.

use std::io::Read;
use std::path::{Path, PathBuf};

use toml::de::DeTable;
use toml::{Table, Value};

use super::key::{Key, leaves};
pub(super) use super::schema::PATHS_FROM;
use super::schema::{TOO_LARGE, make_whole, takes_numbers, whole};
use crate::experiment::Seconds;
use crate::{Error, Hint, Result};

const MAX_BYTES: u64 = 16 << 20;

const PUNCTUATION: [char; 6] = ['[', ']', '{', '}', ',', '='];

/// A swept key and its values.
pub(super) type Axis = (Key, Vec<Value>);

/// An experiment as it was given.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) file: PathBuf,
    text: String,
    /// Everything but the sweep.
    pub(super) fixed: Table,
    /// The sweep, in the order written.
    pub(super) axes: Vec<Axis>,
    /// The keys that were set from outside the file.
    overridden: Vec<Key>,
}

/// The text of `file`, whatever byte order mark an editor gave it.
pub(super) fn read(file: &Path) -> Result<String> {
    let unreadable = |error| Error::file(file, None, format!("cannot read the experiment: {error}"));
    let bytes = std::fs::File::open(file).map_err(unreadable)?;
    let mut text = String::new();
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    decoder
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)
        .map_err(|error| unreadable(error).with_hint(Hint::NotAnExperiment))?;
    if text.len() as u64 > MAX_BYTES {
        let cure = "an experiment may have at most 16 MiB: move large tables to CSV files, under [knowledge]";
        return Err(Error::file(file, None, cure));
    }
    Ok(text)
}

impl Source {
    pub(super) fn parse(text: &str, file: &Path) -> Result<Self> {
        let mut fixed: Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map(|span| line_at(text, span.start));
            let shown = line.and_then(|n| text.lines().nth(n as usize - 1)).unwrap_or_default();
            let shown: String = shown.trim().chars().take(120).collect();
            let cause = if shown.contains(['\u{a0}', '“', '”', '‘', '’']) {
                "it has a no-break space or curly quotes: type plain ones"
            } else if error
                .span()
                .and_then(|span| text.get(span)?.parse::<u128>().ok())
                .is_some_and(|n| n >> 63 > 0)
            {
                TOO_LARGE
            } else {
                error.message()
            };
            Error::file(file, line, format!("this is not valid TOML: {cause}\n    {shown}"))
                .with_hint(Hint::NotAnExperiment)
        })?;
        let sweep = fixed.remove("sweep");
        let (file, text) = (file.to_owned(), text.to_owned());
        let mut source = Self { file, text, fixed, axes: Vec::new(), overridden: Vec::new() };
        if let Some(sweep) = sweep {
            let mut axes = axes(&sweep).map_err(|error| source.locate(error))?;
            let written = source.written_keys();
            let offset = |key: &Key| written.iter().find(|(k, _)| *k == swept(key)).map(|&(_, at)| at);
            axes.sort_by_cached_key(|(key, _)| offset(key));
            source.axes = axes;
        }
        Ok(source)
    }

    /// Applies `KEY=VALUE`. A value that is not TOML is text, and no value removes the key.
    pub(super) fn apply(&mut self, setting: &str) -> Result<()> {
        let Some((key, value)) = setting.split_once('=') else {
            return Err(Error::setting(format!("--set {setting}"), "write KEY=VALUE, as in --set seed=2"));
        };
        let (key, value) = (Key::parse(key), value.trim());
        let value = (!value.is_empty()).then(|| typed(value));
        let outcome = match key.0.split_first() {
            Some((first, rest)) if first == "sweep" => self.set_axes(Key(rest.to_vec()), value),
            _ => self.set_fixed(key, value),
        };
        outcome.map_err(|error| match error {
            Error::Setting { key, problem, hint } => {
                Error::Setting { key: format!("--set {key}"), problem, hint }
            }
            other => other,
        })
    }

    fn set_fixed(&mut self, key: Key, value: Option<Value>) -> Result<()> {
        if let Some((outer, _)) = self.axes.iter().find(|(axis, _)| key.is_within(axis) && key != *axis) {
            let problem = format!("the sweep replaces all of {outer}: set {outer} or sweep.{outer} instead");
            return Err(Error::setting(key.to_string(), problem));
        }
        let axes = self.axes.len();
        self.axes.retain(|(axis, _)| !axis.is_within(&key));
        match value {
            Some(value) => key.set(&mut self.fixed, value)?,
            None if key.remove(&mut self.fixed).is_some() || self.axes.len() < axes => {}
            None => return Err(Error::setting(key.to_string(), "the experiment has no such key to remove")),
        }
        self.overridden.push(key);
        Ok(())
    }

    fn set_axes(&mut self, key: Key, value: Option<Value>) -> Result<()> {
        let key = flattened(&key);
        let given = match value {
            Some(value) if key.0.is_empty() => axes(&value)?,
            Some(value) => axes(&Table::from_iter([(key.to_string(), value)]).into())?,
            None => Vec::new(),
        };
        let place = self.axes.iter().position(|(axis, _)| axis.is_within(&key));
        self.axes.retain(|(axis, _)| !axis.is_within(&key));
        let place = place.unwrap_or(self.axes.len());
        self.overridden.extend(given.iter().map(|(key, _)| key.clone()));
        self.axes.splice(place..place, given);
        Ok(())
    }

    /// Turns a fault in a key into a fault at the line, or in the setting, that gave the key.
    pub(super) fn locate(&self, error: Error) -> Error {
        let Error::Setting { key: name, problem, hint } = error else { return error };
        let key = Key::parse(&name);
        let written = self.written_keys();
        let offset = |key: &Key| written.iter().find(|(k, _)| k == key).map(|&(_, at)| at);
        let inner = self.overridden.iter().find(|set| set.is_within(&key));
        if self.overridden.iter().any(|set| key.is_within(set)) || (inner.is_some() && offset(&key).is_none())
        {
            return Error::setting(format!("--set {name}"), problem).with_hint(hint);
        }
        let mut ancestors = (1..=key.0.len()).rev().map(|depth| Key(key.0[..depth].to_vec()));
        let at = ancestors.find_map(|key| offset(&swept(&key)).or_else(|| offset(&key)));
        let problem = match inner {
            Some(set) => format!("{name}, with --set {set}: {problem}"),
            None if name.is_empty() => problem,
            None => format!("{name}: {problem}"),
        };
        Error::file(&self.file, at.map(|at| line_at(&self.text, at)), problem).with_hint(hint)
    }

    /// Each key in the text with its offset. Those of the sweep are split at their dots.
    fn written_keys(&self) -> Vec<(Key, usize)> {
        fn walk(table: &DeTable<'_>, parent: &Key, found: &mut Vec<(Key, usize)>) {
            for (name, value) in table {
                let key = parent.child(name.get_ref());
                if let Some(inner) = value.get_ref().as_table() {
                    walk(inner, &key, found);
                }
                let key = if key.0[0] == "sweep" { flattened(&key) } else { key };
                found.push((key, name.span().start));
            }
        }
        let mut found = Vec::new();
        if let Ok(document) = DeTable::parse(&self.text) {
            walk(document.get_ref(), &Key::default(), &mut found);
        }
        found
    }
}

/// The value that `text` is meant as. Words need no quotes, even in a list or a table: `[lsda,em]`.
fn typed(text: &str) -> Value {
    let quote = |piece: &str| {
        let word = piece.trim_end_matches(PUNCTUATION);
        let is_bare =
            !word.trim().is_empty() && !piece.ends_with('=') && word.trim().parse::<Value>().is_err();
        if is_bare {
            format!("{}{}", Value::from(word.trim()), &piece[word.len()..])
        } else {
            piece.to_owned()
        }
    };
    let quoted = || text.split_inclusive(PUNCTUATION).map(quote).collect::<String>().parse().ok();
    text.parse().ok().or_else(|| text.starts_with(['[', '{']).then(quoted)?).unwrap_or_else(|| text.into())
}

/// `value` in a form that is the same for `1` and `1.0`, and with `are_times` for `"1h"` and `3600`.
fn canonical(value: &Value, are_times: bool) -> Value {
    match value {
        &Value::Float(number) => whole(number).map_or(Value::Float(number), Value::Integer),
        Value::String(text) if are_times => {
            text.parse().map_or(value.clone(), |Seconds(time)| canonical(&time.into(), false))
        }
        Value::Array(items) => items.iter().map(|item| canonical(item, are_times)).collect::<Vec<_>>().into(),
        Value::Table(table) => {
            Table::from_iter(table.iter().map(|(name, item)| (name.clone(), canonical(item, false)))).into()
        }
        other => other.clone(),
    }
}

fn line_at(text: &str, offset: usize) -> u64 {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u64
}

/// The key under `[sweep]` that sweeps `key`.
fn swept(key: &Key) -> Key {
    Key(["sweep".to_owned()].into_iter().chain(key.0.iter().cloned()).collect())
}

/// In a sweep, `"a.b"` and `a.b` are the same key.
fn flattened(key: &Key) -> Key {
    Key(key.0.iter().flat_map(|part| Key::parse(part).0).collect())
}

fn axes(sweep: &Value) -> Result<Vec<Axis>> {
    let Some(sweep) = sweep.as_table() else {
        return Err(Error::setting("sweep", "write it as a table: [sweep], then seed = [1, 2, 3]"));
    };
    let mut axes: Vec<Axis> = Vec::new();
    for (key, values) in leaves(sweep, &Key::default()) {
        let key = flattened(&key);
        let refuse = |problem: String| Err(Error::setting(swept(&key).to_string(), problem));
        let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
            return refuse("give a list of one or more values, such as [1, 2, 3]".to_owned());
        };
        let (mut seen, are_times) = (std::collections::BTreeSet::new(), takes_numbers(&key));
        if let Some(twice) = values.iter().find(|value| !seen.insert(canonical(value, are_times).to_string()))
        {
            return refuse(format!("{twice} is listed twice"));
        }
        if axes.iter().any(|(other, _)| *other == key) {
            return refuse("this key is swept twice".to_owned());
        }
        let mut values = values.clone();
        values.iter_mut().for_each(|value| make_whole(value, &key));
        axes.push((key, values));
    }
    Ok(axes)
}
