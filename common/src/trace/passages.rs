//! How packets pass the mixes, judged by times and counts alone.

use serde::{Deserialize, Serialize};

use super::{LinkId, Trace};

/// The forward rule, as a Markov chain over departures.
///
/// A packet that enters a mix is lost, or starts to wait at one of the departures that it
/// [`joins`](Self::joins), or stays inside. At each departure it leaves or waits for the next. All
/// probabilities are posterior ones for a packet that is no mix's dummy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Passages {
    /// By link. That of an input is unused.
    pub turns: Vec<Turn>,
    /// By link, where its part of `joined` begins, and then the end of the last.
    starts: Vec<u32>,
    joined: Vec<(LinkId, f64)>,
    /// By link into a mix, the probability that the mix lost it. Empty if nothing is lost.
    pub lost: Vec<f64>,
    /// By link out of a mix, the probability that it is a packet whose arrival was not seen, as it
    /// was inside when the trace began or its row is missing. Empty if there is none.
    pub unseen: Vec<f64>,
    /// By link, the probability that it is a mix's dummy. Empty if there is none.
    pub dummy: Vec<f64>,
    /// Whether the chain only approximates the posterior of an adversary who knows no habits.
    pub approximate: bool,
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
        let mut turns = vec![Turn::default(); trace.links.len()];
        let mut first = vec![None; trace.links.len()];
        for round in &trace.rounds {
            let mut joined = 0;
            for (left, (&link, &arrived)) in round.departures.iter().zip(&round.arrived).enumerate() {
                let arrived = arrived as usize;
                round.arrivals[joined..arrived]
                    .iter()
                    .for_each(|&arrival| first[arrival as usize] = Some(link));
                joined = arrived;
                let next = round.departures.get(left + 1).copied();
                turns[link as usize] = Turn { leaves: 1.0 / (arrived - left) as f64, next };
            }
        }
        let mut passages = Self { turns, starts: vec![0], ..Self::default() };
        for departure in first {
            passages.joined.extend(departure.map(|departure| (departure, 1.0)));
            passages.starts.push(passages.joined.len() as u32);
        }
        passages
    }

    /// The later departures at which `link` may start to wait, ascending, each with its probability.
    /// A memoryless mix has one at most. Another has several, at each of which the packet surely leaves.
    pub fn joins(&self, link: LinkId) -> &[(LinkId, f64)] {
        &self.joined[self.starts[link as usize] as usize..self.starts[link as usize + 1] as usize]
    }
}
