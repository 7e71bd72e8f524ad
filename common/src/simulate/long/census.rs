//! Counting what each block sends, which needs no mixing.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::timeline::first_draw;
use crate::network::Senders;
use crate::simulate::schedule::Schedule;
use crate::simulate::steady::ALWAYS;
use crate::simulate::{Packet, Purpose, Scenario};
use crate::{Result, Seed};

/// The packets among which an analysis takes its targets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Eligible {
    /// All, but for those of any time that was added for a steady state.
    All,
    /// The real messages of the steady state.
    Measured,
    /// Those of these senders, who ascend.
    From(Vec<u32>),
}

/// What one block sends. The last one has all that is sent after it too.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub messages: u32,
    pub packets: u32,
    pub eligible: u32,
}

impl Schedule {
    /// The time that averages take, in a trace of several blocks.
    pub(super) fn averaged(&self) -> Range<f64> {
        self.steady.clone().filter(|steady| steady.start > 0.0).unwrap_or(ALWAYS)
    }
}

impl Eligible {
    /// Whether `packet` counts in averages, if it is eligible.
    pub(super) fn admits(&self, packet: &Packet, schedule: &Schedule) -> Option<bool> {
        let steady = schedule.averaged();
        let is_steady = (steady.start..=steady.end).contains(&packet.time);
        let (is_real, is_reported) = (packet.purpose == Purpose::Real, is_steady || schedule.lead.is_none());
        match self {
            Self::All => is_reported.then_some(is_real && is_steady),
            Self::Measured => (is_real && is_steady).then_some(true),
            Self::From(senders) => senders.binary_search(&packet.sender).ok().map(|_| is_real && is_reported),
        }
    }
}

impl Scenario {
    /// The packets of the messages written in `blocks`, and their senders.
    pub(super) fn send_in(&self, seed: Seed, blocks: Range<u64>) -> Result<(Vec<Packet>, Senders)> {
        let generator = self.generator()?;
        let end = generator.blocks.start(blocks.end).next_down().min(generator.schedule.writing.end);
        let time = generator.blocks.start(blocks.start)..end;
        generator.send_during(time, f64::INFINITY, &self.mixnet, &self.population, first_draw(seed))
    }

    /// The census of `blocks`, whose queues settle in so many blocks before them.
    pub(crate) fn census(
        &self,
        seed: Seed,
        blocks: Range<u64>,
        queueing: u64,
        eligible: &Eligible,
    ) -> Result<Vec<Census>> {
        let (generator, has_clients) = (self.generator()?, self.population.rates.clients.is_some());
        let last = generator.blocks.at(generator.schedule.writing.end);
        let position = |time| generator.blocks.at(time).min(last).wrapping_sub(blocks.start) as usize;
        let mut census = vec![Census::default(); blocks.clone().count()];
        for packet in self.send_in(seed, blocks.start.saturating_sub(queueing)..blocks.end)?.0 {
            if let Some(block) = census.get_mut(position(packet.written)) {
                block.messages += u32::from(!has_clients || packet.purpose == Purpose::Real);
            }
            if let Some(block) = census.get_mut(position(packet.time)) {
                block.packets += 1;
                block.eligible += u32::from(eligible.admits(&packet, &generator.schedule).is_some());
            }
        }
        Ok(census)
    }
}
