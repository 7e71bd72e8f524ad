//! The JSON Schema of an experiment file, and the advice that it gives on a wrong one.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};
use toml::{Table, Value};

use super::key::Key;

use crate::experiment::Experiment;
use crate::{Error, Hint, Result};

/// The key that moves the folder to which paths are relative.
pub(super) const PATHS_FROM: &str = "paths_from";

pub(super) const TOO_LARGE: &str = "this number is too large: write it in digits, up to 9223372036854775807";

/// The JSON Schema of an experiment file, for editors.
pub fn schema() -> Json {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = generator.into_generator().into_root_schema_for::<Experiment>().to_value();
    schema["title"] = json!("mixtrace experiment");
    schema["description"] = json!("What to simulate or read, and what to find out.");
    schema["properties"]["sweep"] = json!({
        "description": "Lists of values for any keys of this file. Every combination is run.",
        "type": "object",
        "additionalProperties": { "type": ["array", "object"], "minItems": 1 },
    });
    schema["properties"][PATHS_FROM] = json!({
        "description": "The folder that paths are relative to. By default that of this file.",
        "type": "string",
    });
    schema
}

static SCHEMA: LazyLock<Json> = LazyLock::new(schema);

/// Reads one experiment. A fault is named by its key.
pub(super) fn experiment(table: &Table) -> Result<Experiment> {
    let mut typed = Value::Table(table.clone());
    make_whole(&mut typed, &Key::default());
    serde_path_to_error::deserialize(typed).map_err(|error| {
        let schema = &*SCHEMA;
        if let Some(unknown) = unknown_key(table, &Key::default(), schema) {
            return unknown;
        }
        let names = error.path().iter().map_while(|segment| match segment {
            serde_path_to_error::Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        let key = Key(names.collect());
        let message = error.inner().message();
        // The schema knows the key, so it belongs to another form of this table.
        let hint = message.starts_with("unknown field").then_some(Hint::RemoveKey);
        Error::setting(key.to_string(), reworded(message, &key, table, schema)).with_hint(hint)
    })
}

/// Turns `1e3` and `4.0` into whole numbers, wherever in `value` only those can stand under `key`.
pub(super) fn make_whole(value: &mut Value, key: &Key) {
    fn walk(value: &mut Value, nodes: &[&Json]) {
        let takes = |name| nodes.iter().any(|form| has_type(form, name));
        match value {
            Value::Float(number) if takes("integer") && !takes("number") => {
                *value = whole(*number).map_or(Value::Float(*number), Value::Integer);
            }
            Value::Array(items) => {
                let inner: Vec<_> = nodes.iter().flat_map(|form| forms(&form["items"])).collect();
                items.iter_mut().for_each(|item| walk(item, &inner));
            }
            Value::Table(table) => {
                table.iter_mut().for_each(|(name, item)| walk(item, &forms_in(nodes, name)))
            }
            _ => {}
        }
    }
    walk(value, &forms_at(key, &SCHEMA));
}

/// `number` as an integer, if it is one and has lost no digit.
pub(super) fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64)
}

/// Whether `key` takes numbers with fractions, as a length of time does.
pub(super) fn takes_numbers(key: &Key) -> bool {
    forms_at(key, &SCHEMA).iter().any(|form| has_type(form, "number"))
}

fn has_type(form: &Json, name: &str) -> bool {
    form["type"] == name || form["type"].as_array().is_some_and(|names| names.iter().any(|one| one == name))
}

/// The forms that a value described by `node` may take.
fn forms(node: &Json) -> Vec<&Json> {
    match ["anyOf", "oneOf", "allOf"].iter().find_map(|list| node[list].as_array()) {
        Some(list) => list.iter().flat_map(forms).collect(),
        None => vec![node],
    }
}

fn forms_at<'a>(key: &Key, schema: &'a Json) -> Vec<&'a Json> {
    key.0.iter().fold(vec![schema], |parents, name| forms_in(&parents, name))
}

fn forms_in<'a>(parents: &[&'a Json], name: &str) -> Vec<&'a Json> {
    let child = |form: &'a Json| form["properties"].get(name).unwrap_or(&form["additionalProperties"]);
    parents.iter().copied().map(child).filter(|node| node.is_object()).flat_map(forms).collect()
}

fn properties<'a>(forms: &[&'a Json]) -> Vec<(&'a String, &'a Json)> {
    forms.iter().filter_map(|form| form["properties"].as_object()).flatten().collect()
}

fn unknown_key(table: &Table, parent: &Key, schema: &Json) -> Option<Error> {
    let mut known: Vec<&str> = properties(&forms_at(parent, schema)).iter().map(|p| p.0.as_str()).collect();
    known.sort_unstable();
    known.dedup();
    table.iter().find_map(|(name, value)| {
        let key = parent.child(name);
        if known.is_empty() || !forms_at(&key, schema).is_empty() {
            return unknown_key(value.as_table()?, &key, schema);
        }
        let elsewhere: Vec<_> = keys_named(name, schema, &Key::default()).into_iter().collect();
        let advice = match nearest(name, &known) {
            Some((nearest, close)) if close || elsewhere.is_empty() => format!("did you mean `{nearest}`?"),
            _ if elsewhere == [name.clone()] => "it belongs above the first section.".to_owned(),
            _ => format!("did you mean `{}`?", elsewhere.join("` or `")),
        };
        let known = known.join(", ");
        Some(Error::setting(key.to_string(), format!("unknown key; {advice} The keys here are: {known}")))
    })
}

/// The dotted keys that end in `name`.
fn keys_named(name: &str, node: &Json, parent: &Key) -> std::collections::BTreeSet<String> {
    let below = |(child, node): (&String, &Json)| {
        let key = parent.child(child);
        keys_named(name, node, &key).into_iter().chain((child == name).then(|| key.to_string()))
    };
    properties(&forms(node)).into_iter().flat_map(below).collect()
}

/// The known name most like `name`, and whether it is so close as to be a slip of the hand.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<(&'a str, bool)> {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name, other);
    let best = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some((best, strsim::damerau_levenshtein(&name, best) <= 1))
}

/// Whether `value` was meant as a whole number that TOML cannot hold.
fn is_too_large(value: &Value) -> bool {
    let digits =
        value.as_str().and_then(|text| text.parse::<u128>().ok()).is_some_and(|n| n > i64::MAX as u128);
    digits || value.as_float().is_some_and(|number| number.fract() == 0.0 && whole(number).is_none())
}

/// Serde's `message` in the words of someone who writes TOML.
fn reworded(message: &str, key: &Key, table: &Table, schema: &Json) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let meaning = |key: &Key| {
        let line = |form: &Json| {
            let choice = form.get("const").map(|name| format!("{name}: ")).unwrap_or_default();
            Some(format!("\n    {choice}{}", form["description"].as_str()?.replace('\n', " ")))
        };
        forms_at(key, schema).into_iter().filter_map(line).collect::<String>()
    };
    match quoted.split_first() {
        Some((name, _)) if message.starts_with("missing field") => {
            format!("add the key `{name}`{}", meaning(&key.child(name)))
        }
        Some((name, known)) if message.starts_with("unknown field") => {
            format!("`{name}` does not go with the other keys here, which may be: {}", known.join(", "))
        }
        Some((name, known)) if message.starts_with("unknown variant") => {
            let slip = nearest(name, known).filter(|&(_, close)| close);
            let guess = slip.map_or(".".to_owned(), |(nearest, _)| format!("; did you mean \"{nearest}\"?"));
            format!("unknown value \"{name}\"{guess} The choices are: {}", known.join(", "))
        }
        _ if key.get(table).is_some_and(is_too_large) => TOO_LARGE.to_owned(),
        _ if message.starts_with("data did not match") => {
            let given = key.get(table).map(Value::to_string).unwrap_or_default();
            let given: String = given.chars().take(120).collect();
            format!("{given} has none of the forms that this key takes:{}", meaning(key))
        }
        _ => [
            ("expected u32", "expected a whole number from 0 to 4294967295"),
            ("expected u64", "expected a whole number, not below 0"),
            ("expected usize", "expected a whole number, not below 0"),
            ("expected f64", "expected a number"),
            ("expected a sequence", "expected a list in [square brackets]"),
            ("expected a map", "expected a table in {braces}"),
            ("expected struct", "expected the table"),
            (
                "expected internally tagged enum Mix",
                "expected a table, as in { kind = \"threshold\", threshold = 20 }",
            ),
        ]
        .iter()
        .fold(message.to_owned(), |text, (serde, plain)| text.replace(serde, plain)),
    }
}
