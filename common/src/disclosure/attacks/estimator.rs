//! The five attacks on the rounds of one mix.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lsda::{self, Noise, Solution};
use super::{constrained, em, sda};
use crate::Result;
use crate::disclosure::rounds::View;
use crate::disclosure::sink::Sink;
use crate::experiment::Attack;

/// One attack on some of the pairs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Estimator {
    pub(crate) attack: Attack,
    /// All of them, unless the attack [splits](Self::split).
    pub(crate) senders: Range<usize>,
    pub(crate) receivers: Range<usize>,
    /// The share of all real messages that senders address to themselves, if `em` is told it.
    pub(crate) self_addressed: Option<f64>,
}

/// What an attack learned besides profiles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Diagnostics {
    pub(crate) solution: Option<Solution>,
}

impl Estimator {
    /// So many `parts` that together do the same, or fewer if the attack ties all pairs together.
    pub(crate) fn split(self, parts: usize) -> Vec<Self> {
        let cut = |all: &Range<usize>, part: usize| all.end * part / parts..all.end * (part + 1) / parts;
        let part = |part| match self.attack {
            // Parts by receiver would each need all of Û⁺.
            Attack::Lsda => Some(Self { senders: cut(&self.senders, part), ..self.clone() })
                .filter(|own| !own.senders.is_empty()),
            Attack::Sda | Attack::Background => {
                Some(Self { receivers: cut(&self.receivers, part), ..self.clone() })
            }
            Attack::Constrained | Attack::Em => (part == 0).then(|| self.clone()),
        };
        (0..parts).filter_map(part).collect()
    }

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
            Attack::Lsda => diagnostics.solution = Some(lsda::run(view, self.senders.clone(), noise, sink)?),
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
