//! Some blocks of a long trace, simulated with enough of those around them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::timeline::first_draw;
use super::{Eligible, TrafficTotals};
use crate::experiment::Ignored;
use crate::network::{Participants, Senders};
use crate::simulate::generator::Generator;
use crate::simulate::mixing::History;
use crate::simulate::routes::Itinerary;
use crate::simulate::simulation::{Setting, Simulation};
use crate::simulate::steady::{links_during, measured};
use crate::simulate::{Observation, Scenario};
use crate::trace::LinkId;
use crate::{Result, Seed};

/// Which blocks to simulate.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The blocks that are wanted. The trace's last one takes in all later time.
    pub own: Range<u64>,
    /// Those, with a lead and a trail.
    pub simulated: Range<u64>,
    /// The packets sent before these.
    pub packets_before: u64,
}

/// What happened in a [`Window`]. It is what happens in the whole trace, but for the lead and the trail.
pub(crate) struct Mixed<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) generator: &'a Generator,
    window: &'a Window,
    seed: Seed,
    senders: Senders,
    pub(super) itinerary: Itinerary,
    pub(super) history: History,
    /// The time of its own blocks, with the end included.
    pub(super) own: Range<f64>,
}

/// A window as the adversary sees it.
pub(crate) struct View {
    /// Only its own links are steady in this.
    pub observation: Observation,
    pub participants: Participants,
    /// The links sent in its own blocks.
    pub own: Range<LinkId>,
    /// The eligible inputs among them, each with whether it counts in averages.
    pub eligible: Vec<(LinkId, bool)>,
    /// What to add to a link's row, for that in the whole trace.
    pub rows_before: u64,
}

impl Window {
    pub(crate) fn mix<'a>(&'a self, scenario: &'a Scenario, seed: Seed) -> Result<Mixed<'a>> {
        let generator = scenario.generator()?;
        let (blocks, schedule) = (generator.blocks, &generator.schedule);
        let (packets, senders) = scenario.send_in(seed, self.simulated.clone())?;
        let (time, seed) = (blocks.start(self.simulated.start)..schedule.watching.end, first_draw(seed));
        let (itinerary, history, _) = generator.mix(packets, time, &scenario.mixnet, &senders, seed);
        let is_last = self.own.end > blocks.at(schedule.writing.end);
        let end = if is_last { schedule.watching.end } else { blocks.start(self.own.end).next_down() };
        let own = blocks.start(self.own.start)..end;
        Ok(Mixed { scenario, generator, window: self, seed, senders, itinerary, history, own })
    }
}

impl Mixed<'_> {
    /// `traffic` is its own.
    pub(crate) fn view(self, traffic: &TrafficTotals, eligible: &Eligible) -> Result<View> {
        let summary = traffic.summary(self.scenario);
        let Self { scenario, generator, window, seed, senders, itinerary, history, own } = self;
        let (Scenario { mixnet, population, ignores, .. }, schedule) = (scenario, &generator.schedule);
        let setting =
            Setting { mixnet, population, senders: &senders, packets_before: window.packets_before };
        let (mixed, start) =
            ((itinerary, history, schedule.watching.end), generator.blocks.start(window.simulated.start));
        let sees_replies = !ignores.contains(&Ignored::Replies);
        let mut simulation = Simulation::record(generator, setting, mixed, start, sees_replies, seed);
        simulation.settle(generator, mixnet, ignores)?;

        let (trace, truth) = (&simulation.trace, simulation.truth());
        let (own, steady) = (links_during(trace, &own), links_during(trace, &schedule.averaged()));
        let steady = steady.start.clamp(own.start, own.end)..steady.end.clamp(own.start, own.end);
        let measured = measured(trace, Some(&truth), &steady);
        let inputs = trace.inputs().map(|input| input.0).filter(|input| own.contains(input));
        let admitted = |input| Some((input, eligible.admits(simulation.packet(input)?, schedule)?));
        let eligible = inputs.filter_map(admitted).collect();
        let reply = generator.replies.map_or(0, |_| mixnet.mixing_layers().len() + 1);
        let rows_before = window.packets_before * (mixnet.groups.len() + 1 + reply) as u64;

        let mut participants = simulation.participants();
        let model = scenario.model_of(&simulation, &senders, &mut participants)?;
        let (trace, truth) = (simulation.trace, Some(truth));
        let observation = Observation { trace, model, truth, measured, steady, is_censored: false, summary };
        Ok(View { observation, participants, own, eligible, rows_before })
    }
}
