//! Logs of who wrote to whom, and when.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::columns::{Columns, Field, Spelling, TimeFormat};
use super::files::Files;
use super::reader::{MOST_ROWS, Reader};
use super::times::FRACTIONS;
use super::users::Spellings;
use crate::numbering::renumber_names;
use crate::{Error, Result};

#[rustfmt::skip]
const FIELDS: [Field; 5] = [
    Field::name("sender", &["sender", "from", "source", "src", "author", "fromnode", "caller", "user",
        "mailfrom"]),
    Field::name("receiver", &[
        "receiver", "recipient", "recipients", "to", "target", "destination", "dst", "dest", "tgt", "tonode",
        "callee", "list", "topic", "channel", "location", "place", "venue", "receivers", "rcptto",
    ]),
    Field::name("cc", &["cc"]).optional(),
    Field::name("bcc", &["bcc"]).optional(),
    Field::time(),
];

const SENDER: usize = 0;
const RECEIVER: usize = 1;
const TIME: usize = 4;

const TOO_MANY: &str = "the log has over 50 million messages, one a receiver. Cut it to a shorter time";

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
    /// The data rows that were used.
    pub rows: u64,
    /// The distinct senders.
    pub senders: u32,
    /// The distinct receivers.
    pub receivers: u32,
    /// The earliest time, in words: a date in UTC, or seconds if the times are too small for dates.
    pub first: String,
    /// The latest time, in the same way.
    pub last: String,
    /// In words: the rows and columns that were left out, and the messages if they outnumber the rows.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl FileSummary {
    /// The summary of a file whose times, written in `format`, span `first` to `last` seconds.
    pub fn new(rows: usize, senders: usize, receivers: usize, span: [f64; 2], format: TimeFormat) -> Self {
        let are_dates = span[1] >= 1e8 || !FRACTIONS.contains(&format);
        let [first, last] = span.map(|seconds| {
            let date = jiff::Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok();
            date.filter(|_| are_dates).map_or_else(|| format!("{seconds} s"), |date| date.to_string())
        });
        let (rows, senders, receivers) = (rows as u64, senders as u32, receivers as u32);
        Self { rows, senders, receivers, first, last, notes: Vec::new() }
    }
}

impl fmt::Display for FileSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, senders, receivers, first, last, notes } = self;
        write!(f, "{rows} rows with {senders} senders and {receivers} receivers, from {first} to {last}")?;
        notes.iter().try_for_each(|note| write!(f, "; {note}"))
    }
}

impl Log {
    /// Reads `file`, keeping the messages of its `top_senders` most active senders, or of all.
    pub fn read(file: &Path, columns: &Columns, top_senders: Option<u32>) -> Result<Self> {
        Self::read_in(&Files::OnDisk, file, columns, top_senders)
    }

    pub(crate) fn read_in(
        files: &Files,
        file: &Path,
        columns: &Columns,
        top_senders: Option<u32>,
    ) -> Result<Self> {
        let mut reader = Reader::open_in(files, file, &FIELDS, columns)?;
        let (mut times, mut spellings) = (reader.times(TIME), Spellings::default());
        let (mut messages, mut rows, mut addresses, mut first_left_out) = (Vec::new(), 0, 0, None);
        while let Some(row) = reader.next_row()? {
            let cells = [row.get(RECEIVER), row.get(RECEIVER + 1), row.get(RECEIVER + 2)];
            let Some(sender) = row.get(SENDER).filter(|_| cells.iter().any(Option::is_some)) else {
                first_left_out.get_or_insert(row.line());
                continue;
            };
            let sender = spellings.id(sender, &row);
            for cell in cells.into_iter().flatten() {
                // The row's number stands for its time, until the format of all is known.
                messages.push(Message { time: rows as f64, sender, receiver: spellings.id(cell, &row) });
                addresses += if cell.len() < 64 { 1 } else { cell.matches('@').count().max(1) };
            }
            (addresses <= MOST_ROWS).then_some(()).ok_or_else(|| row.error(TOO_MANY))?;
            times.push(&row)?;
            rows += 1;
        }
        let left_out = format!("{} of {} rows", reader.rows - rows, reader.rows);
        if 3 * rows < 2 * reader.rows {
            let problem = "have no \"sender\" or no \"receiver\". Name the right columns, or remove them";
            return Err(Error::file(file, first_left_out, format!("{left_out}, such as this, {problem}")));
        }
        let (seconds, format) = times.finish()?;
        // Adding zero turns -0 into 0, which it must tie with.
        messages.iter_mut().for_each(|message| message.time = seconds[message.time as usize] + 0.0);
        drop(seconds);
        let mut sends = vec![false; spellings.names.len()];
        messages.iter().for_each(|message| sends[message.sender as usize] = true);
        let lists = spellings.lists(file, &sends, columns.names == Some(Spelling::Exact))?;
        if lists.iter().any(|list| !list.is_empty()) {
            messages = expand(messages, &lists).ok_or_else(|| Error::file(file, None, TOO_MANY))?;
        }
        messages.sort_by(|a, b| a.time.total_cmp(&b.time));
        let ends = messages.first().zip(messages.last());
        let (first, last) = ends.ok_or(Error::file(file, None, "the file has a header but no messages"))?;

        let (span, users) = ([first.time, last.time], spellings.finish(file, columns.names)?);
        let senders = users.number(messages.iter_mut().map(|message| &mut message.sender));
        let receivers = users.number(messages.iter_mut().map(|message| &mut message.receiver));
        let mut summary = FileSummary::new(rows, senders.len(), receivers.len(), span, format);
        let more = (messages.len() > rows).then(|| format!("they are {} messages", messages.len()));
        let why = |line| format!("left out {left_out} for want of a sender or receiver, from line {line}");
        summary.notes = more.into_iter().chain(first_left_out.map(why)).chain(reader.notes()).collect();
        let mut log = Self { senders, receivers, messages, summary };
        top_senders.inspect(|&count| log.keep_top_senders(count as usize));
        Ok(log)
    }

    /// Keeps the messages of the `count` most active senders. A tie goes to whoever sent first.
    fn keep_top_senders(&mut self, count: usize) {
        let mut sent = vec![0_u32; self.senders.len()];
        self.messages.iter().for_each(|message| sent[message.sender as usize] += 1);
        let mut order: Vec<_> = (0..sent.len()).collect();
        order.sort_by_key(|&sender| Reverse(sent[sender]));
        order.iter().skip(count).for_each(|&sender| sent[sender] = 0);
        self.messages.retain(|message| sent[message.sender as usize] > 0);
        self.renumber();
    }

    /// Numbers the names by their first message, and drops those that have none.
    pub(crate) fn renumber(&mut self) {
        renumber_names(&mut self.senders, self.messages.iter_mut().map(|message| &mut message.sender));
        renumber_names(&mut self.receivers, self.messages.iter_mut().map(|message| &mut message.receiver));
    }
}

/// `messages` with their users replaced by those in `lists`. None if that makes too many.
fn expand(messages: Vec<Message>, lists: &[Vec<u32>]) -> Option<Vec<Message>> {
    let count = messages.iter().map(|old| lists[old.receiver as usize].len().max(1)).sum();
    let mut all = (count <= MOST_ROWS).then(|| Vec::with_capacity(count))?;
    for old @ Message { time, sender, receiver } in messages {
        let (sender, list) = (*lists[sender as usize].first().unwrap_or(&sender), &lists[receiver as usize]);
        all.extend(list.is_empty().then_some(Message { sender, ..old }));
        all.extend(list.iter().map(|&receiver| Message { time, sender, receiver }));
    }
    Some(all)
}
