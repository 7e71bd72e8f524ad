//! Moving messages through the mixes, event by event.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::traffic::{Itinerary, exponential};
use crate::experiment::Mix;
use crate::network::Mixnet;
use crate::trace::{Link, LinkId, NO_LINK, Node, Trace};

/// A message on its way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Packet {
    /// The link on which it last travelled.
    link: LinkId,
    message: u32,
    /// The number of mixes that it has left.
    passed: u32,
}

#[derive(Clone, Default)]
struct Pool {
    held: Vec<Packet>,
    /// Arrivals since a flush was last called for.
    fresh: u32,
}

struct Mixing<'a> {
    mixnet: &'a Mixnet,
    itinerary: &'a Itinerary,
    rng: ChaCha8Rng,
    now: f64,
    trace: Trace,
    previous: Vec<LinkId>,
    pools: Vec<Pool>,
    /// Packets on a link to a mix, in order of arrival.
    wire: VecDeque<(f64, u32, Packet)>,
    /// The bits of each departure time from a Poisson mix. Times are not negative, so the bits sort.
    delayed: BinaryHeap<Reverse<(u64, Packet)>>,
    /// Mixes due to flush, once for each flush: at once, or at `tick` if they are timed.
    due: VecDeque<u32>,
    tick: f64,
}

/// The links that `itinerary` gives until `end`, and the link that each continues. Users keep the itinerary's numbers.
pub(super) fn run(mixnet: &Mixnet, itinerary: &Itinerary, end: f64, rng: ChaCha8Rng) -> (Trace, Vec<LinkId>) {
    let mut trace = Trace { has_times: true, ..Trace::default() };
    let links = itinerary.sends.len() + itinerary.hops.len();
    trace.links.reserve(links);
    trace.sent.reserve(links);
    let mut mixing = Mixing {
        mixnet,
        itinerary,
        rng,
        now: 0.0,
        trace,
        previous: Vec::with_capacity(links),
        pools: vec![Pool::default(); mixnet.names.len()],
        wire: VecDeque::new(),
        delayed: BinaryHeap::new(),
        due: VecDeque::new(),
        tick: f64::INFINITY,
    };
    for (message, send) in (0..).zip(&itinerary.sends) {
        mixing.run_until(send.time);
        mixing.now = send.time;
        mixing.transmit(Node::User(send.sender), Packet { link: NO_LINK, message, passed: 0 });
    }
    mixing.run_until(end.min(f64::MAX));
    mixing.trace.reveal(&mixing.previous, &mixnet.corrupt);
    (mixing.trace, mixing.previous)
}

impl Mixing<'_> {
    fn run_until(&mut self, time: f64) {
        let timed = matches!(self.mixnet.mix_of(0), Mix::Timed { .. });
        loop {
            let arrival = self.wire.front().map_or(f64::INFINITY, |next| next.0);
            let departure = self.delayed.peek().map_or(f64::INFINITY, |next| f64::from_bits(next.0.0));
            let flush = if timed || self.due.is_empty() { self.tick } else { self.now };
            let next = arrival.min(departure).min(flush);
            if next > time {
                return;
            }
            self.now = next;
            // An observer counts all that has arrived by now as held, so arrivals go first.
            if let Some((_, mix, packet)) = self.wire.pop_front_if(|_| arrival == next) {
                self.receive(mix, packet);
            } else if departure == next {
                if let Some(Reverse((_, packet))) = self.delayed.pop() {
                    self.forward(packet);
                }
            } else {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if let Mix::Timed { .. } = self.mixnet.mix_of(0) {
            // All mixes flush together, so what one sends waits in the next for a whole period.
            self.tick = f64::INFINITY;
            let mut mixes = Vec::from(std::mem::take(&mut self.due));
            mixes.sort_unstable();
            let take = |mix: u32| std::mem::take(&mut self.pools[mix as usize].held);
            let batches: Vec<_> = mixes.into_iter().map(take).collect();
            return batches.into_iter().for_each(|batch| self.forward_all(batch));
        }
        let Some(mix) = self.due.pop_front().map(|mix| mix as usize) else { return };
        match self.mixnet.mix_of(0) {
            Mix::Threshold { threshold } => {
                let batch = self.pools[mix].held.drain(..threshold as usize).collect();
                self.forward_all(batch);
            }
            Mix::Pool { leave, .. } => {
                for _ in 0..binomial(self.pools[mix].held.len(), leave, &mut self.rng) {
                    let held = &mut self.pools[mix].held;
                    let packet = held.swap_remove(self.rng.random_range(0..held.len()));
                    self.forward(packet);
                }
            }
            Mix::Timed { .. } | Mix::Poisson { .. } | Mix::Uniform { .. } => {}
        }
    }

    fn forward_all(&mut self, mut batch: Vec<Packet>) {
        batch.shuffle(&mut self.rng);
        batch.into_iter().for_each(|packet| self.forward(packet));
    }

    fn forward(&mut self, packet: Packet) {
        let mix = self.itinerary.route(packet.message)[packet.passed as usize];
        self.transmit(Node::Mix(mix), Packet { passed: packet.passed + 1, ..packet });
    }

    fn transmit(&mut self, from: Node, packet: Packet) {
        let next = self.itinerary.route(packet.message).get(packet.passed as usize).copied();
        let to = next
            .map_or_else(|| Node::User(self.itinerary.sends[packet.message as usize].receiver), Node::Mix);
        let link = self.trace.sent.len() as LinkId;
        self.trace.links.push(Link { from, to, row: link + 1 });
        self.trace.sent.push(self.now);
        self.previous.push(packet.link);
        let arrival = self.now + self.mixnet.latency_of(from.mix(), next);
        if self.mixnet.latency > 0.0 {
            self.trace.arrived.push(arrival);
        }
        let packet = Packet { link, ..packet };
        match next {
            Some(mix) if arrival > self.now => self.wire.push_back((arrival, mix, packet)),
            Some(mix) => self.receive(mix, packet),
            None => {}
        }
    }

    fn receive(&mut self, mix: u32, packet: Packet) {
        let pool = &mut self.pools[mix as usize];
        match self.mixnet.mix_of(0) {
            Mix::Poisson { mean_delay } => {
                let departure = self.now + mean_delay.0 * exponential(&mut self.rng);
                self.delayed.push(Reverse((departure.to_bits(), packet)));
            }
            Mix::Uniform { mean_delay } => {
                let departure = self.now + 2.0 * mean_delay.0 * self.rng.random::<f64>();
                self.delayed.push(Reverse((departure.to_bits(), packet)));
            }
            Mix::Timed { period } => {
                if pool.held.is_empty() {
                    self.due.push_back(mix);
                }
                pool.held.push(packet);
                if self.tick.is_infinite() {
                    // Division may round a time on a tick to just below it.
                    let ticks = (self.now / period.0).floor() + 1.0;
                    let tick = ticks * period.0;
                    self.tick = if tick > self.now { tick } else { ((ticks + 1.0) * period.0).max(self.now) };
                }
            }
            Mix::Threshold { threshold } | Mix::Pool { threshold, .. } => {
                pool.held.push(packet);
                pool.fresh += 1;
                if pool.fresh == threshold {
                    pool.fresh = 0;
                    self.due.push_back(mix);
                }
            }
        }
    }
}

/// The successes in `trials`. It skips from one to the next, so a large slow pool stays cheap.
fn binomial(trials: usize, chance: f64, rng: &mut ChaCha8Rng) -> usize {
    let (rate, mut tried) = (-libm::log1p(-chance), 0.0);
    let succeeds = |_: &usize| {
        tried += (exponential(rng) / rate).floor() + 1.0;
        tried <= trials as f64
    };
    (0..trials).take_while(succeeds).count()
}
