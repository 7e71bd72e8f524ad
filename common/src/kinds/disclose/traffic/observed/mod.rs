//! The adversary's real position: a file of sends and receipts, with no links between them.

pub(super) mod events;
mod fit;
mod flushes;

use std::path::Path;

use self::events::{Events, Misfit, Placed};
use self::fit::Flush;
use self::flushes::Placement;
use super::counter::BatchMix;
use super::observation::Traffic;
use crate::disclosure::algebra::Sparse;
use crate::disclosure::rounds::{Rounds, namesakes};
use crate::experiment::Mix;
use crate::input::Columns;
use crate::numbering::renumber_names;
use crate::{Error, Result};

/// Below this share of sends delivered, the others are taken for dummies.
const ALL_DELIVERED: f64 = 0.98;

pub(super) fn read(file: &Path, columns: &Columns, mix: BatchMix) -> Result<Traffic> {
    let events = events::read(file, columns)?;
    count(events, mix).map_err(|Misfit { line, problem }| Error::file(file, line.map(u64::from), problem))
}

fn count(file: Events, mix: BatchMix) -> Result<Traffic, Misfit> {
    let Events { events, has_rounds, mut senders, mut receivers, summary } = file;
    let Placement { events: mut placed, mut doubtful } = match mix.mix {
        _ if has_rounds => {
            let events = events.iter().map(|event| event.in_round(event.when, 1.0)).collect();
            Placement { events, doubtful: Vec::new() }
        }
        Mix::Timed { period } => flushes::by_period(&events, period.0)?,
        _ => flushes::by_count(&events, mix.threshold().unwrap_or(1).into(), mix.leave() < 1.0)?,
    };
    placed.sort_by(|a, b| a.round.total_cmp(&b.round));
    for (names, is_send) in [(&mut senders, true), (&mut receivers, false)] {
        let side = placed.iter_mut().map(|placed| &mut placed.event).filter(|event| event.is_send == is_send);
        renumber_names(names, side.map(|event| &mut event.user));
    }
    let batches: Vec<&[Placed]> = placed.chunk_by(|a, b| a.round == b.round).collect();
    if batches.len() < 2 || senders.is_empty() || receivers.is_empty() {
        let problem = "the file has fewer than two whole rounds. Check network.mix".into();
        return Err(Misfit { line: None, problem });
    }
    let counts = |is_send, users, share: f64| {
        let cells = batches.iter().enumerate().flat_map(move |(round, batch)| {
            let side = batch.iter().filter(move |placed| placed.event.is_send == is_send);
            side.map(move |placed| (round, placed.event.user as usize, share * placed.count))
        });
        Sparse::sum(batches.len(), users, cells)
    };
    let (mut sent, received) = (counts(true, senders.len(), 1.0), counts(false, receivers.len(), 1.0));

    doubtful.sort_unstable();
    let flush = |((batch, sent), received): ((&&[Placed], f64), f64)| {
        let is_doubtful = doubtful.binary_search(&(batch[0].round as usize)).is_ok();
        Flush { sent, received, line: batch[0].event.line, is_doubtful }
    };
    let flushes: Vec<Flush> =
        batches.iter().zip(sent.row_sums()).zip(received.row_sums()).map(flush).collect();
    check(&flushes, mix, has_rounds)?;

    let whole = |count: fn(&Flush) -> f64| flushes[1..flushes.len() - 1].iter().map(count).sum::<f64>();
    let delivered = whole(|flush| flush.received) / whole(|flush| flush.sent);
    let has_dummies = mix.leave() == 1.0 && delivered > 0.0 && delivered < ALL_DELIVERED;
    let padded = has_dummies.then(|| std::mem::replace(&mut sent, counts(true, senders.len(), delivered)));
    let rounds =
        Rounds { sent, padded, received, leave: mix.leave(), namesakes: namesakes(&senders, &receivers) };
    let span = (!has_rounds)
        .then(|| placed.iter().map(|placed| placed.event.when - events[0].when).fold(0.0, f64::max));
    Ok(Traffic::unlinked(senders, receivers, rounds, summary, span))
}

/// Counting off makes every round as large as the threshold, so only a round column can contradict it.
fn check(flushes: &[Flush], mix: BatchMix, has_rounds: bool) -> Result<(), Misfit> {
    let has_pool = mix.leave() < 1.0;
    if let Some(threshold) = mix.threshold().filter(|_| has_rounds) {
        fit::threshold(
            flushes,
            threshold,
            if has_pool { |flush| flush.sent } else { |flush| flush.received },
        )?;
    }
    if has_pool { fit::pool(flushes, mix.leave()) } else { fit::emptied(flushes) }
}
