//! Estimating the lag of each link into a mix that delays: its latency, plus how far the mix's clock is ahead.
//!
//! A matched filter on the histogram of each stream gives the likelihood of each lag. Streams then move in
//! groups, the largest first: all, those into a layer, those at one host, and single ones. A group moves
//! only if the trace is sure of it.

use libm::log;

use super::correlogram::{Histogram, bin_width, gathered, tapered};
use super::offsets::Stream;
use super::{Fit, SURE};
use crate::trace::delay::Delay;
use crate::trace::weights::Release;

/// The most bins of one stream, and of all.
const MOST_BINS: usize = 8192;
const ALL_BINS: usize = 1 << 24;

/// The pairs of events to count in all. More add only power.
const WORK: f64 = 3e8;

/// Lags are sought up to this many mean delays either way, or up to a second.
const REACH: f64 = 32.0;

/// Among more hosts, each has enough streams to find its clock alone.
const FEW_HOSTS: usize = 16;

/// The log-likelihood of each lag of a stream, from minus to plus some number of bins.
struct Profile(Vec<f32>);

impl Profile {
    /// Weighs the counts after each lag by the delay, against the level on both sides of them.
    fn new(histogram: &Histogram, origins: f64, delay: &Delay, reach: usize, burstiness: f64) -> Self {
        let sums: Vec<f64> = [0.0]
            .iter()
            .chain(&histogram.counts)
            .scan(0.0, |sum, count| {
                *sum += count;
                Some(*sum)
            })
            .collect();
        let (flank, level) =
            (flank(delay, histogram.step), sums[sums.len() - 1] / histogram.counts.len() as f64);
        // The delay in steps that widen with the lag.
        let mut edges: Vec<usize> = (0..=12).map(|edge| (2 * flank * edge * edge).div_ceil(144)).collect();
        edges.dedup();
        let survival = |bin: usize| delay.survival((bin as f64 - 0.5) * histogram.step);
        let weight = |edges: &[usize]| {
            let signal = origins * (survival(edges[0]) - survival(edges[1])) / (edges[1] - edges[0]) as f64;
            // A third above Poisson's variance allows for the noise of the arrivals themselves.
            log(1.0 + signal / (level + 0.02 * origins / flank as f64 + 1e-9)) / (1.33 * burstiness)
        };
        let weights: Vec<f64> = edges.windows(2).map(weight).collect();
        let score = |lag: usize| {
            let between = |from: usize, to: usize| sums[lag + to] - sums[lag + from];
            let level = (between(0, flank) + between(3 * flank, 4 * flank)) / (2 * flank) as f64;
            let above = |edges: &[usize]| {
                between(flank + edges[0], flank + edges[1]) - level * (edges[1] - edges[0]) as f64
            };
            edges.windows(2).zip(&weights).map(|(edges, weight)| weight * above(edges)).sum::<f64>() as f32
        };
        Self((0..=2 * reach).map(score).collect())
    }
}

/// The bins in two mean delays.
fn flank(delay: &Delay, step: f64) -> usize {
    (2.0 * delay.mean() / step).ceil().clamp(1.0, MOST_BINS as f64) as usize
}

/// Streams that move together, each with the direction in which it does.
type Group = Vec<(usize, i64)>;

/// The best move of a group from `places`, and what it gains.
fn best_move(group: &Group, profiles: &[Profile], places: &[i64]) -> (f64, i64) {
    let reach = profiles[group[0].0].0.len() as i64 / 2;
    let mut totals = vec![0.0f32; 2 * reach as usize + 1];
    for &(stream, sign) in group {
        let scores = &profiles[stream].0;
        let own = scores[(reach + places[stream]) as usize];
        for (total, by) in totals.iter_mut().zip(-reach..) {
            *total += scores
                .get((reach + places[stream] + sign * by) as usize)
                .map_or(f32::NEG_INFINITY, |score| score - own);
        }
    }
    totals
        .into_iter()
        .zip(-reach..)
        .fold((0.0, 0), |best, (total, by)| if f64::from(total) > best.0 { (total.into(), by) } else { best })
}

/// Which streams move together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    All,
    /// Those at one host, or into one layer.
    Host,
    /// Those at two hosts whose clocks may be wrong together, so that neither gains by moving alone.
    Pair,
    Single,
}

/// The lag of each stream, in bins. Each kind of group is tried in turn, its surest first. If it is known
/// that `clocks_differ`, a host need not be sure.
fn climb(kinds: &[(Kind, Vec<Group>)], profiles: &[Profile], clocks_differ: bool) -> Vec<i64> {
    let (mut places, mut hosts, mut singles) =
        (vec![0; profiles.len()], if clocks_differ { 2 } else { 0 }, 0);
    let mut has_moved: Vec<_> = kinds.iter().map(|kind| vec![false; kind.1.len()]).collect();
    // Single streams come last, and move only when the larger groups have come to rest.
    for last in [Kind::All, Kind::Host, Kind::Pair, Kind::Pair, Kind::Single, Kind::Single, Kind::Single] {
        for (&(kind, ref groups), has_moved) in kinds.iter().zip(&mut has_moved) {
            if kind > last || kind == Kind::Pair && hosts < 2 {
                continue;
            }
            let gains = groups.iter().map(|group| best_move(group, profiles, &places).0);
            let mut order: Vec<_> = gains.zip(0..).filter(|group| group.0 > 0.0).collect();
            order.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, group) in order {
                let (gain, by) = best_move(&groups[group], profiles, &places);
                // Once two hosts, or two single streams, have a lag of their own, others are likely to.
                let is_usual = if kind == Kind::Single { singles >= 2 } else { hosts >= 2 };
                let price = if has_moved[group] {
                    0.0
                } else if is_usual {
                    1.0
                } else {
                    SURE * SURE / 2.0
                };
                if gain > price + log(by.abs().max(1) as f64) {
                    hosts += usize::from(kind == Kind::Host && !has_moved[group]);
                    singles += usize::from(groups[group].len() == 1 && !has_moved[group]);
                    groups[group].iter().for_each(|&(stream, sign)| places[stream] += sign * by);
                    has_moved[group] = true;
                }
            }
        }
    }
    places
}

impl Fit<'_> {
    /// Moves arrivals to when they came. Returns the precision of that, or 0 if nothing moved.
    pub(super) fn align(&mut self) -> f64 {
        self.align_flushes();
        let delays = self.wholes.iter().filter_map(|whole| match self.release(whole) {
            Release::Delay(delay) => {
                Some((delay.mean(), whole.arrivals.len() as f64 * delay.mean() / self.span()))
            }
            _ => None,
        });
        let (mean, held) =
            delays.fold((f64::INFINITY, 0.0f64), |(mean, held), mix| (mean.min(mix.0), held.max(mix.1)));
        if !mean.is_finite() || !held.is_finite() {
            return 0.0;
        }
        // A nearly empty mix shows its lags sharply, and needs them so.
        let step = bin_width(mean / (128.0 / held).clamp(16.0, 128.0), self.parameters.timing.tick);
        let reach = (REACH * mean).max(1.0);
        let mut moved = self.search(step, reach, false);
        let mut has_shape = self.has_shape();
        if !has_shape && self.search(bin_width(mean / 2.0, self.parameters.timing.tick), 64.0 * reach, false)
        {
            moved = true;
            self.search(step, reach, false);
            has_shape = self.has_shape();
        }
        // The delays of a whole layer show a small lag sooner than the streams of one host do.
        if !has_shape && self.lags.differ() {
            self.search(step, reach, true);
        }
        if moved { step } else { 0.0 }
    }

    /// Seeks lags of up to `reach` in bins of `step`, and returns whether any moved.
    fn search(&mut self, step: f64, reach: f64, clocks_differ: bool) -> bool {
        let streams = self.streams();
        let bins = (ALL_BINS / streams.len().max(1)).min(MOST_BINS) / 2;
        let reach = ((reach.min(self.span() / 5.0) / step) as usize).min(bins);
        if reach < 8 {
            return false;
        }
        let mut burstiness = 1.0f64;
        self.correlograms().iter().for_each(|layer| burstiness = burstiness.max(layer.burstiness));
        let (mut profiles, mut profiled) = (Vec::new(), Vec::new());
        for streams_in in streams.chunk_by(|a, b| a.to == b.to) {
            let whole = &self.wholes[streams_in[0].to as usize];
            let Release::Delay(delay) = self.release(whole) else { continue };
            let (before, after) =
                ((reach + flank(delay, step)) as i64, (reach + 3 * flank(delay, step)) as i64);
            let (start, end) = (self.trace.sent[0], self.trace.sent[self.trace.sent.len() - 1]);
            let stretch = start + before as f64 * step + 2.0 * delay.mean()..end - after as f64 * step;
            let sent = whole.departures.iter().map(|&link| self.trace.sent[link as usize]);
            let departures = gathered(sent, start..end, step, usize::MAX);
            let pairs = 1.0 + departures.len() as f64 * (before + after) as f64 * step / self.span();
            let most = (WORK / pairs) as usize / streams.len() + 1;
            for &stream in streams_in {
                let own = whole.arrivals.iter().filter(|&&link| self.stream_of(link) == Some(stream));
                let origins =
                    tapered(gathered(own.map(|&link| self.trace.arrival(link)), stretch.clone(), step, most));
                let mut histogram = Histogram::new(step, -before..after);
                histogram.add(&origins, &departures);
                let count = origins.iter().map(|origin| origin.1).sum();
                profiles.push(Profile::new(&histogram, count, delay, reach, burstiness));
                profiled.push(stream);
            }
        }
        let places = climb(&self.groups(&profiled), &profiles, clocks_differ);
        let moves = places.iter().any(|&place| place != 0);
        if moves {
            self.lags.step = step;
            self.delay(profiled.into_iter().zip(places.iter().map(|&place| place as f64 * step)).collect());
        }
        moves
    }

    fn groups(&self, streams: &[Stream]) -> [(Kind, Vec<Group>); 4] {
        let mut hosts = vec![Group::new(); self.wholes.len() + self.releases.len() + 1];
        for (index, stream) in streams.iter().enumerate() {
            if stream.from != Some(stream.to) {
                hosts[stream.to as usize].push((index, 1));
                hosts[stream.from.map_or(self.wholes.len(), |from| from as usize)].push((index, -1));
            }
            hosts[self.wholes.len() + 1 + self.mixnet.layer_of(stream.to)].push((index, 1));
        }
        let clocks = &hosts[..if self.wholes.len() < FEW_HOSTS { self.wholes.len() + 1 } else { 0 }];
        let both = |one: &Group, other: &Group| {
            let is_between =
                |stream: usize| [one, other].iter().all(|host| host.iter().any(|own| own.0 == stream));
            one.iter().chain(other).copied().filter(|own| !is_between(own.0)).collect()
        };
        let pairs = clocks
            .iter()
            .enumerate()
            .flat_map(|(at, one)| clocks[..at].iter().map(move |other| both(one, other)));
        let pairs = pairs.collect();
        let all = vec![(0..streams.len()).map(|index| (index, 1)).collect()];
        let each = (0..streams.len()).map(|index| vec![(index, 1)]).collect();
        [(Kind::All, all), (Kind::Host, hosts), (Kind::Pair, pairs), (Kind::Single, each)].map(
            |(kind, groups): (_, Vec<Group>)| {
                (kind, groups.into_iter().filter(|group| !group.is_empty()).collect())
            },
        )
    }
}
