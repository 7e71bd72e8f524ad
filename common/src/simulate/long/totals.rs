//! The summary of a long trace's traffic, added up from its parts.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::network::{Participants, Population, Users};
use crate::simulate::summary::overhead;
use crate::simulate::{Latency, Scenario, TrafficSummary};
use crate::statistics::{binned, quantiles};
use crate::trace::{LinkId, Trace};

/// The binary digits of a latency that are kept, which put its percentiles within 0.1%.
const DIGITS: u32 = 11;

/// Sums over some parts of a trace, which follow each other.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TrafficTotals {
    summary: TrafficSummary,
    /// The times of the first and the last input.
    span: Option<[f64; 2]>,
    /// By sender and by receiver of the population, her packets. Empty if each has one.
    sent: Vec<u64>,
    pub received: Vec<u64>,
    latencies: Vec<(f64, f64)>,
}

impl TrafficTotals {
    /// Of the `own` links of `trace`, which have this `summary`.
    pub(super) fn new(
        population: &Population,
        trace: &Trace,
        own: &Range<LinkId>,
        participants: &Participants,
        summary: TrafficSummary,
        latencies: Vec<f64>,
    ) -> Self {
        let links = || trace.links[own.start as usize..own.end as usize].iter();
        let count = |all: &Option<Users>, positions: &[Option<u32>], users: &mut dyn Iterator<Item = u32>| {
            let Some(all) = all else { return Vec::new() };
            let mut packets = vec![0; all.len() as usize];
            users.filter_map(|user| positions[user as usize]).for_each(|user| packets[user as usize] += 1);
            packets
        };
        let is_input = |&link: &LinkId| {
            trace.links[link as usize].from.user().is_some() && !trace.relations.is_reply(link)
        };
        let ends = own.clone().find(is_input).zip(own.clone().rfind(is_input));
        Self {
            summary,
            span: ends.map(|(first, last)| [first, last].map(|link| trace.sent[link as usize])),
            sent: count(
                &population.senders,
                &participants.senders,
                &mut links().filter_map(|link| link.from.user()),
            ),
            received: count(
                &population.receivers,
                &participants.receivers,
                &mut links().filter_map(|link| link.to.user()),
            ),
            latencies: binned(latencies.into_iter().map(|time| (time, 1.0)), DIGITS),
        }
    }

    /// Adds the part that follows.
    pub(crate) fn add(&mut self, next: Self) {
        let (all, own) = (&self.summary, next.summary);
        let sum = |count: fn(&TrafficSummary) -> u64| count(all).saturating_add(count(&own));
        let compromised =
            |part: &TrafficSummary| (part.compromised.unwrap_or(0.0) * part.delivered as f64).round();
        let delivered = sum(|part| part.delivered);
        self.summary = TrafficSummary {
            messages: sum(|part| part.messages),
            real: Some(sum(|part| part.real.unwrap_or(0))),
            delivered,
            replies: sum(|part| part.replies),
            senders: sum(|part| part.senders),
            receivers: sum(|part| part.receivers),
            links: sum(|part| part.links),
            compromised: (delivered > 0).then(|| (compromised(all) + compromised(&own)) / delivered as f64),
            ..own
        };
        self.span = self.span.zip(next.span).map(|(all, own)| [all[0], own[1]]).or(self.span).or(next.span);
        for (all, own) in [(&mut self.sent, next.sent), (&mut self.received, next.received)] {
            all.resize(all.len().max(own.len()), 0);
            all.iter_mut().zip(own).for_each(|(all, own)| *all = all.saturating_add(own));
        }
        self.latencies = binned(self.latencies.iter().copied().chain(next.latencies), DIGITS);
    }

    /// The summary, once all parts of `scenario` are added.
    pub(crate) fn summary(&self, scenario: &Scenario) -> TrafficSummary {
        let (all, span) = (&self.summary, self.span.map_or(0.0, |[first, last]| last - first));
        let distinct = |packets: &[u64], otherwise| match packets {
            [] => otherwise,
            _ => packets.iter().filter(|&&packets| packets > 0).count() as u64,
        };
        let margin =
            scenario.generator().map_or(0.0, |generator| generator.schedule.averaged().start.max(0.0));
        let (sum, count) =
            self.latencies.iter().fold((0.0, 0.0), |all, bin| (all.0 + bin.0 * bin.1, all.1 + bin.1));
        let percent = quantiles(&self.latencies, 100);
        TrafficSummary {
            senders: distinct(&self.sent, all.senders),
            receivers: distinct(&self.received, all.receivers),
            duration: Some(span),
            warm_up_share: Some(if span > 0.0 { margin / span } else { 0.0 }),
            latency: (count > 0.0).then(|| Latency {
                mean: sum / count,
                p50: percent[50],
                p90: percent[90],
                p99: percent[99],
            }),
            overhead: overhead(all.messages, all.real.unwrap_or(0)),
            draws: 1,
            ..all.clone()
        }
    }
}
