//! How large an observation is, known before any of the work.

use super::generator::{Generator, packet_rate};
use super::load::Load;
use super::workload::Workload;
use crate::experiment::Until;
use crate::network::{Mixnet, Population};
use crate::trace::Trace;
use crate::wording::{grouped, number, time};
use crate::{Error, Result};

/// The most memory that one simulated observation and its inference may need.
const MOST_BYTES: f64 = 5e9;

/// What an inference by the forward rule needs at its peak, as measured: for each link, for each packet
/// besides, for each user, and for each contact or known mix that a sender draws.
const BYTES_PER_LINK: f64 = 160.0;
const BYTES_PER_PACKET: f64 = 280.0;
const BYTES_PER_USER: f64 = 130.0;
const BYTES_PER_CHOICE: f64 = 130.0;

/// The size of one observation. Those of a simulation are means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    /// The packets that senders send, cover included.
    pub messages: u64,
    /// The links of all packets, replies and dummies.
    pub links: u64,
    /// The mean number of packets that a mix holds.
    pub held: f64,
    /// The mean number under way in the whole network.
    pub in_flight: f64,
    /// About how much memory an exact inference needs.
    pub bytes: u64,
}

fn bytes(packets: f64, links: f64, users: f64) -> f64 {
    packets * BYTES_PER_PACKET + links * BYTES_PER_LINK + users * BYTES_PER_USER
}

/// How long clients go on sending: the last packet of a sender with few slots may wait long.
fn sending_time(generator: &Generator, population: &Population) -> f64 {
    let rates = &population.rates;
    let Some(slots) = rates.clients.and_then(|clients| clients.slots) else { return generator.span() };
    let Workload::Log { messages, .. } = &generator.workload else {
        return generator.span() * (rates.busiest() * rates.mean / slots).max(1.0)
            + f64::from(generator.packets) / slots;
    };
    let mut free = vec![0.0; rates.activity.len()];
    for message in messages {
        let next = &mut free[message.sender as usize];
        *next = message.time.max(*next) + f64::from(generator.packets) / slots;
    }
    free.into_iter().fold(0.0, f64::max)
}

/// The links that dummies add in a second.
fn dummy_links(mixnet: &Mixnet) -> f64 {
    let Some(dummies) = mixnet.dummies else { return 0.0 };
    let layers = mixnet.groups.len();
    let hops = |layer: usize| match dummies.until {
        Until::Next => 1,
        Until::Last => layers - 1 - layer,
        Until::Loop => layers,
    };
    dummies.rate * (0..layers - 1).map(|layer| mixnet.groups[layer].len() * hops(layer)).sum::<usize>() as f64
}

impl Size {
    pub(super) fn of_trace(trace: &Trace, mixnet: &Mixnet) -> Self {
        let (packets, links) = (trace.inputs().count() as f64, trace.links.len() as f64);
        let span = trace.sent.last().zip(trace.sent.first()).map_or(0.0, |(last, first)| last - first);
        let load = (span > 0.0).then(|| Load::of(mixnet, packets / span));
        Self {
            messages: packets as u64,
            links: links as u64,
            held: load.map_or(0.0, |load| load.held),
            in_flight: load.map_or(0.0, |load| load.stay * packets / span),
            bytes: bytes(packets, links, (trace.senders.len() + trace.receivers.len()) as f64) as u64,
        }
    }

    pub(super) fn of_simulation(generator: &Generator, mixnet: &Mixnet, population: &Population) -> Self {
        let (rate, span) = (packet_rate(population), sending_time(generator, population));
        let packets = match &generator.workload {
            Workload::Log { messages, .. } if population.rates.clients.is_none() => {
                messages.len() as f64 * f64::from(generator.packets) * population.rates.inflation()
            }
            Workload::Log { .. } | Workload::Poisson { .. } => (rate * span).round(),
        };
        let replies = if generator.replies.is_some() { packets } else { 0.0 };
        let links = packets * (mixnet.mean_length() + 1.0)
            + replies * (mixnet.mixing_layers().len() + 1) as f64
            + dummy_links(mixnet) * (span + generator.schedule.margin);
        let [senders, receivers] = [&population.senders, &population.receivers].map(|users| match users {
            Some(all) => packets.min(all.len().into()),
            None => packets / f64::from(generator.packets),
        });
        let senders = population
            .senders
            .as_ref()
            .filter(|_| population.rates.clients.is_some())
            .map_or(senders, |all| all.len().into());
        let known = population
            .known_mixes
            .map_or(0, |count| mixnet.names.len().min(count as usize * mixnet.groups.len()));
        let load = Load::of(mixnet, rate);
        let choices = senders * (known as f64 + f64::from(population.contacts.unwrap_or(0)));
        Self {
            messages: packets as u64,
            links: links as u64,
            held: load.held,
            in_flight: packets.min(rate * load.stay),
            bytes: (bytes(packets + replies, links, senders + receivers) + choices * BYTES_PER_CHOICE) as u64,
        }
    }

    /// Refuses a simulation that would not fit in memory. It has this `lead` at each end.
    pub(super) fn check(self, lead: Option<f64>) -> Result<()> {
        if self.bytes as f64 <= MOST_BYTES {
            return Ok(());
        }
        let steady = lead.map(|lead| {
            format!(" A steady state needs {} more at each end; traffic.warm_up sets that.", time(lead))
        });
        let problem = format!(
            "these {} packets on {} links, with their senders' contacts and known mixes, need about {} GB; at most {} \
             GB can be simulated.{} Send fewer, and sweep seed for more",
            grouped(self.messages),
            grouped(self.links),
            number(self.bytes as f64 / 1e9),
            number(MOST_BYTES / 1e9),
            steady.unwrap_or_default(),
        );
        Err(Error::setting("traffic", problem))
    }
}
