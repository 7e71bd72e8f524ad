//! The balance of each mix: its departures, less those that its arrivals should have given by then.
//!
//! In a closed trace that stays near 0. Packets held at the start lift it once. Loss makes it fall steadily,
//! new dummies make it rise, and missing rows make it wander.

use std::ops::Range;

use libm::log;

use super::Fit;
use crate::trace::Round;
use crate::trace::delay::Delay;
use crate::trace::flushes::{Batch, Counting, Flush, Rules};
use crate::trace::weights::Release;

/// The most times at which a balance is taken, and the stretches that they are averaged over.
const POINTS: usize = 512;
const STRETCHES: usize = 16;

/// The balance at one time, or its mean over a stretch.
#[derive(Clone, Copy, Default)]
struct Point {
    time: f64,
    /// The departures that the arrivals so far should have given.
    expected: f64,
    balance: f64,
    /// The variance of the balance in a closed trace.
    noise: f64,
}

/// What one mix says of loss, missing rows and dummies.
#[derive(Clone, Copy, Default)]
pub(super) struct Balance {
    /// The packets and the time that the rest are about.
    pub packets: f64,
    pub time: f64,
    /// The departures beyond the arrivals, and the variance of that in a closed trace.
    pub surplus: f64,
    pub noise: f64,
    /// The sum of squared steps of the balance about its trend, what a closed trace gives of that, what one
    /// stray packet in each gives, and the number of steps.
    pub wander: f64,
    pub calm: f64,
    pub exposure: f64,
    pub steps: f64,
    /// The packets that must have left unseen, and those that must have come so, after the start.
    pub vanished: f64,
    pub appeared: f64,
}

/// What one mix says of the start.
#[derive(Clone, Copy, Default)]
pub(super) struct Start {
    /// The log-likelihood of a running start over an empty one.
    pub evidence: f64,
    /// The early departures that no arrival can explain.
    pub unexplained: f64,
}

/// The log-likelihood of an early `surplus` if `held` more packets leave, over that if none do.
pub(super) fn weigh_start(surplus: f64, noise: f64, held: f64) -> f64 {
    // The number held is Poisson, and the rate that it follows from is estimated too.
    let (empty, running) = (noise + 0.25, noise + 0.25 + held + (0.15 * held).powi(2));
    (surplus.max(0.0).powi(2) / empty - (held - surplus).max(0.0).powi(2) / running + log(empty / running))
        / 2.0
}

impl Fit<'_> {
    /// When the arrivals of a mix begin to be seen.
    fn begins(&self, whole: &Round) -> f64 {
        let lag = |&link: &u32| self.trace.arrival(link) - self.trace.sent[link as usize];
        self.parameters.window.start + whole.arrivals.first().map_or(0.0, lag)
    }

    fn end(&self) -> f64 {
        self.parameters.window.end.min(self.trace.sent[self.trace.sent.len() - 1] + self.span())
    }

    fn point(&self, whole: &Round, delay: &Delay, time: f64) -> Point {
        let arrived = whole.arrivals.partition_point(|&link| self.trace.arrival(link) <= time);
        let ages = whole.arrivals[..arrived].iter().rev().map(|&link| time - self.trace.arrival(link));
        let held = ages.take_while(|&age| age < delay.reach).map(|age| delay.survival(age));
        let (held, noise) =
            held.fold((0.0, 0.0), |(held, noise), stays| (held + stays, noise + stays * (1.0 - stays)));
        let left = whole.departures.partition_point(|&link| self.trace.sent[link as usize] <= time);
        let expected = arrived as f64 - held;
        Point { time, expected, balance: left as f64 - expected, noise }
    }

    /// How many of the packets from before the capture leave by `time`.
    fn earlier(&self, whole: &Round, delay: &Delay, time: f64) -> f64 {
        let (begins, start) = (self.begins(whole), self.parameters.window.start);
        let step = (time - begins).clamp(0.0, delay.reach) / 64.0;
        let stay: f64 = (0..64).map(|cell| step * delay.survival((f64::from(cell) + 0.5) * step)).sum();
        self.parameters.early_rate(self.trace, whole, delay.mean()) * (time.min(begins) - start + stay)
    }

    /// Matches each departure sent `within` a time to the oldest arrival in reach, which matches as many as can
    /// be. Returns the arrivals left over and the departures.
    fn unmatched(&self, whole: &Round, delay: &Delay, within: Range<f64>) -> (f64, f64) {
        let (mut oldest, mut matched, mut departures) = (0, 0, 0);
        let reach = delay.reach + self.parameters.timing.tick;
        let sent = whole.departures.iter().map(|&link| self.trace.sent[link as usize]).zip(&whole.arrived);
        for (time, &arrived) in
            sent.skip_while(|next| next.0 < within.start).take_while(|next| next.0 < within.end)
        {
            let held = whole.arrivals[oldest..arrived as usize].iter();
            oldest += held.take_while(|&&link| time - self.trace.arrival(link) > reach).count();
            let matches = usize::from(oldest < arrived as usize);
            (oldest, matched, departures) = (oldest + matches, matched + matches, departures + 1);
        }
        let end = self.end();
        oldest +=
            whole.arrivals[oldest..].iter().filter(|&&link| end - self.trace.arrival(link) > reach).count();
        ((oldest - matched) as f64, (departures - matched) as f64)
    }

    /// The mix makes `made` dummies a second. Besides, it has a surplus of `drift` for each packet, with a
    /// variance of `wander`.
    pub(super) fn start(&self, whole: &Round, made: f64, drift: f64, wander: f64) -> Start {
        match *self.release(whole) {
            Release::Delay(ref delay) => {
                let point =
                    self.point(whole, delay, (self.begins(whole) + 2.5 * delay.mean()).min(self.end()));
                let held = self.earlier(whole, delay, point.time) * (1.0 + drift.min(0.0));
                let made = made * (point.time - self.parameters.window.start);
                let (surplus, noise) = (
                    point.balance - made - drift * point.expected,
                    point.noise + made + wander * (point.expected + held),
                );
                Start {
                    evidence: weigh_start(surplus, noise, held),
                    unexplained: self
                        .unmatched(whole, delay, f64::MIN..self.begins(whole) + 4.0 * delay.mean())
                        .1,
                }
            }
            Release::Timed(period) => {
                let first = self.trace.ticks(whole, period).into_iter().next();
                let short =
                    first.map_or(0, |flush| flush.len().saturating_sub(whole.arrived[0] as usize)) as f64;
                Start { evidence: 0.0, unexplained: short }
            }
            Release::Threshold(size) | Release::Pool(size, _) => {
                let counting = self.counting(whole, true);
                let Some(first) = counting.batches.first() else { return Start::default() };
                let unexplained = (f64::from(size) - first.kept.iter().sum::<f64>()).floor().max(0.0);
                let unexplained = unexplained.min(f64::from(size.saturating_sub(whole.arrived[0])));
                // A running mix has counted nothing yet only one time in `size`.
                let counted = if whole.arrived[0] < size { 0.0 } else { -log(f64::from(size)) / 2.0 };
                Start { evidence: counted + self.pool_start(whole, &counting), unexplained }
            }
        }
    }

    /// What a threshold or pool mix counted, by the parameters so far.
    pub(super) fn counting(&self, whole: &Round, running: bool) -> Counting {
        let (threshold, leave) = match *self.release(whole) {
            Release::Pool(threshold, leave) => (threshold, Some(leave)),
            Release::Threshold(threshold) => (threshold, None),
            Release::Delay(_) | Release::Timed(_) => (1, None),
        };
        let (loss, missed) =
            (self.parameters.loss[whole.mix as usize].max(1e-3), self.parameters.missed.max(1e-4));
        Counting::new(
            self.trace,
            whole,
            Rules { threshold, leave, loss, missed, running, timing: self.parameters.timing },
        )
    }

    /// The balance from an empty start, or with `running` from when the packets held at first are gone.
    pub(super) fn balance(&self, whole: &Round, running: bool) -> Balance {
        // For each flush, the arrivals seen, the packets counted, and the departures missing.
        let flushes: Vec<(f64, f64, f64)> = match *self.release(whole) {
            Release::Delay(ref delay) => return self.delay_balance(whole, delay, running),
            Release::Timed(period) => {
                let before = |flush: &Flush| {
                    let tick =
                        self.trace.sent[whole.departures[flush.start] as usize] - self.trace.rounding();
                    whole.arrivals.partition_point(|&link| self.trace.arrival(link) < tick) as f64
                };
                let mut taken = 0.0;
                let sizes = |flush| {
                    (before(&flush) - std::mem::replace(&mut taken, before(&flush)), flush.len() as f64, 0.0)
                };
                self.trace.ticks(whole, period).into_iter().map(sizes).collect()
            }
            Release::Threshold(size) | Release::Pool(size, _) => {
                let (counting, is_pool) =
                    (self.counting(whole, running), matches!(self.release(whole), Release::Pool(..)));
                let sizes = |(flush, batch): (&Flush, &Batch)| {
                    let short = if is_pool { 0.0 } else { f64::from(size) - flush.len() as f64 };
                    (batch.arrivals, f64::from(size) * batch.flushes, short)
                };
                counting.flushes.iter().zip(&counting.batches).map(sizes).collect()
            }
        };
        let mut balance = Balance { time: self.span(), ..Balance::default() };
        for &(arrivals, counted, short) in flushes.iter().skip(usize::from(running)) {
            balance.packets += arrivals;
            balance.surplus += counted - short - arrivals;
            balance.vanished += (arrivals - counted).max(0.0).round();
            balance.appeared += (counted - arrivals).max(0.0).round().max(short.abs());
        }
        if let Release::Pool(..) = self.release(whole) {
            // Its missing departures do not show, but are about as many as its missing arrivals.
            balance.appeared = balance.appeared.max(balance.surplus.round());
            balance.surplus -= balance.appeared;
        }
        Balance { noise: 1.0, ..balance }
    }

    fn delay_balance(&self, whole: &Round, delay: &Delay, running: bool) -> Balance {
        let (begins, end) = (self.begins(whole), self.end());
        let first = (begins + 4.0 * delay.mean()).min((begins + end) / 2.0);
        let count = (((end - first) / (2.0 * delay.mean())) as usize).clamp(1, POINTS - 1) + 1;
        let (size, held) =
            (count.div_ceil(STRETCHES), if running { self.earlier(whole, delay, end) } else { 0.0 });
        let point = |place: usize| {
            let mut point = self.point(
                whole,
                delay,
                end - (end - first) * (count - 1 - place) as f64 / (count - 1) as f64,
            );
            if running && point.time < begins + delay.reach {
                let rest = held - self.earlier(whole, delay, point.time);
                (point.balance, point.noise) =
                    (point.balance + rest, point.noise + rest + (0.15 * rest).powi(2));
            }
            point
        };
        let points: Vec<Point> = (0..count).map(point).collect();
        let mean = |points: &[Point]| {
            let mean = |of: fn(&Point) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
            // Neighbouring points are a little alike.
            let noise = 1.4 * mean(|point| point.noise) / points.len() as f64;
            Point {
                time: mean(|point| point.time),
                expected: mean(|point| point.expected),
                balance: mean(|point| point.balance),
                noise,
            }
        };
        let origin = (!running).then_some(Point { time: self.parameters.window.start, ..Point::default() });
        let stretches: Vec<Point> = origin.into_iter().chain(points.chunks(size).map(mean)).collect();
        let (first, last) = (stretches[0], stretches[stretches.len() - 1]);
        let (packets, surplus) = (last.expected - first.expected, last.balance - first.balance);
        let (vanished, appeared) = self.unmatched(whole, delay, f64::MIN..f64::MAX);
        let appeared =
            if running { self.unmatched(whole, delay, begins + delay.reach..f64::MAX).1 } else { appeared };
        let (time, noise) = (last.time - first.time, first.noise + last.noise + 0.25);
        let mut balance = Balance { packets, time, surplus, noise, vanished, appeared, ..Balance::default() };
        // The means of a random walk over adjacent stretches differ by less than its ends do.
        let smoothing = (2.0 + 1.0 / (size * size) as f64) / 3.0;
        for pair in stretches.windows(2).filter(|_| stretches.len() > 3) {
            let (passed, rise) = (pair[1].expected - pair[0].expected, pair[1].balance - pair[0].balance);
            balance.wander += (rise - surplus * passed / packets.max(1.0)).powi(2);
            balance.calm += pair[0].noise + pair[1].noise;
            balance.exposure += smoothing * passed;
            balance.steps += 1.0;
        }
        balance
    }
}
