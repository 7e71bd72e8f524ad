//! The steady state of a running network, from a capture that ends before its messages have left.
//!
//! An entropy given delivery within the capture is too low. Where mixes have no memory, a message that is still
//! inside faces what a new one does. So `H = d·H(given delivery) + H(coin of bias d) + (1 − d)·H`, for a message
//! that is delivered with the probability d.

use crate::inference::Entropy;
use crate::inference::posterior::estimate::Z_975;
use crate::inference::posterior::{Measured, Side, Summary, coin};

/// The least probability of delivery from which to extrapolate.
const MOSTLY: f64 = 0.9;
/// How far the bits added may be off, as a share of them. In several layers the last of the mixes remain, and not all.
const DOUBT: f64 = 0.25;

impl Side {
    /// The messages that were mostly delivered, with the entropies that they will have in the end. Those over
    /// receivers grow too if each output has its `own_receiver`. None if there are no such messages.
    pub(super) fn extrapolated(&self, measured: &Measured, own_receiver: bool) -> Option<Self> {
        let (mut total, mut added) = (0.0, 0.0);
        let mut classes = self.classes.clone();
        classes.change(|class, summary| {
            let (weight, own) = (measured.weight(class, summary), &mut summary.anonymity);
            if own.delivered < MOSTLY {
                *summary = Summary::default();
                return;
            }
            let (delivered, bits) = (own.delivered, coin(own.delivered) / own.delivered);
            let grown = |seen: Entropy| Entropy {
                bits: seen.bits + bits,
                probability: seen.probability * delivered,
                ..seen
            };
            (own.link, own.user) = (grown(own.link), if own_receiver { grown(own.user) } else { own.user });
            (total, added) = (total + weight, added + weight * bits);
        });
        // What is not added over receivers is at most as much.
        let doubts =
            [DOUBT, if own_receiver { DOUBT } else { 1.0 }].map(|share| share * added / total / Z_975);
        (total > 0.0).then(|| Self { classes, errors: [0, 1].map(|view| self.errors[view] + doubts[view]) })
    }
}
