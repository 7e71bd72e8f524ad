//! What the traffic of an observation cost, and which of it is fit for averages.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Purpose, Truth};
use crate::trace::Trace;

/// The default warm-up, in mean times that a message spends in the network.
const WARM_UP: f64 = 4.0;

/// The most names that a summary lists.
const LISTED: usize = 5;

/// The size and the costs of one observation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrafficSummary {
    /// The messages that entered, cover included.
    pub messages: u64,
    /// Those of them that left.
    pub delivered: u64,
    /// The senders seen.
    pub senders: u64,
    /// The receivers seen.
    pub receivers: u64,
    /// The links seen.
    pub links: u64,
    /// The seconds from the first message sent to the last, if times mean anything.
    pub duration: Option<f64>,
    /// The messages that count in averages.
    pub measured: u64,
    /// The share of the observation left out of averages at each end. `None` if the observation is
    /// too short to have a steady middle, so that nothing was left out.
    pub warm_up_share: Option<f64>,
    /// The time from sender to receiver of the measured messages, in a simulation with a clock.
    pub latency: Option<Latency>,
    /// Cover messages for each real one, in a simulation.
    pub overhead: Option<f64>,
    /// The number of corrupt mixes.
    pub corrupt_mixes: u64,
    /// The share of the delivered messages that passed through corrupt mixes only.
    pub compromised: Option<f64>,
    /// The traces simulated until one delivered a message. 0 for a trace that was read.
    pub draws: u64,
    /// The rows of a trace that give the matching of a mix that is not corrupt.
    pub unused_matchings: u64,
    /// The senders who are described but not in the trace or log.
    pub absent_senders: u64,
    /// The first few of them.
    pub absent_names: Vec<String>,
}

/// A distribution of latency, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// The 90th percentile.
    pub p90: f64,
    /// The 99th percentile.
    pub p99: f64,
}

impl Latency {
    fn of(mut times: Vec<f64>) -> Option<Self> {
        let count = times.len();
        let mean = times.iter().sum::<f64>() / count as f64;
        let mut percentile = |percent: usize| {
            let rank = (count * percent).div_ceil(100).checked_sub(1)?;
            Some(*times.select_nth_unstable_by(rank, f64::total_cmp).1)
        };
        Some(Self { mean, p50: percentile(50)?, p90: percentile(90)?, p99: percentile(99)? })
    }
}

/// The mean time that a message has spent in the network, which needs no matching (Little's law).
fn mean_stay(trace: &Trace) -> f64 {
    let end = trace.sent.last().copied().unwrap_or_default();
    let entered: f64 = trace.inputs().map(|(link, _)| end - trace.sent[link as usize]).sum();
    let left: f64 = trace.outputs().map(|(link, _)| end - trace.arrival(link)).sum();
    (entered - left).max(0.0) / trace.inputs().count() as f64
}

/// The delivered messages that can be followed back to their senders through corrupt mixes.
fn compromised(trace: &Trace, corrupt: &[bool]) -> usize {
    let exposed = |mut link: u32| loop {
        match trace.links[link as usize].from.mix() {
            None => return true,
            Some(mix) if corrupt[mix as usize] => link = trace.exposed[link as usize],
            Some(_) => return false,
        }
    };
    trace.outputs().filter(|&(link, _)| exposed(link)).count()
}

impl TrafficSummary {
    /// The facts of a trace whose rounds have been found, and which of its inputs count in averages.
    pub(super) fn new(
        trace: &Trace,
        truth: Option<&Truth>,
        corrupt: &[bool],
        warm_up: Option<f64>,
    ) -> (Self, Vec<bool>) {
        let times: Vec<f64> = trace.inputs().map(|(link, _)| trace.sent[link as usize]).collect();
        let (first, last) =
            (times.first().copied().unwrap_or_default(), times.last().copied().unwrap_or_default());
        let span = last - first;
        let real = |index: usize| truth.is_none_or(|truth| truth.messages[index].purpose == Purpose::Real);
        let middle = |margin: f64| -> Vec<bool> {
            let steady = first + margin..=last - margin;
            times.iter().enumerate().map(|(index, time)| real(index) && steady.contains(time)).collect()
        };
        let margin =
            warm_up.or_else(|| Some(WARM_UP * mean_stay(trace)).filter(|&margin| margin <= 0.4 * span));
        let trimmed = margin.map(|margin| (margin, middle(margin))).filter(|(_, kept)| kept.contains(&true));
        let warm_up_share =
            trimmed.as_ref().map(|&(margin, _)| if margin > 0.0 { margin / span } else { 0.0 });
        let measured = trimmed.map_or_else(|| middle(0.0), |(_, kept)| kept);

        let latency = truth.filter(|_| trace.has_times).and_then(|truth| {
            let messages = truth.messages.iter().zip(&measured).filter(|(_, measured)| **measured);
            let delay = |message: &super::Message| {
                Some(trace.arrival(message.output()?) - trace.sent[message.input as usize])
            };
            Latency::of(messages.filter_map(|(message, _)| delay(message)).collect())
        });
        let real = (0..times.len()).filter(|&index| real(index)).count();
        let delivered = trace.outputs().count();
        let facts = Self {
            messages: times.len() as u64,
            delivered: delivered as u64,
            senders: trace.senders.len() as u64,
            receivers: trace.receivers.len() as u64,
            links: trace.links.len() as u64,
            duration: trace.has_times.then_some(span),
            measured: measured.iter().filter(|&&measured| measured).count() as u64,
            warm_up_share,
            latency,
            overhead: (truth.is_some() && real > 0).then(|| (times.len() - real) as f64 / real as f64),
            corrupt_mixes: corrupt.iter().filter(|&&corrupt| corrupt).count() as u64,
            compromised: (delivered > 0).then(|| compromised(trace, corrupt) as f64 / delivered as f64),
            unused_matchings: trace.unused_matchings,
            ..Self::default()
        };
        (facts, measured)
    }

    pub(super) fn note_absent(&mut self, senders: &[String]) {
        self.absent_senders = senders.len() as u64;
        self.absent_names = senders.iter().take(LISTED).cloned().collect();
    }
}

/// A time to three digits or so, in the unit that suits it.
fn time(seconds: f64) -> String {
    let units = [(172_800.0, 86_400.0, "days"), (7200.0, 3600.0, "h"), (120.0, 60.0, "min"), (1.0, 1.0, "s")];
    let (_, size, unit) = units.into_iter().find(|unit| seconds >= unit.0).unwrap_or((0.0, 0.001, "ms"));
    let value = seconds / size;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

impl fmt::Display for TrafficSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { messages, delivered, senders, receivers, .. } = self;
        let over = self.duration.map(|span| format!(" over {}", time(span))).unwrap_or_default();
        let [messages, senders, receivers] =
            [(messages, "message"), (senders, "sender"), (receivers, "receiver")]
                .map(|(&count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
        write!(f, "{senders} sent {messages}{over}; {delivered} reached {receivers}.")?;
        if self.draws == 0 && self.duration.is_none() {
            write!(f, " The trace has no column named time, so its rows were taken to be in order.")?;
        }
        match self.warm_up_share {
            Some(share) if share > 0.0 => {
                let margin =
                    self.duration.map_or(format!("{:.2}%", 100.0 * share), |span| time(share * span));
                write!(f, " Averages leave out the first and last {margin}.")?;
            }
            Some(_) => {}
            None => write!(
                f,
                " That is too short for a steady state, so averages include the start and the end."
            )?,
        }
        if let Some(Latency { mean, p50, p90, p99 }) = self.latency {
            let [mean, p50, p90, p99] = [mean, p50, p90, p99].map(time);
            write!(f, " Latency: mean {mean}, median {p50}, 90% within {p90}, 99% within {p99}.")?;
        }
        if let Some(overhead) = self.overhead.filter(|&overhead| overhead > 0.0) {
            write!(
                f,
                " Cover traffic adds {:.0}% to the bandwidth, and is left out of averages.",
                100.0 * overhead
            )?;
        }
        if let Some(share) = self.compromised.filter(|_| self.corrupt_mixes > 0) {
            let count = self.corrupt_mixes;
            write!(
                f,
                " With {count} of the mixes corrupt, {:.2}% of paths are wholly compromised.",
                100.0 * share
            )?;
        }
        if self.draws > 1 {
            write!(f, " It took {} draws to get a trace that delivers anything.", self.draws)?;
        }
        if self.unused_matchings > 0 {
            let rows = self.unused_matchings;
            write!(
                f,
                " The column previous was not used in {rows} rows, whose mixes are not in network.corrupt."
            )?;
        }
        if self.absent_senders > 0 {
            let more = if self.absent_senders > self.absent_names.len() as u64 { ", ..." } else { "" };
            let (count, names) = (self.absent_senders, self.absent_names.join(", "));
            write!(
                f,
                " Of the senders described, {count} sent nothing ({names}{more}): check their spelling."
            )?;
        }
        Ok(())
    }
}
