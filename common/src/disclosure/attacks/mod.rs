//! The attacks. Each takes a [`View`], which holds no links, and yields profiles a receiver at a time.

mod constrained;
mod em;
mod lsda;
mod sda;
mod shares;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(super) use self::lsda::{Noise, Solution};
use super::rounds::View;
use crate::Result;
use crate::experiment::Attack;

/// Where an attack puts its estimates, which can be too many to store.
pub(super) trait Sink {
    /// Takes the probabilities that the senders from `first_sender` on write to `receiver`. Each
    /// sender's receivers come in order.
    fn put(&mut self, receiver: usize, first_sender: usize, probabilities: &[f64]);
}

/// One attack on some of the receivers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Strike {
    pub(super) attack: Attack,
    /// All of them, unless the attack [splits](splits_by_receiver).
    pub(super) receivers: Range<usize>,
    pub(super) self_addressed: Option<bool>,
}

/// What an attack learned besides profiles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Remarks {
    pub(super) solution: Option<Solution>,
    /// Whether `em` took receipts in a user's own rounds for replies.
    pub(super) replies: bool,
}

/// Whether `attack` estimates each receiver apart from the others.
pub(super) fn splits_by_receiver(attack: Attack) -> bool {
    matches!(attack, Attack::Lsda | Attack::Sda | Attack::Background)
}

impl Strike {
    /// Runs the attack. Given the `noise`, LSDA also predicts its own error.
    pub(super) fn run(&self, view: &View, noise: Option<&Noise>, sink: &mut impl Sink) -> Result<Remarks> {
        let mut remarks = Remarks::default();
        let receivers = self.receivers.clone();
        match self.attack {
            Attack::Lsda => remarks.solution = Some(lsda::run(view, receivers, noise, sink)?),
            Attack::Constrained => constrained::run(view, sink),
            Attack::Em => remarks.replies = em::run(view, self.self_addressed, sink),
            Attack::Sda => sda::run(view, receivers, sink),
            Attack::Background => {
                let (background, mut guess) = (view.background(), vec![0.0; view.senders()]);
                for receiver in receivers.filter(|&receiver| background[receiver] > 0.0) {
                    guess.fill(background[receiver]);
                    sink.put(receiver, 0, &guess);
                }
            }
        }
        Ok(remarks)
    }
}
