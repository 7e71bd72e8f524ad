//! Some blocks of a long trace, simulated with enough of those around them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::timeline::first_draw;
use super::{Eligible, TrafficTotals};
use crate::experiment::Ignored;
use crate::network::{Participants, Senders};
use crate::simulate::simulation::{Setting, Simulation};
use crate::simulate::steady::{Steady, links_during, measured};
use crate::simulate::{Observation, Scenario, TrafficSummary, Truth};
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

/// A simulated [`Window`]. Its links are those of the whole trace, but for its first and last blocks.
pub(crate) struct View<'a> {
    scenario: &'a Scenario,
    simulation: Simulation,
    senders: Senders,
    truth: Truth,
    /// Its own links in the steady state.
    steady: Steady,
    summary: TrafficSummary,
    pub participants: Participants,
    /// The links sent in its own blocks.
    pub own: Range<LinkId>,
    /// What to add to a link's row, for that in the whole trace.
    pub rows_before: u64,
}

impl Window {
    pub(crate) fn simulate<'a>(&self, scenario: &'a Scenario, seed: Seed) -> Result<View<'a>> {
        let Scenario { mixnet, population, ignores, .. } = scenario;
        let generator = scenario.generator()?;
        let (blocks, schedule) = (generator.blocks, &generator.schedule);
        let (packets, senders) = scenario.send_in(seed, self.simulated.clone())?;
        let setting = Setting { mixnet, population, senders: &senders, packets_before: self.packets_before };
        let start = blocks.start(self.simulated.start);
        let time = (start, start..schedule.watching.end);
        let sees_replies = !ignores.contains(&Ignored::Replies);
        let mut simulation =
            Simulation::run(generator, setting, packets, time, sees_replies, first_draw(seed));
        simulation.settle(generator, mixnet, ignores)?;

        let (trace, truth) = (&simulation.trace, simulation.truth());
        let is_last = self.own.end > blocks.at(schedule.writing.end);
        let end = if is_last { f64::MAX } else { blocks.start(self.own.end).next_down() };
        let own = links_during(trace, &(blocks.start(self.own.start)..end));
        let steady = links_during(trace, &schedule.averaged());
        let links = steady.start.clamp(own.start, own.end)..steady.end.clamp(own.start, own.end);
        let measured = measured(trace, Some(&truth), &links);
        let steady = Steady { links, measured, span: 0.0, margin: None, short: false };
        let mut summary = TrafficSummary::new(trace, &own, Some(&truth), &steady, mixnet, &population.absent);
        summary.lead = schedule.lead;
        let reply = generator.replies.map_or(0, |_| mixnet.mixing_layers().len() + 1);
        let rows_before = self.packets_before * (mixnet.groups.len() + 1 + reply) as u64;
        let participants = simulation.participants();
        Ok(View { scenario, simulation, senders, truth, steady, summary, participants, own, rows_before })
    }
}

impl View<'_> {
    /// Its own inputs that are `eligible`, each with whether it counts in averages.
    pub(crate) fn inputs(&self, eligible: &Eligible) -> Result<Vec<(LinkId, bool)>> {
        let schedule = &self.scenario.generator()?.schedule;
        let own =
            self.simulation.trace.inputs().map(|input| input.0).filter(|input| self.own.contains(input));
        Ok(own
            .filter_map(|input| Some((input, eligible.admits(self.simulation.packet(input)?, schedule)?)))
            .collect())
    }

    /// What its own links add to the summary of the traffic.
    pub(crate) fn traffic(&self) -> TrafficTotals {
        let latencies = self.simulation.latencies(&self.steady.measured);
        let (trace, summary) = (&self.simulation.trace, self.summary.clone());
        TrafficTotals::new(
            &self.scenario.population,
            trace,
            &self.own,
            &self.participants,
            summary,
            latencies,
        )
    }

    /// Only its own links are steady in this. The participants come with it.
    pub(crate) fn observe(mut self) -> Result<(Observation, Participants)> {
        let model = self.scenario.model_of(&self.simulation, &self.senders, &mut self.participants)?;
        let Self { simulation, truth, steady: Steady { measured, links: steady, .. }, summary, .. } = self;
        let (trace, truth) = (simulation.trace, Some(truth));
        Ok((
            Observation { trace, model, truth, measured, steady, is_censored: false, summary },
            self.participants,
        ))
    }
}
