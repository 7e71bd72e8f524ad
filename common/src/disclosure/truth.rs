//! The true profiles, which score the attacks and which no attack is given.

use serde::{Deserialize, Serialize};

use super::algebra::Sparse;
use super::rounds::Rounds;

/// Who wrote to whom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Truth {
    /// The messages of each sender and receiver, in stretches that end after the given round. For
    /// synthetic traffic, one stretch of length 0 with the weights that it was drawn from.
    pub(crate) stretches: Vec<(usize, Sparse)>,
    /// For each sender: each round in which she sent several messages, as their number and the
    /// number of their receivers.
    pub(crate) bursts: Vec<Vec<(u32, u32)>>,
}

/// The true profiles after some rounds.
pub(crate) struct Profiles {
    /// In proportion to each sender's probabilities.
    pub(crate) weights: Sparse,
    /// The sum of each sender's weights.
    pub(crate) totals: Vec<f64>,
}

impl Truth {
    /// The profiles of the senders seen in the first `count` rounds.
    pub(crate) fn after(&self, rounds: &Rounds, count: usize) -> Profiles {
        let senders = rounds.senders_seen(count);
        let stretches = self.stretches.iter().filter(|(end, _)| *end <= count);
        let cells = stretches.flat_map(|(_, counts)| counts.cells()).filter(|&(sender, ..)| sender < senders);
        let weights = Sparse::sum(senders, rounds.received.columns(), cells);
        Profiles { totals: weights.row_sums(), weights }
    }

    pub(crate) fn fits(&self, rounds: &Rounds) -> bool {
        let fits = |counts: &Sparse| counts.is_well_formed() && counts.columns() == rounds.received.columns();
        self.stretches.iter().all(|(_, counts)| fits(counts))
    }
}

impl Profiles {
    /// The receivers of `sender`, each with its probability.
    pub(crate) fn of(&self, sender: usize) -> impl Iterator<Item = (usize, f64)> {
        self.weights
            .row(sender)
            .iter()
            .map(move |entry| (entry.column(), entry.value() / self.totals[sender]))
    }

    /// 1 − Σp² for each sender: 0 if she has one contact, and near 1 if she has many.
    pub(crate) fn uniformities(&self) -> Vec<f64> {
        (0..self.totals.len()).map(|sender| 1.0 - self.of(sender).map(|(_, p)| p * p).sum::<f64>()).collect()
    }
}

/// Rounds of 40 messages from 120 unequal senders with six contacts each, for unit tests.
#[cfg(test)]
pub(super) fn example() -> (Rounds, Truth) {
    use rand::RngExt;
    let mut rng = crate::Seed::new(1).rng();
    let mut skewed = |count: usize| (count as f64 * rng.random::<f64>().powi(2)) as usize;
    let mut message = |index: usize| {
        let sender = skewed(120);
        [index / 40, sender, (7 * sender + 19 * skewed(6)) % 120]
    };
    let messages: Vec<_> = (0..30_000).map(&mut message).collect();
    let count = |rows, cell: fn(&[usize; 3]) -> (usize, usize, f64)| {
        Sparse::sum(rows, 120, messages.iter().map(cell))
    };
    let (sent, received) = (count(750, |m| (m[0], m[1], 1.0)), count(750, |m| (m[0], m[2], 1.0)));
    let truth = Truth { stretches: vec![(0, count(120, |m| (m[1], m[2], 1.0)))], bursts: Vec::new() };
    (Rounds { sent, padded: None, received, leave: 1.0, namesakes: vec![None; 120] }, truth)
}
