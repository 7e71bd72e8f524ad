//! The adversary's real position: a file of sends and receipts, with no links between them.

use std::path::Path;

use super::mixing::{Trigger, periods};
use super::{BatchMix, Traffic, namesakes};
use crate::disclosure::algebra::Sparse;
use crate::disclosure::rounds::Rounds;
use crate::experiment::{MAX_MESSAGES, Seconds};
use crate::input::{Columns, Field, FileSummary, Reader, Row, Spellings, TimeFormat, shown};
use crate::numbering::renumber_names;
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
const MOST_LATE_ROUNDS: usize = 20;
const ADD_ROUNDS: &str = "Check network.mix, start the file just after a flush, or add a round column";

/// Some messages that one user sent or received.
#[derive(Clone, Copy)]
struct Event {
    /// The time, until it is replaced by the round.
    when: f64,
    line: u32,
    user: u32,
    count: u32,
    is_send: bool,
}

pub(super) fn read(file: &Path, columns: &Columns, mix: BatchMix) -> Result<Traffic> {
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
    let [mut senders, mut receivers] = [true, false].map(|is_send| {
        users.number(events.iter_mut().filter(|event| event.is_send == is_send).map(|event| &mut event.user))
    });
    let rows = events.len();
    events.retain(|event| event.count > 0);
    events.sort_by(|a, b| a.when.total_cmp(&b.when));
    if events.iter().all(|event| event.is_send) || events.iter().all(|event| !event.is_send) {
        return Err(Error::file(file, None, "the file needs both sends and receipts"));
    }
    let span = [events[0].when, events[events.len() - 1].when];
    let mut facts = FileSummary::new(
        rows,
        senders.len(),
        receivers.len(),
        span,
        if has_rounds { TimeFormat::Seconds } else { format },
    );

    if has_rounds {
        [facts.first, facts.last] = span.map(|round| format!("round {round}"));
    } else {
        events = match mix.trigger {
            Trigger::Period(period) => by_period(file, events, period)?,
            Trigger::Threshold(threshold) => by_count(file, &events, threshold.into(), mix.leave < 1.0)?,
        };
        events.sort_by(|a, b| a.when.total_cmp(&b.when));
    }
    for (names, is_send) in [(&mut senders, true), (&mut receivers, false)] {
        renumber_names(
            names,
            events.iter_mut().filter(|event| event.is_send == is_send).map(|event| &mut event.user),
        );
    }
    let batches: Vec<&[Event]> = events.chunk_by(|a, b| a.when == b.when).collect();
    if batches.len() < 2 || senders.is_empty() || receivers.is_empty() {
        return Err(Error::file(file, None, "the file has fewer than two whole rounds. Check network.mix"));
    }
    let counts = |is_send, users| {
        let cells = batches.iter().enumerate().flat_map(move |(round, batch)| {
            let side = batch.iter().filter(move |event| event.is_send == is_send);
            side.map(move |event| (round, event.user as usize, f64::from(event.count)))
        });
        Sparse::sum(batches.len(), users, cells)
    };
    let rounds = Rounds {
        sent: counts(true, senders.len()),
        padded: None,
        received: counts(false, receivers.len()),
        leave: mix.leave,
        namesakes: namesakes(&senders, &receivers),
    };
    Ok(Traffic { senders, receivers, rounds, truth: None, read: Some(facts) })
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

/// Rounds of a timed mix. The receipts show when it flushes; a send leaves in the next flush.
fn by_period(file: &Path, mut events: Vec<Event>, period: f64) -> Result<Vec<Event>> {
    let receipts = || events.iter().filter(|event| !event.is_send);
    let first = receipts().next().map_or(0.0, |first| first.when);
    let lateness = |event: &Event| event.when - first - period * ((event.when - first) / period).round();
    let earliest = receipts().map(lateness).fold(0.0, f64::min);
    if let Some(stray) = receipts().find(|event| lateness(event) - earliest > period / 2.0) {
        let problem = format!("receipts do not come in bursts every {}. {ADD_ROUNDS}", Seconds(period));
        return Err(Error::file(file, Some(stray.line.into()), problem));
    }
    let last = receipts().next_back().map_or(0.0, |last| ((last.when - first) / period).round());
    for event in &mut events {
        let next_flush = periods(first + earliest, event.when, period) + 1.0;
        event.when = if event.is_send { next_flush } else { ((event.when - first) / period).round() };
    }
    let seen = |is_send| {
        let side = events.iter().filter(|event| event.when == 0.0 && event.is_send == is_send);
        side.map(|event| u64::from(event.count)).sum::<u64>()
    };
    // The first flush may hold messages that were sent before the file starts.
    let start = if seen(true) < seen(false) { 1.0 } else { 0.0 };
    events.retain(|event| (start..=last).contains(&event.when));
    Ok(events)
}

/// Rounds of a mix with a threshold, by counting sends. Without a pool receipts are counted too;
/// with one, they belong to the latest flush.
fn by_count(file: &Path, events: &[Event], threshold: u64, has_pool: bool) -> Result<Vec<Event>> {
    if events.iter().map(|event| u64::from(event.count)).sum::<u64>() / threshold > MAX_MESSAGES {
        return Err(Error::file(file, None, "the counts make too many rounds. Check network.mix"));
    }
    let side = |is_send| events.iter().filter(move |event| event.is_send == is_send);
    let misplaced = |receipt: &Event, how| {
        let problem = format!("at {threshold} messages a round, this receipt comes {how}. {ADD_ROUNDS}");
        Error::file(file, Some(receipt.line.into()), problem)
    };
    let sends = count_off(side(true), threshold);
    let flushes: Vec<(f64, u32)> = last_of_each_round(&sends).map(|last| (last.when, last.line)).collect();
    let receipts = if has_pool {
        let latest = |receipt: &Event| {
            // File order breaks a tie between flushes, but a flush precedes the receipts of its instant.
            let before = flushes.partition_point(|&(time, _)| time < receipt.when);
            let is_tied = flushes.get(before).is_some_and(|&(time, _)| time == receipt.when);
            let in_order = flushes.partition_point(|&flush| flush <= (receipt.when, receipt.line));
            let round = in_order.max(before + usize::from(is_tied)).checked_sub(1);
            round.map(|round| (round, *receipt)).ok_or_else(|| misplaced(receipt, "before any flush"))
        };
        side(false).map(latest).collect::<Result<_>>()?
    } else {
        let receipts = count_off(side(false), threshold);
        for (round, receipt) in &receipts {
            if flushes.get(*round).is_none_or(|&(time, _)| receipt.when < time) {
                return Err(misplaced(receipt, "before its round is full"));
            }
        }
        // After a lost receipt, every round borrows its last receipts from the next flush. Slow links
        // overlap some flushes too, but seldom so many in a row.
        let mut late_in_a_row = 0;
        for (receipt, &(next_flush, _)) in last_of_each_round(&receipts).zip(flushes.iter().skip(1)) {
            late_in_a_row = if receipt.when >= next_flush { late_in_a_row + 1 } else { 0 };
            if late_in_a_row > MOST_LATE_ROUNDS {
                return Err(misplaced(receipt, "after the next flush, as if earlier ones were lost"));
            }
        }
        receipts
    };
    let whole = if has_pool { flushes.len() } else { last_of_each_round(&receipts).count() };
    let placed = sends.into_iter().chain(receipts).filter(|&(round, _)| round < whole);
    Ok(placed.map(|(round, event)| Event { when: round as f64, ..event }).collect())
}

/// Puts `events` into rounds of `threshold` messages, and drops those that fill none.
fn count_off<'a>(events: impl Iterator<Item = &'a Event>, threshold: u64) -> Vec<(usize, Event)> {
    let mut placed = Vec::new();
    let mut passed = 0;
    for event in events {
        let end = passed + u64::from(event.count);
        while passed < end {
            let count = (end - passed).min(threshold - passed % threshold);
            placed.push(((passed / threshold) as usize, Event { count: count as u32, ..*event }));
            passed += count;
        }
    }
    placed.retain(|&(round, _)| (round as u64) < passed / threshold);
    placed
}

fn last_of_each_round(placed: &[(usize, Event)]) -> impl Iterator<Item = &Event> {
    placed.chunk_by(|a, b| a.0 == b.0).map(|round| &round[round.len() - 1].1)
}
