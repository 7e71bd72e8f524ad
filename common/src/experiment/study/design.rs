//! The designs of a search: an experiment with values put in for its varied keys.

use serde_json::Value as Json;
use toml::{Table, Value};

use super::key::{Key, leaves};
use super::schema;
use super::source::Source;
use crate::experiment::search::FILE_KEYS;
use crate::experiment::{Choices, Experiment, Label, Quantity};
use crate::{Error, Result};

/// The values of a varied key, checked against the rest of the experiment.
#[derive(Clone, Debug)]
pub(crate) enum Domain {
    List(Vec<Json>),
    Range { min: f64, max: f64, whole: bool },
}

fn vary() -> Key {
    Key::parse("search.vary")
}

/// The keys that the search in `table` varies.
pub(super) fn varied(table: &Table) -> Vec<Key> {
    let keys = vary().get(table).and_then(Value::as_table);
    keys.into_iter().flat_map(Table::keys).map(|key| Key::parse(key)).collect()
}

/// Where a search holds the value at `path` under `search.vary`: `"a.b"` and `a.b` are the same key,
/// and only the ends of a range lie deeper.
fn place(path: &[String], value: Option<&Value>) -> Key {
    let mut parts: Vec<String> = path.iter().flat_map(|part| Key::parse(part).0).collect();
    let is_single = value.is_some_and(|value| !value.is_array() && !value.is_table());
    let end = if is_single && parts.len() > 1 { parts.pop() } else { None };
    let key = vary().child(&Key(parts).to_string());
    end.map_or(key.clone(), |end| key.child(&end))
}

/// Spells each varied key of `table` in one way.
pub(super) fn flatten(table: &mut Table) -> Result<()> {
    let Some(Value::Table(given)) = vary().get(table).cloned() else { return Ok(()) };
    vary().set(table, Table::new().into())?;
    for (path, value) in leaves(&given, &Key::default()) {
        let is_end = path.0.len() > 1 && path.0.last().is_some_and(|end| end == "min" || end == "max");
        if !value.is_array() && !is_end {
            let cure = "give a list of values, or a range as in { min = 1, max = 9 }";
            return Err(Error::setting(format!("search.vary.{path}"), cure));
        }
        place(&path.0, Some(value)).set(table, value.clone())?;
    }
    Ok(())
}

/// Applies `KEY=VALUE` to a source that may hold a search. A key that is set is no longer varied.
pub(super) fn apply(source: &mut Source, setting: &str) -> Result<()> {
    flatten(&mut source.fixed).map_err(|error| source.locate(error))?;
    let Some((key, value)) = setting.split_once('=') else { return source.apply(setting) };
    let key = Key::parse(key);
    if key.is_within(&vary()) && key != vary() {
        let value_given =
            (!value.trim().is_empty()).then(|| value.trim().parse().unwrap_or(Value::from(value)));
        return source.apply(&format!("{}={value}", place(&key.0[2..], value_given.as_ref())));
    }
    for inner in varied(&source.fixed).into_iter().filter(|inner| inner.is_within(&key)) {
        place(&inner.0, None).remove(&mut source.fixed);
    }
    source.apply(setting)
}

/// Gives each varied key of `table` its first value, so that the table is a whole experiment.
pub(super) fn fill(table: &mut Table, swept: &[&Key]) -> Result<()> {
    flatten(table)?;
    for key in varied(table) {
        let entry = place(&key.0, None);
        let refuse = |cure: &str| Err(Error::setting(entry.to_string(), cure));
        if ["kind", "seed", "search"].contains(&key.0[0].as_str()) {
            return refuse("this is no part of a design: sweep it instead");
        }
        if swept.iter().any(|swept| swept.is_within(&key)) {
            return refuse("this key is also swept: remove one of the two");
        }
        let first = match entry.get(table) {
            Some(Value::Array(values)) if !values.is_empty() => &values[0],
            Some(Value::Table(range)) if range.len() == 2 && range.contains_key("min") => &range["min"],
            _ => return refuse("give a list of one or more values, or both min and max"),
        };
        // A saved range has `2.0` where its key may take only `2`.
        let whole = first.as_float().and_then(|size| number(size).as_i64());
        key.set(table, whole.map_or_else(|| first.clone(), Value::from))?;
    }
    Ok(())
}

impl Experiment {
    /// The design of this search in which the varied keys, in their order, have `values`.
    pub(crate) fn design(&self, values: &[Json]) -> Result<Self> {
        let keys = self.search.iter().flat_map(|search| search.vary.keys());
        let mut design = self.with(keys.zip(values))?;
        design.validate()?;
        design.fill_defaults();
        Ok(design)
    }

    /// This experiment without its search, and with some keys changed.
    fn with<'a>(&self, changes: impl IntoIterator<Item = (&'a String, &'a Json)>) -> Result<Self> {
        let unwritable = |error: toml::ser::Error| Error::setting("search", error.to_string());
        let mut table = Table::try_from(self).map_err(unwritable)?;
        table.remove("search");
        for (key, value) in changes {
            Key::parse(key).set(&mut table, Value::try_from(value).map_err(unwritable)?)?;
        }
        schema::experiment(&table)
    }

    /// The values of each varied key. Those that the key cannot take are refused.
    pub(crate) fn domains(&self) -> Result<Vec<Domain>> {
        let vary = self.search.iter().flat_map(|search| &search.vary);
        vary.map(|(key, choices)| self.domain(key, choices)).collect()
    }

    fn domain(&self, key: &String, choices: &Choices) -> Result<Domain> {
        let entry = vary().child(key).to_string();
        let refuse = |cure: String| Err(Error::setting(&entry, cure));
        let (domain, samples) = match choices {
            Choices::Texts(texts) => {
                let values: Vec<Json> = texts.iter().map(|text| text.to_string_lossy().into()).collect();
                (Domain::List(values.clone()), values)
            }
            Choices::List(values) => (Domain::List(values.clone()), values.clone()),
            Choices::Range { min, max } => {
                let size = |end: &Quantity| end.size(Label::of(key).unit, &entry);
                let (min, max) = (size(min)?, size(max)?);
                if min >= max {
                    return refuse("give a min below the max".to_owned());
                }
                let whole = self.with([(key, &Json::from(0.5))]).is_err();
                (Domain::Range { min, max, whole }, vec![number(min), number(max)])
            }
        };
        for (position, value) in samples.iter().enumerate() {
            if samples[..position].contains(value) {
                return refuse(format!("{value} is listed twice"));
            }
            let within = |file: &str| file.strip_prefix(key.as_str()).map(|rest| rest.replace('.', "/"));
            let holds = |file| within(file).is_some_and(|at| !at.is_empty() && value.pointer(&at).is_some());
            if let Some(file) = FILE_KEYS.into_iter().find(|&file| holds(file)) {
                return refuse(format!("list the files under \"{file}\", as a key of their own"));
            }
            // A table may lack the keys that are varied inside it, so only a design can show its faults.
            if !value.is_object()
                && let Err(error) = self.with([(key, value)]).and_then(|design| design.validate())
            {
                return refuse(format!("{value} cannot be used: {error}"));
            }
        }
        Ok(domain)
    }
}

/// `value` as a file would hold it: whole if it can be, which suits every numeric key.
pub(crate) fn number(value: f64) -> Json {
    if value.fract() == 0.0 && value.abs() <= 1e15 { (value as i64).into() } else { value.into() }
}
