//! The true profiles, which score the attacks and which no attack is given.

use serde::{Deserialize, Serialize};

use super::algebra::Sparse;
use super::rounds::Rounds;

/// Who wrote to whom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Truth {
    /// The messages of each sender and receiver, in stretches that end after the given round. For
    /// synthetic traffic, one stretch of length 0 with the weights that it was drawn from.
    pub(super) stretches: Vec<(usize, Sparse)>,
    /// For each sender: each round in which she sent several messages, as their number and the
    /// number of their receivers.
    pub(super) bursts: Vec<Vec<(u32, u32)>>,
}

/// The true profiles after some rounds.
pub(super) struct Profiles {
    /// In proportion to each sender's probabilities.
    pub(super) weights: Sparse,
    /// The sum of each sender's weights.
    pub(super) totals: Vec<f64>,
}

impl Truth {
    /// The profiles of the senders seen in the first `count` rounds.
    pub(super) fn after(&self, rounds: &Rounds, count: usize) -> Profiles {
        let senders = rounds.senders_seen(count);
        let stretches = self.stretches.iter().filter(|(end, _)| *end <= count);
        let cells = stretches.flat_map(|(_, counts)| counts.cells()).filter(|&(sender, ..)| sender < senders);
        let weights = Sparse::sum(senders, rounds.received.columns(), cells);
        Profiles { totals: weights.row_sums(), weights }
    }

    pub(super) fn fits(&self, rounds: &Rounds) -> bool {
        let fits = |counts: &Sparse| counts.is_well_formed() && counts.columns() == rounds.received.columns();
        self.stretches.iter().all(|(_, counts)| fits(counts))
    }
}

impl Profiles {
    /// The receivers of `sender`, each with its probability.
    pub(super) fn of(&self, sender: usize) -> impl Iterator<Item = (usize, f64)> {
        self.weights
            .row(sender)
            .iter()
            .map(move |entry| (entry.column(), entry.value() / self.totals[sender]))
    }

    /// 1 − Σp² for each sender: 0 if she has one contact, and near 1 if she has many.
    pub(super) fn uniformities(&self) -> Vec<f64> {
        (0..self.totals.len()).map(|sender| 1.0 - self.of(sender).map(|(_, p)| p * p).sum::<f64>()).collect()
    }
}
