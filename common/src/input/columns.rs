//! The columns that a reader wants, and the user's word on where they are.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Spelling, TimeFormat};

/// Which column of a file is which.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Columns {
    /// In a log: who sent the message.
    pub sender: Option<Column>,
    /// In a log: who received it.
    pub receiver: Option<Column>,
    /// In a trace: where the link starts.
    pub from: Option<Column>,
    /// In a trace: where it ends.
    pub to: Option<Column>,
    /// In a trace: the link's name.
    pub id: Option<Column>,
    /// In a trace: when the link arrived.
    pub arrival: Option<Column>,
    /// In a trace: the link that a corrupt mix's departure continues.
    pub previous: Option<Column>,
    /// In a file of observations: who sent or received.
    pub user: Option<Column>,
    /// In a file of observations: whether the row is a send or a receipt.
    pub event: Option<Column>,
    /// In a file of observations: the round.
    pub round: Option<Column>,
    /// In a file of observations: how many messages the row stands for.
    pub count: Option<Column>,
    /// The time, with or without its date.
    pub time: Option<Column>,
    /// The date, if `time` has only the time of day.
    pub date: Option<Column>,
    /// How times are written. Needed only where the file leaves it in doubt.
    pub time_format: Option<TimeFormat>,
    /// Whether names that differ only in letter case are one user. Needed only where the file has such names.
    pub names: Option<Spelling>,
}

/// One column of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a column's number, from 1, or its name in quotes")]
pub enum Column {
    /// Its position, from 1.
    Number(u32),
    /// Its name in the header, in any letter case.
    Name(String),
}

impl Columns {
    /// The columns that the user placed, by key.
    pub(super) fn placed(&self) -> impl Iterator<Item = (&'static str, &Column)> {
        [
            ("sender", &self.sender),
            ("receiver", &self.receiver),
            ("from", &self.from),
            ("to", &self.to),
            ("id", &self.id),
            ("arrival", &self.arrival),
            ("previous", &self.previous),
            ("user", &self.user),
            ("event", &self.event),
            ("round", &self.round),
            ("count", &self.count),
            ("time", &self.time),
            ("date", &self.date),
        ]
        .into_iter()
        .filter_map(|(key, column)| Some((key, column.as_ref()?)))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Column> {
        self.placed().find(|&(placed, _)| placed == key).map(|(_, column)| column)
    }

    /// Whether `key` is one that the user could set.
    pub(super) fn has_key(key: &str) -> bool {
        schemars::schema_for!(Self).get("properties").is_some_and(|keys| keys.get(key).is_some())
    }
}

/// A column that a [`Reader`](super::Reader) looks for.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub(super) key: &'static str,
    pub(super) names: &'static [&'static str],
    pub(super) content: Content,
    pub(super) required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Name,
    Number,
    Time,
}

/// The endings of a time column's name that give its unit.
const UNITS: [(&str, TimeFormat); 11] = [
    ("s", TimeFormat::Seconds),
    ("sec", TimeFormat::Seconds),
    ("seconds", TimeFormat::Seconds),
    ("ms", TimeFormat::Milliseconds),
    ("millis", TimeFormat::Milliseconds),
    ("milliseconds", TimeFormat::Milliseconds),
    ("us", TimeFormat::Microseconds),
    ("µs", TimeFormat::Microseconds),
    ("microseconds", TimeFormat::Microseconds),
    ("ns", TimeFormat::Nanoseconds),
    ("nanoseconds", TimeFormat::Nanoseconds),
];

impl Field {
    /// The companion of a time column that has only the time of day.
    pub(super) const DATE: Self =
        Self { key: "date", names: &["date", "datesent", "sentdate", "day"], ..Self::time().optional() };

    /// A column of names. `names` are its usual headers, best first, in lower-case letters and
    /// digits; `key` is what [`Columns`] and messages call it.
    pub const fn name(key: &'static str, names: &'static [&'static str]) -> Self {
        Self { key, names, content: Content::Name, required: true }
    }

    /// A column of numbers.
    pub const fn number(key: &'static str, names: &'static [&'static str]) -> Self {
        Self { key, names, content: Content::Number, required: true }
    }

    /// The column of times, or the two columns of dates and times of day.
    pub const fn time() -> Self {
        let names = &[
            "time",
            "timestamp",
            "datetime",
            "unixtime",
            "unixts",
            "epoch",
            "ts",
            "t",
            "sentat",
            "senttime",
            "timesent",
            "createdat",
            "checkintime",
            "when",
        ];
        Self { key: "time", names, content: Content::Time, required: true }
    }

    /// A column of the same content under another key and other headers.
    pub const fn called(self, key: &'static str, names: &'static [&'static str]) -> Self {
        Self { key, names, ..self }
    }

    /// The same column, which a file may lack.
    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Whether the folded `header` is `name`, perhaps with an ending such as `_id` or `(ms)`.
    pub(super) fn is_headed(&self, header: &str, name: &str) -> bool {
        header.strip_prefix(name).is_some_and(|ending| match self.content {
            Content::Name => ["id", "name", "address", "email"].contains(&ending),
            Content::Number => false,
            Content::Time => ending == "utc" || UNITS.iter().any(|&(unit, _)| unit == ending),
        })
    }
}

/// The unit that a time column's header gives, as in `time_ms` or `Time (ms)`.
pub(super) fn unit_in(header: &str) -> Option<TimeFormat> {
    let (_, last) = header
        .trim_end_matches([')', ']'])
        .rsplit_once(|c: char| !c.is_alphanumeric())
        .or_else(|| header.rfind(char::is_uppercase).map(|at| header.split_at(at)))?;
    UNITS.iter().find(|(unit, _)| unit.eq_ignore_ascii_case(last)).map(|&(_, format)| format)
}

/// A header without its case, spaces and punctuation.
pub(super) fn fold(header: &str) -> String {
    header.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
