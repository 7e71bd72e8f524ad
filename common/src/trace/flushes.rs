//! The flushes of a mix in an open trace, and the arrivals that each one counted.
//!
//! A mix flushes when it has kept `threshold` arrivals since it last did. A lost packet does not count and
//! an unseen one does, so the arrival that set each flush off is hidden. It is among the few that came just
//! before, and the numbers of arrivals between such *triggers* are independent, which makes a Markov chain.

use std::ops::Range;

use libm::{exp, lgamma, log, log1p};
use rustc_hash::FxHashMap;

use super::weights::Timing;
use super::{LinkId, Round, Trace};

/// The positions of a flush's departures in its round.
pub(super) type Flush = Range<usize>;

/// The weight of each step away from what can happen, so that one such event does not void all others.
const IMPOSSIBLE: f64 = 1e-14;

/// How many arrivals too early the trigger of a late flush may be.
const EARLY: usize = 4;

/// The logarithm of the probability of `hits` in `trials`.
pub(super) fn binomial(trials: usize, hits: usize, chance: f64) -> f64 {
    let (hits, misses) = (hits as f64, (trials - hits) as f64);
    let ways = lgamma(hits + misses + 1.0) - lgamma(hits + 1.0) - lgamma(misses + 1.0);
    ways + if hits > 0.0 { hits * log(chance) } else { 0.0 } + misses * log1p(-chance)
}

impl Trace {
    /// The flushes of a timed mix.
    pub(super) fn ticks(&self, whole: &Round, period: f64) -> Vec<Flush> {
        let sent = |link: &LinkId| self.sent[*link as usize];
        let (mut flushes, mut start) = (Vec::new(), 0);
        while let Some(first) = whole.departures.get(start) {
            let later = &whole.departures[start + 1..];
            let end = start + 1 + later.partition_point(|link| sent(link) - sent(first) < period / 2.0);
            flushes.push(start..end);
            start = end;
        }
        flushes
    }

    /// The runs of departures between pauses, for a mix that flushes after every `threshold` arrivals.
    pub(super) fn bursts(&self, whole: &Round, threshold: u32, tick: f64) -> Vec<Flush> {
        let gap = |pair: &[LinkId]| self.sent[pair[1] as usize] - self.sent[pair[0] as usize];
        let gaps: Vec<f64> = whole.departures.windows(2).map(gap).collect();
        // One gap in `threshold` is a pause. A pause is far longer than the usual other gap.
        let mut sorted = gaps.clone();
        let place = (gaps.len() - gaps.len().div_ceil(threshold as usize)) / 2;
        let usual =
            if gaps.is_empty() { 0.0 } else { *sorted.select_nth_unstable_by(place, f64::total_cmp).1 };
        let interval = gaps.iter().sum::<f64>() * f64::from(threshold) / whole.arrivals.len().max(1) as f64;
        let pause = if threshold > 1 {
            (20.0 * usual + 1.5 * tick).clamp(interval / 1000.0, interval / 8.0)
        } else {
            0.0
        };
        let ends = (1..).zip(&gaps).filter(|(_, gap)| **gap > pause).map(|(end, _)| end);
        let mut start = 0;
        let bursts = ends.chain([whole.departures.len()]).map(|end| std::mem::replace(&mut start, end)..end);
        bursts.filter(|burst| !burst.is_empty()).collect()
    }

    /// The flushes of a threshold mix. Several may share a burst.
    pub(super) fn batches(&self, whole: &Round, threshold: u32, tick: f64) -> Vec<Flush> {
        let split = |burst: Flush| {
            let count = ((burst.len() as f64 / f64::from(threshold)).round() as usize).max(1);
            let edge = move |part: usize| burst.start + part * (burst.end - burst.start) / count;
            (0..count).map(move |part| edge(part)..edge(part + 1))
        };
        self.bursts(whole, threshold, tick).into_iter().flat_map(split).collect()
    }

    /// The arrivals that came just before `flush`, within `slack`.
    pub(super) fn triggers(&self, whole: &Round, flush: &Flush, slack: f64) -> Range<usize> {
        let (end, sent) =
            (whole.arrived[flush.start] as usize, self.sent[whole.departures[flush.start] as usize]);
        whole.arrivals[..end].partition_point(|&link| self.arrival(link) < sent - slack)..end
    }
}

/// The arrivals that a mix counted towards one flush.
#[derive(Clone, Default)]
pub(super) struct Batch {
    /// The position of the first arrival that may be among them.
    pub first: usize,
    /// From there on, the probability that each is.
    pub kept: Vec<f64>,
    /// The mean number of arrivals seen, lost ones included.
    pub arrivals: f64,
    /// The flushes that they set off: in a pool, some send nothing.
    pub flushes: f64,
}

/// How a mix counts, and how well it is seen.
pub(super) struct Rules {
    pub threshold: u32,
    /// That of a pool.
    pub leave: Option<f64>,
    pub loss: f64,
    pub missed: f64,
    pub running: bool,
    pub timing: Timing,
}

/// The posterior of what a mix counted.
pub(super) struct Counting {
    pub flushes: Vec<Flush>,
    /// By flush.
    pub batches: Vec<Batch>,
    /// What it kept after the last flush.
    pub rest: Batch,
}

/// Some number of arrivals from one trigger to the next.
#[derive(Clone, Copy)]
struct Interval {
    weight: f64,
    /// The chance that each but the trigger was kept, and that the trigger was.
    kept: f64,
    trigger: f64,
    flushes: f64,
}

/// Which interval it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// From the start of a capture of running mixes.
    Opening,
    Middle,
    /// To the end of the capture.
    Closing,
}

struct Counter {
    threshold: usize,
    loss: f64,
    missed: f64,
    /// The chance that a flush sends nothing.
    silent: f64,
    known: FxHashMap<(Place, usize), Interval>,
}

impl Counter {
    fn interval(&mut self, place: Place, arrivals: usize) -> Interval {
        if let Some(&interval) = self.known.get(&(place, arrivals)) {
            return interval;
        }
        let interval = match place {
            Place::Middle => self.between(arrivals),
            Place::Opening if arrivals == 0 => {
                Interval { weight: 1.0, kept: 0.0, trigger: 0.0, flushes: 1.0 }
            }
            Place::Opening => self.partial(arrivals - 1),
            Place::Closing => {
                let interval = self.partial(arrivals);
                Interval { trigger: interval.kept, ..interval }
            }
        };
        *self.known.entry((place, arrivals)).or_insert(interval)
    }

    /// Arrivals of which exactly the threshold were counted, or in a pool a multiple of it.
    fn between(&self, arrivals: usize) -> Interval {
        let likeliest = (arrivals as f64 * (1.0 - self.loss) / self.threshold as f64).round() as usize;
        let flushes = if self.silent > 0.0 { likeliest.max(1) } else { 1 };
        let needed = flushes * self.threshold;
        let (chance, kept) = if arrivals >= needed {
            let lost = arrivals - needed;
            (binomial(arrivals - 1, lost, self.loss), 1.0 - lost as f64 / (arrivals - 1).max(1) as f64)
        } else {
            (binomial(needed, needed - arrivals, self.missed), 1.0)
        };
        let floor = IMPOSSIBLE / (1 + arrivals.abs_diff(needed).pow(2)) as f64;
        let weight = exp(chance) * libm::pow(self.silent.max(1e-6), (flushes - 1).min(20) as f64);
        Interval { weight: weight.max(floor), kept, trigger: 1.0, flushes: flushes as f64 }
    }

    /// Arrivals of which too few were kept for a flush, unless that sent nothing.
    fn partial(&self, arrivals: usize) -> Interval {
        let (mut weight, mut sum) = (0.0, 0.0);
        for kept in 0..=arrivals {
            let silent = libm::pow(self.silent, (kept / self.threshold).min(20) as f64);
            let chance = silent * exp(binomial(arrivals, arrivals - kept, self.loss));
            (weight, sum) = (weight + chance, sum + chance * kept as f64);
        }
        let kept = if weight > 0.0 { sum / weight / arrivals.max(1) as f64 } else { 1.0 };
        let flushes = 1.0 + (kept * arrivals as f64 / self.threshold as f64).floor();
        Interval { weight: weight.max(IMPOSSIBLE), kept, trigger: 1.0, flushes }
    }
}

/// The numbers of arrivals up to a trigger, each with a weight.
type Ends = Vec<(usize, f64)>;

impl Counting {
    pub(super) fn new(trace: &Trace, whole: &Round, rules: Rules) -> Self {
        let Rules { threshold, leave, loss, missed, running, timing } = rules;
        let flushes = match leave {
            Some(_) => trace.bursts(whole, threshold, timing.tick),
            None => trace.batches(whole, threshold, timing.tick),
        };
        // The pool is as empty as it can be if it holds only the new arrivals.
        let silent = leave.map_or(0.0, |leave| libm::pow(1.0 - leave, threshold.into()).max(1e-6));
        let known = FxHashMap::default();
        let mut counter = Counter { threshold: threshold as usize, loss, missed, silent, known };
        let place = |flush: usize| match flush {
            _ if flush == flushes.len() => Place::Closing,
            0 if running => Place::Opening,
            _ => Place::Middle,
        };
        let allowed = |flush: &Flush| -> Ends {
            let triggers = trace.triggers(whole, flush, timing.slack);
            let odd = (timing.late + missed).max(IMPOSSIBLE);
            let ends = triggers.start.saturating_sub(EARLY)..=triggers.end;
            ends.map(|end| (end, if end > triggers.start { 1.0 } else { odd })).collect()
        };
        let mut allowed: Vec<Ends> = flushes.iter().map(allowed).collect();
        allowed.push(vec![(whole.arrivals.len(), 1.0)]);

        let mut filtered: Vec<Ends> = vec![vec![(0, 1.0)]];
        for (flush, allowed) in allowed.iter().enumerate() {
            filtered.push(counter.advance(place(flush), &filtered[flush], allowed));
        }
        let mut batches = vec![Batch::default(); allowed.len()];
        let mut smoothed = filtered.pop().unwrap_or_default();
        for (flush, starts) in filtered.iter().enumerate().rev() {
            (batches[flush], smoothed) = counter.retreat(place(flush), starts, &smoothed);
        }
        Self { rest: batches.pop().unwrap_or_default(), flushes, batches }
    }
}

impl Counter {
    /// The probabilities of one trigger given the past, from those of the one before.
    fn advance(&mut self, place: Place, starts: &Ends, allowed: &Ends) -> Ends {
        let mut ends = allowed.clone();
        for (end, weight) in &mut ends {
            let earlier = starts.iter().filter(|start| start.0 <= *end);
            *weight *= earlier
                .map(|&(start, chance)| chance * self.interval(place, *end - start).weight)
                .sum::<f64>();
        }
        let total: f64 = ends.iter().map(|end| end.1).sum();
        ends.iter_mut().for_each(|end| end.1 /= total);
        ends.retain(|end| end.1 > 1e-13);
        ends
    }

    /// The batch between two triggers, and the posterior of the first from that of the second.
    fn retreat(&mut self, place: Place, starts: &Ends, ends: &Ends) -> (Batch, Ends) {
        let (first, last) = (starts[0].0, ends[ends.len() - 1].0);
        let mut batch = Batch { first, kept: vec![0.0; last.saturating_sub(first) + 1], ..Batch::default() };
        let mut smoothed: Ends = starts.iter().map(|start| (start.0, 0.0)).collect();
        for &(end, posterior) in ends {
            let earlier = starts.iter().take_while(|start| start.0 <= end);
            let intervals: Vec<_> =
                earlier.map(|&(start, chance)| (start, chance, self.interval(place, end - start))).collect();
            let total: f64 = intervals.iter().map(|(_, chance, interval)| chance * interval.weight).sum();
            for ((start, chance, interval), smoothed) in intervals.into_iter().zip(&mut smoothed) {
                let both = posterior * chance * interval.weight / total;
                smoothed.1 += both;
                batch.arrivals += both * (end - start) as f64;
                batch.flushes += both * interval.flushes;
                // These are differences, summed below.
                if end > start {
                    batch.kept[start - first] += both * interval.kept;
                    batch.kept[end - 1 - first] += both * (interval.trigger - interval.kept);
                    batch.kept[end - first] -= both * interval.trigger;
                }
            }
        }
        batch.kept.pop();
        batch.kept.iter_mut().fold(0.0, |sum, kept| {
            let sum = sum + *kept;
            *kept = if sum < 1e-10 { 0.0 } else { sum };
            sum
        });
        (batch, smoothed)
    }
}
