//! How senders use the rounds, beside the models that the formulas assume.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::algebra::Sparse;
use super::covariance::{Covariance, covariances};
use super::rounds::Rounds;
use super::truth::{Profiles, Truth};
use crate::experiment::OutputModel;

/// The last bin of the histogram, and the last column of the recipients, hold all larger counts too.
const LAST_BIN: usize = 50;
const LAST_BURST: u32 = 6;

/// How senders use the rounds, dummies aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    /// Figure 2: the messages of one sender in one round, from 0 to "50 or more".
    pub histogram: Vec<Bin>,
    /// The model beside it: `multinomial` for a threshold, `Poisson` for a period.
    pub input_model: String,
    /// Table II.
    pub covariances: Vec<Covariance>,
    /// Table III, for 2, 3, 4, 5 and "6 or more" messages. Empty without links.
    pub recipients: Vec<Recipients>,
    /// The mean number of contacts of a sender.
    pub contacts: Option<f64>,
    /// How widely senders spread a round's messages: 1 under the multinomial model, 0 under maximum
    /// variance. None if no sender with several contacts sends twice in a round.
    pub spread: Option<f64>,
    /// The model that is nearer.
    pub output_model: Option<OutputModel>,
}

/// One bar of the input histogram.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// The number of messages.
    pub messages: u32,
    /// The share of all pairs of a sender and a round with that many.
    pub observed: f64,
    /// The model's share.
    pub model: f64,
}

/// The receivers of a sender in the rounds in which she sends a given number of messages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipients {
    /// That number; 6 stands for 6 or more.
    pub messages: u32,
    /// How often it happens.
    pub cases: u64,
    /// The mean number of distinct receivers. The maximum-variance model has 1.
    pub observed: Option<f64>,
    /// The mean under the multinomial model.
    pub multinomial: Option<f64>,
}

pub(crate) fn describe(rounds: &Rounds, truth: Option<&Truth>, threshold: Option<u32>) -> Behaviour {
    let mut behaviour = Behaviour {
        histogram: histogram(&rounds.sent, threshold),
        input_model: if threshold.is_some() { "multinomial" } else { "Poisson" }.into(),
        covariances: covariances(&rounds.sent),
        recipients: Vec::new(),
        contacts: None,
        spread: None,
        output_model: None,
    };
    if let Some(truth) = truth {
        let profiles = truth.after(rounds, rounds.count());
        behaviour.contacts = Some(profiles.weights.entries().len() as f64 / profiles.totals.len() as f64);
        behaviour.recipients = recipients(truth, &profiles);
        let beyond_one = |mean: fn(&Recipients) -> Option<f64>| {
            behaviour
                .recipients
                .iter()
                .filter_map(|row| Some(row.cases as f64 * (mean(row)? - 1.0)))
                .sum::<f64>()
        };
        let (observed, multinomial) = (beyond_one(|row| row.observed), beyond_one(|row| row.multinomial));
        behaviour.spread = (multinomial > 1e-6).then(|| observed / multinomial);
        let nearer = |spread| if spread >= 0.5 { OutputModel::Multinomial } else { OutputModel::MaxVariance };
        behaviour.output_model = behaviour.spread.map(nearer);
    }
    behaviour
}

fn histogram(sent: &Sparse, threshold: Option<u32>) -> Vec<Bin> {
    let (rounds, senders) = (sent.rows() as f64, sent.columns() as f64);
    let mut observed = [0.0; LAST_BIN + 1];
    sent.entries().iter().for_each(|entry| observed[(entry.value() as usize).min(LAST_BIN)] += 1.0);
    observed[0] = rounds * senders - sent.entries().len() as f64;

    let totals = sent.column_sums(sent.rows());
    let all: f64 = totals.iter().sum();
    let mut model = [0.0; LAST_BIN + 1];
    for total in totals {
        let mass = |count: usize| match threshold {
            Some(threshold) => binomial(count as f64, threshold.into(), total / all),
            None => libm::exp(
                times_log(count as f64, total / rounds) - total / rounds - log_factorial(count as f64),
            ),
        };
        let below: [f64; LAST_BIN] = std::array::from_fn(mass);
        model.iter_mut().zip(below).for_each(|(sum, mass)| *sum += mass);
        // Subtracting from 1 would lose a tiny tail to rounding, and the figure's scale is logarithmic.
        let rest = 1.0 - below.iter().sum::<f64>();
        model[LAST_BIN] += if rest > 1e-6 { rest } else { (LAST_BIN..3 * LAST_BIN).map(mass).sum() };
    }
    let bin = |count: usize| Bin {
        messages: count as u32,
        observed: observed[count] / (rounds * senders),
        model: model[count] / senders,
    };
    (0..=LAST_BIN).map(bin).collect()
}

fn binomial(count: f64, trials: f64, p: f64) -> f64 {
    if count > trials {
        return 0.0;
    }
    let ways = log_factorial(trials) - log_factorial(count) - log_factorial(trials - count);
    libm::exp(ways + times_log(count, p) + times_log(trials - count, 1.0 - p))
}

fn log_factorial(count: f64) -> f64 {
    libm::lgamma(count + 1.0)
}

/// count · ln p, which is 0 for a count of 0 even if p is.
fn times_log(count: f64, p: f64) -> f64 {
    if count == 0.0 { 0.0 } else { count * libm::log(p) }
}

fn recipients(truth: &Truth, profiles: &Profiles) -> Vec<Recipients> {
    let mut sums = [(0_u64, 0.0, 0.0); LAST_BURST as usize + 1];
    for (sender, bursts) in truth.bursts.iter().enumerate().take(profiles.totals.len()) {
        // Most contacts share a few small counts, so each probability is raised to a power once.
        let mut contacts = BTreeMap::new();
        profiles.of(sender).for_each(|(_, p)| *contacts.entry(p.to_bits()).or_insert(0.0) += 1.0);
        let mut expected = BTreeMap::new();
        for &(messages, receivers) in bursts {
            let reached = |(&p, count): (&u64, &f64)| {
                count * (1.0 - libm::pow(1.0 - f64::from_bits(p), messages.into()))
            };
            let (cases, observed, multinomial) = &mut sums[messages.min(LAST_BURST) as usize];
            *cases += 1;
            *observed += f64::from(receivers);
            *multinomial +=
                *expected.entry(messages).or_insert_with(|| contacts.iter().map(reached).sum::<f64>());
        }
    }
    let row = |messages: u32| {
        let (cases, observed, multinomial) = sums[messages as usize];
        let mean = |sum: f64| (cases > 0).then(|| sum / cases as f64);
        Recipients { messages, cases, observed: mean(observed), multinomial: mean(multinomial) }
    };
    (2..=LAST_BURST).map(row).collect()
}
