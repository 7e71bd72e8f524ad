//! How packets pass the mixes, judged by times and counts alone.

mod batches;
mod held;
mod mix;
mod open;
mod pairs;

use serde::{Deserialize, Serialize};

use super::{LinkId, Trace};

/// A delay whose [memory](super::delay::Delay::memory) is below this can be taken as memoryless, with about
/// that error in total variation.
pub(super) const SLIGHT_MEMORY: f64 = 0.2;

/// The forward rule, as a Markov chain over departures.
///
/// A packet that enters a mix is lost, or starts to wait at one of the departures that it
/// [`joins`](Self::joins), or stays inside. At each departure it leaves or waits for the next. All
/// probabilities are posterior ones for a packet that is no mix's dummy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Passages {
    /// By link. That of an input is unused.
    pub turns: Vec<Turn>,
    /// By link, where its part of `joined` begins and ends.
    spans: Vec<(u32, u32)>,
    joined: Vec<(LinkId, f64)>,
    /// By link into a mix, the probability that the mix lost it. Empty if nothing is lost.
    pub lost: Vec<f64>,
    /// By link out of a mix, the probability that it is a packet whose arrival was not seen, as it
    /// was inside when the trace began or its row is missing. Empty if there is none.
    pub unseen: Vec<f64>,
    /// By link, the probability that it is a mix's dummy. Empty if there is none.
    pub dummy: Vec<f64>,
    /// Whether the chain only approximates the posterior of an adversary who knows no choices.
    pub approximate: bool,
    /// By link, see [`error`](Self::error). Empty unless the chain is approximate.
    errors: Vec<f32>,
}

/// What happens to a packet that waits at a departure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The probability that it is this departure.
    pub leaves: f64,
    /// The departure at which it waits otherwise. Without one it stays inside.
    pub next: Option<LinkId>,
}

impl Passages {
    /// The passages of `trace`.
    pub fn of(trace: &Trace) -> Self {
        if let Some(weights) = &trace.weights {
            return open::passages(trace, weights);
        }
        let mut passages = Self::new(trace.links.len());
        for round in &trace.rounds {
            let mut joined = 0;
            for (left, (&link, &arrived)) in round.departures.iter().zip(&round.arrived).enumerate() {
                let arrived = arrived as usize;
                round.arrivals[joined..arrived]
                    .iter()
                    .for_each(|&arrival| passages.join(arrival, [(link, 1.0)]));
                joined = arrived;
                let next = round.departures.get(left + 1).copied();
                passages.turns[link as usize] = Turn { leaves: 1.0 / (arrived - left) as f64, next };
            }
        }
        passages
    }

    /// The later departures at which `link` may start to wait, ascending, each with its probability.
    /// A closed trace has one at most. An open one may have several, and what they and
    /// [`lost`](Self::lost) leave of 1 stays inside.
    pub fn joins(&self, link: LinkId) -> &[(LinkId, f64)] {
        let (start, end) = self.spans[link as usize];
        &self.joined[start as usize..end as usize]
    }

    /// A bound on the total variation between where this chain takes a packet from `link` on, and where
    /// the exact posterior does. It is an estimate, whose constants were set against exact sums.
    pub fn error(&self, link: LinkId) -> f64 {
        self.errors.get(link as usize).map_or(0.0, |&error| f64::from(error).min(1.0))
    }

    fn new(links: usize) -> Self {
        let joined = Vec::with_capacity(links);
        Self { turns: vec![Turn::default(); links], spans: vec![(0, 0); links], joined, ..Self::default() }
    }

    fn join(&mut self, link: LinkId, joins: impl IntoIterator<Item = (LinkId, f64)>) {
        let start = self.joined.len() as u32;
        self.joined.extend(joins);
        self.spans[link as usize] = (start, self.joined.len() as u32);
    }

    /// Drops the lists that say nothing, and adds to each link's error those that lie ahead of it.
    fn finish(&mut self) {
        for chances in [&mut self.lost, &mut self.unseen] {
            if chances.iter().all(|&chance| chance == 0.0) {
                *chances = Vec::new();
            }
        }
        self.approximate = self.errors.iter().any(|&error| error > 0.0);
        if !self.approximate {
            self.errors = Vec::new();
            return;
        }
        // By departure, the error ahead of a packet that waits there.
        let mut waiting = vec![0.0f32; self.turns.len()];
        for (link, Turn { leaves, next }) in self.turns.iter().enumerate().rev() {
            let ahead = |&(departure, chance): &(LinkId, f64)| chance as f32 * waiting[departure as usize];
            self.errors[link] += self.joins(link as LinkId).iter().map(ahead).sum::<f32>();
            let later = next.map_or(0.0, |next| waiting[next as usize]);
            waiting[link] = later + *leaves as f32 * (self.errors[link] - later);
        }
    }
}
