//! The order in which the sum meets the links of a trace, and what their times weigh.

use serde::{Deserialize, Serialize};

use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::trace::{self, LinkId, Trace};

/// A link at which hidden states can part ways: a departure, or in an open trace also an input, which may be lost.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) link: LinkId,
    /// The next departure of the round that it leaves, or one past the last link.
    pub(super) next: LinkId,
}

/// What the sum needs of an open trace.
#[derive(Serialize, Deserialize)]
pub(super) struct Times {
    pub(super) weights: trace::Weights,
    pub(super) links: Vec<TimedLink>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TimedLink {
    pub(super) sent: f64,
    pub(super) arrived: f64,
    /// The mixes of the rounds that it leaves and enters, or `NONE`.
    pub(super) leaves: u32,
    pub(super) enters: u32,
    /// The mix that sent it, which differs from `leaves` where the whole network is one round.
    pub(super) sender: u32,
    /// Whether a corrupt mix showed which link it continues.
    pub(super) is_exposed: bool,
    /// The first departure that could continue it, and the next of the round that it leaves.
    joins: LinkId,
    next: LinkId,
}

impl Times {
    /// None if `trace` is closed.
    pub(super) fn of(trace: &Trace) -> Option<Self> {
        let (weights, never) = (trace.weights.clone()?, trace.links.len() as LinkId);
        let alone = |link: LinkId| TimedLink {
            sent: trace.sent[link as usize],
            arrived: trace.arrival(link),
            leaves: NONE,
            enters: NONE,
            sender: trace.links[link as usize].from.mix().unwrap_or(NONE),
            is_exposed: trace.continues(link).is_some(),
            joins: never,
            next: never,
        };
        let mut links: Vec<_> = (0..never).map(alone).collect();
        for round in &trace.rounds {
            let departure = |place: usize| round.departures.get(place).copied().unwrap_or(never);
            for (place, &link) in (0..).zip(&round.arrivals) {
                let own = &mut links[link as usize];
                (own.enters, own.joins) =
                    (round.mix, departure(round.arrived.partition_point(|&count| count <= place)));
            }
            for (place, &link) in round.departures.iter().enumerate() {
                let own = &mut links[link as usize];
                (own.leaves, own.next) = (round.mix, departure(place + 1));
            }
        }
        Some(Self { weights, links })
    }
}

pub(super) struct Timeline<'a> {
    pub(super) problem: &'a Problem,
    pub(super) times: Option<&'a Times>,
    pub(super) steps: Vec<Step>,
    /// The inputs, each after the step at which it enters the sum, ascending.
    inputs: Vec<(LinkId, LinkId)>,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(problem: &'a Problem, times: Option<&'a Times>) -> Self {
        let steps = match times {
            Some(times) => (0..).zip(&times.links).map(|(link, own)| Step { link, next: own.next }).collect(),
            None => {
                problem.graph.departures.iter().map(|own| Step { link: own.link, next: own.next }).collect()
            }
        };
        let mut timeline = Self { problem, times, steps, inputs: Vec::new() };
        timeline.inputs = problem.graph.inputs.iter().map(|&input| (timeline.entry(input), input)).collect();
        timeline.inputs.sort_unstable();
        timeline
    }

    /// What stands for a departure that never comes.
    pub(super) fn never(&self) -> LinkId {
        self.problem.graph.inside()
    }

    /// The first departure that could continue `arrival`.
    pub(super) fn joins(&self, arrival: LinkId) -> LinkId {
        match self.times {
            Some(times) => times.links[arrival as usize].joins,
            None => self.problem.graph.joins[arrival as usize],
        }
    }

    /// The step at which `input` enters the sum. Until then it would only lengthen every holding.
    pub(super) fn entry(&self, input: LinkId) -> LinkId {
        if self.times.is_some() { input } else { self.joins(input) }
    }

    /// The inputs that enter the sum at `step`.
    pub(super) fn entering(&self, step: Step) -> impl Iterator<Item = LinkId> {
        let later = &self.inputs[self.inputs.partition_point(|&(entry, _)| entry < step.link)..];
        later.iter().take_while(move |&&(entry, _)| entry == step.link).map(|&(_, input)| input)
    }
}
