//! The network, the traffic and the adversary in a line, without which a number means little.

use mixtrace_common::experiment::Label;
use mixtrace_common::wording::{listed, shortened};
use serde_json::{Map, Value};

use crate::summary::{Outcome, Summary};

/// The keys that lead their part of the line, in this order.
const FIRST: [&str; 10] =
    ["layers", "mixes", "rewarded_set", "mix", "trace", "log", "observed", "messages", "senders", "rate"];

/// Keys that say how a file is read or a result is written, and not what is modelled.
const UNSAID: [&str; 3] = ["traffic.columns", "traffic.warm_up", "traffic.window"];

/// The experiment of a run, in the form of its file.
pub(crate) struct Setting<'a> {
    summary: &'a Summary,
    file: Value,
}

impl<'a> Setting<'a> {
    pub(crate) fn of(summary: &'a Summary) -> Self {
        Self { summary, file: toml::from_str(&summary.experiment).unwrap_or_else(|_| Map::new().into()) }
    }

    /// The line for `point`, or for what all points share.
    pub(crate) fn line(&self, point: Option<&Outcome>) -> String {
        let mut file = self.file.clone();
        let mut varied: Vec<&str> = self.file["search"]["vary"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(|key| &**key)
            .collect();
        match point {
            Some(point) => {
                let mut swept: Vec<_> = self.summary.swept.iter().zip(&point.values).collect();
                swept.sort_by_key(|(key, _)| key.len());
                swept.into_iter().for_each(|(key, value)| set(&mut file, key, value));
            }
            None => varied.extend(self.summary.swept.iter().map(String::as_str)),
        }
        let part = |sections: &[&str], mut phrases: Vec<String>| {
            let keys = varied.iter().filter(|key| sections.iter().any(|section| key.starts_with(section)));
            let names: Vec<_> = keys.map(|key| Label::of(key).name).collect();
            phrases.extend((!names.is_empty()).then(|| format!("{} varied", listed(&names))));
            shortened(&phrases.join(", "), 260)
        };
        let phrases = |keys: &[&str]| keys.iter().flat_map(|key| phrases(&file, key)).collect::<Vec<_>>();
        let (network, traffic) = (["network", "routing"], ["traffic", "disclosure.dummies"]);
        format!(
            "Network: {}. Traffic: {}. Adversary: {}.",
            part(&network, joined(phrases(&network))),
            part(&traffic, phrases(&traffic)),
            part(&["adversary", "knowledge", "senders"], adversary(&file, &varied)),
        )
    }
}

/// `5 mixes` and `timed mixes with period 1 s` as one phrase.
fn joined(mut phrases: Vec<String>) -> Vec<String> {
    if let [count, kind, ..] = &mut phrases[..]
        && let Some((count, noun)) = count.rsplit_once(' ').filter(|(_, noun)| noun.starts_with("mix"))
        && kind.split(' ').nth(1) == Some("mixes")
    {
        *kind = format!("{count} {}", kind.replacen("mixes", noun, 1));
        phrases.remove(0);
    }
    phrases
}

fn set(mut file: &mut Value, key: &str, value: &Value) {
    for name in key.split('.') {
        let Some(table) = file.as_object_mut() else { return };
        file = table.entry(name).or_insert_with(|| Map::new().into());
    }
    *file = value.clone();
}

/// Whether `value` only says that there is none of a thing.
fn is_nothing(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(table) => table.values().all(is_nothing),
        other => other.is_null() || other.as_f64() == Some(0.0) || other.as_bool() == Some(false),
    }
}

/// A phrase for each key in the table `section`.
fn phrases(file: &Value, section: &str) -> Vec<String> {
    let table = section.split('.').fold(file, |table, name| &table[name]);
    let mut entries: Vec<_> = table.as_object().into_iter().flatten().collect();
    entries.sort_by_key(|(name, _)| FIRST.iter().position(|first| first == name).unwrap_or(FIRST.len()));
    let phrase = |(name, value): (&String, &Value)| match &*format!("{section}.{name}") {
        key if UNSAID.contains(&key) || is_nothing(value) => Vec::new(),
        "traffic.running" => vec!["seen from mid-run".to_owned()],
        "network.weights" => vec!["weighted mixes".to_owned()],
        key if value.is_object() && value.get("kind").is_none() && key != "routing.length" => {
            phrases(file, key)
        }
        key => vec![Label::of(key).phrase(value)],
    };
    entries.into_iter().flat_map(phrase).collect()
}

fn adversary(file: &Value, varied: &[&str]) -> Vec<String> {
    let mut phrases = Vec::new();
    if !varied.contains(&"adversary.sees") {
        let sees_edges = file["adversary"]["sees"] == "edges" || !file["traffic"]["observed"].is_null();
        phrases.push(
            if sees_edges { "sees only the links to and from users" } else { "sees every link" }.to_owned(),
        );
    }
    let ignores = &file["adversary"]["ignores"];
    let is_ignored = |what: &str| ignores.as_array().is_some_and(|all| all.iter().any(|one| one == what));
    let has =
        |table: &str| file["senders"].as_object().into_iter().flatten().any(|(_, own)| !own[table].is_null());
    let any =
        |pointers: &[&str]| pointers.iter().filter_map(|at| file.pointer(at)).any(|value| !is_nothing(value));
    let profiles =
        has("profile") || any(&["/traffic/contacts", "/knowledge/profiles", "/knowledge/profiles_from_log"]);
    let mixes = has("mixes") || any(&["/traffic/known_mixes", "/knowledge/mixes"]);
    if file["kind"] == "disclose" {
        phrases.push("learns contacts over time".to_owned());
    } else if !varied.contains(&"adversary.ignores") {
        phrases.extend((profiles && !is_ignored("profiles")).then(|| "knows senders' contacts".to_owned()));
        phrases.extend((mixes && !is_ignored("mix_knowledge")).then(|| "knows senders' mixes".to_owned()));
        let ignored = Label::of("adversary.ignores").value(ignores).replace('_', " ");
        phrases.extend((!is_nothing(ignores)).then(|| format!("ignores {ignored}")));
    }
    phrases
}
