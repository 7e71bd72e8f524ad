//! The columns that a reader wants, and the user's word on where they are.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Which column of a file is which.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Columns {
    /// In a log: who sent the message.
    pub sender: Option<Column>,
    /// In a log: who received it.
    pub receiver: Option<Column>,
    /// In a log: who received a copy.
    pub cc: Option<Column>,
    /// In a log: who received a blind copy.
    pub bcc: Option<Column>,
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
    /// The time zone or offset of times that carry none.
    pub zone: Option<Column>,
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

/// How a column of times is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeFormat {
    /// Seconds, from 1970 or from any other start.
    Seconds,
    /// Thousandths of a second.
    Milliseconds,
    /// Millionths of a second.
    Microseconds,
    /// Billionths of a second.
    Nanoseconds,
    /// A spreadsheet's days since 1900.
    SpreadsheetDays,
    /// Dates that can be read in one way only, as in ISO 8601 and mail, or digits as in 2024 and 20240131.
    Dates,
    /// Dates such as 31/01/2024.
    DayFirst,
    /// Dates such as 01/31/2024.
    MonthFirst,
    /// Dates such as 24/01/31.
    YearFirst,
}

/// Whether names that differ only in letter case are one user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Spelling {
    /// They are one user.
    AnyCase,
    /// Every spelling is a user of its own, even of a mail address, and so is `NA`.
    Exact,
}

impl Columns {
    /// The column that the user gave to each of `fields`. One given to any other key is refused.
    pub(super) fn of(&self, fields: &[Field]) -> Result<Vec<Option<Column>>> {
        let keys: Vec<_> = fields.iter().map(|field| field.key).collect();
        let mut given = vec![None; fields.len()];
        let placed = serde_json::json!(Self { time_format: None, names: None, ..self.clone() });
        for (key, column) in placed.as_object().into_iter().flatten() {
            let Ok(column) = Column::deserialize(column) else { continue };
            let refuse = |problem| Err(Error::setting(format!("traffic.columns.{key}"), problem));
            match keys.iter().position(|known| known == key) {
                None => return refuse(format!("this kind of file has only {}", keys.join(", "))),
                _ if column == Column::Number(0) => return refuse("columns are numbered from 1".into()),
                Some(field) => given[field] = Some(column),
            }
        }
        Ok(given)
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

/// The endings of a time column's header that give its unit: seconds, and each a thousandth of the last.
pub(super) const UNITS: [&[&str]; 4] = [
    &["s", "sec", "seconds"],
    &["ms", "millis", "milliseconds"],
    &["us", "µs", "microseconds"],
    &["ns", "nanoseconds"],
];

impl Field {
    /// The companions of a time column: its date, if it has only the time of day, and its zone.
    pub(super) const DATE_AND_ZONE: [Self; 2] = [
        Self::time().called("date", &["date", "datesent", "sentdate", "day"]).optional(),
        Self::name("zone", &["timezone", "tz", "utcoffset", "tzoffset", "timezoneoffset"]).optional(),
    ];

    /// A column of names. `names` are its usual headers, best first, in lower-case letters and
    /// digits; `key` is what [`Columns`](super::Columns) and messages call it.
    pub const fn name(key: &'static str, names: &'static [&'static str]) -> Self {
        Self { key, names, content: Content::Name, required: true }
    }

    /// A column of numbers.
    pub const fn number(key: &'static str, names: &'static [&'static str]) -> Self {
        Self { key, names, content: Content::Number, required: true }
    }

    /// The column of times, or the two columns of dates and times of day.
    pub const fn time() -> Self {
        #[rustfmt::skip]
        let names = &[
            "time", "timestamp", "datetime", "unixtime", "unixts", "epoch", "ts", "t", "sentat", "senttime",
            "timesent", "createdat", "checkintime", "when",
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

    /// How usual the folded `header` is for this column, from 0. It may end as in `_id` or `(ms)`.
    pub(super) fn rank(&self, header: &str) -> Option<usize> {
        let is_ending = |ending: &str| match self.content {
            Content::Name => ["id", "name", "address", "addresses", "email", "recipients"].contains(&ending),
            Content::Number => false,
            Content::Time => ending == "utc" || UNITS.iter().any(|unit| unit.contains(&ending)),
        };
        self.names.iter().enumerate().find_map(|(rank, name)| match header.strip_prefix(name)? {
            "" => Some(2 * rank),
            ending => is_ending(ending).then_some(2 * rank + 1),
        })
    }

    /// The column that is headed most like this one, of those that are not `taken`.
    pub(super) fn among(&self, folded: &[String], taken: &[Option<usize>]) -> Option<usize> {
        let free = (0..folded.len()).filter(|&at| !taken.contains(&Some(at)));
        free.filter_map(|at| Some((self.rank(&folded[at])?, at))).min().map(|(_, at)| at)
    }
}

/// A header without its case, spaces and punctuation.
pub(super) fn fold(header: &str) -> String {
    header.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
