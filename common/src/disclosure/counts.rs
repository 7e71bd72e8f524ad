//! An attack on counts that a program holds in memory.

use super::algebra::Sparse;
use super::attacks::Estimator;
use super::rounds::Rounds;
use super::sink::Sink;
use crate::experiment::Attack;
use crate::{Error, Result};

/// The profiles come back whole, and least squares holds matrices of senders × senders.
const MOST_SENDERS: usize = 10_000;
const MOST_PAIRS: usize = 100_000_000;

/// How many messages each user sent into one mix, and received from it, round by round.
///
/// ```
/// use mixtrace_common::disclosure::Counts;
/// use mixtrace_common::experiment::Attack;
///
/// // Each round lists (user, messages), first for the senders and then for the receivers.
/// let mut counts = Counts::new(2, 3)?;
/// counts.add_round(&[(0, 2), (1, 1)], &[(0, 1), (1, 1), (2, 1)])?;
/// counts.add_round(&[(1, 3)], &[(2, 3)])?;
///
/// let profiles = counts.attack(Attack::Lsda)?;
/// assert!((profiles[0][1] - 0.5).abs() < 1e-9 && (profiles[1][2] - 1.0).abs() < 1e-9);
/// assert!(counts.add_round(&[(2, 1)], &[]).is_err());
/// # Ok::<(), mixtrace_common::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Counts(Rounds);

/// The rows of senders × receivers.
struct Table(Vec<Vec<f64>>);

impl Sink for Table {
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]) {
        self.0[first_sender..].iter_mut().zip(probabilities).for_each(|(row, &p)| row[receiver] = p);
    }
}

impl Counts {
    /// No rounds yet, of a mix that empties in each. Senders and receivers are numbered apart, from 0.
    pub fn new(senders: usize, receivers: usize) -> Result<Self> {
        if senders > MOST_SENDERS || !(1..=MOST_PAIRS).contains(&senders.saturating_mul(receivers)) {
            let cure = format!("give from 1 to {MOST_SENDERS} senders, and from 1 to {MOST_PAIRS} pairs");
            return Err(Error::setting("senders and receivers", cure));
        }
        let (sent, received) = (Sparse::new(senders), Sparse::new(receivers));
        Ok(Self(Rounds { sent, padded: None, received, leave: 1.0, namesakes: vec![None; receivers] }))
    }

    /// Makes the mix a pool, which lets each message go with the probability `leave` in each round.
    pub fn set_pool(&mut self, leave: f64) -> Result<()> {
        if !(1e-6..=1.0).contains(&leave) {
            return Err(Error::setting("leave", "give a probability from 1e-6 to 1"));
        }
        self.0.leave = leave;
        Ok(())
    }

    /// Adds the next round, as (user, messages) in any order. A round that is refused changes nothing.
    pub fn add_round(&mut self, sent: &[(usize, u32)], received: &[(usize, u32)]) -> Result<()> {
        let row = |side: &str, counts: &[(usize, u32)], users: usize| {
            if let Some((user, _)) = counts.iter().find(|&&(user, _)| user >= users) {
                return Err(Error::setting(
                    side,
                    format!("there is no user {user}; give from 0 to {}", users - 1),
                ));
            }
            let mut row = std::collections::BTreeMap::new();
            for &(user, count) in counts.iter().filter(|&&(_, count)| count > 0) {
                *row.entry(user).or_insert(0.0) += f64::from(count);
            }
            Ok(row)
        };
        let sent = row("sent", sent, self.0.sent.columns())?;
        self.0.received.push_row(row("received", received, self.0.received.columns())?);
        self.0.sent.push_row(sent);
        Ok(())
    }

    /// For each sender, the share of her messages that `attack` gives each receiver. `Lsda` and `Sda`
    /// can give values below 0 or above 1. The row of a sender who sent nothing is all zeros.
    pub fn attack(&self, attack: Attack) -> Result<Vec<Vec<f64>>> {
        let Rounds { sent, received, .. } = &self.0;
        if sent.entries().is_empty() || received.entries().is_empty() {
            return Err(Error::setting("rounds", "add rounds with both sends and receipts"));
        }
        let mut table = Table(vec![vec![0.0; received.columns()]; sent.columns()]);
        let estimator = Estimator {
            attack,
            senders: 0..usize::MAX,
            receivers: 0..received.columns(),
            self_addressed: None,
        };
        estimator.run(&self.0.view(sent.rows()), None, &mut table)?;
        let silent = table.0.iter_mut().zip(sent.column_sums(sent.rows())).filter(|(_, sent)| *sent == 0.0);
        silent.for_each(|(row, _)| row.fill(0.0));
        Ok(table.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_counts_give_finite_profiles_or_an_error(
            rounds in prop::collection::vec([(); 2].map(|()| prop::collection::vec((0..5_usize, 0..4_u32), 0..4)), 0..6),
            leave in prop::sample::select(vec![1.0, 0.5, 1e-6]),
        ) {
            let mut counts = Counts::new(4, 4).unwrap();
            counts.set_pool(leave).unwrap();
            for [sent, received] in &rounds {
                let is_known = sent.iter().chain(received).all(|&(user, _)| user < 4);
                prop_assert_eq!(counts.add_round(sent, received).is_ok(), is_known);
            }
            for profiles in Attack::ALL.into_iter().flat_map(|attack| counts.attack(attack)) {
                prop_assert!(profiles.iter().flatten().all(|p| p.is_finite()), "{profiles:?}");
            }
        }
    }
}
