//! Which traces are drawn in blocks, and how far one block's influence reaches.

use std::borrow::Cow;

use crate::experiment::Mix;
use crate::simulate::Scenario;
use crate::simulate::blocks::Blocks;
use crate::simulate::generator::{Generator, packet_rate};
use crate::simulate::schedule::MOST_MARGIN;
use crate::simulate::workload::Workload;
use crate::{Result, Seed};

/// Shorter traces are one block.
const LEAST_PACKETS: u64 = 1 << 17;
/// Every part lists all users, so they may not be more.
const MOST_USERS: u32 = 100_000;
/// Each of these is −ln of a probability: that a packet outlasts a margin, that a client's queue remembers its
/// start, and that a sender is silent throughout.
const OUTLASTS: f64 = 30.0;
const REMEMBERS: f64 = 20.0;
const SILENT: f64 = 14.0;
/// After so many mean delays, the forward rule leaves nothing of a packet.
const FORGOTTEN: f64 = 500.0;

/// The blocks of a long trace.
#[derive(Clone, Copy)]
pub(crate) struct Timeline {
    /// Their number. For a fixed number of messages whose end is not known yet, it is very likely enough.
    pub blocks: u64,
    /// The packets of one block, and those under way at one time, on average.
    pub packets: f64,
    pub in_flight: f64,
    /// The blocks in which queues settle, and those that a window needs before and after its own.
    pub queueing: u64,
    pub lead: u64,
    pub trail: u64,
}

impl Scenario {
    /// Gives a long simulation several blocks, and tells whether it could. What the adversary knows has no part
    /// in this, since it must not change the trace.
    pub(in crate::simulate) fn cut_into_blocks(&mut self) -> bool {
        if !self.generator().is_ok_and(|generator| self.suits_blocks(generator)) {
            return false;
        }
        let (rate, warm_up) = (packet_rate(&self.population), self.warm_up);
        let Some(generator) = self.generator_mut() else { return false };
        generator.blocks = Blocks::of(rate);
        generator.schedule.steady.get_or_insert(warm_up.unwrap_or(generator.schedule.margin)..f64::INFINITY);
        true
    }

    fn suits_blocks(&self, generator: &Generator) -> bool {
        let Self { mixnet, population, .. } = self;
        let schedule = &generator.schedule;
        let is_apart = |mix| matches!(mixnet.mix_of(mix), Mix::Poisson { .. }) || mixnet.is_instant(mix);
        let has_middle = self.warm_up.unwrap_or(schedule.margin) <= MOST_MARGIN * generator.span();
        // What is drawn for a user of one message, or picked by her number, would depend on where a part begins.
        let is_plain = population.known_mixes.is_none()
            && population.contacts.is_none()
            && mixnet.gateways == [false; 2];
        matches!(generator.workload, Workload::Poisson { .. })
            && generator.packets == 1
            && generator.has_clock
            && mixnet.layered
            && mixnet.groups.iter().all(|layer| is_apart(layer.start))
            && !self.is_open()
            && (schedule.steady.is_some() || (has_middle && schedule.watching == (0.0..f64::INFINITY)))
            && [&population.senders, &population.receivers]
                .iter()
                .all(|users| users.as_ref().map_or(is_plain, |all| all.len() <= MOST_USERS))
            && self.queueing().is_finite()
            && self.size().messages >= LEAST_PACKETS
    }

    /// The seconds in which a queue for slots forgets its start. Its busy periods have an exponential tail.
    fn queueing(&self) -> f64 {
        let rates = &self.population.rates;
        let Some(slots) = rates.clients.and_then(|clients| clients.slots) else { return 0.0 };
        let slack = (slots.sqrt() - (rates.busiest() * rates.mean).sqrt()).max(0.0);
        REMEMBERS / (slack * slack)
    }

    /// None if it is one block. Each of the `rivals` has all but surely sent something within a lead.
    pub(crate) fn timeline(&self, rivals: &[u32]) -> Option<Timeline> {
        let (mixnet, rates) = (&self.mixnet, &self.population.rates);
        let generator = self.generator().ok().filter(|generator| generator.blocks.are_several())?;
        let delay = |layer: &std::ops::Range<u32>| match mixnet.mix_of(layer.start) {
            Mix::Poisson { mean_delay } => Some(mean_delay.0),
            _ => None,
        };
        let delays = || mixnet.groups.iter().filter_map(delay);
        let trips = if generator.replies.is_some() { 2.0 } else { 1.0 };
        let (hops, slowest) = (trips * delays().count().max(1) as f64, delays().fold(0.0, f64::max));
        // Chernoff's bound on a sum of exponentials, solved by iteration.
        let tail = (0..8).fold(OUTLASTS, |tail, _| OUTLASTS + hops + hops * libm::log(tail / hops));
        let latency = mixnet.latencies.values().copied().fold(mixnet.latency, f64::max);
        let transit = tail * slowest + trips * (mixnet.groups.len() + 1) as f64 * latency;
        let silence =
            rivals.iter().map(|&rival| SILENT / (rates.total(rival) * rates.mean)).fold(0.0, f64::max);

        let (blocks, rate) = (generator.blocks, packet_rate(&self.population));
        let count = |seconds: f64| if seconds > 0.0 { blocks.at(seconds) + 1 } else { 0 };
        let spare = self.uncounted().map_or(0.0, |messages| 8.0 / (messages as f64).sqrt());
        Some(Timeline {
            blocks: count(generator.span() * (1.0 + spare)),
            packets: rate * blocks.start(1),
            in_flight: self.size().in_flight,
            queueing: count(self.queueing()),
            lead: count(self.queueing() + transit.max(silence.min(FORGOTTEN * slowest) + transit / 4.0))
                .max(1),
            trail: count(transit).max(1),
        })
    }

    /// The number of messages that ends a trace in blocks, as long as the time of the last is not known.
    pub(crate) fn uncounted(&self) -> Option<u64> {
        match self.generator().ok().filter(|generator| generator.blocks.are_several())?.workload {
            Workload::Poisson { count, .. } => count,
            Workload::Log { .. } => None,
        }
    }

    /// Ends the trace with so many `messages` of this `block`. Gives the first block whose census may change.
    pub(crate) fn end_after(&mut self, seed: Seed, block: u64, messages: u64) -> Result<u64> {
        let blocks = self.generator()?.blocks;
        let times = self.times_in(seed, block)?;
        let end = times.get(messages.saturating_sub(1) as usize).copied().unwrap_or(blocks.start(block));
        let Some(Generator { workload: Workload::Poisson { count, .. }, schedule, .. }) =
            self.generator_mut()
        else {
            return Ok(block);
        };
        (*count, schedule.writing.end) = (None, end);
        let steady = schedule.steady.get_or_insert_default();
        steady.end = end - steady.start;
        Ok(blocks.at(steady.end))
    }

    fn times_in(&self, seed: Seed, block: u64) -> Result<Vec<f64>> {
        let generator = self.generator()?;
        let time = generator.blocks.start(block)..generator.blocks.start(block + 1).next_down();
        let messages = generator.write(time, f64::INFINITY, &self.population, first_draw(seed));
        Ok(messages.iter().map(|message| message.time).collect())
    }

    /// The same scenario, with the end that an analysis in parts would find.
    pub(in crate::simulate) fn with_known_end(&self, seed: Seed) -> Result<Cow<'_, Self>> {
        let (Some(mut left), mut block) = (self.uncounted(), 0) else { return Ok(Cow::Borrowed(self)) };
        self.check_size()?;
        while let Some(rest @ 1..) = left.checked_sub(self.times_in(seed, block)?.len() as u64) {
            (left, block) = (rest, block + 1);
        }
        let mut ended = self.clone();
        ended.end_after(seed, block, left)?;
        Ok(Cow::Owned(ended))
    }
}

/// A long trace always delivers something, so it is never drawn again.
pub(super) fn first_draw(seed: Seed) -> Seed {
    seed.child("draw", 0)
}
