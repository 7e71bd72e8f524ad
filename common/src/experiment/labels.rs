//! Keys and their values in words and units, for findings and figures.
//!
//! It works on the file's own form, so a key that is not listed here still gets plain words.

use serde_json::Value;

use super::Seconds;
use crate::measure::Measure;
use crate::measure::Unit::{self, Bits, Plain, Share, Time};
use crate::wording::{counted, grouped, listed, shortened};

/// How each key ends, its unit, its name, and the phrase that holds its value.
const KEYS: &[(&str, Unit, &str, &str)] = &[
    ("mean_delay", Time, "mean delay", "mean delay {}"),
    ("period", Time, "period", "period {}"),
    ("threshold", Plain, "threshold", "threshold {}"),
    ("leave", Share, "chance of leaving the pool", "{} leaving at each flush"),
    ("network.layers", Plain, "topology", "{}"),
    ("network.mix", Plain, "kind of mix", "{}"),
    ("network.mixes", Plain, "number of mixes", "{} mixes"),
    ("network.latency", Time, "link latency", "{} on each link"),
    ("network.latencies", Plain, "link latencies", "link latencies from {}"),
    ("network.jitter", Time, "jitter", "jitter up to {}"),
    ("network.rewarded_set", Plain, "rewarded set", "the rewarded set {}"),
    ("gateways.entry", Plain, "number of entry gateways", "{} entry gateways"),
    ("gateways.exit", Plain, "number of exit gateways", "{} exit gateways"),
    ("network.corrupt", Share, "share of mixes set to be corrupt", "{} of mixes set to be corrupt"),
    ("network.loss", Share, "loss at each mix", "{} lost at each mix"),
    ("network.dummies.rate", Plain, "dummies a second from each mix", "{} dummies a second from each mix"),
    ("network.dummies.until", Plain, "end of dummies", "dummies until \"{}\""),
    ("routing.length.min", Plain, "shortest route", "routes of at least {}"),
    ("routing.length.max", Plain, "longest route", "routes of at most {} mixes"),
    ("noncompliant.probability", Share, "share of non-compliant routes", "{} of routes non-compliant"),
    ("traffic.rate", Plain, "real messages a second", "{} real messages a second"),
    ("traffic.messages", Plain, "number of messages", "{} messages"),
    ("traffic.duration", Time, "time observed", "{} observed"),
    ("traffic.warm_up", Time, "warm-up", "warm-up {}"),
    ("traffic.senders", Plain, "number of senders", "{} senders"),
    ("traffic.top_senders", Plain, "number of senders kept", "the {} most active senders"),
    ("traffic.receivers", Plain, "number of receivers", "{} receivers"),
    ("traffic.contacts", Plain, "contacts of each sender", "{} contacts each"),
    ("traffic.known_mixes", Plain, "mixes known to each sender", "{} mixes known to each sender"),
    ("traffic.trace", Plain, "trace", "the trace {}"),
    ("traffic.log", Plain, "log", "the log {}"),
    ("traffic.observed", Plain, "observations", "the observations {}"),
    ("cover.drop", Plain, "drops per real message", "{} drops per real message"),
    ("cover.loop", Plain, "loops per real message", "{} loops per real message"),
    ("clients.slots", Plain, "slots a second of each client", "{} slots a second each"),
    ("clients.idle", Plain, "cover in idle slots", "a {} in each idle slot"),
    ("clients.loop", Plain, "loops a second of each client", "{} loops a second each"),
    ("clients.drop", Plain, "drops a second of each client", "{} drops a second each"),
    ("replies.size", Plain, "size of replies", "replies of {} size"),
    ("traffic.missed", Share, "share of rows missed", "{} of rows missed"),
    ("traffic.doubled", Share, "share of rows doubled", "{} of rows doubled"),
    ("traffic.clock_offset", Time, "clock offset", "clock offset {}"),
    ("packets.count", Plain, "packets in a message", "{} packets in a message"),
    ("packets.gap", Time, "gap between packets", "{} between packets"),
    ("window.start", Plain, "start of the capture", "capture from {}"),
    ("window.end", Plain, "end of the capture", "capture until {}"),
    ("dummies.per_message", Plain, "dummies per real message", "{} dummies per real message"),
    ("dummies.per_round", Plain, "dummies per sender and round", "{} dummies per sender and round"),
    ("adversary.ignores", Plain, "knowledge ignored", "ignoring {}"),
    ("adversary.sees", Plain, "links seen", "seeing {}"),
];

/// One key in words.
#[derive(Clone, Debug)]
pub struct Label {
    key: String,
    /// What the key sets, as in `mean delay`.
    pub name: String,
    /// What its numbers are counted in.
    pub unit: Unit,
    phrase: String,
}

impl Label {
    /// The words for the dotted `key`.
    pub fn of(key: &str) -> Self {
        let is_limit = |measure: &&Measure| key.starts_with(&format!("search.require.{}.", measure.name()));
        if let Some(measure) = Measure::ALL.iter().find(is_limit) {
            let side = if key.ends_with("min") { "at least {}" } else { "at most {}" };
            let name = format!("limit on the {}", measure.noun());
            return Self { key: key.to_owned(), name, unit: measure.unit(), phrase: measure.phrase(side) };
        }
        let is_end = |end: &str| key.strip_suffix(end).is_some_and(|s| s.is_empty() || s.ends_with('.'));
        let (unit, name, phrase) = match KEYS.iter().find(|known| is_end(known.0)) {
            Some(&(_, unit, name, phrase)) => (unit, name.to_owned(), phrase.to_owned()),
            None => {
                let name = key.split_once('.').map_or(key, |(_, within)| within).replace(['.', '_'], " ");
                let phrase = format!("{name} {{}}");
                (Plain, shortened(&name, 60), phrase)
            }
        };
        Self { key: key.to_owned(), name, unit, phrase }
    }

    /// `value` as a quantity, if it is one. A seed is only a name.
    pub fn number(&self, value: &Value) -> Option<f64> {
        match value {
            Value::String(text) if self.unit == Time => text.parse().ok().map(|Seconds(seconds)| seconds),
            other => other.as_f64().filter(|_| self.key != "seed"),
        }
    }

    /// `value` alone, as in `100 ms`.
    pub fn value(&self, value: &Value) -> String {
        match (self.number(value), value) {
            (Some(number), _) => self.quantity(number),
            (_, Value::String(text)) => text.clone(),
            (_, Value::Array(layers)) if self.key == "network.layers" => topology(layers),
            (_, Value::Array(items)) if items.is_empty() => "nothing".to_owned(),
            (_, Value::Array(items)) => {
                listed(&items.iter().map(|item| self.value(item)).collect::<Vec<_>>())
            }
            (_, Value::Object(table)) => {
                let inner = table.iter().filter(|(name, _)| *name != "kind");
                let inner =
                    inner.map(|(name, value)| Self::of(&format!("{}.{name}", self.key)).phrase(value));
                let inner = listed(&inner.collect::<Vec<_>>());
                match table.get("kind").and_then(Value::as_str) {
                    Some(kind) => {
                        let with = if inner.is_empty() { "" } else { " with " };
                        format!("{} mixes{with}{inner}", kind.replace("poisson", "Poisson"))
                    }
                    None if inner.is_empty() => format!("default {}", self.name),
                    None => inner,
                }
            }
            (_, other) => other.to_string(),
        }
    }

    /// The key and `value` together, as in `mean delay 100 ms`.
    pub fn phrase(&self, value: &Value) -> String {
        let words = self.value(value);
        match value {
            Value::Object(ends) if self.key.ends_with(".length") && ends.contains_key("max") => {
                format!("routes of {} to {} mixes", ends.get("min").unwrap_or(&1.into()), ends["max"])
            }
            Value::Object(_) if self.key.ends_with("gateways.mix") => format!("gateways that are {words}"),
            Value::Object(_) => match self.key.strip_prefix("network.layer_mix.") {
                Some(layer) => format!("{words} in layer {layer}"),
                None => words,
            },
            Value::Array(names) if self.key == "network.mixes" || self.key.contains(".gateways.") => {
                self.phrase(&names.len().into())
            }
            Value::Array(_) if self.key == "network.corrupt" => format!("{words} corrupt"),
            _ if words == "1" => singular(&self.phrase.replace("{}", "1")),
            _ => self.phrase.replace("{}", &words),
        }
    }

    /// A key is exact, so none of its digits is rounded away.
    fn quantity(&self, number: f64) -> String {
        let (size, symbol) = self.unit.suiting(number);
        let scaled: f64 = format!("{:.5e}", number / size).parse().unwrap_or(number / size);
        match self.unit {
            Plain if number.fract() == 0.0 && (0.0..1e18).contains(&number) => grouped(number as u64),
            Time if scaled.to_string().len() > 5 && size > 1.0 => format!("{number} s"),
            Time | Bits => format!("{scaled} {symbol}"),
            Plain | Share => format!("{scaled}{symbol}"),
        }
    }
}

/// `phrase`, in which the number is 1, with the noun after it in the singular.
fn singular(phrase: &str) -> String {
    let nouns = [("mixes", "mix"), ("dummies", "dummy"), ("real messages", "real message")];
    let regular = [
        "entry gateways",
        "exit gateways",
        "slots",
        "drops",
        "loops",
        "contacts",
        "senders",
        "receivers",
        "packets",
        "messages",
    ];
    let nouns = nouns.into_iter().chain(regular.map(|noun| (noun, noun.trim_end_matches('s'))));
    nouns.fold(phrase.to_owned(), |text, (many, one)| text.replace(&format!("1 {many}"), &format!("1 {one}")))
}

fn topology(layers: &[Value]) -> String {
    let width = |layer: &Value| layer.as_u64().or(layer.as_array().map(|names| names.len() as u64));
    let widths: Vec<u64> = layers.iter().filter_map(width).collect();
    match &widths[..] {
        [width] => counted(*width, "mix"),
        [first, rest @ ..] if rest.iter().all(|width| width == first) => {
            format!("{} layers of {}", widths.len(), counted(*first, "mix"))
        }
        _ => format!("layers of {} mixes", listed(&widths.iter().map(u64::to_string).collect::<Vec<_>>())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_read_as_words_with_units() {
        let cases = [
            ("network.mix.mean_delay", json!(0.1), "mean delay 100 ms"),
            ("network.mix.period", json!("12h"), "period 12 h"),
            ("network.mix.period", json!(1234), "period 1234 s"),
            (
                "network.mix",
                json!({ "kind": "poisson", "mean_delay": 1 }),
                "Poisson mixes with mean delay 1 s",
            ),
            ("network.layers", json!([4, 4, 4]), "3 layers of 4 mixes"),
            ("network.layers", json!([2, ["a", "b", "c"]]), "layers of 2 and 3 mixes"),
            ("network.loss", json!(0.0125), "1.25% lost at each mix"),
            ("traffic.cover.drop", json!(1), "1 drop per real message"),
            ("traffic.messages", json!(1_234_567), "1,234,567 messages"),
            ("disclosure.output_model", json!("multinomial"), "output model multinomial"),
            ("seed", json!(1000), "seed 1000"),
        ];
        for (key, value, words) in cases {
            assert_eq!(Label::of(key).phrase(&value), words);
        }
    }
}
