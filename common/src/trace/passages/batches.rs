//! Mixes that flush: who is in which flush is a matter of counting.

use libm::{exp, log1p};

use super::held::{self, Hazard};
use super::mix::{Detail, Matched, Matching};
use crate::trace::flushes::{Counting, Flush, Rules, binomial};

/// The part of a period by which a timed mix may be late.
const LATE: f64 = 0.01;

/// The error of taking losses in a pool, and the packets that it held at first, as independent. It is in
/// total variation, for a pool that holds one packet, and falls with the number held.
const POOL_ERROR: f64 = 0.5;

impl Matched {
    fn of_batches(matching: &Matching<'_>) -> Self {
        let (arrivals, departures) = (matching.skipped.len(), matching.fresh.len());
        let (fresh, leaves) = (vec![1.0; departures], vec![1.0; departures]);
        Self { skipped: vec![1.0; arrivals], fresh, leaves, ..Self::default() }
    }

    /// Lets arrivals take part in a flush, each with its probability.
    fn flush(&mut self, flush: &Flush, members: impl Iterator<Item = (usize, f64)>) {
        let mut seen = 0.0;
        for (arrival, chance) in members.filter(|member| member.1 > 0.0) {
            self.joins.push((arrival as u32, flush.start as u32, chance));
            self.skipped[arrival] -= chance;
            seen += chance;
        }
        for departure in flush.clone() {
            self.leaves[departure] = 1.0 / (flush.end - departure) as f64;
            self.fresh[departure] = 1.0 - seen / flush.len() as f64;
        }
    }
}

fn counting(matching: &Matching<'_>, threshold: u32, leave: Option<f64>) -> Counting {
    let Matching { trace, weights, round, .. } = *matching;
    let (rates, running, timing) = (weights.mixes[round.mix as usize], weights.running, weights.timing);
    // A packet whose departure is missed was counted all the same.
    let loss = (rates.loss - rates.missed) / (1.0 - rates.missed);
    Counting::new(
        trace,
        round,
        Rules { threshold, leave, loss: loss.max(rates.missed), missed: rates.missed, running, timing },
    )
}

pub(super) fn threshold(matching: &Matching<'_>, threshold: u32) -> Matched {
    let counting = counting(matching, threshold, None);
    let mut matched = Matched::of_batches(matching);
    for (flush, batch) in counting.flushes.iter().zip(&counting.batches) {
        // The rows of the departures that are missing could be those of any packets.
        let shown = (flush.len() as f64 / batch.kept.iter().sum::<f64>()).min(1.0);
        matched.flush(flush, (batch.first..).zip(batch.kept.iter().map(|kept| kept * shown)));
    }
    let rest = &counting.rest;
    (rest.first..).zip(&rest.kept).for_each(|(arrival, kept)| matched.skipped[arrival] -= kept);
    matched.joins.sort_by_key(|join| join.0);
    matched
}

pub(super) fn pool(matching: &mut Matching<'_>, threshold: u32, leave: f64, detail: Detail) -> Matched {
    let Matching { weights, round, .. } = *matching;
    let counting = counting(matching, threshold, Some(leave));
    let (size, leave) = (f64::from(threshold), leave.min(1.0 - 1e-9));
    let per_flush = -log1p(-leave);
    let mut kept = vec![0.0; round.arrivals.len()];
    for batch in counting.batches.iter().chain([&counting.rest]) {
        (batch.first..).zip(&batch.kept).for_each(|(arrival, chance)| kept[arrival] += chance);
    }
    let odds = |kept: &f64| if *kept > 1.0 - 1e-9 { 0.0 } else { (1.0 - kept) / kept.max(1e-9) };
    matching.skipped = kept.iter().map(odds).collect();

    // A steady pool holds threshold / leave before a flush.
    let first = counting.batches.first().map_or(0.0, |batch| batch.kept.iter().sum::<f64>().min(size));
    let earlier = if weights.running { size / leave - first } else { 0.0 };
    let missed = weights.mixes[round.mix as usize].missed * size;
    let (mut by_departure, mut by_arrival, mut met) = (Vec::new(), Vec::new(), 0.0);
    for (flush, batch) in counting.flushes.iter().zip(&counting.batches) {
        // Flushes that sent nothing are spread evenly among the arrivals.
        let (arrived, silent) = (round.arrived[flush.start] as usize, per_flush * (batch.flushes - 1.0));
        let (count, before) = (arrived.saturating_sub(by_arrival.len()), met);
        by_arrival.extend((0..count).map(|place| before + silent * (place as f64 + 0.5) / count as f64));
        matching.fresh[flush.clone()].fill(earlier * leave * exp(-met - silent) + missed);
        met += silent + per_flush;
        by_departure.resize(flush.end, met);
    }
    by_arrival.resize(round.arrivals.len(), met);
    let hazard = Hazard {
        by_arrival: |arrival: usize| by_arrival[arrival],
        by_departure: |departure: usize| by_departure[departure],
        by_end: met,
        leaving: leave / (1.0 - leave),
    };
    let mut matched = held::solve(matching, &hazard, detail);
    matched.worsen(|_| POOL_ERROR * leave / size);
    matched
}

pub(super) fn timed(matching: &Matching<'_>, period: f64) -> Matched {
    let Matching { trace, weights, round, .. } = *matching;
    let rates = weights.mixes[round.mix as usize];
    let before = |time: f64| round.arrivals.partition_point(|&link| trace.arrival(link) < time);
    let mut matched = Matched::of_batches(matching);
    let (mut taken, mut tick) = (0, 0.0);
    for flush in trace.ticks(round, period) {
        tick = matching.sent(flush.start);
        // What arrives on the tick waits, unless the flush shows otherwise.
        let (sure, possible) = (before(tick).max(taken), round.arrived[flush.start] as usize);
        let first = before(tick - period * (1.0 + LATE)).clamp(taken, sure);
        let unseen = if weights.running { (rates.begins - (tick - period)).max(0.0) } else { 0.0 };
        let end = if unseen > 0.0 { sure } else { (first + flush.len()).min(possible).max(sure) };
        let expected = rates.users * (1.0 - rates.loss) * (unseen + rates.missed * period);
        let share = continued(end - first, flush.len(), rates.loss, expected) / (end - first).max(1) as f64;
        matched.flush(&flush, (first..end).map(|arrival| (arrival, share)));
        taken = end;
    }
    // An arrival is lost if a tick passed without it.
    let last_tick = tick + ((weights.end - tick) / period - 1e-9).floor() * period;
    for arrival in before(last_tick - LATE * period).max(taken)..round.arrivals.len() {
        matched.skipped[arrival] = weights.lost(round.mix, matching.arrived(arrival));
    }
    matched
}

/// The mean number of `arrivals` among `departures`, if a Poisson number with mean `unseen` are others.
fn continued(arrivals: usize, departures: usize, loss: f64, unseen: f64) -> f64 {
    let most = arrivals.min(departures);
    if loss == 0.0 || unseen == 0.0 {
        return most as f64;
    }
    let weigh = |kept: usize| {
        let others = (departures - kept) as f64;
        binomial(arrivals, arrivals - kept, loss) + others * libm::log(unseen) - libm::lgamma(others + 1.0)
    };
    let logs: Vec<f64> = (0..=most).map(weigh).collect();
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    let add = |(sum, total), (kept, log): (u32, &f64)| {
        (sum + f64::from(kept) * exp(log - top), total + exp(log - top))
    };
    let (sum, total) = (0..).zip(&logs).fold((0.0, 0.0), add);
    sum / total
}
