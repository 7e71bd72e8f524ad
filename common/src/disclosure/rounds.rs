//! What enters and leaves a mix, round by round.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::algebra::{Entry, Sparse};

/// A pool is taken to hold no more of a message once less than this is left of it.
pub(crate) const POOL_TAIL: f64 = 1e-6;

/// The counts of all rounds, with no links between them. Senders are numbered by their first round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rounds {
    /// The real messages of each round and sender.
    pub(crate) sent: Sparse,
    /// The same with their dummies, if there are any.
    pub(crate) padded: Option<Sparse>,
    /// The messages of each round and receiver.
    pub(crate) received: Sparse,
    /// The probability that a message held leaves in a round.
    pub(crate) leave: f64,
    /// For each receiver, the sender of the same name.
    pub(crate) namesakes: Vec<Option<u32>>,
}

/// All that an attack is given.
pub(crate) struct View {
    /// Û: the real messages of each sender that are expected to leave in each round.
    pub(crate) expected: Sparse,
    /// Y.
    pub(crate) received: Sparse,
    /// Whether just the expected messages left each round.
    pub(crate) is_exact: bool,
    pub(crate) namesakes: Vec<Option<u32>>,
}

impl Rounds {
    pub(crate) fn count(&self) -> usize {
        self.sent.rows()
    }

    /// The number of rounds at the end of each of so many equal `parts`, the largest first.
    pub(crate) fn checkpoints(&self, parts: usize) -> Vec<usize> {
        let mut checkpoints: Vec<usize> =
            (1..=parts).rev().map(|part| (self.count() * part / parts).max(1)).collect();
        checkpoints.dedup();
        checkpoints
    }

    /// The number of senders with a real message in the first `rounds` rounds.
    pub(crate) fn senders_seen(&self, rounds: usize) -> usize {
        self.sent
            .iter()
            .take(rounds)
            .filter_map(<[Entry]>::last)
            .map(|last| last.column() + 1)
            .max()
            .unwrap_or(0)
    }

    /// What is seen to enter the mix.
    pub(crate) fn entered(&self) -> &Sparse {
        self.padded.as_ref().unwrap_or(&self.sent)
    }

    /// The share of each sender's messages that is real. The adversary is taken to know it.
    pub(crate) fn real_shares(&self, rounds: usize) -> Vec<f64> {
        let Some(padded) = &self.padded else { return vec![1.0; self.senders_seen(rounds)] };
        let (real, all) = (self.sent.column_sums(rounds), padded.column_sums(rounds));
        real.iter()
            .zip(all)
            .take(self.senders_seen(rounds))
            .map(|(real, all)| real / all.max(*real).max(1.0))
            .collect()
    }

    /// What the adversary has after `rounds` rounds.
    pub(crate) fn view(&self, rounds: usize) -> View {
        let is_plain = self.leave == 1.0 && self.padded.is_none();
        let expected =
            if is_plain { self.sent.head(rounds, self.senders_seen(rounds)) } else { self.expected(rounds) };
        let received = self.received.head(rounds, self.received.columns());
        let is_exact = is_plain && expected.row_sums() == received.row_sums();
        View { expected, received, is_exact, namesakes: self.namesakes.clone() }
    }

    fn expected(&self, rounds: usize) -> Sparse {
        let shares = self.real_shares(rounds);
        let mut expected = Sparse::new(shares.len());
        let mut held = vec![0.0; shares.len()];
        let mut holders = Vec::new();
        for row in self.entered().iter().take(rounds) {
            for entry in
                row.iter().filter(|entry| shares.get(entry.column()).is_some_and(|&share| share > 0.0))
            {
                if held[entry.column()] == 0.0 {
                    holders.push(entry.column());
                }
                held[entry.column()] += entry.value();
            }
            holders.sort();
            expected
                .push_row(holders.iter().map(|&sender| (sender, self.leave * shares[sender] * held[sender])));
            holders.retain(|&sender| {
                let stays = held[sender] * (1.0 - self.leave);
                held[sender] = if stays < POOL_TAIL { 0.0 } else { stays };
                held[sender] > 0.0
            });
        }
        expected
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        let fits = |matrix: &Sparse| matrix.is_well_formed() && matrix.rows() == self.count();
        self.sent.is_well_formed()
            && fits(&self.received)
            && fits(self.entered())
            && self.entered().columns() == self.sent.columns()
            && (self.leave > 0.0 && self.leave <= 1.0)
            && self.namesakes.len() == self.received.columns()
            && self.namesakes.iter().flatten().all(|&sender| (sender as usize) < self.sent.columns())
    }
}

impl View {
    pub(crate) fn senders(&self) -> usize {
        self.expected.columns()
    }

    pub(crate) fn receivers(&self) -> usize {
        self.received.columns()
    }

    /// Each receiver's share of all receipts.
    pub(crate) fn background(&self) -> Vec<f64> {
        let counts = self.received.column_sums(self.received.rows());
        let total = counts.iter().sum::<f64>().max(1.0);
        counts.iter().map(|count| count / total).collect()
    }

    /// The share of all messages that would have to be self-addressed to explain how much more users
    /// receive in the rounds in which they send, and its standard error. Replies raise it too.
    pub(crate) fn apparent_self_share(&self) -> (f64, f64) {
        let (sizes, sent) = (self.expected.row_sums(), self.expected.column_sums(self.expected.rows()));
        let all: f64 = sizes.iter().sum();
        let excess = |round: usize, sender: usize| {
            let row = self.expected.row(round);
            let own =
                row.binary_search_by_key(&sender, |entry| entry.column()).map_or(0.0, |at| row[at].value());
            own - sizes[round] * sent[sender] / all
        };
        let spread: f64 =
            self.expected.cells().map(|(round, sender, count)| count * excess(round, sender)).sum();
        let (mut sum, mut squares) = (0.0, 0.0);
        for (round, receiver, count) in self.received.cells() {
            let sender =
                self.namesakes[receiver].map(|sender| sender as usize).filter(|&sender| sender < sent.len());
            let term = sender.map_or(0.0, |sender| count * excess(round, sender));
            (sum, squares) = (sum + term, squares + term * term);
        }
        (sum / spread, squares.sqrt() / spread)
    }

    /// The rounds that `keep` accepts.
    pub(crate) fn select(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self {
            expected: self.expected.select(&keep),
            received: self.received.select(&keep),
            is_exact: self.is_exact,
            namesakes: self.namesakes.clone(),
        }
    }
}

/// For each receiver, the sender of the same name.
pub(crate) fn namesakes(senders: &[String], receivers: &[String]) -> Vec<Option<u32>> {
    let senders: FxHashMap<&String, u32> = senders.iter().zip(0..).collect();
    receivers.iter().map(|name| senders.get(name).copied()).collect()
}
