//! When a simulation sends, and when its adversary watches.
//!
//! A network starts empty and its last packets meet no later ones, so only the middle of a run is in
//! the steady state. Where `traffic.duration` has no such middle, time is added at both ends.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::load::{Load, RARITY};
use crate::experiment::Traffic;
use crate::network::{Mixnet, Population};
use crate::wording::number;
use crate::{Error, Result};

/// The most of an observation that the margin at one end may take.
pub(super) const MOST_MARGIN: f64 = 0.4;

/// Times on the simulator's clock, which starts at 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Schedule {
    /// When messages are written. Endless if a log or a count ends it.
    pub writing: Range<f64>,
    /// When the adversary watches. Endless if she waits until nothing more moves.
    pub watching: Range<f64>,
    /// Whether the mixes hold packets by then.
    pub running: bool,
    /// Where the trace's own clock starts, after the unseen time that fills the mixes of a running network.
    pub origin: f64,
    /// The time after which the network has forgotten its start.
    pub margin: f64,
    /// The stretch that averages take, if it is known before the run, on the trace's clock.
    pub steady: Option<Range<f64>>,
    /// The time added to `traffic.duration` at each end.
    pub lead: Option<f64>,
}

/// The time that queues in clients take to settle, and that hardly any message waits in one.
fn queueing(traffic: &Traffic, population: &Population) -> Result<f64> {
    let rates = &population.rates;
    let (count, tail) = (f64::from(traffic.packets_per_message()), libm::log(RARITY));
    // Only a sender of many messages can fall behind, and only endless traffic needs her not to.
    let endless = traffic.duration.is_some() && population.senders.is_some();
    let busiest = if endless { (rates.busiest() + rates.overhead()) * rates.mean } else { 0.0 };
    let pace = traffic.packets.filter(|_| count > 1.0).map(|packets| ("packets.gap", 1.0 / packets.gap.0));
    let slots = traffic.clients.and_then(|clients| clients.slots).map(|slots| ("clients.slots", slots));
    let settle = |(key, most): (&str, f64)| {
        if busiest < most {
            return Ok((count + tail * count.sqrt() + tail * count * busiest / most) / (most - busiest));
        }
        let problem = format!(
            "the busiest sender writes {} packets a second and can send {}, so her queue grows for ever. Give a \
             lower rate, or more senders",
            number(busiest),
            number(most)
        );
        Err(Error::setting(format!("traffic.{key}"), problem))
    };
    pace.into_iter().chain(slots).map(settle).sum()
}

impl Schedule {
    /// The schedule of `traffic` under this `load`. With `averages`, it makes room for a steady state.
    pub(super) fn new(
        traffic: &Traffic,
        mixnet: &Mixnet,
        population: &Population,
        load: Load,
        averages: bool,
    ) -> Result<Self> {
        let replies = if traffic.replies.is_some() { load.stay } else { 0.0 };
        let margin = load.margin + replies + queueing(traffic, population)?;
        let running = traffic.running.unwrap_or(traffic.window.is_some_and(|window| window.start.0 > 0.0));
        // The weights of a running trace assume the steady state itself, so the unseen time is ample.
        let origin = if running && traffic.log.is_none() { 2.0 * margin } else { 0.0 };

        let duration = traffic.duration.map(|time| time.0);
        let trim = traffic.warm_up.map_or(margin, |time| time.0);
        let averaged = duration.filter(|_| averages && traffic.window.is_none());
        let lead = averaged.filter(|&duration| trim > MOST_MARGIN * duration).map(|_| trim);
        let length = duration.map_or(f64::INFINITY, |duration| duration + 2.0 * lead.unwrap_or(0.0));
        // A model weighs neither a packet left in an exit gateway nor a reply still under way.
        let drains = mixnet.gateways[1] || traffic.replies.is_some();
        let watching = match traffic.window {
            Some(window) => window.start.0..window.end.0,
            None => 0.0..if drains { f64::INFINITY } else { length },
        };
        Ok(Self {
            writing: 0.0..origin + length,
            watching: origin + watching.start..origin + watching.end,
            running,
            origin,
            margin,
            steady: averaged.map(|_| trim..length - trim),
            lead,
        })
    }
}
