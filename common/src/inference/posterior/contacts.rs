//! How many real messages each sender sent to each receiver, and whether she sent any.

use super::accuracy::Accuracy;
use super::estimate::{Estimate, Z_975};
use super::kept::Marginal;
use super::links::Posterior;
use super::tally::Contact;
use crate::inference::request::Request;

impl Posterior {
    /// The receivers to whom `sender` may have sent a real message, ascending.
    pub fn contacts(&self, sender: u32) -> Vec<Contact> {
        let problem = &self.problem;
        let messages = problem.messages_of(sender);
        if messages.is_empty() {
            return Vec::new();
        }
        if problem.needs_joint(sender) && !self.has_draws() {
            let own = self.kept.contacts.range((sender, 0)..=(sender, u32::MAX));
            return own.map(|(&(_, receiver), sums)| sums.as_if_independent(receiver)).collect();
        }
        if !messages.iter().all(|&input| self.has_row(self.inputs().of(input))) && self.has_draws() {
            return self.tally.contacts(sender).into_iter().map(|own| self.doubted(sender, own)).collect();
        }
        let seen = self.tally.contacts(sender);
        let contacts =
            problem.by_receiver(&self.sum_of_rows(sender)).into_iter().map(|(receiver, expected)| {
                let probability = if messages.len() == 1 || problem.received[receiver as usize] == 1 {
                    expected
                } else {
                    // The sampled count of messages is a control variate, with the slope that is best
                    // for a Poisson count.
                    let [any, messages] = (seen.binary_search_by_key(&receiver, |own| own.receiver))
                        .map_or(Default::default(), |at| [seen[at].probability, seen[at].expected]);
                    let slope = libm::exp(-expected.value);
                    [any, expected * slope, messages * -slope].into_iter().sum()
                };
                let probability = probability.at(probability.value.min(expected.value).clamp(0.0, 1.0));
                self.doubted(sender, Contact { receiver, expected, probability })
            });
        contacts.collect()
    }

    /// Turns the standard errors of a contact of `sender` into bounds, if the model makes it approximate.
    fn doubted(&self, sender: u32, Contact { receiver, expected, probability }: Contact) -> Contact {
        if self.problem.model_error == 0.0 || self.contact_accuracy(sender) != Accuracy::Approximate {
            return Contact { receiver, expected, probability };
        }
        // Whether two packets are both real matters only as far as both may have gone to her.
        let bias = self.problem.model_error * expected.value.min(1.0);
        let bounded = |own: Estimate, bias: f64| own.doubted(bias + Z_975 * own.error());
        Contact { receiver, expected: bounded(expected, 0.0), probability: bounded(probability, bias) }
    }

    /// Whether the probabilities in the [`contacts`](Self::contacts) of `sender` are exact, sampled or
    /// approximate. That she wrote at least once is no sum of links, so it is less exact than they are.
    pub fn contact_accuracy(&self, sender: u32) -> Accuracy {
        match (self.problem.needs_joint(sender), self.has_draws()) {
            (false, _) => self.accuracy,
            (true, true) if self.problem.model_error == 0.0 => self.accuracy.max(Accuracy::MonteCarlo),
            (true, _) => Accuracy::Approximate,
        }
    }

    /// Whether the contacts of a `sender` of several messages were worked out.
    pub(crate) fn has_contacts(&self, sender: u32, request: &Request) -> bool {
        if self.has_draws() {
            self.problem.scope.joint[sender as usize]
        } else {
            request.summed[sender as usize]
        }
    }

    /// Whether whole hidden states were drawn.
    fn has_draws(&self) -> bool {
        self.tally.samples.iter().any(|&samples| samples > 0)
    }
}

impl Marginal {
    pub(crate) fn as_if_independent(&self, receiver: u32) -> Contact {
        // However her messages depend on each other, the truth lies between the likeliest one and their sum.
        let probability = 1.0 - self.none;
        let bound = f64::max(probability - self.largest, self.expected.min(1.0) - probability);
        Contact {
            receiver,
            expected: Estimate::exact(self.expected),
            probability: Estimate::with_error(probability, bound),
        }
    }
}
