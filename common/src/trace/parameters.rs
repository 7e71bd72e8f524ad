//! From what is stated or estimated of a capture to the weights of its trace.

use std::ops::Range;

use super::delay::{Delay, Wait};
use super::weights::{MixRates, Release, Timing, Weights};
use super::{Fault, LinkId, Round, Trace};
use crate::Error;
use crate::experiment::{Mix, MixDummies, Traffic, Until};
use crate::network::Mixnet;
use crate::wording::grouped;

/// The most pairs of an arrival and a departure that are weighed one by one. Each takes 24 bytes.
const MOST_PAIRS: usize = 30_000_000;

/// What is stated of a capture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    /// Whether the mixes held packets when it began.
    pub running: Option<bool>,
    /// When it ran, in seconds. By default from its first link to its last.
    pub window: Option<Range<f64>>,
    /// The packets that all senders sent in a second as it began.
    pub rate: Option<f64>,
}

impl Conditions {
    pub(super) fn validate(&self) -> crate::Result<()> {
        if self.window.as_ref().is_some_and(|window| window.is_empty() || !window.start.is_finite()) {
            return Err(Error::setting("traffic.window", "give a start that is before the end"));
        }
        if self.rate.is_some_and(|rate| !(1e-30..=1e30).contains(&rate)) {
            return Err(Error::setting("traffic.rate", "give a positive number of packets a second"));
        }
        Ok(())
    }

    pub(crate) fn of(traffic: &Traffic) -> Self {
        let window = traffic.window.map(|window| window.start.0..window.end.0);
        Self { running: traffic.running, window, rate: traffic.rate }
    }
}

/// All that the weights depend on. The fit starts from what is stated, and changes the rest.
#[derive(Clone)]
pub(super) struct Parameters {
    pub window: Range<f64>,
    pub running: bool,
    pub rate: Option<f64>,
    /// By round of the whole, the chance that the mix loses a packet.
    pub loss: Vec<f64>,
    /// The chance that the capture misses a row.
    pub missed: f64,
    pub dummies: Option<MixDummies>,
    pub jitter: f64,
    /// By layer, the mean delay over the one stated.
    pub scales: Vec<f64>,
    pub timing: Timing,
}

/// Whether the layers are taken as one mix.
pub(super) fn is_merged(mixnet: &Mixnet) -> bool {
    mixnet.edges && mixnet.groups.len() > 1
}

/// The chance of a loss in all that is taken as one mix, from that in each real one.
pub(super) fn merged_loss(mixnet: &Mixnet, loss: f64) -> f64 {
    if is_merged(mixnet) { 1.0 - libm::pow(1.0 - loss, mixnet.groups.len() as f64) } else { loss }
}

/// The dummies that arrive at the mixes of `layer` in a second: those that go on, and those that end.
pub(super) fn dummy_arrivals(mixnet: &Mixnet, dummies: Option<MixDummies>, layer: usize) -> (f64, f64) {
    let Some(MixDummies { rate, until }) = dummies else { return (0.0, 0.0) };
    let layers = mixnet.groups.len();
    let (mut passing, mut ending) = (0.0, 0.0);
    for maker in 0..layers - 1 {
        let route = match until {
            Until::Next => 1,
            Until::Last => layers - 1 - maker,
            Until::Loop => layers,
        };
        let hops = (layer + layers - maker - 1) % layers + 1;
        let kept = libm::pow(1.0 - mixnet.loss.unwrap_or(0.0), (hops - 1) as f64);
        let flow = rate * mixnet.groups[maker].len() as f64 * kept;
        passing += if hops < route { flow } else { 0.0 };
        ending += if hops == route { flow } else { 0.0 };
    }
    (passing, ending)
}

impl Parameters {
    /// What is stated, and none of what is not.
    pub(super) fn stated(trace: &Trace, mixnet: &Mixnet, conditions: &Conditions) -> Self {
        let seen = trace.sent.first().copied().unwrap_or(0.0)..trace.sent.last().copied().unwrap_or(0.0);
        let merged = is_merged(mixnet);
        let (mixes, layers) = if merged { (1, 1) } else { (mixnet.names.len(), mixnet.groups.len()) };
        Self {
            window: conditions.window.clone().unwrap_or(seen),
            running: conditions.running.unwrap_or(false),
            rate: conditions.rate,
            loss: vec![merged_loss(mixnet, mixnet.loss.unwrap_or(0.0)); mixes],
            missed: 0.0,
            // Dummies neither show at the edges nor hold other packets up.
            dummies: mixnet.dummies.filter(|dummies| dummies.rate > 0.0 && !merged),
            jitter: mixnet.jitter,
            scales: vec![1.0; layers],
            timing: Timing::default(),
        }
    }

    /// The waits of the mixes of a layer, and none if they flush in batches.
    pub(super) fn waits(&self, mixnet: &Mixnet, layer: usize) -> Vec<Wait> {
        let layers = if is_merged(mixnet) { &mixnet.groups[..] } else { &mixnet.groups[layer..=layer] };
        let wait = |mixes: &Range<u32>| match mixnet.mix_of(mixes.start) {
            Mix::Poisson { mean_delay } => Some(Wait::Exponential(mean_delay.0)),
            Mix::Uniform { mean_delay } => Some(Wait::Uniform(mean_delay.0)),
            Mix::Threshold { threshold: 1 } => Some(Wait::Uniform(0.0)),
            Mix::Threshold { .. } | Mix::Timed { .. } | Mix::Pool { .. } => None,
        };
        layers.iter().filter_map(wait).map(|wait| wait.scaled(self.scales[layer])).collect()
    }

    pub(super) fn releases(&self, mixnet: &Mixnet) -> Vec<Release> {
        let release = |layer: usize| {
            let mut waits = self.waits(mixnet, layer);
            waits.extend(vec![Wait::Uniform(self.jitter / 2.0); waits.len()]);
            match mixnet.mix_of(mixnet.groups[layer].start) {
                Mix::Threshold { threshold } if waits.iter().all(|wait| wait.mean() == 0.0) => {
                    Release::Threshold(threshold)
                }
                Mix::Pool { threshold, leave } => Release::Pool(threshold, leave),
                Mix::Timed { period } => Release::Timed(period.0),
                Mix::Poisson { .. } | Mix::Uniform { .. } | Mix::Threshold { .. } => {
                    Release::Delay(Delay::new(waits))
                }
            }
        };
        (0..self.scales.len()).map(release).collect()
    }

    /// Whether all matchings weigh the same.
    pub(super) fn is_closed(&self, mixnet: &Mixnet) -> bool {
        let uniform = |mixes: &Range<u32>| matches!(mixnet.mix_of(mixes.start), Mix::Uniform { .. });
        let whole = !self.running && self.dummies.is_none() && !self.is_lossy();
        whole && self.jitter == 0.0 && !is_merged(mixnet) && !mixnet.groups.iter().any(uniform)
    }

    fn is_lossy(&self) -> bool {
        self.missed > 0.0 || self.loss.iter().any(|&loss| loss > 0.0)
    }

    /// Names a combination for which there is no analysis.
    pub(super) fn unsupported(&self, mixnet: &Mixnet) -> Option<&'static str> {
        let flushes = |mix: u32| mixnet.mix_of(mix).mean_delay().is_none();
        let is_instant = |mixes: &Range<u32>| mixnet.mix_of(mixes.start) == Mix::Threshold { threshold: 1 };
        let batches = mixnet.groups.iter().any(|mixes| flushes(mixes.start) && !is_instant(mixes));
        let (some_instant, all_instant) =
            (mixnet.groups.iter().any(is_instant), mixnet.groups.iter().all(is_instant));
        let exposed = (0..).zip(&mixnet.corrupt).any(|(mix, &corrupt)| corrupt && flushes(mix));
        let merged = is_merged(mixnet);
        let combinations = [
            (mixnet.edges && !mixnet.layered && mixnet.names.len() > 1, "free routes seen only at the edges"),
            (merged && (batches || all_instant), "threshold, timed or pool mixes seen only at the edges"),
            (merged && mixnet.corrupt.contains(&true), "corrupt mixes in a network seen only at the edges"),
            (
                merged && !mixnet.latencies.is_empty(),
                "a table of latencies in a network seen only at the edges",
            ),
            (
                (batches || some_instant) && self.dummies.is_some(),
                "dummies in a network with threshold, timed or pool mixes, or with gateways that do not delay",
            ),
            (batches && self.jitter > 0.0, "jitter in a network with threshold, timed or pool mixes"),
            (exposed && self.is_lossy(), "loss or missing rows with corrupt threshold, timed or pool mixes"),
        ];
        combinations.into_iter().find(|combination| combination.0).map(|combination| combination.1)
    }

    /// `share` is the mix's part of its layer's traffic.
    fn rates(&self, trace: &Trace, mixnet: &Mixnet, whole: &Round, share: f64, stay: f64) -> MixRates {
        let (mix, layer) = (whole.mix as usize, mixnet.layer_of(whole.mix));
        let (passing, ending) = dummy_arrivals(mixnet, self.dummies, layer);
        let lags =
            whole.arrivals.iter().take(1000).map(|&link| trace.arrival(link) - trace.sent[link as usize]);
        let lag = lags.clone().sum::<f64>() / lags.len().max(1) as f64;
        let begins = self.window.start + if whole.arrivals.is_empty() { mixnet.latency } else { lag };
        let users = match self.rate {
            Some(rate) if mixnet.layered => rate * share * libm::pow(1.0 - self.loss[mix], layer as f64),
            Some(rate) => rate * share * mixnet.mean_length(),
            None => {
                let all = self.early_rate(trace, whole, stay);
                (all - share * (passing + ending)).max(0.1 * all)
            }
        };
        let made =
            self.dummies.filter(|_| layer + 1 < mixnet.groups.len()).map_or(0.0, |dummies| dummies.rate);
        MixRates {
            layer: layer as u32,
            corrupt: mixnet.corrupt[mix],
            loss: self.loss[mix] + (1.0 - self.loss[mix]) * self.missed,
            missed: self.missed,
            begins,
            users,
            passing: share * passing,
            ending: share * ending,
            made,
        }
    }

    /// The arrivals a second over a first stretch that is short, as load varies, but not too short to count.
    pub(super) fn early_rate(&self, trace: &Trace, whole: &Round, stay: f64) -> f64 {
        let Range { start, end } = self.window;
        let sent = |link: &LinkId| trace.sent[*link as usize];
        let last = if end.is_finite() { end } else { trace.sent.last().copied().unwrap_or(start) };
        let until = whole.arrivals.get(400).map_or(last, sent).max(start + 10.0 * stay).min(last);
        let count = whole.arrivals.partition_point(|link| sent(link) <= until);
        (count as f64 + 0.5) / (until - start).max(1e-9)
    }
}

impl Trace {
    /// Finds the rounds and weights of a simulated trace. Nothing is tested or estimated: what is not
    /// stated did not happen.
    pub(crate) fn assume(&mut self, mixnet: &Mixnet, conditions: &Conditions) -> Result<(), Fault> {
        let parameters = Parameters::stated(self, mixnet, conditions);
        parameters.unsupported(mixnet).map_or(Ok(()), |what| Err(Fault::unsupported(what)))?;
        self.narrow(mixnet);
        if parameters.is_closed(mixnet) { self.find_rounds(mixnet) } else { self.weigh(mixnet, &parameters) }
    }

    /// Leaves out what an adversary at the edges cannot see. Links keep their rows. An input then arrives
    /// when it would reach the last layer if no mix delayed it.
    pub(super) fn narrow(&mut self, mixnet: &Mixnet) {
        if !is_merged(mixnet) {
            return;
        }
        let is_seen = |link: &LinkId| {
            let ends = self.links[*link as usize];
            ends.from.user().or(ends.to.user()).is_some()
        };
        self.rearrange(&(0..self.links.len() as LinkId).filter(is_seen).collect::<Vec<_>>());
        let inner = mixnet.latency * (mixnet.groups.len() - 1) as f64;
        if inner > 0.0 {
            self.postpone(|link| if link.from.user().is_some() { inner } else { 0.0 });
        }
    }

    /// Makes this an open trace.
    pub(super) fn weigh(&mut self, mixnet: &Mixnet, parameters: &Parameters) -> Result<(), Fault> {
        let (wholes, releases) = (self.by_mix(is_merged(mixnet)), parameters.releases(mixnet));
        let total = |mixes: &Range<u32>| mixes.clone().map(|mix| mixnet.weights[mix as usize]).sum();
        let totals: Vec<f64> = mixnet.groups.iter().map(total).collect();
        let rates = |whole: &Round| {
            let layer = mixnet.layer_of(whole.mix);
            let share =
                if is_merged(mixnet) { 1.0 } else { mixnet.weights[whole.mix as usize] / totals[layer] };
            let stay = if let Release::Delay(delay) = &releases[layer] { delay.mean() } else { 0.0 };
            parameters.rates(self, mixnet, whole, share, stay)
        };
        let mut weights = Weights {
            mixes: wholes.iter().map(rates).collect(),
            releases,
            end: parameters.window.end,
            running: parameters.running,
            until: parameters.dummies.map(|dummies| dummies.until),
            edges: is_merged(mixnet),
            timing: parameters.timing,
            lists_pairs: true,
        };
        self.check_pairs(&wholes, &mut weights)?;
        self.rounds.clear();
        for whole in wholes {
            if mixnet.corrupt[whole.mix as usize] {
                let singles = self.expose(&[whole], true)?;
                self.rounds.extend(singles);
            } else {
                self.rounds.push(whole);
            }
        }
        self.weights = Some(weights);
        Ok(())
    }

    /// With too many pairs, a delay that is mostly exponential is taken as memoryless. Others are refused.
    fn check_pairs(&self, wholes: &[Round], weights: &mut Weights) -> Result<(), Fault> {
        let pairs = |least: f64| -> usize {
            let of = |whole: &Round| {
                let delay = weights.delay(whole.mix).filter(|delay| delay.memory() > least)?;
                Some(self.reaches(whole, delay.reach).map(|reach| reach.len()).sum::<usize>())
            };
            wholes.iter().filter(|whole| !weights.mixes[whole.mix as usize].corrupt).filter_map(of).sum()
        };
        let needed = pairs(super::passages::SLIGHT_MEMORY);
        if needed > MOST_PAIRS {
            return Err(Fault::whole(format!(
                "with delays that are not exponential, each departure is weighed against each arrival that it \
                 could continue. That makes {} pairs here, and the most is {}. Analyse a stretch of at most \
                 {} links",
                grouped(needed as u64),
                grouped(MOST_PAIRS as u64),
                grouped((0.9 * self.links.len() as f64 * MOST_PAIRS as f64 / needed as f64) as u64),
            )));
        }
        weights.lists_pairs = pairs(0.0) <= MOST_PAIRS;
        Ok(())
    }

    /// For each arrival of `round`, the positions of the departures that follow it within `reach`.
    pub(super) fn reaches<'a>(&'a self, round: &'a Round, reach: f64) -> impl Iterator<Item = Range<usize>> {
        let (mut first, mut end) = (0, 0);
        (0..).zip(&round.arrivals).map(move |(position, &link)| {
            first += round.arrived[first..].iter().take_while(|&&arrived| arrived <= position).count();
            end = end.max(first);
            let last = self.arrival(link) + reach;
            end +=
                round.departures[end..].iter().take_while(|&&link| self.sent[link as usize] <= last).count();
            first..end
        })
    }
}
