//! `em` where packets are too many to fit one by one.
//!
//! Each then says so little that the likelihood is nearly normal, and least squares holds all of it. EM
//! learns from those estimates how shares are distributed over all pairs, mostly at zero, and each estimate
//! becomes its posterior mean.

use nalgebra::DMatrix;

use crate::disclosure::network::{Cover, Equations};
use crate::disclosure::sink::Sink;

/// The shares that are not zero are a mixture of normal distributions, whose means halve from 1 and whose
/// standard deviations are this share of their means.
const WIDTH: f64 = 0.3;

/// The most pairs that the mixture is learned from, and the iterations.
const MOST_PAIRS: usize = 30_000;
const ITERATIONS: usize = 40;

/// The mixture's start counts as so many profiles, so that noise alone does not move it.
const START: f64 = 3.0;

/// The negative estimates that the size of the noise must rest on.
const LEAST_NEGATIVES: f64 = 10.0;

/// An unbiased estimate of one share.
#[derive(Clone, Copy)]
struct Measurement {
    value: f64,
    variance: f64,
    /// The receiver's share of all messages, times the number of receivers.
    popularity: f64,
}

/// The mean and the weight of each part. The first is exactly zero, and has whatever the others leave.
struct Prior(Vec<(f64, f64)>);

impl Prior {
    /// Each part starts with about the same share of all messages, though few senders have one contact.
    fn new(receivers: usize) -> Self {
        let means = std::iter::successors(Some(1.0), |mean| Some(mean / 2.0));
        let mut parts = vec![(0.0, 0.0)];
        parts.extend(
            means.take_while(|&mean| mean * receivers as f64 > 0.5).map(|mean| (mean, 1.0 / mean - 0.9)),
        );
        let mut prior = Self(parts);
        prior.normalise(receivers);
        prior
    }

    /// Makes a profile add up to 1 on average.
    fn normalise(&mut self, receivers: usize) {
        let total = receivers as f64 * self.0.iter().map(|(mean, weight)| mean * weight).sum::<f64>();
        self.0.iter_mut().for_each(|(_, weight)| *weight /= total.max(f64::MIN_POSITIVE));
    }

    /// How likely `measurement` is under each part, up to a common factor.
    fn likelihoods(&self, measurement: Measurement) -> Vec<f64> {
        let variance = |mean: f64| measurement.variance + WIDTH * WIDTH * mean * mean;
        let exponent =
            |mean: f64| (measurement.value - mean) * (measurement.value - mean) / (2.0 * variance(mean));
        let least = self.0.iter().map(|&(mean, _)| exponent(mean)).fold(f64::MAX, f64::min);
        self.0.iter().map(|&(mean, _)| libm::exp(least - exponent(mean)) / variance(mean).sqrt()).collect()
    }

    /// The posterior probability of each part. A popular receiver is more likely to be a contact.
    fn posterior<'a>(&'a self, popularity: f64, likelihoods: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let zero = (1.0 - popularity * self.0.iter().map(|(_, weight)| weight).sum::<f64>()).max(1e-3);
        let weights = std::iter::once(zero)
            .chain(self.0[1..].iter().map(move |(_, weight)| popularity * weight + 1e-100));
        let joint = weights.zip(likelihoods).map(|(weight, likelihood)| weight * likelihood);
        let total: f64 = joint.clone().sum();
        joint.map(move |joint| joint / total)
    }

    fn learn(&mut self, sample: &[Measurement], receivers: usize) {
        let likelihoods: Vec<_> = sample.iter().map(|&measurement| self.likelihoods(measurement)).collect();
        let start: Vec<f64> = self.0.iter().map(|(_, weight)| START * receivers as f64 * weight).collect();
        for _ in 0..ITERATIONS {
            let mut counts = start.clone();
            for (measurement, likelihoods) in sample.iter().zip(&likelihoods) {
                counts
                    .iter_mut()
                    .zip(self.posterior(measurement.popularity, likelihoods))
                    .for_each(|(count, p)| *count += p);
            }
            self.0.iter_mut().zip(counts).skip(1).for_each(|((_, weight), count)| *weight = count);
            self.normalise(receivers);
        }
    }

    fn posterior_mean(&self, measurement: Measurement) -> f64 {
        let Measurement { value, variance, popularity } = measurement;
        let within = |&(mean, _): &(f64, f64)| {
            let spread = WIDTH * WIDTH * mean * mean;
            (mean + (value - mean) * spread / (spread + variance)).max(0.0)
        };
        self.posterior(popularity, &self.likelihoods(measurement))
            .zip(&self.0)
            .map(|(p, part)| p * within(part))
            .sum()
    }
}

/// Shrinks the least-squares `estimates`. `leverages` is the diagonal of the inverse that gave them, with
/// None for a sender who is not identifiable.
pub(super) fn run(
    equations: &Equations,
    mut estimates: DMatrix<f64>,
    leverages: &[Option<f64>],
    cover: &Cover,
    self_share: Option<f64>,
    sink: &mut impl Sink,
) {
    let (senders, receivers) = estimates.shape();
    let (background, outputs) = (equations.background(), equations.outputs.iter().sum::<f64>());
    let measure = |estimates: &DMatrix<f64>, pair: usize, noise: f64| {
        let (sender, receiver) = (pair % senders, pair / senders);
        let variance = noise * leverages[sender]? * equations.outputs[receiver] / outputs;
        let popularity = (background[receiver] * receivers as f64).max(0.1);
        (variance > 0.0).then(|| Measurement { value: estimates[pair], variance, popularity })
    };
    let is_other = |pair: &usize| !cover.is_own(pair % senders, pair / senders);
    let pairs = estimates.len();
    let sample = || {
        (0..pairs.min(MOST_PAIRS))
            .map(move |index| if pairs > MOST_PAIRS { index * 2_654_435_761 % pairs } else { index })
            .filter(is_other)
    };

    // No share is negative, so negative estimates show how far bursts raise the noise and loops lower it.
    let negatives = sample().filter_map(|pair| measure(&estimates, pair, 1.0)).filter(|m| m.value < 0.0);
    let (count, squares) =
        negatives.fold((0.0, 0.0), |(count, sum), m| (count + 1.0, sum + m.value * m.value / m.variance));
    let noise = if count >= LEAST_NEGATIVES { (squares / count).max(1e-12) } else { 1.0 };
    let mut prior = Prior::new(receivers);
    prior.learn(&sample().filter_map(|pair| measure(&estimates, pair, noise)).collect::<Vec<_>>(), receivers);
    for pair in 0..pairs {
        estimates[pair] =
            measure(&estimates, pair, noise).map_or(background[pair / senders], |m| prior.posterior_mean(m));
    }

    let own = || (0..receivers).filter_map(|receiver| Some((cover.namesakes[receiver]? as usize, receiver)));
    let own_share = own().map(|pair| estimates[pair] * equations.sent[pair.0]).sum::<f64>()
        / equations.sent.iter().sum::<f64>();
    if let Some(known) = self_share.filter(|&known| known < own_share) {
        own().for_each(|pair| estimates[pair] *= known / own_share);
    }
    let totals: Vec<f64> = estimates.row_iter().map(|row| row.iter().sum()).collect();
    for (receiver, column) in estimates.as_mut_slice().chunks_mut(senders).enumerate() {
        for (estimate, &total) in column.iter_mut().zip(&totals) {
            *estimate = if total > 0.0 { *estimate / total } else { background[receiver] };
        }
        sink.put(receiver, 0, column);
    }
}
