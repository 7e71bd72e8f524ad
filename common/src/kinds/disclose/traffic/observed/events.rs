//! Reading a file of sends and receipts.

use std::path::Path;

use crate::input::{Columns, Field, FileSummary, Reader, Row, Spellings, TimeFormat, shown};
use crate::{Error, Result};

const FIELDS: [Field; 5] = [
    Field::name("event", &["event", "action", "direction", "kind", "type", "role"]),
    Field::name("user", &["user", "name", "who", "party", "client", "address"]),
    Field::number("round", &["round", "batch", "flush"]).optional(),
    Field::time().optional(),
    Field::number("count", &["count", "messages", "n"]).optional(),
];

/// "In" and "out" are missing on purpose: they swap meanings between the mix's view and the user's.
const SENDS: [&str; 6] = ["send", "sends", "sent", "sender", "s", "tx"];
const RECEIPTS: [&str; 8] = ["receive", "receives", "received", "receiver", "receipt", "recv", "r", "rx"];

const MOST_MESSAGES_IN_A_ROW: f64 = 1e7;

/// Some messages that one user sent or received.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    /// The time or the round.
    pub(crate) when: f64,
    pub(crate) line: u32,
    pub(crate) user: u32,
    pub(crate) count: u32,
    pub(crate) is_send: bool,
}

/// The part of an event that belongs to one round.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub(super) round: f64,
    pub(super) count: f64,
    pub(super) event: Event,
}

/// Why a file cannot have come from the stated mix.
pub(super) struct Misfit {
    pub(super) line: Option<u32>,
    pub(super) problem: String,
}

/// A whole file, which has both sends and receipts.
pub(crate) struct Events {
    /// In order of time, ties in the order of the file.
    pub(crate) events: Vec<Event>,
    pub(crate) has_rounds: bool,
    pub(crate) senders: Vec<String>,
    pub(crate) receivers: Vec<String>,
    pub(crate) summary: FileSummary,
}

impl Event {
    pub(super) fn in_round(&self, round: f64, part: f64) -> Placed {
        Placed { round, count: f64::from(self.count) * part, event: *self }
    }

    pub(super) fn misfit(&self, problem: String) -> Misfit {
        Misfit { line: Some(self.line), problem }
    }
}

pub(crate) fn read(file: &Path, columns: &Columns) -> Result<Events> {
    let mut reader = Reader::open(file, &FIELDS, columns)?;
    let (has_rounds, has_counts) = (reader.has(2), reader.has(4));
    if !has_rounds && !reader.has(3) {
        return Err(Error::file(file, None, "the file needs a column named round or time"));
    }
    let mut times = reader.times(3);
    let mut spellings = Spellings::default();
    let mut events = Vec::new();
    while let Some(row) = reader.next_row()? {
        let is_send = is_send(&row)?;
        let when = if has_rounds { row.number(2)? } else { times.push(&row).map(|()| 0.0)? };
        let count = if has_counts { count(&row)? } else { 1 };
        let user = spellings.id(row.text(1)?, &row);
        events.push(Event { when, line: row.line() as u32, user, count, is_send });
    }
    let (seconds, format) = times.finish()?;
    events.iter_mut().zip(seconds).for_each(|(event, time)| event.when = time);
    let users = spellings.finish(file, columns.names)?;
    let [senders, receivers] = [true, false].map(|is_send| {
        users.number(events.iter_mut().filter(|event| event.is_send == is_send).map(|event| &mut event.user))
    });
    let rows = events.len();
    events.retain(|event| event.count > 0);
    events.sort_by(|a, b| a.when.total_cmp(&b.when));
    if events.iter().all(|event| event.is_send) || events.iter().all(|event| !event.is_send) {
        return Err(Error::file(file, None, "the file needs both sends and receipts"));
    }
    let span = [events[0].when, events[events.len() - 1].when];
    let mut summary = FileSummary::new(
        rows,
        senders.len(),
        receivers.len(),
        span,
        if has_rounds { TimeFormat::Seconds } else { format },
    );

    if has_rounds {
        [summary.first, summary.last] = span.map(|round| format!("round {round}"));
    }
    Ok(Events { events, has_rounds, senders, receivers, summary })
}

fn is_send(row: &Row<'_>) -> Result<bool> {
    let text = row.text(0)?;
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if !is_among(&SENDS) && !is_among(&RECEIPTS) {
        return Err(row.error(format!("the event {} is unknown. Write send or receive", shown(text))));
    }
    Ok(is_among(&SENDS))
}

fn count(row: &Row<'_>) -> Result<u32> {
    let count = row.number(4)?;
    if count.fract() != 0.0 || !(0.0..=MOST_MESSAGES_IN_A_ROW).contains(&count) {
        return Err(
            row.error(format!("the count {count} is not a whole number from 0 to {MOST_MESSAGES_IN_A_ROW}"))
        );
    }
    Ok(count as u32)
}
