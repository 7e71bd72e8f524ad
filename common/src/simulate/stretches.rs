//! Traffic of any length, a stretch of time at a time, in memory that does not grow with the length.

use std::ops::Range;

use super::generator::{Generator, packet_rate};
use super::load::Load;
use super::simulation::{Setting, Simulation};
use super::{Packet, Purpose, Scenario, Truth};
use crate::network::{Mixnet, Population, Senders, Users};
use crate::trace::Trace;
use crate::{Result, Seed};

/// A scenario whose senders have drawn their contacts, once for all stretches. Users are known by
/// their positions in the population.
pub(crate) struct Stretches<'a> {
    generator: &'a Generator,
    mixnet: &'a Mixnet,
    population: &'a Population,
    senders: Senders,
    seed: Seed,
}

/// One stretch of time, from empty mixes.
pub(crate) struct Stretch {
    /// Its times are those of the whole traffic.
    pub trace: Trace,
    pub truth: Truth,
    /// The position in the population of each of the trace's senders.
    pub senders: Vec<u32>,
    /// The same for its receivers.
    pub receivers: Vec<u32>,
    /// Those of its real messages, in seconds.
    pub latencies: Vec<f64>,
}

impl Scenario {
    /// The traffic of `seed`, which has a fixed number of senders.
    pub(crate) fn stretches(&self, seed: Seed) -> Result<Stretches<'_>> {
        let Self { mixnet, population, .. } = self;
        let members = (0..population.senders.as_ref().map_or(0, Users::len)).collect();
        let senders = Senders::draw(mixnet, population, members, seed.child("habits", 0).rng())?;
        Ok(Stretches { generator: self.generator()?, mixnet, population, senders, seed })
    }
}

impl Stretches<'_> {
    /// The receivers of a synthetic sender's real messages, ascending, with probabilities. Empty for a log.
    pub(crate) fn profile(&self, sender: u32) -> &[(u32, f64)] {
        self.senders.profile(sender)
    }

    /// The seconds from 0 in which messages are written. A log's last one is at the very end.
    pub(crate) fn span(&self) -> f64 {
        self.generator.span()
    }

    /// The packets a second of all senders together, cover included.
    pub(crate) fn rate(&self) -> f64 {
        packet_rate(self.population)
    }

    /// The mean seconds that a packet is under way, and the seconds within which nearly all arrive.
    pub(crate) fn latency(&self) -> (f64, f64) {
        (Load::of(self.mixnet, self.rate()).stay, self.generator.schedule.margin)
    }

    /// All packets at once and in order, with no routes. `traffic.messages` gives their exact number.
    pub(crate) fn all_packets(&self) -> Vec<Packet> {
        self.packets(self.generator.schedule.writing.clone(), 0.0, self.seed)
    }

    fn packets(&self, time: Range<f64>, counted: f64, seed: Seed) -> Vec<Packet> {
        let messages = self.generator.write(time.clone(), counted, self.population, seed);
        self.generator.send(messages, time, self.population, &self.senders, seed)
    }

    /// The links sent during `time`, which may be endless, of the messages written during it. A log
    /// gives the same messages to every stretch that holds them; all else is drawn anew for each start.
    pub(crate) fn stretch(&self, time: Range<f64>) -> Result<Stretch> {
        let Self { generator, mixnet, population, .. } = *self;
        let start = time.start.max(0.0);
        let seed = self.seed.child("stretch", start.to_bits());
        let packets = if start == 0.0 && time.end.is_infinite() {
            self.all_packets()
        } else {
            self.packets(start..time.end.min(self.span().next_up()), f64::INFINITY, seed)
        };
        let setting = Setting { mixnet, population, senders: &self.senders, packets_before: 0 };
        let mut simulation =
            Simulation::run(generator, setting, packets, (start, start..time.end), false, seed);
        simulation.settle(generator, mixnet, &[])?;
        let (truth, participants) = (simulation.truth(), simulation.participants());
        let [senders, receivers] =
            [participants.senders, participants.receivers].map(|users| users.into_iter().flatten().collect());
        let latencies = simulation
            .latencies(&truth.messages.iter().map(|sent| sent.purpose == Purpose::Real).collect::<Vec<_>>());
        Ok(Stretch { trace: simulation.trace, truth, senders, receivers, latencies })
    }
}
