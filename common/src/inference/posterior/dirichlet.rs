//! The entropy bound of Troncoso and Danezis (2009): the entropy of a distribution over all outputs
//! that is drawn from Dirichlet(count + 1).
//!
//! The paper samples that distribution. Its mean and variance have closed forms (Wolpert and Wolf,
//! 1995), which give the interval at no cost.

use std::f64::consts::{LOG2_E, PI};

use crate::inference::posterior::estimate::Z_975;

pub(crate) struct Dirichlet {
    outputs: usize,
    /// The sums of 1/k and of 1/k² up to each n, which give digamma and trigamma at n + 1.
    harmonic: Vec<[f64; 2]>,
}

impl Dirichlet {
    pub(crate) fn new(outputs: usize, samples: u64) -> Self {
        let sums = (1..=outputs as u64 + samples + 2).scan([0.0; 2], |sums, k| {
            *sums = [sums[0] + 1.0 / k as f64, sums[1] + 1.0 / (k as f64 * k as f64)];
            Some(*sums)
        });
        Self { outputs, harmonic: std::iter::once([0.0; 2]).chain(sums).collect() }
    }

    /// The mean in bits and half the width of a 95% interval, given the counts that are not 0.
    pub(crate) fn entropy(&self, counts: &[usize]) -> (f64, f64) {
        let sums = |n: usize| self.harmonic[n.min(self.harmonic.len() - 1)];
        let trigamma = |x: usize| PI * PI / 6.0 - sums(x - 1)[1];
        let digamma_gap = |x: usize, y: usize| sums(x - 1)[0] - sums(y - 1)[0];
        let total = self.outputs + counts.iter().sum::<usize>();
        let unseen = (1, self.outputs.saturating_sub(counts.len()) as f64);
        let (mut mean, mut linear, mut square) = (0.0, 0.0, 0.0);
        for (a, copies) in counts.iter().map(|count| (count + 1, 1.0)).chain([unseen]) {
            let (weight, one, two) = (a as f64, digamma_gap(a + 1, total + 2), digamma_gap(a + 2, total + 2));
            mean -= copies * weight * digamma_gap(a + 1, total + 1);
            linear += copies * weight * one;
            square += copies * weight * ((weight + 1.0) * (two * two + trigamma(a + 2)) - weight * one * one);
        }
        let second = (linear * linear + square) / (total as f64 * (total + 1) as f64) - trigamma(total + 2);
        mean /= total as f64;
        (LOG2_E * mean, LOG2_E * Z_975 * (second - mean * mean).max(0.0).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_closed_form_matches_draws() {
        let (counts, draws) = ([30, 5, 0, 0, 0, 1], 20_000);
        let mut rng = crate::Seed::new(1).rng();
        let entropies: Vec<f64> = (0..draws)
            .map(|_| {
                let gammas = counts.map(|count| (0..=count).map(|_| -libm::log(rng.random())).sum::<f64>());
                let total: f64 = gammas.iter().sum();
                gammas.iter().map(|gamma| -gamma / total * libm::log2(gamma / total)).sum()
            })
            .collect();
        let mean = entropies.iter().sum::<f64>() / f64::from(draws);
        let spread =
            (entropies.iter().map(|h| (h - mean) * (h - mean)).sum::<f64>() / f64::from(draws)).sqrt();
        let tolerance = 4.0 * spread / f64::from(draws).sqrt();
        let (bits, margin) = Dirichlet::new(6, 36).entropy(&[30, 5, 1]);
        assert!(
            (bits - mean).abs() < tolerance && (margin / Z_975 - spread).abs() < tolerance,
            "{bits} {margin}"
        );
        let (without_unseen, _) = Dirichlet::new(3, 36).entropy(&[30, 5, 1]);
        assert!((without_unseen - mean).abs() > tolerance);
    }
}
