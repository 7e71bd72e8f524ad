//! What the traffic of an observation cost, and what qualifies the numbers found on it.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::steady::Steady;
use super::{Fate, Purpose, Truth};
use crate::network::{Absent, Mixnet};
use crate::trace::{Estimates, LinkId, Trace};
use crate::wording::{counted, grouped, listed, percent, shortened, time};

/// The most names that a summary lists, and the most letters of each.
const LISTED: usize = 5;
const LETTERS: usize = 60;

/// The size and the costs of one observation. Replies count only in `links` and `replies`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrafficSummary {
    /// The packets that entered, cover included.
    pub messages: u64,
    /// Those of them that carry real messages, in a simulation.
    pub real: Option<u64>,
    /// The packets that left.
    pub delivered: u64,
    /// The packets that were lost, in a simulation.
    pub lost: u64,
    /// The replies in the trace.
    pub replies: u64,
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
    /// Whether the observation is too short for a steady state, even if `traffic.warm_up` left some out.
    pub short: bool,
    /// Whether the anonymity of messages was therefore extrapolated, from those that were mostly delivered.
    pub extrapolated: bool,
    /// The seconds simulated before and after `traffic.duration`, to reach a steady state.
    pub lead: Option<f64>,
    /// The time from writing a measured message to its arrival, in a simulation with a clock. `None`
    /// if so many never arrive that a percentile would be cut off.
    pub latency: Option<Latency>,
    /// The measured messages that stay in a batch mix for want of later ones, where there is a clock.
    pub never_delivered: u64,
    /// Cover packets for each real one, in a simulation.
    pub overhead: Option<f64>,
    /// The number of corrupt mixes.
    pub corrupt_mixes: u64,
    /// The first few of them.
    pub corrupt_names: Vec<String>,
    /// The number of mixes that the fraction `network.corrupt` is of, if it had to be rounded.
    pub corrupt_rounded_of: Option<u64>,
    /// The share of the delivered messages that passed through corrupt mixes only.
    pub compromised: Option<f64>,
    /// The traces simulated until one delivered a message. 0 for a trace that was read.
    pub draws: u64,
    /// What was not stated of the trace, and was estimated from it.
    pub estimates: Estimates,
    /// The rows of a trace that give the matching of a mix that is not corrupt.
    pub unused_matchings: u64,
    /// The senders who are described but not in the trace or log.
    pub absent_senders: u64,
    /// The first few of them.
    pub absent_names: Vec<String>,
    /// The receivers who are in profiles but not in the trace or log.
    pub absent_receivers: u64,
    /// The first few of them.
    pub absent_receiver_names: Vec<String>,
    /// The first few of both who are one letter away from a user of whom nothing is said, each with that user.
    pub slips: Vec<[String; 2]>,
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
    /// Endless `times` rank last, so that they move no percentile down.
    pub(super) fn of(mut times: Vec<f64>) -> Option<Self> {
        let (count, finite) = (times.len(), || times.iter().filter(|time| time.is_finite()));
        let mean = finite().sum::<f64>() / finite().count() as f64;
        let mut percentile = |percent: usize| {
            let rank = (count * percent).div_ceil(100).checked_sub(1)?;
            Some(*times.select_nth_unstable_by(rank, f64::total_cmp).1).filter(|time| time.is_finite())
        };
        Some(Self { mean, p50: percentile(50)?, p90: percentile(90)?, p99: percentile(99)? })
    }
}

/// Cover packets for each real one.
pub(super) fn overhead(packets: u64, real: u64) -> Option<f64> {
    (real > 0).then(|| packets.saturating_sub(real) as f64 / real as f64)
}

/// Those of `outputs` that can be followed back to their senders through mixes that hide nothing.
fn compromised(trace: &Trace, mixnet: &Mixnet, outputs: impl Iterator<Item = LinkId>) -> usize {
    if !mixnet.corrupt.contains(&true) {
        return 0;
    }
    let instant = trace.rounds.iter().filter(|round| mixnet.is_instant(round.mix));
    let relayed: FxHashMap<_, _> =
        instant.flat_map(|round| round.departures.iter().zip(&round.arrivals)).collect();
    let earlier =
        |link: &LinkId| trace.continues(*link).or_else(|| relayed.get(link).map(|&&arrival| arrival));
    let from_user = |link: LinkId| trace.links[link as usize].from.user().is_some();
    outputs.filter(|&output| std::iter::successors(Some(output), earlier).any(from_user)).count()
}

fn first_few<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    names.into_iter().take(LISTED).cloned().collect()
}

/// The `first` names out of `count`.
fn some_of(first: &[String], count: u64) -> String {
    let more = if count > first.len() as u64 { ", ..." } else { "" };
    first.iter().map(|name| shortened(name, LETTERS)).collect::<Vec<_>>().join(", ") + more
}

impl TrafficSummary {
    /// What holds of any traffic through `mixnet`.
    pub(super) fn of_network(mixnet: &Mixnet, absent: &Absent) -> Self {
        let corrupt = || mixnet.names.iter().zip(&mixnet.corrupt).filter(|mix| *mix.1).map(|mix| mix.0);
        Self {
            corrupt_mixes: corrupt().count() as u64,
            corrupt_names: first_few(corrupt()),
            corrupt_rounded_of: mixnet.corrupt_rounded_of,
            absent_senders: absent.senders.len() as u64,
            absent_names: first_few(&absent.senders),
            absent_receivers: absent.receivers.len() as u64,
            absent_receiver_names: first_few(&absent.receivers),
            slips: absent.slips.iter().take(LISTED).cloned().collect(),
            ..Self::default()
        }
    }

    pub(super) fn new(
        trace: &Trace,
        truth: Option<&Truth>,
        steady: &Steady,
        mixnet: &Mixnet,
        absent: &Absent,
    ) -> Self {
        let relations = &trace.relations;
        let inputs = || trace.inputs().filter(|&(link, _)| !relations.is_reply(link));
        let outputs = || trace.outputs().filter(|&(link, _)| !relations.is_return(link));
        let distinct = |users: &mut dyn Iterator<Item = (LinkId, u32)>, bound: usize| {
            let mut seen = vec![false; bound];
            users.filter(|&(_, user)| !std::mem::replace(&mut seen[user as usize], true)).count() as u64
        };
        let (messages, delivered) = (inputs().count() as u64, outputs().count() as u64);
        let known = || truth.iter().flat_map(|truth| &truth.messages);
        let real = known().filter(|message| message.purpose == Purpose::Real).count() as u64;
        let exposed = compromised(trace, mixnet, outputs().map(|output| output.0));
        Self {
            messages,
            real: truth.map(|_| real),
            delivered,
            lost: known().filter(|message| message.fate == Fate::Lost).count() as u64,
            replies: relations.replies.len() as u64,
            senders: distinct(&mut inputs(), trace.senders.len()),
            receivers: distinct(&mut outputs(), trace.receivers.len()),
            links: trace.links.len() as u64,
            duration: trace.has_times.then_some(steady.span),
            measured: steady.measured.iter().filter(|&&measured| measured).count() as u64,
            warm_up_share: steady
                .margin
                .map(|margin| if margin > 0.0 && steady.span > 0.0 { margin / steady.span } else { 0.0 }),
            short: steady.short,
            overhead: overhead(messages, real),
            compromised: (delivered > 0).then(|| exposed as f64 / delivered as f64),
            estimates: trace.estimates.clone(),
            unused_matchings: trace.unused_matchings,
            ..Self::of_network(mixnet, absent)
        }
    }

    fn is_short(&self) -> bool {
        self.short || self.warm_up_share.is_none()
    }

    /// A few words for each thing that qualifies the numbers found on this traffic.
    pub fn caveats(&self) -> Vec<String> {
        let rounded = self
            .corrupt_rounded_of
            .map(|all| format!("{} of {} corrupt", self.corrupt_mixes, counted(all, "mix")));
        let short = if self.extrapolated { "extrapolated" } else { "no steady state" };
        let short = self.is_short().then(|| short.to_owned());
        let slip =
            self.slips.first().map(|[name, _]| format!("{} may be misspelt", shortened(name, LETTERS)));
        [short, slip, rounded].into_iter().flatten().collect()
    }

    /// What a reader must know before she quotes a number found on this traffic, in whole sentences.
    pub fn warning(&self) -> Option<String> {
        let short = if self.extrapolated {
            "The observation is too short for a steady state, so these bits are extrapolated from its earliest \
             messages. The tables and the figures below count only the outputs seen, and are lower."
        } else {
            "The observation is too short for a steady state, so these averages include its start and its end, and \
             are not those of the running network."
        };
        let slip = |names: &[String; 2]| {
            let [described, seen] = names.each_ref().map(|name| shortened(name, LETTERS));
            format!("{described} (for {seen}?)")
        };
        let slips = listed(&self.slips.iter().map(slip).collect::<Vec<_>>());
        let misspelt =
            format!("These numbers are wrong if a name in what is known of senders is misspelt: {slips}.");
        let parts = [self.is_short().then_some(short), (!self.slips.is_empty()).then_some(&misspelt)];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }

    fn describe_time(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.draws == 0 && self.duration.is_none() {
            write!(f, " The trace has no column named time, so its rows were taken to be in order.")?;
        }
        match (self.lead, self.warm_up_share) {
            (_, None) if self.extrapolated => {}
            (_, None) => write!(
                f,
                " That is too short for a steady state, so averages include the start and the end."
            )?,
            (Some(lead), _) => write!(
                f,
                " For a steady state, {} was added at each end, which averages leave out.",
                time(lead)
            )?,
            (None, Some(share)) if share > 0.0 => {
                let margin = self.duration.map_or(percent(share), |span| time(share * span));
                write!(f, " Averages leave out the first and last {margin}.")?;
            }
            (None, Some(_)) => {}
        }
        if let Some(Latency { mean, p50, p90, p99 }) = self.latency {
            let [mean, p50, p90, p99] = [mean, p50, p90, p99].map(time);
            write!(f, " Latency: mean {mean}, median {p50}, 90% within {p90}, 99% within {p99}.")?;
        } else if self.never_delivered > 0 {
            let stuck = counted(self.never_delivered, "message");
            write!(f, " Latency is not known, since the traffic ends with {stuck} waiting for a flush.")?;
        }
        Ok(())
    }

    fn describe_knowledge(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(share) = self.compromised.filter(|_| self.corrupt_mixes > 0) {
            let names = match &self.corrupt_names[..] {
                [] => String::new(),
                names => format!(" ({})", some_of(names, self.corrupt_mixes)),
            };
            let (count, share) = (self.corrupt_mixes, percent(share));
            write!(f, " With {count} of the mixes corrupt{names}, {share} of paths are wholly compromised.")?;
        }
        if self.unused_matchings > 0 {
            let rows = counted(self.unused_matchings, "row");
            write!(
                f,
                " The column previous was not used in {rows}, whose mixes are not in network.corrupt."
            )?;
        }
        let absent = [
            ("senders described", "sent", self.absent_senders, &self.absent_names),
            ("receivers in profiles", "received", self.absent_receivers, &self.absent_receiver_names),
        ];
        absent.into_iter().filter(|side| side.2 > 0).try_for_each(|(who, did, count, names)| {
            write!(
                f,
                " Of the {who}, {} {did} nothing ({}): check their spelling.",
                grouped(count),
                some_of(names, count)
            )
        })
    }
}

impl fmt::Display for TrafficSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let over = self.duration.map(|span| format!(" over {}", time(span))).unwrap_or_default();
        let (senders, receivers) = (counted(self.senders, "sender"), counted(self.receivers, "receiver"));
        let (packets, delivered) = (counted(self.messages, "packet"), grouped(self.delivered));
        let real = self.real.filter(|&real| real < self.messages);
        let real = real.map(|real| format!(", {} of them real", grouped(real))).unwrap_or_default();
        let lost =
            if self.lost > 0 { format!(", and {} got lost", grouped(self.lost)) } else { String::new() };
        write!(f, "{senders} sent {packets}{over}{real}; {delivered} reached {receivers}{lost}.")?;
        if self.replies > 0 {
            write!(f, " Each drew a reply, which counts as no message.")?;
        }
        if self.estimates != Estimates::default() {
            write!(f, " {}", self.estimates)?;
        }
        self.describe_time(f)?;
        if let Some(overhead) = self.overhead.filter(|&overhead| overhead > 0.0) {
            let added = grouped((100.0 * overhead).round() as u64);
            write!(f, " Cover traffic adds {added}% to the bandwidth, and is left out of averages.")?;
        }
        if self.draws > 1 {
            write!(f, " It took {} draws to get a trace that delivers anything.", self.draws)?;
        }
        self.describe_knowledge(f)
    }
}
