//! The outputs to sharp contacts that a message may have become.

use super::background::{Background, Message, Moments};
use crate::inference::engines::sampler::tuning::regrowth::{HORIZON, HORIZON_BOUNDS, SHARP, WAIT};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::trace::LinkId;

pub(crate) struct Reach<'a> {
    problem: &'a Problem,
    /// By receiver, the departures to her.
    receipts: Vec<Vec<u32>>,
    deliveries: Vec<Moments>,
}

impl<'a> Reach<'a> {
    /// Whether some sender has a sharp contact, in a network that has a background.
    pub(crate) fn matters(problem: &Problem) -> bool {
        let mut floored = problem.weights.profiles.iter().filter(|profile| profile.floor > 0.0);
        problem.weights.routes.is_empty()
            && floored
                .any(|profile| profile.contacts.iter().any(|contact| contact.1 >= SHARP * profile.floor))
    }

    pub(crate) fn new(problem: &'a Problem, background: &Background<'_>) -> Self {
        let mut receipts = vec![Vec::new(); problem.received.len()];
        for (at, departure) in (0..).zip(&problem.graph.departures) {
            if problem.user(departure.link) != NONE {
                receipts[problem.user(departure.link) as usize].push(at);
            }
        }
        Self { problem, receipts, deliveries: background.deliveries() }
    }

    /// The mean departure that delivers a message which first waits for `entry`.
    pub(crate) fn usual(&self, entry: u32) -> u32 {
        (self.deliveries[entry as usize].mean as u32).max(entry)
    }

    /// The message of `input`, followed up to the last such output, if there is one.
    pub(crate) fn message(&self, input: LinkId, entry: u32) -> Option<Message<'a>> {
        let weights = &self.problem.weights;
        let profile = &weights.profiles[self.problem.choices(input).profile as usize];
        let Moments { mean, square } = self.deliveries[entry as usize];
        let spread = (square - mean * mean).max(1.0).sqrt();
        let least = profile.floor * SHARP.max((mean - f64::from(entry)) / WAIT);
        let last = |&(receiver, weight): &(u32, f64)| {
            // Delays have exponential tails, so an output stays in question longer by the log of its weight.
            let latest = mean
                + spread
                    * (HORIZON + libm::log(weight / profile.floor / spread))
                        .clamp(HORIZON_BOUNDS[0], HORIZON_BOUNDS[1]);
            let receipts = &self.receipts[receiver as usize];
            receipts[..receipts.partition_point(|&at| f64::from(at) <= latest)].last().copied()
        };
        let horizon = profile.contacts.iter().filter(|contact| contact.1 >= least).filter_map(last).max()?;
        (horizon >= entry).then_some(Message { input, profile, horizon })
    }
}
