//! Logs of who wrote to whom, and when.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Columns, Field, Reader, Spellings, TimeFormat};
use crate::numbering::renumber_names;
use crate::{Error, Result};

const FIELDS: [Field; 3] = [
    Field::name("sender", &["sender", "from", "source", "src", "author", "fromnode", "caller", "user"]),
    Field::name(
        "receiver",
        &[
            "receiver",
            "recipient",
            "recipients",
            "to",
            "target",
            "destination",
            "dst",
            "dest",
            "tgt",
            "tonode",
            "callee",
            "list",
            "topic",
            "channel",
            "location",
            "place",
            "venue",
        ],
    ),
    Field::time(),
];

/// Messages in order of time, ties in the order of the file.
///
/// Senders and receivers are separate name spaces, each numbered by first appearance in time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// The senders' names.
    pub senders: Vec<String>,
    /// The receivers' names.
    pub receivers: Vec<String>,
    /// The messages.
    pub messages: Vec<Message>,
    /// What the file held, before any senders were left out.
    pub summary: FileSummary,
}

/// One message of a [`Log`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// When it was sent, in seconds.
    pub time: f64,
    /// An index into [`Log::senders`].
    pub sender: u32,
    /// An index into [`Log::receivers`].
    pub receiver: u32,
}

/// What was read from a file, so that a misread shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSummary {
    /// The data rows.
    pub rows: u64,
    /// The distinct senders.
    pub senders: u32,
    /// The distinct receivers.
    pub receivers: u32,
    /// The earliest time, in words: a date in UTC, or seconds if the times are too small for dates.
    pub first: String,
    /// The latest time, in the same way.
    pub last: String,
}

impl FileSummary {
    /// The summary of a file whose times, written in `format`, span `first` to `last` seconds.
    pub fn new(
        rows: usize,
        senders: usize,
        receivers: usize,
        [first, last]: [f64; 2],
        format: TimeFormat,
    ) -> Self {
        let spell = |seconds: f64| {
            let date = jiff::Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok();
            date.filter(|_| format.is_calendar() || last >= 1e8)
                .map_or_else(|| format!("{seconds} s"), |date| date.to_string())
        };
        Self {
            rows: rows as u64,
            senders: senders as u32,
            receivers: receivers as u32,
            first: spell(first),
            last: spell(last),
        }
    }
}

impl fmt::Display for FileSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, senders, receivers, first, last } = self;
        write!(f, "{rows} rows with {senders} senders and {receivers} receivers, from {first} to {last}")
    }
}

impl Log {
    /// Reads `file`, keeping the messages of its `top_senders` most active senders, or of all.
    pub fn read(file: &Path, columns: &Columns, top_senders: Option<u32>) -> Result<Self> {
        let mut reader = Reader::open(file, &FIELDS, columns)?;
        let mut times = reader.times(2);
        let mut spellings = Spellings::default();
        let mut messages = Vec::new();
        let mut rows = 0;
        while let Some(row) = reader.next_row()? {
            let sender = spellings.id(row.text(0)?, &row);
            for receiver in addressees(row.text(1)?) {
                messages.push(Message { time: 0.0, sender, receiver: spellings.id(receiver, &row) });
                times.push(&row)?;
            }
            rows += 1;
        }
        let (seconds, format) = times.finish()?;
        // Adding zero turns -0 into 0, which it must tie with.
        messages.iter_mut().zip(seconds).for_each(|(message, time)| message.time = time + 0.0);
        messages.sort_by(|a, b| a.time.total_cmp(&b.time));
        let (Some(first), Some(last)) = (messages.first(), messages.last()) else {
            return Err(Error::file(file, None, "the file has a header but no messages"));
        };

        let (span, users) = ([first.time, last.time], spellings.finish(file, columns.names)?);
        let senders = users.number(messages.iter_mut().map(|message| &mut message.sender));
        let receivers = users.number(messages.iter_mut().map(|message| &mut message.receiver));
        let summary = FileSummary::new(rows, senders.len(), receivers.len(), span, format);
        let mut log = Self { senders, receivers, messages, summary };
        if let Some(count) = top_senders {
            log.keep_top_senders(count as usize);
            log.renumber();
        }
        Ok(log)
    }

    /// Keeps the messages of the `count` most active senders. A tie goes to whoever sent first.
    fn keep_top_senders(&mut self, count: usize) {
        let mut sent = vec![0_u32; self.senders.len()];
        let mut order = Vec::new();
        for message in &self.messages {
            if sent[message.sender as usize] == 0 {
                order.push(message.sender as usize);
            }
            sent[message.sender as usize] += 1;
        }
        order.sort_by_key(|&sender| Reverse(sent[sender]));
        order.iter().skip(count).for_each(|&sender| sent[sender] = 0);
        self.messages.retain(|message| sent[message.sender as usize] > 0);
    }

    /// Numbers the names by their first message, and drops those that have none.
    pub(crate) fn renumber(&mut self) {
        renumber_names(&mut self.senders, self.messages.iter_mut().map(|message| &mut message.sender));
        renumber_names(&mut self.receivers, self.messages.iter_mut().map(|message| &mut message.receiver));
    }
}

/// The receivers in a cell: one, unless it is a list of mail addresses.
fn addressees(cell: &str) -> impl Iterator<Item = &str> {
    let is_list = cell.bytes().filter(|&byte| byte == b'@').count() > 1;
    let (mut rest, mut has_address) = (Some(cell), false);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        // A comma before the `@` is part of a name, as in `Doe, Jo <jo@example.org>`.
        let ends_address = |c: char| {
            has_address |= c == '@';
            matches!(c, ',' | ';') && std::mem::take(&mut has_address)
        };
        let Some((first, others)) = is_list.then(|| text.split_once(ends_address)).flatten() else {
            return Some(text);
        };
        rest = Some(others.trim()).filter(|others| !others.is_empty());
        Some(first.trim())
    })
}
