//! Moving packets through the mixes, event by event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::batches::Batch;
use super::draws::exponential;
use super::routes::Itinerary;
use crate::experiment::Mix;
use crate::network::Mixnet;
use crate::trace::{LinkId, NO_LINK};

/// One packet on one wire.
#[derive(Clone, Copy)]
pub(super) struct Transmission {
    pub sent: f64,
    /// Its number in the [`Itinerary`].
    pub packet: u32,
    /// The number of mixes that it has left.
    pub passed: u32,
    /// The transmission that this one continues, or [`NO_LINK`].
    pub previous: LinkId,
}

/// How a packet ends, however long that takes.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// A batch mix keeps it for want of others.
    Held,
    /// A mix lost it at this time.
    Lost(f64),
    /// It left its last mix and reached its receiver at these times.
    Delivered { left: f64, arrived: f64 },
}

/// All that happened in the network.
pub(super) struct History {
    /// In order of time, once [sorted](Self::sort).
    pub transmissions: Vec<Transmission>,
    /// By packet, dummies aside.
    pub endings: Vec<Ending>,
}

/// What can happen, in the order in which ties are taken. An observer counts all that has arrived by
/// now as held, so arrivals go first. A packet is known by its last transmission.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    /// Of a transmission.
    Arrival,
    Departure,
    /// The start of the reply with some number.
    Reply,
    /// A flush of the mix that some arrival filled.
    Flush,
    /// The end of a timed mix's period.
    Tick,
}

const EVENTS: [Event; 5] = [Event::Arrival, Event::Departure, Event::Reply, Event::Flush, Event::Tick];

struct Mixing<'a> {
    mixnet: &'a Mixnet,
    itinerary: &'a Itinerary,
    rng: ChaCha8Rng,
    /// For loss and jitter.
    link_rng: ChaCha8Rng,
    now: f64,
    history: History,
    batches: Vec<Batch<LinkId>>,
    /// By mix.
    kinds: Vec<Mix>,
    /// Each is the bits of its time, its kind and its subject, which compare without a branch. Times are not
    /// negative, so their bits sort.
    events: BinaryHeap<Reverse<u128>>,
}

/// Sends all of `itinerary`, and waits until nothing more moves.
pub(super) fn run(mixnet: &Mixnet, itinerary: &Itinerary, rng: ChaCha8Rng, link_rng: ChaCha8Rng) -> History {
    let first_dummy = itinerary.first_dummy();
    let mut mixing = Mixing {
        mixnet,
        itinerary,
        rng,
        link_rng,
        now: 0.0,
        history: History {
            transmissions: Vec::with_capacity(first_dummy as usize + itinerary.hops.len()),
            endings: vec![Ending::Held; first_dummy as usize],
        },
        batches: vec![Batch::new(); mixnet.names.len()],
        kinds: (0..mixnet.names.len() as u32).map(|mix| mixnet.mix_of(mix)).collect(),
        events: BinaryHeap::new(),
    };
    let mut dummies = (first_dummy..).zip(itinerary.dummies.iter().copied()).peekable();
    for (number, packet) in (0..).zip(&itinerary.packets) {
        while let Some((dummy, time)) = dummies.next_if(|dummy| dummy.1 < packet.time) {
            mixing.start(time, dummy, 1);
        }
        mixing.start(packet.time, number, 0);
    }
    dummies.for_each(|(dummy, time)| mixing.start(time, dummy, 1));
    mixing.run_until(f64::MAX);
    mixing.history
}

impl Mixing<'_> {
    fn start(&mut self, time: f64, packet: u32, passed: u32) {
        self.run_until(time);
        self.now = time;
        self.transmit(packet, passed, NO_LINK);
    }

    fn schedule(&mut self, time: f64, event: Event, subject: u32) {
        self.events
            .push(Reverse(u128::from(time.to_bits()) << 64 | (event as u128) << 32 | u128::from(subject)));
    }

    fn next_event(&mut self, wanted: impl Fn(f64, Event) -> bool) -> Option<(Event, u32)> {
        let &Reverse(next) = self.events.peek()?;
        let (time, event) = (f64::from_bits((next >> 64) as u64), EVENTS[(next >> 32) as u8 as usize]);
        wanted(time, event).then(|| {
            self.events.pop();
            self.now = time;
            (event, next as u32)
        })
    }

    fn run_until(&mut self, end: f64) {
        while let Some((event, subject)) = self.next_event(|time, _| time <= end) {
            match event {
                Event::Arrival => self.receive(subject),
                Event::Departure => self.forward(subject),
                Event::Reply => self.transmit(subject, 0, NO_LINK),
                Event::Flush => {
                    let batch = self.flush(self.mix_after(subject));
                    self.forward_all(batch);
                }
                Event::Tick => self.tick(subject),
            }
        }
    }

    /// The mix that a transmission goes to.
    fn mix_after(&self, link: LinkId) -> u32 {
        let Transmission { packet, passed, .. } = self.history.transmissions[link as usize];
        self.itinerary.route(packet)[passed as usize]
    }

    /// Timed mixes flush together, so what one sends waits in the next for a whole period.
    fn tick(&mut self, first: u32) {
        let (now, mut batches) = (self.now, vec![self.flush(first)]);
        while let Some((_, mix)) = self.next_event(|time, event| time == now && event == Event::Tick) {
            batches.push(self.flush(mix));
        }
        batches.into_iter().for_each(|batch| self.forward_all(batch));
    }

    /// What leaves `mix`, in random order.
    fn flush(&mut self, mix: u32) -> Vec<LinkId> {
        let kind = self.kinds[mix as usize];
        let mut batch = self.batches[mix as usize].flush(kind, &mut self.rng);
        if !matches!(kind, Mix::Pool { .. }) {
            batch.shuffle(&mut self.rng);
        }
        batch
    }

    fn forward_all(&mut self, batch: Vec<LinkId>) {
        batch.into_iter().for_each(|link| self.forward(link));
    }

    fn forward(&mut self, link: LinkId) {
        let Transmission { packet, passed, .. } = self.history.transmissions[link as usize];
        self.transmit(packet, passed + 1, link);
    }

    fn transmit(&mut self, packet: u32, passed: u32, previous: LinkId) {
        let Self { mixnet, itinerary, .. } = *self;
        let link = self.history.transmissions.len() as LinkId;
        self.history.transmissions.push(Transmission { sent: self.now, packet, passed, previous });
        let (from, to) = itinerary.ends(packet, passed);
        let jitter = if mixnet.jitter > 0.0 { mixnet.jitter * self.link_rng.random::<f64>() } else { 0.0 };
        let arrived = self.now + mixnet.latency_of(from, to) + jitter;
        if to.is_none() {
            self.history.endings[packet as usize] = Ending::Delivered { left: self.now, arrived };
            if itinerary.has_replies && (packet as usize) < itinerary.packets.len() {
                self.schedule(arrived, Event::Reply, packet + itinerary.packets.len() as u32);
            }
        } else if packet >= itinerary.first_dummy() && passed as usize + 1 == itinerary.route(packet).len() {
            // A dummy is dropped on arrival.
        } else if arrived > self.now {
            self.schedule(arrived, Event::Arrival, link);
        } else {
            self.receive(link);
        }
    }

    fn receive(&mut self, link: LinkId) {
        if self.mixnet.loss.is_some_and(|loss| self.link_rng.random_bool(loss)) {
            let packet = self.history.transmissions[link as usize].packet;
            self.history
                .endings
                .get_mut(packet as usize)
                .into_iter()
                .for_each(|end| *end = Ending::Lost(self.now));
            return;
        }
        let mix = self.mix_after(link);
        match self.kinds[mix as usize] {
            Mix::Poisson { mean_delay } => {
                let delay = mean_delay.0 * exponential(&mut self.rng);
                self.schedule(self.now + delay, Event::Departure, link);
            }
            Mix::Uniform { mean_delay } => {
                let delay = 2.0 * mean_delay.0 * self.rng.random::<f64>();
                self.schedule(self.now + delay, Event::Departure, link);
            }
            kind => {
                if let Some(time) = self.batches[mix as usize].admit(kind, 0.0, self.now, link) {
                    let is_timed = matches!(kind, Mix::Timed { .. });
                    let (event, subject) = if is_timed { (Event::Tick, mix) } else { (Event::Flush, link) };
                    self.schedule(time, event, subject);
                }
            }
        }
    }
}
