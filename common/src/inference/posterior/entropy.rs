//! The entropy of an estimated distribution, with its bias removed and an interval that covers.

use std::f64::consts::LOG2_E;

use serde::{Deserialize, Serialize};

use crate::inference::Estimate;
use crate::inference::posterior::estimate::Z_975;

/// How uncertain the other end of one message is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Anonymity {
    /// The probability that it has another end. If that is 0, the entropies mean nothing.
    pub delivered: f64,
    /// The number of links that it may be.
    pub reach: u32,
    /// Over those links.
    pub link: Entropy,
    /// Over their users.
    pub user: Entropy,
}

/// The entropy of one distribution, given delivery.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Entropy {
    /// The Shannon entropy.
    pub bits: f64,
    /// Half the width of its 95% interval.
    pub margin: f32,
    /// The likeliest class of links, or the likeliest user.
    pub likeliest: u32,
    /// The probability of one link of that class, or of that user.
    pub probability: f64,
}

impl Entropy {
    /// The 95% interval of the Shannon entropy.
    pub fn interval(&self) -> [f64; 2] {
        [(self.bits - f64::from(self.margin)).max(0.0), self.bits + f64::from(self.margin)]
    }

    /// The min-entropy, in bits.
    pub fn min_entropy(&self) -> f64 {
        libm::log2(1.0 / self.probability).clamp(0.0, self.bits)
    }
}

/// The sums behind an [`Entropy`].
#[derive(Clone, Default)]
pub(crate) struct EntropySums {
    total: Estimate,
    /// The probabilities, each times the logarithm of its own value.
    weighted_logs: Estimate,
    /// Each outcome's variance over its probability: summed, and squared and summed.
    noise: [f64; 2],
    outcomes: f64,
    likeliest: (f64, u32),
}

impl EntropySums {
    /// Adds `copies` outcomes named `key`, each of probability `p`.
    pub(crate) fn add(&mut self, key: u32, p: Estimate, copies: f64) {
        if p.value <= 0.0 {
            return;
        }
        self.total += p * copies;
        self.weighted_logs += p * (copies * libm::log2(p.value));
        let noise = copies * p.variance() / p.value;
        self.noise = [self.noise[0] + noise, self.noise[1] + noise * noise];
        self.outcomes += copies;
        if p.value > self.likeliest.0 * (1.0 + 1e-12) {
            self.likeliest = (p.value, key);
        }
    }

    pub(crate) fn total(&self) -> f64 {
        self.total.value.min(1.0)
    }

    pub(crate) fn outcomes(&self) -> u32 {
        self.outcomes as u32
    }

    /// The entropy, and the same as an estimate that can be averaged with others.
    ///
    /// To first order, noise in the probabilities moves the entropy as it moves the cross-entropy. To
    /// second order it lowers it, and adds noise of its own, which is all there is near the uniform.
    /// Samples that never varied get the margin `unseen`.
    pub(crate) fn finish(&self, unseen: f64) -> (Entropy, Estimate) {
        let total = self.total.value;
        if total <= 0.0 {
            return Default::default();
        }
        let mean_log = self.weighted_logs.value / total;
        let linear: Estimate = [self.total * mean_log, self.weighted_logs * -1.0].into_iter().sum();
        let bias = 0.5 * LOG2_E * (self.noise[0] - self.total.variance() / total).max(0.0) / total;
        let bits = (libm::log2(total) - mean_log + bias).clamp(0.0, libm::log2(self.outcomes));
        let estimate = (linear * (1.0 / total)).at(bits);
        let second = (0.5 * LOG2_E * (2.0 * self.noise[1]).sqrt() / total).min(2.0 * bias);
        let margin = Z_975 * libm::hypot(estimate.error(), second);
        let margin = if margin < 1e-12 { unseen } else { margin };
        let (likeliest, probability) = (self.likeliest.1, (self.likeliest.0 / total).min(1.0));
        (Entropy { bits, margin: margin as f32, likeliest, probability }, estimate)
    }
}
