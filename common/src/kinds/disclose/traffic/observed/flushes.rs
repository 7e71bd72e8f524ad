//! The rounds of sends and receipts that have only times, worked out from the mix.

use super::events::{Event, Misfit, Placed};
use crate::experiment::{MAX_MESSAGES, Seconds};
use crate::simulate::periods;
use crate::wording::{percent, time};

const ADD_ROUNDS: &str = "Check network.mix, start the file just after a flush, or add a round column";

/// Slow links overlap some flushes, but seldom so many in a row.
const MOST_LATE_ROUNDS: usize = 20;

/// The flushes whose lags are compared at once. Two sets of so many part by chance once in ten million.
const LEAST_WINDOW: usize = 40;
const MOST_WINDOWS: usize = 50;

/// So many lags all lie in the same outer fifth by chance once in 8,000 files at most.
const FIRST_FLUSHES: usize = 6;

/// The share of a pool's flushes whose receipts the clock may leave in doubt.
const MOST_TIED: f64 = 0.05;

/// A timed mix may flush up to so many two-hundredths of a period before its receipts are seen.
const LATENCY_STEPS: u32 = 40;

/// Events in rounds, and the rounds whose size the clock leaves in doubt.
pub(super) struct Placement {
    pub(super) events: Vec<Placed>,
    pub(super) doubtful: Vec<usize>,
}

fn side(events: &[Event], is_send: bool) -> Vec<Event> {
    events.iter().filter(|event| event.is_send == is_send).copied().collect()
}

/// Rounds of a timed mix. The receipts show when it flushes, and their numbers which sends it held.
pub(super) fn by_period(events: &[Event], period: f64) -> Result<Placement, Misfit> {
    let (sends, receipts) = (side(events, true), side(events, false));
    let first = receipts[0].when;
    let flush = |receipt: &Event| ((receipt.when - first) / period).round();
    let lateness = |receipt: &Event| receipt.when - first - period * flush(receipt);
    let earliest = receipts.iter().map(lateness).fold(0.0, f64::min);
    if let Some(stray) = receipts.iter().find(|receipt| lateness(receipt) - earliest > period / 2.0) {
        return Err(
            stray.misfit(format!("receipts do not come in bursts every {}. {ADD_ROUNDS}", Seconds(period)))
        );
    }
    let sizes: Vec<(f64, f64)> = receipts
        .chunk_by(|a, b| flush(a) == flush(b))
        .map(|burst| (flush(&burst[0]), total(burst)))
        .collect();
    let mut before = vec![0.0];
    before.extend(sends.iter().scan(0.0, |sum, send| {
        *sum += f64::from(send.count);
        Some(*sum)
    }));
    let sent_by = |start: f64, flush: f64| {
        before[sends.partition_point(|send| periods(start, send.when, period) < flush)]
    };
    let unexplained = |start: f64| {
        let excess = |&(flush, size): &(f64, f64)| {
            (size - sent_by(start, flush) + sent_by(start, flush - 1.0)).max(0.0)
        };
        sizes[1..].iter().map(excess).sum::<f64>()
    };
    // Last, a send at the very time of a flush is tried as part of it.
    let leads = (0..=LATENCY_STEPS).map(|step| f64::from(step) / 200.0).chain([-1e-3]);
    let starts = leads.map(|lead| first + earliest - lead * period).map(|start| (unexplained(start), start));
    let start = starts.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(first, |(_, start)| start);

    // The first flush may hold messages that were sent before the file starts.
    let whole = if sent_by(start, 0.0) - sent_by(start, -1.0) < sizes[0].1 { 1.0 } else { 0.0 }
        ..=sizes[sizes.len() - 1].0;
    let mut placed = Vec::new();
    for event in events {
        let round = if event.is_send { periods(start, event.when, period) + 1.0 } else { flush(event) };
        placed.extend(whole.contains(&round).then(|| event.in_round(round, 1.0)));
    }
    // A coarse clock cannot say on which side of a flush the sends of its instant lie.
    let is_tied =
        |send: &&Event| receipts.binary_search_by(|receipt| receipt.when.total_cmp(&send.when)).is_ok();
    let near = |send: &Event| [flush(send), flush(send) + 1.0].map(|round| round.max(0.0) as usize);
    Ok(Placement { events: placed, doubtful: sends.iter().filter(is_tied).flat_map(near).collect() })
}

fn total(events: &[Event]) -> f64 {
    events.iter().map(|event| f64::from(event.count)).sum()
}

/// One side of a mix with a threshold, counted off into rounds.
struct Tally {
    events: Vec<Event>,
    threshold: u64,
    /// The first and the last event of each whole round.
    firsts: Vec<Event>,
    lasts: Vec<Event>,
}

impl Tally {
    fn new(events: Vec<Event>, threshold: u64) -> Self {
        let (mut firsts, mut lasts, mut passed) = (Vec::new(), Vec::new(), 0);
        for event in &events {
            passed += u64::from(event.count);
            firsts.resize(passed.div_ceil(threshold) as usize, *event);
            lasts.resize((passed / threshold) as usize, *event);
        }
        Self { events, threshold, firsts, lasts }
    }

    /// Puts the events in the first `merged.len()` rounds, each of which counts as the one that `merged`
    /// names. Unless `in_order`, those of one instant take equal parts of the places that they share.
    fn place(&self, merged: &[usize], in_order: bool, placed: &mut Vec<Placed>) {
        let mut passed = 0;
        for tied in self.events.chunk_by(|a, b| !in_order && a.when == b.when) {
            let (size, end) = (total(tied), passed + total(tied) as u64);
            while let Some(&round) = merged.get((passed / self.threshold) as usize).filter(|_| passed < end) {
                let next = end.min((round as u64 + 1) * self.threshold);
                placed.extend(
                    tied.iter().map(|event| event.in_round(round as f64, (next - passed) as f64 / size)),
                );
                passed = next;
            }
            passed = end;
        }
    }
}

/// Whether the order of the file is that of the mix itself, and so can be trusted where times tie.
fn follows_the_mix(events: &[Event], threshold: u64, has_pool: bool) -> bool {
    let (mut sent, mut received) = (0, 0);
    events.iter().all(|event| {
        *(if event.is_send { &mut sent } else { &mut received }) += u64::from(event.count);
        event.is_send
            || (sent % threshold == 0 && received <= sent && (has_pool || received + threshold > sent))
    })
}

/// Rounds of a mix with a threshold, by counting sends. Without a pool receipts are counted too;
/// with one, they belong to the latest flush.
pub(super) fn by_count(events: &[Event], threshold: u64, has_pool: bool) -> Result<Placement, Misfit> {
    if total(events) as u64 / threshold > MAX_MESSAGES {
        return Err(Misfit {
            line: None,
            problem: "the counts make too many rounds. Check network.mix".into(),
        });
    }
    let in_order = follows_the_mix(events, threshold, has_pool);
    let (sends, receipts) = (Tally::new(side(events, true), threshold), side(events, false));
    let mut placement = Placement { events: Vec::new(), doubtful: Vec::new() };
    let mut merged: Vec<usize> = (0..sends.lasts.len()).collect();
    let lags = if has_pool {
        after_flushes(&sends, &receipts, in_order, &mut placement)?
    } else {
        let receipts = Tally::new(receipts, threshold);
        check_counted(&sends, &receipts)?;
        merged.truncate(receipts.lasts.len());
        // Flushes of one instant cannot be told apart, and their sum is a round too.
        for round in (1..merged.len())
            .rev()
            .filter(|&round| !in_order && sends.lasts[round - 1].when == sends.lasts[round].when)
        {
            merged[round - 1] = merged[round];
        }
        receipts.place(&merged, in_order, &mut placement.events);
        receipts
            .firsts
            .iter()
            .zip(&sends.lasts)
            .map(|(first, flush)| (first.when - flush.when, *first))
            .collect()
    };
    check_lags(&lags, &sends.events)?;
    sends.place(&merged, in_order, &mut placement.events);
    Ok(placement)
}

fn misplaced(receipt: &Event, threshold: u64, how: &str) -> Misfit {
    receipt.misfit(format!("at {threshold} messages a round, this receipt comes {how}. {ADD_ROUNDS}"))
}

fn check_counted(sends: &Tally, receipts: &Tally) -> Result<(), Misfit> {
    for (round, first) in receipts.firsts.iter().enumerate().take(receipts.lasts.len()) {
        if sends.lasts.get(round).is_none_or(|flush| first.when < flush.when) {
            return Err(misplaced(first, sends.threshold, "before its round is full"));
        }
    }
    // After a lost receipt, every round borrows its last receipts from the next flush.
    let mut late_in_a_row = 0;
    for (last, flushes) in receipts.lasts.iter().zip(sends.lasts.windows(2)) {
        if flushes[0].when < flushes[1].when {
            late_in_a_row = if last.when >= flushes[1].when { late_in_a_row + 1 } else { 0 };
        }
        if late_in_a_row > MOST_LATE_ROUNDS {
            return Err(misplaced(
                last,
                sends.threshold,
                "after the next flush, as if earlier ones were lost",
            ));
        }
    }
    Ok(())
}

/// Gives each receipt of a pool to the latest flush. Returns the first of each flush, with its lag.
fn after_flushes(
    sends: &Tally,
    receipts: &[Event],
    in_order: bool,
    placement: &mut Placement,
) -> Result<Vec<(f64, Event)>, Misfit> {
    let flushes = &sends.lasts;
    let tied =
        (1..flushes.len()).filter(|&round| !in_order && flushes[round - 1].when == flushes[round].when);
    placement.doubtful = tied.flat_map(|round| [round - 1, round]).collect();
    placement.doubtful.dedup();
    let share = placement.doubtful.len() as f64 / flushes.len() as f64;
    if share > MOST_TIED {
        let problem = format!(
            "the clock is too coarse for this pool: {} of its flushes share their time with another. Give finer \
             times, or add a round column",
            percent(share)
        );
        return Err(flushes[placement.doubtful[0]].misfit(problem));
    }
    let (mut lags, mut latest, mut early_in_a_row) = (Vec::new(), 0, 0);
    for receipt in receipts {
        let line = if in_order { receipt.line } else { u32::MAX };
        let passed = flushes.partition_point(|flush| (flush.when, flush.line) <= (receipt.when, line));
        let round =
            passed.checked_sub(1).ok_or_else(|| misplaced(receipt, sends.threshold, "before any flush"))?;
        if std::mem::replace(&mut latest, passed) < passed {
            let lag = receipt.when - flushes[round].when;
            lags.push((lag, *receipt));
            let is_early = flushes.get(passed).is_some_and(|next| next.when - receipt.when < lag);
            early_in_a_row = if is_early { early_in_a_row + 1 } else { 0 };
            if early_in_a_row > MOST_LATE_ROUNDS {
                let how =
                    "just before a flush, as many before it do, as if a send were missing or doubled earlier";
                return Err(misplaced(receipt, sends.threshold, how));
            }
        }
        placement.events.push(receipt.in_round(round as f64, 1.0));
    }
    Ok(lags)
}

/// A send that is missing or doubled moves every later flush by one send, so the time from a flush to
/// its first receipt changes for good.
fn check_lags(lags: &[(f64, Event)], sends: &[Event]) -> Result<(), Misfit> {
    let fifths = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        [1, 2, 4].map(|fifth| values.get(values.len() * fifth / 5).copied().unwrap_or_default())
    };
    let [_, gap, _] = fifths(sends.windows(2).map(|pair| pair[1].when - pair[0].when).collect());
    let windows = lags.chunks_exact(LEAST_WINDOW.max(lags.len() / MOST_WINDOWS));
    let mut windows = windows.map(|window| (fifths(window.iter().map(|lag| lag.0).collect()), window));
    let Some((mut reference, _)) = windows.next() else { return Ok(()) };
    // A fault within the first window shows against the very first flushes.
    let start @ [least, _, most] = fifths(lags[..FIRST_FLUSHES].iter().map(|lag| lag.0).collect());
    let is_apart = |lag: &(f64, Event)| {
        if most < reference[0] { lag.0 < reference[0] } else { least > reference[2] && lag.0 > reference[2] }
    };
    if lags[..FIRST_FLUSHES].iter().all(is_apart) {
        reference = start;
    }
    let [low, usual, high] = reference;
    let has_moved =
        |[from, middle, to]: [f64; 3]| (from > high || to < low) && (middle - usual).abs() > gap / 2.0;
    windows.find(|&(fifths, _)| has_moved(fifths)).map_or(Ok(()), |([_, lag, _], window)| {
        let (_, receipt) = window.iter().find(|(lag, _)| !(low..=high).contains(lag)).unwrap_or(&window[0]);
        Err(receipt.misfit(format!(
            "from about here, receipts come {} after the send that fills their round, and no longer {}, as if a row \
             were missing or doubled. Mend the file, cut it short, or add a round column",
            time(lag),
            time(usual)
        )))
    })
}
