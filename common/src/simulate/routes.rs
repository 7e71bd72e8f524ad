//! The mixes that each packet will pass.

use std::ops::Range;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::Packet;
use super::blocks::Streams;
use super::draws::{Urn, exponential};
use crate::experiment::{Per, Until};
use crate::network::{Mixnet, Routes, Senders, within};

/// All that will travel in one run, with its routes. Numbers go first to the senders' packets, then
/// to their replies in the same order, then to the mixes' dummies.
pub(super) struct Itinerary {
    /// In order of time.
    pub packets: Vec<Packet>,
    pub noncompliant: Vec<bool>,
    pub has_replies: bool,
    /// When each dummy leaves its mix, in order.
    pub dummies: Vec<f64>,
    /// The mixes of all routes, end to end. A dummy's begins with its maker, and ends where it is dropped.
    pub hops: Vec<u32>,
    starts: Vec<u32>,
}

/// What a number in an [`Itinerary`] stands for.
#[derive(Clone, Copy)]
pub(super) enum Carried<'a> {
    Packet(&'a Packet),
    /// The reply to this packet.
    Reply(&'a Packet),
    Dummy,
}

/// One way of choosing routes, ready to draw from.
struct Router<'a> {
    /// The known mixes of each layer, or of the whole network.
    groups: Vec<(&'a [(u32, f64)], Urn)>,
    /// The compliant and the non-compliant lengths.
    lengths: [Urn; 2],
}

impl<'a> Router<'a> {
    fn new(mixnet: &Mixnet, routes: &'a Routes) -> Self {
        let groups = mixnet.groups.iter().map(|group| &routes.mixes[within(&routes.mixes, group)]);
        let lengths = [&routes.lengths, &routes.noncompliant_lengths];
        Self {
            groups: groups.map(|mixes| (mixes, Urn::of(mixes))).collect(),
            lengths: lengths.map(|lengths| Urn::new(lengths.exactly.iter().copied())),
        }
    }

    fn draw_layered(&self, layers: Range<usize>, hops: &mut Vec<u32>, rng: &mut ChaCha8Rng) {
        hops.extend(self.groups[layers].iter().map(|(mixes, urn)| mixes[urn.draw(rng)].0));
    }

    fn draw_free(&self, noncompliant: bool, hops: &mut Vec<u32>, rng: &mut ChaCha8Rng) {
        let (mixes, urn) = &self.groups[0];
        let start = hops.len();
        for _ in 0..self.lengths[usize::from(noncompliant)].draw(rng) {
            let mut mix = mixes[urn.draw(rng)].0;
            if !noncompliant && hops[start..].contains(&mix) {
                // Drawing from the rest at once is exact, and quick even if one mix has nearly all weight.
                let rest: Vec<_> =
                    mixes.iter().filter(|mix| !hops[start..].contains(&mix.0)).copied().collect();
                mix = rest[Urn::of(&rest).draw(rng)].0;
            }
            hops.push(mix);
        }
    }
}

/// The one of `gateways` that `user` keeps.
fn gateway(gateways: &Range<u32>, user: u32) -> u32 {
    gateways.start + user % gateways.len() as u32
}

impl Itinerary {
    /// Draws a route for each of `packets`, whose senders are `senders`.
    pub(super) fn draw(
        packets: Vec<Packet>,
        mixnet: &Mixnet,
        senders: &Senders,
        streams: &mut Streams,
    ) -> Self {
        let routers: Vec<_> = senders.routes.iter().map(|routes| Router::new(mixnet, routes)).collect();
        let mut labels =
            |count, chance| (0..count).map(|_| streams.at(0.0).random_bool(chance)).collect::<Vec<_>>();
        let noncompliant = match mixnet.noncompliance {
            None => vec![false; packets.len()],
            Some(rule) if rule.per == Per::Message => labels(packets.len(), rule.probability),
            Some(rule) => {
                let senders = labels(senders.members.len(), rule.probability);
                packets.iter().map(|packet| senders[packet.sender as usize]).collect()
            }
        };
        let (entry, exit) = (
            mixnet.groups.first().filter(|_| mixnet.gateways[0]),
            mixnet.groups.last().filter(|_| mixnet.gateways[1]),
        );
        let (mut hops, mut starts) = (Vec::new(), vec![0]);
        for (packet, &noncompliant) in packets.iter().zip(&noncompliant) {
            let rng = streams.at(packet.time);
            let router = &routers[senders.choices[packet.sender as usize].routes as usize];
            if mixnet.layered {
                hops.extend(entry.map(|all| gateway(all, senders.members[packet.sender as usize])));
                router.draw_layered(mixnet.mixing_layers(), &mut hops, rng);
                hops.extend(exit.map(|all| gateway(all, packet.receiver)));
            } else {
                router.draw_free(noncompliant, &mut hops, rng);
            }
            starts.push(hops.len() as u32);
        }
        Self { packets, noncompliant, has_replies: false, dummies: Vec::new(), hops, starts }
    }

    /// Gives every packet a reply, with a route drawn from `common`.
    pub(super) fn add_replies(&mut self, mixnet: &Mixnet, common: &Routes, streams: &mut Streams) {
        let router = Router::new(mixnet, common);
        self.has_replies = true;
        for packet in &self.packets {
            router.draw_layered(mixnet.mixing_layers(), &mut self.hops, streams.at(packet.time));
            self.starts.push(self.hops.len() as u32);
        }
    }

    /// Adds the dummies that mixes make during `span`, with routes drawn from `common`.
    pub(super) fn add_dummies(
        &mut self,
        mixnet: &Mixnet,
        common: &Routes,
        span: Range<f64>,
        rng: &mut ChaCha8Rng,
    ) {
        let Some(dummies) = mixnet.dummies.filter(|dummies| dummies.rate > 0.0) else { return };
        let (router, layers) = (Router::new(mixnet, common), mixnet.groups.len());
        let makers = mixnet.groups[layers - 1].start;
        let mut time = span.start;
        loop {
            time += exponential(rng) / (dummies.rate * f64::from(makers));
            if time > span.end {
                return;
            }
            let maker = rng.random_range(0..makers);
            let layer = mixnet.layer_of(maker);
            self.hops.push(maker);
            let end = if dummies.until == Until::Next { layer + 2 } else { layers };
            router.draw_layered(layer + 1..end, &mut self.hops, rng);
            if dummies.until == Until::Loop {
                router.draw_layered(0..layer, &mut self.hops, rng);
                self.hops.push(maker);
            }
            self.starts.push(self.hops.len() as u32);
            self.dummies.push(time);
        }
    }

    /// The number of the first dummy.
    pub(super) fn first_dummy(&self) -> u32 {
        (self.starts.len() - 1 - self.dummies.len()) as u32
    }

    pub(super) fn carried(&self, number: u32) -> Carried<'_> {
        match self.packets.get(number as usize) {
            Some(packet) => Carried::Packet(packet),
            None if number < self.first_dummy() => {
                Carried::Reply(&self.packets[number as usize - self.packets.len()])
            }
            None => Carried::Dummy,
        }
    }

    /// The mixes at the ends of a packet's link after it has left `passed` of them. `None` is a user.
    pub(super) fn ends(&self, number: u32, passed: u32) -> (Option<u32>, Option<u32>) {
        let route = self.route(number);
        (passed.checked_sub(1).map(|hop| route[hop as usize]), route.get(passed as usize).copied())
    }

    pub(super) fn route(&self, number: u32) -> &[u32] {
        &self.hops[self.starts[number as usize] as usize..self.starts[number as usize + 1] as usize]
    }
}
