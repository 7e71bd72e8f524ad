//! One mix as a problem of its own: which of its arrivals are which of its departures.

use crate::trace::weights::{Release, Weights};
use crate::trace::{Round, Trace};

/// A round, with the weight of leaving each of its links unmatched.
pub(super) struct Matching<'a> {
    pub trace: &'a Trace,
    pub weights: &'a Weights,
    pub round: &'a Round,
    /// By arrival, the weight of never being held, over that of being held.
    pub skipped: Vec<f64>,
    /// By departure, the weight of continuing no arrival, against the density of the delay.
    pub fresh: Vec<f64>,
}

/// The posterior of a [`Matching`]. Links are known by their positions in the round.
#[derive(Default)]
pub(super) struct Matched {
    /// By arrival, the probability that it was never held.
    pub skipped: Vec<f64>,
    /// By departure, the probability that it continues no arrival.
    pub fresh: Vec<f64>,
    /// By departure, the probability that a packet waiting there is this one. Empty if all are 1. After a 1
    /// nothing waits.
    pub leaves: Vec<f64>,
    /// An arrival, a departure at which it may start to wait and the probability of that, ascending.
    pub joins: Vec<(u32, u32, f64)>,
    /// By arrival, a bound on the total variation between this and its true passage. Empty if all are 0.
    pub errors: Vec<f32>,
}

impl Matched {
    /// Adds to the error of each arrival.
    pub(super) fn worsen(&mut self, by: impl Fn(usize) -> f64) {
        self.errors.resize(self.skipped.len(), 0.0);
        self.errors.iter_mut().enumerate().for_each(|(arrival, error)| *error += by(arrival) as f32);
    }
}

/// How much is wanted of a solution.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// Only `skipped` and `fresh`.
    Unmatched,
    /// A chain with one join for each arrival, where the mix is memoryless.
    Chain,
    /// Every likely pair, which is exact where the mix is memoryless.
    Pairs,
}

impl Matching<'_> {
    pub(super) fn arrived(&self, arrival: usize) -> f64 {
        self.trace.arrival(self.round.arrivals[arrival])
    }

    pub(super) fn sent(&self, departure: usize) -> f64 {
        self.trace.sent[self.round.departures[departure] as usize]
    }

    /// The posterior in a corrupt mix, whose round is one packet.
    pub(super) fn exposed(&self) -> Matched {
        match (&self.skipped[..], &self.fresh[..]) {
            ([_], [_]) => Matched {
                skipped: vec![0.0],
                fresh: vec![0.0],
                joins: vec![(0, 0, 1.0)],
                ..Matched::default()
            },
            ([skipped], _) => {
                let stays = match self.weights.release(self.round.mix) {
                    Release::Delay(delay) => delay.survival(self.weights.end - self.arrived(0)),
                    _ => 1.0,
                };
                Matched { skipped: vec![skipped / (skipped + stays).max(1e-300)], ..Matched::default() }
            }
            _ => Matched { fresh: vec![1.0], ..Matched::default() },
        }
    }
}
