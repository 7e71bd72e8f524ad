//! The outputs to sharp contacts that a message may have become.

use super::loose::{Loose, Strand};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::trace::LinkId;

/// A contact is sharp if it weighs this many floors. Swaps do well enough with the others.
const SHARP: f64 = 10.0;
/// Swaps are also the cheaper way if a message waits through more than so many departures for each floor.
const WAIT: f64 = 6.0;

pub(crate) struct Reach<'a> {
    problem: &'a Problem,
    /// By receiver, the departures to her.
    receipts: Vec<Vec<u32>>,
    deliveries: Vec<[f64; 2]>,
}

impl<'a> Reach<'a> {
    /// Whether some sender has a sharp contact, in a network where paths can be loose.
    pub(crate) fn matters(problem: &Problem) -> bool {
        let mut loose = problem.weights.profiles.iter().filter(|profile| profile.floor > 0.0);
        problem.weights.routes.is_empty()
            && loose.any(|profile| profile.contacts.iter().any(|contact| contact.1 >= SHARP * profile.floor))
    }

    pub(crate) fn new(problem: &'a Problem, loose: &Loose<'_>) -> Self {
        let mut receipts = vec![Vec::new(); problem.received.len()];
        for (at, departure) in (0..).zip(&problem.graph.departures) {
            if problem.user(departure.link) != NONE {
                receipts[problem.user(departure.link) as usize].push(at);
            }
        }
        Self { problem, receipts, deliveries: loose.deliveries() }
    }

    /// The mean departure that delivers a message which first waits for `entry`.
    pub(crate) fn usual(&self, entry: u32) -> u32 {
        (self.deliveries[entry as usize][0] as u32).max(entry)
    }

    /// The strand of `input` up to the last such output, if there is one.
    pub(crate) fn strand(&self, input: LinkId, entry: u32) -> Option<Strand<'a>> {
        let weights = &self.problem.weights;
        let profile = &weights.profiles[weights.habits[self.problem.user(input) as usize].profile as usize];
        let [mean, square] = self.deliveries[entry as usize];
        let spread = (square - mean * mean).max(1.0).sqrt();
        let least = profile.floor * SHARP.max((mean - f64::from(entry)) / WAIT);
        let last = |&(receiver, weight): &(u32, f64)| {
            // Delays have exponential tails, so an output stays in question longer by the log of its weight.
            let latest = mean + spread * (7.0 + libm::log(weight / profile.floor / spread)).clamp(2.0, 12.0);
            let receipts = &self.receipts[receiver as usize];
            receipts[..receipts.partition_point(|&at| f64::from(at) <= latest)].last().copied()
        };
        let horizon = profile.contacts.iter().filter(|contact| contact.1 >= least).filter_map(last).max()?;
        (horizon >= entry).then_some(Strand { input, profile, horizon })
    }
}
