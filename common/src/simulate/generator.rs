//! The one generator of traffic and mixing.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::capture::Flaws;
use super::load::Load;
use super::routes::Itinerary;
use super::schedule::Schedule;
use super::workload::Workload;
use super::{Packet, Purpose, clients, mixing};
use crate::experiment::{Mix, ReplySize, Traffic};
use crate::network::{FOLDS, Mixnet, Population, Senders};
use crate::numbering::renumber;
use crate::trace::Conditions;
use crate::{Result, Seed};

/// What `[traffic]` says of simulated traffic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Generator {
    pub workload: Workload,
    /// The packets of a message, and the mean time between them.
    pub packets: u32,
    gap: f64,
    pub replies: Option<ReplySize>,
    pub schedule: Schedule,
    pub blocks: Blocks,
    pub flaws: Flaws,
    /// Without a clock, times only give an order.
    pub has_clock: bool,
}

/// The packets a second of all senders together, cover included.
pub(super) fn packet_rate(population: &Population) -> f64 {
    let senders = population.senders.as_ref().map_or(1, |all| all.len());
    population.rates.mean * f64::from(senders) * population.rates.inflation()
}

impl Generator {
    /// With `averages`, a short duration is lengthened until it has a steady state.
    pub(super) fn new(
        traffic: &Traffic,
        workload: Workload,
        mixnet: &Mixnet,
        population: &Population,
        averages: bool,
    ) -> Result<Self> {
        let load = Load::of(mixnet, packet_rate(population));
        let by_clock = |mix| !matches!(mixnet.mix_of(mix), Mix::Threshold { .. } | Mix::Pool { .. });
        let slow_links = mixnet.latency_stated || mixnet.jitter > 0.0 || !mixnet.latencies.is_empty();
        let timed = [
            traffic.log.is_some(),
            traffic.rate.is_some(),
            traffic.clients.is_some(),
            traffic.packets.is_some(),
            traffic.window.is_some(),
            traffic.clock_offset.is_some(),
        ];
        Ok(Self {
            workload,
            packets: traffic.packets_per_message(),
            gap: traffic.packets.map_or(0.0, |packets| packets.gap.0),
            replies: traffic.replies.map(|replies| replies.size),
            schedule: Schedule::new(traffic, mixnet, population, load, averages)?,
            blocks: Blocks::default(),
            flaws: Flaws::new(traffic),
            has_clock: slow_links
                || timed.contains(&true)
                || mixnet.groups.iter().any(|group| by_clock(group.start)),
        })
    }

    /// About how long messages are written.
    pub(super) fn span(&self) -> f64 {
        self.workload.span().map_or(self.schedule.writing.end, |span| self.schedule.origin + span)
    }

    /// Whether a trace shows all that a client's queue depends on: her every packet since it was empty,
    /// of messages that are single packets at Poisson times.
    pub(super) fn shows_queues(&self) -> bool {
        self.packets == 1 && !self.schedule.running && matches!(self.workload, Workload::Poisson { .. })
    }

    /// What an adversary is told who watches during `time`.
    pub(super) fn conditions(&self, population: &Population, time: Range<f64>) -> Conditions {
        let (origin, slack) = (self.schedule.origin, self.flaws.clock_offset);
        let steady = self.schedule.running && matches!(self.workload, Workload::Poisson { .. });
        Conditions {
            running: Some(self.schedule.running),
            window: Some(time.start - origin - slack..time.end - origin + slack),
            rate: steady.then(|| packet_rate(population)),
        }
    }

    /// The packets of the messages written during `time`, and their senders. Those from `counted` on go toward a
    /// fixed number of messages.
    ///
    /// Each step has its own stream, so points of a sweep share whatever the swept key leaves alone.
    pub(super) fn send_during(
        &self,
        time: Range<f64>,
        counted: f64,
        mixnet: &Mixnet,
        population: &Population,
        seed: Seed,
    ) -> Result<(Vec<Packet>, Senders)> {
        let mut messages = self.write(time.clone(), counted, population, seed);
        let bound = population.senders.as_ref().map_or(messages.len(), |all| all.len() as usize);
        // Senders who send nothing are many in some populations, and need no choices drawn.
        let members = if population.rates.clients.is_some() || self.blocks.are_several() {
            (0..bound as u32).collect()
        } else {
            renumber(messages.iter_mut().map(|message| &mut message.sender), bound)
        };
        let senders = Senders::draw(mixnet, population, members, seed.child("habits", 0).rng())?;
        Ok((self.send(messages, time, population, &senders, seed), senders))
    }

    /// The messages alone, from senders by their positions in the population.
    pub(super) fn write(
        &self,
        time: Range<f64>,
        counted: f64,
        population: &Population,
        seed: Seed,
    ) -> Vec<Packet> {
        let mut streams = self.blocks.streams(seed, "times", time.start);
        self.workload.write(population, time, counted, &mut streams)
    }

    /// The packets that `senders` send of the `messages` of a stretch of `time`.
    pub(super) fn send(
        &self,
        mut messages: Vec<Packet>,
        time: Range<f64>,
        population: &Population,
        senders: &Senders,
        seed: Seed,
    ) -> Vec<Packet> {
        let rng = |purpose| seed.child(purpose, 0).rng();
        let streams = |purpose| self.blocks.streams(seed, purpose, time.start);
        self.workload.address(&mut messages, population, senders, &mut streams("receivers"));
        // Cover is dealt into folds like real messages, so that a fold tells nothing.
        let mut dealer = rng("folds");
        let mut deal = |packets: &mut [Packet]| {
            let cover = packets.iter_mut().filter(|packet| packet.purpose != Purpose::Real);
            cover
                .take_while(|_| population.learned.is_some())
                .for_each(|packet| packet.fold = dealer.random_range(0..FOLDS));
        };
        deal(&mut messages);
        let mut packets =
            clients::split(messages, self.packets, self.gap, senders.members.len(), &mut rng("packets"));
        if let (Some(rates), Some(receivers)) = (population.rates.clients, &population.receivers) {
            let end =
                if time.end.is_finite() { time.end } else { packets.last().map_or(0.0, |last| last.time) };
            let users = [senders.members.len() as u32, receivers.len()];
            packets = clients::stream(packets, rates, users, time.start..end, &mut streams("clients"));
            deal(&mut packets);
        }
        packets
    }

    /// Routes `packets`, adds replies and the dummies of `time`, and moves them all through the mixes.
    /// Gives the end of `time` too, which is finite if there are dummies.
    pub(super) fn mix(
        &self,
        packets: Vec<Packet>,
        mut time: Range<f64>,
        mixnet: &Mixnet,
        senders: &Senders,
        seed: Seed,
    ) -> (Itinerary, mixing::History, f64) {
        let (rng, start) = (|purpose| seed.child(purpose, 0).rng(), time.start);
        let streams = |purpose| self.blocks.streams(seed, purpose, start);
        let mut itinerary = Itinerary::draw(packets, mixnet, senders, &mut streams("routes"));
        if self.replies.is_some() {
            itinerary.add_replies(mixnet, &senders.routes[0], &mut streams("replies"));
        }
        if mixnet.dummies.is_some() && time.end.is_infinite() {
            // Dummies never cease, so they are watched until the packets have had ample time to leave.
            time.end = itinerary.packets.last().map_or(time.start, |last| last.time) + self.schedule.margin;
        }
        itinerary.add_dummies(mixnet, &senders.routes[0], time.clone(), &mut rng("dummies"));
        let history = match self.blocks.are_several() {
            true => super::delays::run(mixnet, &itinerary, streams("mixing")),
            false => mixing::run(mixnet, &itinerary, rng("mixing"), rng("links")),
        };
        (itinerary, history, time.end)
    }
}
