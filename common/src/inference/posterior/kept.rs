//! What an engine that computes probabilities, and does not sample them, keeps of them.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::by_class::ByClass;
use super::entropy::{Anonymity, Entropy, coin};

/// A message is followed until less than this much of its probability is left in the mixes.
pub(crate) const NEGLIGIBLE: f64 = 1e-10;

/// The probabilities that one input of a class is one output of each of some classes, ascending.
pub(crate) type ExactRow = Vec<(u32, f64)>;

pub(crate) type Summaries = ByClass<Summary>;

/// Whatever is empty here is worked out from the rows.
#[derive(Default)]
pub(crate) struct Kept {
    /// By class of inputs.
    pub(crate) rows: FxHashMap<u32, Row>,
    /// By class of inputs, and by class of outputs.
    pub(crate) sent: Summaries,
    pub(crate) received: Summaries,
    /// By class of inputs, the probability of non-compliance.
    pub(crate) noncompliance: Vec<f64>,
    /// The probability of each probe that was requested.
    pub(crate) probes: Vec<f64>,
    /// By sender and receiver.
    pub(crate) contacts: BTreeMap<(u32, u32), Marginal>,
    /// By traced sender and class of outputs, the probability that one output of it is a real message of hers.
    pub(crate) traced: BTreeMap<u32, Vec<f64>>,
}

/// Where one input of a class ends. What is left of 1 is still inside.
#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) cells: ExactRow,
    pub(crate) lost: f64,
}

impl Row {
    /// Whether it is sound for a trace with so many classes of `outputs`.
    pub(crate) fn fits(&self, outputs: u32) -> bool {
        self.cells.iter().all(|&(class, p)| class < outputs && p > 0.0 && p < 1.001)
            && self.cells.is_sorted_by(|a, b| a.0 < b.0)
            && (0.0..1.001).contains(&self.lost)
    }
}

/// What an `error` of the model in a row may cost its entropies. It was fitted to brute force. They are given that the
/// packet is real, so what is small in the row may be large in them.
pub(super) fn bits_of_model(error: f64) -> f64 {
    1.1 * error.sqrt()
}

/// All that is said of one input or output.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Given that it is real. Only its reach counts cover too.
    pub(crate) anonymity: Anonymity,
    /// The probability that it is real.
    pub(crate) real: f64,
    /// For an approximation, a bound on the total-variation error of its row.
    pub(crate) bound: f32,
}

impl Summary {
    /// From the probabilities that it has another end, and that it also is real. With no other end it is real
    /// with the probability `otherwise`.
    pub(crate) fn new([any, real]: [f64; 2], otherwise: f64, reach: u32, [link, user]: [Entropy; 2]) -> Self {
        let rest = if any > 1.0 - 10.0 * NEGLIGIBLE { 0.0 } else { (1.0 - any) * otherwise };
        let delivered = if link.probability > 0.0 { real / (real + rest) } else { 0.0 };
        // A packet that is real wherever it ends is real, whatever the rounding.
        let real = if real == any && otherwise == 1.0 { 1.0 } else { (real + rest).min(1.0) };
        Self { anonymity: Anonymity { delivered, reach, link, user }, real, bound: 0.0 }
    }

    /// Sets the bound on its error, and the margins that follow from it. The entropies of two distributions
    /// over n outcomes at a total variation d differ by `d log n` and the entropy of a coin of bias d at most.
    pub(crate) fn set_bound(&mut self, bound: f64) {
        self.bound = bound.min(1.0) as f32;
        let Anonymity { delivered, reach, link, user } = &mut self.anonymity;
        let given = (bound / *delivered).min(1.0);
        if given > 0.0 && *delivered > 0.0 {
            let margin = given * libm::log2(f64::from(*reach).max(1.0)) + coin(given.min(0.5));
            for own in [link, user] {
                let least = (own.probability - given).max(own.probability / f64::from(*reach).max(1.0));
                (own.margin, own.min_margin) = (margin as f32, libm::log2(own.probability / least) as f32);
            }
        }
    }

    /// The same with a further `error` in its row, which is the model's.
    pub(crate) fn doubted(mut self, error: f64) -> Self {
        self.bound = (self.bound + error as f32).min(1.0);
        for entropy in [&mut self.anonymity.link, &mut self.anonymity.user] {
            entropy.margin += bits_of_model(error) as f32;
            entropy.min_margin += bits_of_model(error) as f32;
        }
        self
    }

    /// Whether it is sound for a trace with so many classes of links, and users, at the other end.
    pub(crate) fn fits(&self, classes: u32, users: u32) -> bool {
        let Anonymity { delivered, link, user, .. } = self.anonymity;
        let sound = |own: Entropy, names: u32| {
            (0.0..=64.0).contains(&own.bits)
                && (0.0..=64.0).contains(&own.margin)
                && (0.0..1.001).contains(&own.probability)
                && (delivered == 0.0 || (own.probability > 0.0 && own.likeliest < names))
        };
        [delivered, self.real, self.bound.into()].iter().all(|p| (0.0..=1.0).contains(p))
            && sound(link, classes)
            && sound(user, users)
    }
}

/// Sums over a sender's packets of the probability that each is a real message to one receiver.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Marginal {
    pub(crate) expected: f64,
    /// The probability of no such message, were the packets independent.
    pub(crate) none: f64,
    pub(crate) largest: f64,
}

impl Marginal {
    pub(crate) fn of(p: f64) -> Self {
        Self { expected: p, none: (1.0 - p).max(0.0), largest: p.min(1.0) }
    }

    pub(crate) fn is_finite(&self) -> bool {
        (self.expected + self.none + self.largest).is_finite()
    }
}

impl Default for Marginal {
    fn default() -> Self {
        Self::of(0.0)
    }
}

impl AddAssign for Marginal {
    fn add_assign(&mut self, other: Self) {
        self.expected += other.expected;
        self.none *= other.none;
        self.largest = self.largest.max(other.largest);
    }
}
