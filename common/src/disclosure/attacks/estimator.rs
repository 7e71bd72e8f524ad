//! The five attacks on the rounds of one mix.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lsda::{self, Noise, Solution};
use super::{constrained, em, sda};
use crate::Result;
use crate::disclosure::rounds::View;
use crate::disclosure::sink::Sink;
use crate::experiment::Attack;

/// One attack on some of the receivers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Estimator {
    pub(crate) attack: Attack,
    /// All of them, unless the attack [splits](splits_by_receiver).
    pub(crate) receivers: Range<usize>,
    /// The share of all real messages that senders address to themselves, if `em` is told it.
    pub(crate) self_addressed: Option<f64>,
}

/// What an attack learned besides profiles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Diagnostics {
    pub(crate) solution: Option<Solution>,
}

/// Whether `attack` estimates each receiver apart from the others.
pub(crate) fn splits_by_receiver(attack: Attack) -> bool {
    matches!(attack, Attack::Lsda | Attack::Sda | Attack::Background)
}

impl Estimator {
    /// Runs the attack. Given the `noise`, LSDA also predicts its own error.
    pub(crate) fn run(
        &self,
        view: &View,
        noise: Option<&Noise>,
        sink: &mut impl Sink,
    ) -> Result<Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let receivers = self.receivers.clone();
        match self.attack {
            Attack::Lsda => diagnostics.solution = Some(lsda::run(view, receivers, noise, sink)?),
            Attack::Constrained => constrained::run(view, sink),
            Attack::Em => em::run(view, self.self_addressed, sink),
            Attack::Sda => sda::run(view, receivers, sink),
            Attack::Background => guess(&view.background(), view.senders(), receivers, sink),
        }
        Ok(diagnostics)
    }
}

/// Gives all `senders` the `background` as their profile.
pub(super) fn guess(background: &[f64], senders: usize, receivers: Range<usize>, sink: &mut impl Sink) {
    let mut guess = vec![0.0; senders];
    for receiver in receivers.filter(|&receiver| background[receiver] > 0.0) {
        guess.fill(background[receiver]);
        sink.put(receiver, 0, &guess);
    }
}
