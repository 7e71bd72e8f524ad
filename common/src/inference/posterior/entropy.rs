//! The entropy of an estimated distribution, with its bias removed and an interval that covers.

use std::f64::consts::LOG2_E;

use serde::{Deserialize, Serialize};

use crate::inference::Estimate;
use crate::inference::posterior::estimate::{GROUPS, Z_975};
use crate::statistics::log2;

/// The nats hidden in outcomes that were never or hardly seen, for each unit of probability that only one group saw.
/// With this, Poisson counts give no bias where probabilities fall off exponentially, as delays do.
const HIDDEN: f64 = 0.95;
/// The standard error of that correction, as a share of it. It is what other tails and correlated samples leave.
const HIDDEN_DOUBT: f64 = 0.5;

/// The largest of many noisy probabilities is too large. Extrapolating to no noise removes that where they are
/// all equal, and several times too much where two are close. So this share of it is taken, give or take its doubt.
const LUCK: f64 = 0.8;
const LUCK_DOUBT: f64 = 0.3;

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
    /// The largest probability of one link or user. If it is sampled, the luck that made it the largest is
    /// taken off.
    pub probability: f64,
    /// Half the width of the min-entropy's 95% interval.
    pub min_margin: f32,
}

impl Entropy {
    /// The 95% interval of the Shannon entropy.
    pub fn interval(&self) -> [f64; 2] {
        [(self.bits - f64::from(self.margin)).max(0.0), self.bits + f64::from(self.margin)]
    }

    /// The min-entropy, in bits.
    pub fn min_entropy(&self) -> f64 {
        log2(1.0 / self.probability).clamp(0.0, self.bits)
    }
}

/// The entropy of a coin of this `bias`, in bits.
pub(crate) fn coin(bias: f64) -> f64 {
    [bias, 1.0 - bias].into_iter().filter(|&p| p > 0.0).map(|p| -p * libm::log2(p)).sum()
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
    /// The probability of outcomes that were seen so rarely that their error is about their size.
    rare: f64,
    likeliest: u32,
    largest: Estimate,
    /// The largest probability with each group's noise added once more, and with it taken off.
    noisier: [[f32; GROUPS]; 2],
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
        if p.value > self.largest.value * (1.0 + 1e-12) {
            (self.likeliest, self.largest) = (key, p);
        }
        let relative = (noise / (copies * p.value)).min(1.0);
        self.rare += copies * p.value * relative * relative * relative;
        let [up, down] = &mut self.noisier;
        for ((up, down), noise) in up.iter_mut().zip(down).zip(p.replicas()) {
            (*up, *down) = (up.max((p.value + noise) as f32), down.max((p.value - noise) as f32));
        }
    }

    pub(crate) fn total(&self) -> f64 {
        self.total.value.min(1.0)
    }

    pub(crate) fn outcomes(&self) -> u32 {
        self.outcomes as u32
    }

    /// The entropies, and Shannon's as an estimate that can be averaged with others. Samples that never varied get the margin `unseen`.
    pub(crate) fn finish(&self, unseen: f64) -> (Entropy, Estimate) {
        if self.total.value <= 0.0 {
            return Default::default();
        }
        let (shannon, second_order) = self.shannon();
        let (min, probability) = self.min_entropy(shannon.value);
        let margin = |error: f64| if error < 1e-12 { unseen } else { Z_975 * error } as f32;
        let entropy = Entropy {
            bits: shannon.value,
            margin: margin(libm::hypot(shannon.error(), second_order)),
            likeliest: self.likeliest,
            probability,
            min_margin: margin(min.error()),
        };
        (entropy, shannon)
    }

    /// To first order, noise in the probabilities moves the entropy as it moves the cross-entropy. To
    /// second order it lowers it, and adds the noise that is also given, which is all there is near the uniform.
    fn shannon(&self) -> (Estimate, f64) {
        let total = self.total.value;
        let mean_log = self.weighted_logs.value / total;
        let linear: Estimate = [self.total * mean_log, self.weighted_logs * -1.0].into_iter().sum();
        let bias = 0.5 * LOG2_E * (self.noise[0] - self.total.variance() / total).max(0.0) / total;
        let hidden = HIDDEN * LOG2_E * self.rare / total;
        let seen = (libm::log2(total) - mean_log + bias).clamp(0.0, libm::log2(self.outcomes));
        let second_order = (0.5 * LOG2_E * (2.0 * self.noise[1]).sqrt() / total).min(2.0 * bias);
        ((linear * (1.0 / total)).at(seen + hidden).doubted(HIDDEN_DOUBT * hidden), second_order)
    }

    /// The min-entropy and its probability. Luck grows with the noise, which the replicas raise by √2.
    fn min_entropy(&self, shannon: f64) -> (Estimate, f64) {
        let (total, largest) = (self.total.value, self.largest.value);
        let share = (largest / total).min(1.0);
        if self.noise[0] == 0.0 {
            return (Estimate::exact(libm::log2(1.0 / share).min(shannon)), share);
        }
        let noisier =
            self.noisier.as_flattened().iter().map(|&p| f64::from(p)).sum::<f64>() / (2 * GROUPS) as f64;
        // The maxima are rounded to single precision, which is no luck.
        let luck = (libm::log2(noisier / largest) - 1e-6).max(0.0) / (std::f64::consts::SQRT_2 - 1.0);
        let bits = (libm::log2(1.0 / share) + LUCK * luck).min(shannon);
        let linear: Estimate =
            [self.total * (LOG2_E / total), self.largest * (-LOG2_E / largest)].into_iter().sum();
        // The logarithm of a noisy number is too low on average.
        let doubt = LUCK_DOUBT * luck + 0.5 * linear.variance() / LOG2_E;
        (linear.at(bits).doubted(doubt), libm::exp2(-bits))
    }
}
