//! The summary of a long trace's traffic, added up from its parts. It needs no part to be made into a trace.

use serde::{Deserialize, Serialize};

use super::Eligible;
use super::window::Mixed;
use crate::experiment::Ignored;
use crate::network::Users;
use crate::simulate::mixing::Ending;
use crate::simulate::routes::Carried;
use crate::simulate::summary::overhead;
use crate::simulate::{Latency, Purpose, Scenario, TrafficSummary};
use crate::statistics::{binned, quantiles};

/// The binary digits of a latency that are kept, which put its percentiles within 0.1%.
const DIGITS: u32 = 11;

/// Sums over some parts of a trace, which follow each other.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TrafficTotals {
    /// The counts of a [`TrafficSummary`].
    packets: u64,
    real: u64,
    delivered: u64,
    compromised: u64,
    replies: u64,
    links: u64,
    /// The times of the first and the last input.
    span: Option<[f64; 2]>,
    /// By sender and by receiver of the population, her packets. Empty if each has one.
    sent: Vec<u64>,
    pub received: Vec<u64>,
    latencies: Vec<(f64, f64)>,
}

impl Mixed<'_> {
    /// Of the links sent in its own blocks.
    pub(crate) fn traffic(&self) -> TrafficTotals {
        let Self { scenario: Scenario { mixnet, population, ignores, .. }, itinerary, history, own, .. } =
            self;
        let zeros = |users: &Option<Users>| vec![0; users.as_ref().map_or(0, |all| all.len() as usize)];
        let (sent, received) = (zeros(&population.senders), zeros(&population.receivers));
        let (mut totals, mut latencies) =
            (TrafficTotals { sent, received, ..Default::default() }, Vec::new());
        let count = |packets: &mut [u64], user: u32| {
            packets.get_mut(user as usize).into_iter().for_each(|own| *own += 1)
        };
        let (sees_replies, any_corrupt) =
            (!ignores.contains(&Ignored::Replies), mixnet.corrupt.contains(&true));
        let shows = |&mix: &u32| mixnet.corrupt[mix as usize] || mixnet.is_instant(mix);
        for link in history.transmissions.iter().filter(|link| (own.start..=own.end).contains(&link.sent)) {
            let Carried::Packet(packet) = itinerary.carried(link.packet) else {
                totals.links += u64::from(sees_replies);
                totals.replies += u64::from(sees_replies && link.passed == 0);
                continue;
            };
            totals.links += 1;
            if link.passed == 0 {
                totals.packets += 1;
                totals.real += u64::from(packet.purpose == Purpose::Real);
                totals.span.get_or_insert([link.sent; 2])[1] = link.sent;
                count(&mut totals.sent, packet.sender);
                if let Ending::Delivered { arrived, .. } = history.endings[link.packet as usize]
                    && Eligible::Measured.admits(packet, &self.generator.schedule).is_some()
                {
                    latencies.push((arrived - packet.written, 1.0));
                }
            } else if link.passed as usize == mixnet.groups.len() {
                totals.delivered += 1;
                totals.compromised +=
                    u64::from(any_corrupt && itinerary.route(link.packet).iter().all(shows));
                count(&mut totals.received, packet.receiver);
            }
        }
        TrafficTotals { latencies: binned(latencies, DIGITS), ..totals }
    }
}

impl TrafficTotals {
    /// Adds the part that follows.
    pub(crate) fn add(&mut self, next: Self) {
        let Self { packets, real, delivered, compromised, replies, links, span, sent, received, latencies } =
            self;
        let add = |(all, own): (&mut u64, u64)| *all = all.saturating_add(own);
        let counts = [next.packets, next.real, next.delivered, next.compromised, next.replies, next.links];
        [packets, real, delivered, compromised, replies, links].into_iter().zip(counts).for_each(add);
        *span = span.zip(next.span).map(|(all, own)| [all[0], own[1]]).or(*span).or(next.span);
        for (all, own) in [(sent, next.sent), (received, next.received)] {
            all.resize(all.len().max(own.len()), 0);
            all.iter_mut().zip(own).for_each(add);
        }
        *latencies = binned(latencies.iter().copied().chain(next.latencies), DIGITS);
    }

    pub(crate) fn summary(&self, scenario: &Scenario) -> TrafficSummary {
        let span = self.span.map_or(0.0, |[first, last]| last - first);
        let distinct = |packets: &[u64], otherwise| match packets {
            [] => otherwise,
            _ => packets.iter().filter(|&&packets| packets > 0).count() as u64,
        };
        let schedule = scenario.generator().ok().map(|generator| &generator.schedule);
        let margin = schedule.map_or(0.0, |schedule| schedule.averaged().start.max(0.0));
        let (sum, count) =
            self.latencies.iter().fold((0.0, 0.0), |all, bin| (all.0 + bin.0 * bin.1, all.1 + bin.1));
        let percent = quantiles(&self.latencies, 100);
        let latency = Latency { mean: sum / count, p50: percent[50], p90: percent[90], p99: percent[99] };
        TrafficSummary {
            messages: self.packets,
            real: Some(self.real),
            delivered: self.delivered,
            replies: self.replies,
            senders: distinct(&self.sent, self.packets),
            receivers: distinct(&self.received, self.delivered),
            links: self.links,
            duration: Some(span),
            warm_up_share: Some(if span > 0.0 { margin / span } else { 0.0 }),
            lead: schedule.and_then(|schedule| schedule.lead),
            latency: (count > 0.0).then_some(latency),
            overhead: overhead(self.packets, self.real),
            compromised: (self.delivered > 0).then(|| self.compromised as f64 / self.delivered as f64),
            draws: 1,
            ..TrafficSummary::of_network(&scenario.mixnet, &scenario.population.absent)
        }
    }
}
