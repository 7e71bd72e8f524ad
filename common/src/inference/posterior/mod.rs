//! What an inference found.

mod accuracy;
mod anonymity;
mod dirichlet;
mod entropy;
pub(crate) mod estimate;
pub(crate) mod tally;

use std::sync::Arc;

pub use self::accuracy::{Algorithm, Convergence};
pub(crate) use self::anonymity::Side;
pub use self::entropy::{Anonymity, Entropy};
pub use self::estimate::Estimate;
use self::estimate::merged;
use self::tally::{Contact, Tally};
use crate::inference::problem::Classes;
use crate::inference::problem::Problem;
use crate::trace::LinkId;

/// A message is followed until less than this much of its probability is left in the mixes.
pub(crate) const NEGLIGIBLE: f64 = 1e-10;

/// The exact probabilities that one input of a class is one output of each of some classes, ascending.
pub(crate) type ExactRow = Vec<(u32, f64)>;

/// Who talks to whom in one trace.
///
/// Inputs that the adversary cannot tell apart form a class and share their probabilities, and so do
/// outputs.
pub struct Posterior {
    /// How it was computed.
    pub algorithm: Algorithm,
    /// The evidence that the chains agree. None if the link probabilities are exact.
    pub convergence: Option<Convergence>,
    pub(crate) problem: Arc<Problem>,
    /// By input class. Empty if the link probabilities are in `tally`.
    pub(crate) exact: Vec<Option<ExactRow>>,
    /// By input class, the exact probability of non-compliance. Empty if it is in `tally`.
    pub(crate) exact_noncompliance: Vec<f64>,
    pub(crate) tally: Tally,
}

impl Posterior {
    /// False if the chains disagreed, or missed the precision, at the end of their budget.
    pub fn converged(&self) -> bool {
        self.convergence.as_ref().is_none_or(|convergence| convergence.converged)
    }

    /// The classes of inputs.
    pub fn inputs(&self) -> &Classes {
        &self.problem.inputs
    }

    /// The classes of outputs.
    pub fn outputs(&self) -> &Classes {
        &self.problem.outputs
    }

    /// For classes of outputs, ascending, the probability that one given input of `class` is one
    /// given output of that class. Zeros are left out.
    pub fn row(&self, class: u32) -> Vec<(u32, Estimate)> {
        match self.exact.get(class as usize) {
            Some(row) => row.iter().flatten().map(|&(output, p)| (output, Estimate::exact(p))).collect(),
            None => self.tally.row(&self.problem, class).collect(),
        }
    }

    /// The probability that an input with this [`row`](Self::row) was delivered.
    pub fn delivered(&self, row: &[(u32, Estimate)]) -> Estimate {
        self.problem.delivered(row)
    }

    /// The probability that an input of `class` is still inside.
    pub fn inside(&self, class: u32) -> Estimate {
        self.delivered(&self.row(class)).complement()
    }

    /// The probability that `input` and `output` are the same message.
    pub fn link(&self, input: LinkId, output: LinkId) -> Estimate {
        let class = self.outputs().of(output);
        let row = self.row(self.inputs().of(input));
        row.into_iter().find(|cell| cell.0 == class).map(|cell| cell.1).unwrap_or_default()
    }

    /// The probability that `input` is non-compliant. None if the model has no such senders.
    pub fn noncompliance(&self, input: LinkId) -> Option<Estimate> {
        let class = self.inputs().of(input);
        self.problem.weights.noncompliance.map(|_| match self.exact_noncompliance.get(class as usize) {
            Some(&p) => Estimate::exact(p),
            None => self.tally.noncompliance(&self.problem, class),
        })
    }

    /// The receivers that `sender` may have written to, ascending.
    pub fn contacts(&self, sender: u32) -> Vec<Contact> {
        let problem = &self.problem;
        let messages = problem.messages_of(sender);
        if !messages.iter().all(|&input| self.has_row(self.inputs().of(input))) {
            return self.tally.contacts(sender);
        }
        let cells = self.sent_by(sender);
        let expected = problem.by_receiver(&cells);
        let contacts = expected.into_iter().map(|(receiver, expected)| {
            let probability = if messages.len() == 1 || problem.received[receiver as usize] == 1 {
                expected
            } else {
                // The sampled count of messages is a control variate, with the slope that is best
                // for a Poisson count.
                let sampled = self.tally.contact(sender, receiver);
                let slope = libm::exp(-expected.value);
                [sampled.probability, expected * slope, sampled.expected * -slope].into_iter().sum()
            };
            let probability = probability.at(probability.value.min(expected.value).clamp(0.0, 1.0));
            Contact { receiver, expected, probability }
        });
        contacts.collect()
    }

    /// For classes of outputs, ascending, the probability that one given output came from `sender`.
    pub(crate) fn sent_by(&self, sender: u32) -> Vec<(u32, Estimate)> {
        let mut classes: Vec<_> =
            self.problem.messages_of(sender).iter().map(|&input| self.inputs().of(input)).collect();
        classes.sort_unstable();
        merged(classes.chunk_by(|a, b| a == b).flat_map(|same| {
            self.row(same[0]).into_iter().map(|(output, p)| (output, p * same.len() as f64))
        }))
    }

    /// Whether the probabilities of `class` were kept. A large run keeps those of its targets.
    pub(crate) fn has_row(&self, class: u32) -> bool {
        self.exact.get(class as usize).map_or(self.problem.scope.analysed[class as usize], Option::is_some)
    }
}
