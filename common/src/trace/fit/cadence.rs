//! The times and sizes of flushes.

use libm::log;

use super::offsets::Stream;
use super::{Fit, SURE, median};
use crate::trace::flushes::Flush;
use crate::trace::weights::Release;
use crate::trace::{Fault, LinkId, Round};
use crate::wording::{number, time};

/// The flushes that a cadence is read from, and the arrivals on each side that may have set one off.
const SAMPLE: usize = 200;
const NEIGHBOURS: usize = 128;

/// With fewer flushes, a pattern may be chance.
const FEW_FLUSHES: usize = 10;

/// The share of flushes that must keep to a cadence.
const MOST: f64 = 0.9;

/// When a mix flushes, after the arrival that sets it off.
#[derive(Clone, Copy)]
pub(super) struct Cadence {
    earliest: f64,
    width: f64,
    /// Whether that singles out a few arrivals.
    is_sharp: bool,
}

impl Cadence {
    pub(super) fn latest(self) -> f64 {
        self.earliest + self.width
    }
}

/// The commonest of `values`, and its share.
fn mode(values: impl Iterator<Item = usize>) -> Option<(usize, f64)> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    let run = values.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
    (values.len() >= FEW_FLUSHES / 2).then(|| (run[0], run.len() as f64 / values.len() as f64))
}

/// The start of the range of `width` that holds a gap of `needed` flushes, and is nearest to 0 on its late side.
fn covering(gaps: &[(f64, usize)], needed: f64, width: f64) -> Option<f64> {
    let (mut within, mut covered, mut end) = ([0u32; SAMPLE], 0, 0);
    let mut best: Option<(f64, f64)> = None;
    for &(start, flush) in gaps {
        while let Some(&(_, other)) = gaps.get(end).filter(|gap| gap.0 <= start + width) {
            covered += usize::from(within[other] == 0);
            within[other] += 1;
            end += 1;
        }
        let rank = if start < -width { -1e6 * start } else { start.abs() };
        if covered as f64 >= needed && best.is_none_or(|best| rank < best.0) {
            best = Some((rank, start));
        }
        within[flush] -= 1;
        covered -= usize::from(within[flush] == 0);
    }
    best.map(|best| best.1)
}

impl Fit<'_> {
    fn sent(&self, whole: &Round, flush: &Flush) -> f64 {
        self.trace.sent[whole.departures[flush.start] as usize]
    }

    fn bursts(&self, whole: &Round, threshold: u32) -> Vec<Flush> {
        self.trace.bursts(whole, threshold, self.parameters.timing.tick)
    }

    /// Times closer than this may be equal.
    fn blur(&self) -> f64 {
        self.parameters.timing.tick + self.trace.rounding()
    }

    /// The narrowest range of times before a flush that holds an arrival for most flushes.
    pub(super) fn cadence(&self, whole: &Round, threshold: u32) -> Cadence {
        let mut bursts = self.bursts(whole, threshold);
        bursts.truncate(SAMPLE);
        let gap = |flush: &Flush, arrival: usize| {
            self.sent(whole, flush) - self.trace.arrival(whole.arrivals[arrival])
        };
        let nearest = bursts
            .iter()
            .filter_map(|flush| Some(gap(flush, (whole.arrived[flush.start] as usize).checked_sub(1)?)));
        let (longest, blur) = (nearest.fold(0.0, f64::max), self.blur());
        if bursts.len() < FEW_FLUSHES || longest <= blur {
            return Cadence { earliest: 0.0, width: longest + blur, is_sharp: true };
        }
        // Among few flushes, chance fills a wide range.
        let widest = if bursts.len() < 4 * FEW_FLUSHES { 0.1 } else { 0.7 };
        // The first trigger may have been sent before the capture began.
        let found = self.narrowest(whole, &bursts, |_| true, MOST * (bursts.len() - 2) as f64, widest);
        found.unwrap_or(Cadence { earliest: 0.0, width: f64::INFINITY, is_sharp: false })
    }

    /// The same for the flushes that one stream sets off, if enough do.
    fn stream_cadence(&self, whole: &Round, threshold: u32, stream: Stream) -> Option<Cadence> {
        let mut bursts = self.bursts(whole, threshold);
        bursts.truncate(SAMPLE);
        let is_own = |link: LinkId| self.stream_of(link) == Some(stream);
        let share =
            whole.arrivals.iter().filter(|&&link| is_own(link)).count() as f64 / whole.arrivals.len() as f64;
        self.narrowest(whole, &bursts, is_own, (0.5 * share * bursts.len() as f64).max(8.0), 0.03)
    }

    /// The narrowest range that holds a `wanted` arrival for `needed` flushes. It is at most `widest` times
    /// the usual time between arrivals.
    fn narrowest(
        &self,
        whole: &Round,
        bursts: &[Flush],
        wanted: impl Fn(LinkId) -> bool,
        needed: f64,
        widest: f64,
    ) -> Option<Cadence> {
        let mut gaps = Vec::new();
        for (index, flush) in bursts.iter().enumerate() {
            let arrived = whole.arrived[flush.start] as usize;
            let around = &whole.arrivals
                [arrived.saturating_sub(NEIGHBOURS)..whole.arrivals.len().min(arrived + NEIGHBOURS)];
            gaps.extend(
                around
                    .iter()
                    .filter(|&&link| wanted(link))
                    .map(|&link| (self.sent(whole, flush) - self.trace.arrival(link), index)),
            );
        }
        gaps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let arrivals =
            whole.arrivals.chunk_by(|a, b| self.trace.arrival(*a) == self.trace.arrival(*b)).count();
        let cadence = |share: f64| {
            let width = 2.0 * self.blur() + share * self.span() / arrivals as f64;
            // The rest of the flushes are likely to lie just outside.
            covering(&gaps, needed, width).map(|start| Cadence {
                earliest: start - width / 2.0,
                width: 2.0 * width,
                is_sharp: true,
            })
        };
        [0.0, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.7]
            .into_iter()
            .filter(|&share| share <= widest)
            .find_map(cadence)
    }

    /// Refuses a threshold or a period that the flushes do not have. `counts` says whether they add up.
    pub(super) fn check_flushes(&self, counts: bool) -> Result<(), Fault> {
        for whole in &self.wholes {
            let name = self.name(whole);
            let problem = match *self.release(whole) {
Release::Threshold(1) => None,
                Release::Threshold(threshold) => mode(self.bursts(whole, threshold).iter().map(Flush::len))
                    .filter(|&(size, share)| share > 0.8 && (size > threshold as usize || size < threshold as usize && !counts))
                    .map(|(size, _)| format!("{name} sends {size} in a flush, and network.mix.threshold says {threshold}. Give threshold = {size}")),
                Release::Pool(threshold, _) => {
                    let bursts = self.bursts(whole, threshold);
                    let between = bursts.windows(2).map(|pair| (whole.arrived[pair[1].start] - whole.arrived[pair[0].start]) as usize);
                    mode(between).filter(|&(size, share)| share > 0.85 && size != threshold as usize && size > 0 && bursts.len() > 2 * FEW_FLUSHES).map(|(size, _)| {
                        format!("{name} flushes after every {size} arrivals, and network.mix.threshold says {threshold}. Give threshold = {size}")
                    })
                }
                Release::Timed(period) => self.other_period(whole, period).map(|found| {
                    format!("{name} flushes every {}, and network.mix.period says {}. Give period = {}", time(found), time(period), number(found))
                }),
                Release::Delay(_) => None,
            };
            problem.map_or(Ok(()), |problem| Err(Fault::whole(problem)))?;
        }
        Ok(())
    }

    /// The usual time between the flushes of a timed mix, if that does not fit `period`.
    fn other_period(&self, whole: &Round, period: f64) -> Option<f64> {
        let starts = self.trace.ticks(whole, period / 4.0).into_iter().map(|flush| self.sent(whole, &flush));
        let gaps: Vec<f64> = starts.collect::<Vec<_>>().windows(2).map(|pair| pair[1] - pair[0]).collect();
        let off = |gap: &&f64| (*gap / period - (*gap / period).round().max(1.0)).abs() > 0.1;
        let (usual, shortest) = (median(gaps.clone())?, gaps.iter().copied().fold(f64::INFINITY, f64::min));
        // A mix with nothing to send skips a tick, but not every other one for long.
        let skips = shortest > 1.5 * period
            && gaps.iter().filter(|&&gap| gap < 1.1 * shortest).count() as f64 > MOST * gaps.len() as f64;
        let is_busy = whole.departures.len() > 5 * gaps.len();
        (gaps.len() >= FEW_FLUSHES && (2 * gaps.iter().filter(off).count() > gaps.len() || skips && is_busy))
            .then_some(usual)
    }

    /// Whether each flush follows the arrival that counting from an empty start says set it off.
    pub(super) fn flushes_on_time(&self) -> bool {
        self.wholes.iter().all(|whole| {
            let (Release::Threshold(threshold) | Release::Pool(threshold, _)) = *self.release(whole) else {
                return true;
            };
            let (size, cadence) = (threshold as usize, self.cadence(whole, threshold));
            let lateness: Vec<bool> = if let Release::Threshold(_) = self.release(whole) {
                let gap = |start: usize| {
                    self.sent(whole, &(start..start)) - self.trace.arrival(whole.arrivals[start + size - 1])
                };
                (0..whole.departures.len()).step_by(size).map(|start| gap(start) > cadence.latest()).collect()
            } else {
                // What arrives after the trigger is held at the flush only if links take no time.
                let waits = cadence.earliest > self.blur() && !self.mixnet.latency_stated;
                let is_late = |flush: &Flush| {
                    let triggers = self.trace.triggers(whole, flush, cadence.latest());
                    triggers.end / size == triggers.start / size || waits && triggers.len() > 1
                };
                let bursts = self.bursts(whole, threshold);
                if bursts.len() > whole.arrivals.len() / size + FEW_FLUSHES && !cadence.is_sharp {
                    return false;
                }
                bursts.iter().map(is_late).collect()
            };
            !has_run(&lateness, self.wholes.len())
        })
    }

    /// Gives each stream its own lag, if some mix flushes at different times after different streams.
    pub(super) fn align_streams(&mut self) {
        let cadence = |stream: Stream| {
            let whole = &self.wholes[stream.to as usize];
            let (Release::Threshold(size) | Release::Pool(size, _)) = *self.release(whole) else {
                return None;
            };
            Some((stream, self.stream_cadence(whole, size, stream)?))
        };
        let is_blurred = |whole: &Round| match *self.release(whole) {
            Release::Threshold(size) | Release::Pool(size, _) => {
                self.cadence(whole, size).width > 5.0 * self.blur()
            }
            Release::Delay(_) | Release::Timed(_) => false,
        };
        if !self.wholes.iter().any(is_blurred) {
            return;
        }
        let found: Vec<_> = self.streams().into_iter().filter_map(cadence).collect();
        let differ = |[(a, one), (b, other)]: &[(Stream, Cadence); 2]| {
            a.to == b.to && (one.latest() < other.earliest || other.latest() < one.earliest)
        };
        if found.array_windows().any(differ) {
            let lag = |Cadence { earliest, width, .. }| {
                if (-width..=0.0).contains(&earliest) { 0.0 } else { earliest }
            };
            self.delay(found.into_iter().map(|(stream, cadence)| (stream, lag(cadence))).collect());
        }
    }

    /// Takes the time from an arrival to the flush that it sets off, or misses, as the lag of its link.
    pub(super) fn align_flushes(&mut self) {
        let lag = |whole: &Round| match *self.release(whole) {
            Release::Threshold(size) | Release::Pool(size, _) => {
                let Cadence { earliest, width, .. } = self.cadence(whole, size);
                // After a stated latency, it is the mix that takes the time.
                let is_none =
                    (-width..=0.0).contains(&earliest) || earliest > 0.0 && self.mixnet.latency_stated;
                if is_none { 0.0 } else { earliest }
            }
            Release::Timed(period) => self.cut_off(whole, period),
            Release::Delay(_) => 0.0,
        };
        let lags: Vec<f64> = self.wholes.iter().map(lag).collect();
        self.delay_into(&lags);
    }

    /// How long before a tick a packet must arrive to be in its flush, if that is surely not 0.
    fn cut_off(&self, whole: &Round, period: f64) -> f64 {
        let mut flushes = self.trace.ticks(whole, period);
        flushes.truncate(10 * SAMPLE);
        let before = |time: f64| whole.arrivals.partition_point(|&link| self.trace.arrival(link) < time);
        let misfit = |lag: f64| -> usize {
            let taken = |flush: &Flush| {
                before(self.sent(whole, flush) - lag) - before(self.sent(whole, flush) - lag - period)
            };
            // Loss explains a flush that is too small, and only a missing row one that is too large.
            let cost = |flush: &Flush| {
                taken(flush).saturating_sub(flush.len()) + 3 * flush.len().saturating_sub(taken(flush))
            };
            flushes.iter().skip(1).map(cost).sum()
        };
        let (none, mut best, mut step) = (misfit(self.blur()), 0.0, period / 16.0);
        for _ in 0..4 {
            let tries = (0..32).map(|place| {
                best + step * f64::from(if place % 2 == 0 { place / 2 } else { -(place + 1) / 2 })
            });
            best = tries
                .map(|lag| (misfit(lag + self.blur()), lag))
                .min_by_key(|tried| (tried.0, tried.1.abs().to_bits()))
                .map_or(best, |tried| tried.1);
            step /= 16.0;
        }
        let gain = none.saturating_sub(misfit(best + self.blur())) as f64;
        if gain > SURE * (none as f64).sqrt() || gain >= 8.0 && gain == none as f64 {
            best + self.blur()
        } else {
            0.0
        }
    }

    /// Sets how closely flushes follow their triggers in an open trace.
    pub(super) fn time_flushes(&mut self) -> Result<(), Fault> {
        for whole in &self.wholes {
            let (Release::Threshold(size) | Release::Pool(size, _)) = *self.release(whole) else { continue };
            let cadence = self.cadence(whole, size);
            if !cadence.is_sharp {
                return Err(Fault::whole(format!(
                    "the counts of {} do not add up from an empty start, and its flushes do not follow arrivals \
                     closely enough to tell which packets each took. Check the kind of network.mix. If links \
                     differ in latency, give network.latencies",
                    self.name(whole)
                )));
            }
            let is_late = |flush: &&Flush| self.trace.triggers(whole, flush, cadence.latest()).is_empty();
            let bursts = self.bursts(whole, size);
            let late = bursts.iter().filter(is_late).count() as f64 / bursts.len().max(1) as f64;
            let timing = &mut self.parameters.timing;
            (timing.slack, timing.late) = (timing.slack.max(cadence.latest()), timing.late.max(late));
        }
        Ok(())
    }
}

/// Whether flushes are late in a run that chance does not give, in any of so many mixes. After a lost packet
/// every flush is.
fn has_run(lateness: &[bool], mixes: usize) -> bool {
    let runs = lateness.chunk_by(|a, b| a == b).filter(|run| run[0]).count();
    let usual = ((runs as f64 + 0.5) / (lateness.len() as f64 + 1.0)).min(1.0 - MOST);
    let (mut evidence, mut most) = (0.0f64, 0.0f64);
    for &late in lateness {
        evidence = (evidence + if late { log(0.6 / usual) } else { log(0.4 / (1.0 - usual)) }).max(0.0);
        most = most.max(evidence);
    }
    most > 7.0 + log((lateness.len() * mixes).max(1) as f64)
}
