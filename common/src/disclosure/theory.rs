//! The closed formulas for LSDA's error, and the senders that errors are averaged over.

use serde::{Deserialize, Serialize};

use super::algebra::Sparse;
use super::rounds::Rounds;
use super::truth::Truth;

/// What theory predicts of LSDA's error after some rounds. A formula that does not apply is None.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Predictions {
    /// The rounds observed.
    pub rounds: u32,
    /// Equation 15, for a threshold or timed mix without dummies.
    pub multinomial: Option<f64>,
    /// Equation 17, for the same.
    pub max_variance: Option<f64>,
    /// The earlier formula for multinomial or Poisson inputs ("MSE old"), for the same.
    pub old: Option<f64>,
    /// The formula for a pool mix without dummies.
    pub pool: Option<f64>,
    /// The error given the observed inputs, under the multinomial model.
    pub given_multinomial: Option<f64>,
    /// The same under the maximum-variance model.
    pub given_max_variance: Option<f64>,
}

/// Which senders are steady: among the top 40% by messages and by the span from first to last
/// round, and first seen in the first 30% of the rounds. None if no sender is.
pub(crate) fn steady_senders(sent: &Sparse) -> Option<Vec<bool>> {
    let mut lives = vec![(usize::MAX, 0); sent.columns()];
    sent.cells().for_each(|(round, sender, _)| lives[sender] = (lives[sender].0.min(round), round));
    let spans: Vec<f64> = lives.iter().map(|&(first, last)| last.saturating_sub(first) as f64).collect();
    let (busy, lasting) = (among_the_top(&sent.column_sums(sent.rows())), among_the_top(&spans));
    let is_steady = |i: usize| busy[i] && lasting[i] && 10 * lives[i].0 < 3 * sent.rows();
    Some((0..sent.columns()).map(is_steady).collect::<Vec<_>>()).filter(|steady| steady.contains(&true))
}

/// Whether each of `values` is among the top 40%, or ties with one that is.
pub(crate) fn among_the_top(values: &[f64]) -> Vec<bool> {
    let mut sorted = values.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let bar = sorted.get((2 * sorted.len()).div_ceil(5).saturating_sub(1)).copied().unwrap_or_default();
    values.iter().map(|&value| value >= bar).collect()
}

/// The mean of the `values` of steady senders, if there are any.
pub(crate) fn steady_mean(steady: &[bool], values: impl Iterator<Item = f64>) -> Option<f64> {
    let values = values.zip(steady).filter(|(_, is_steady)| **is_steady);
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), (value, _)| (count + 1.0, sum + value));
    Some(sum / count).filter(|mean| mean.is_finite())
}

/// The mean and the second to fourth central moments of a sender's messages in a round.
fn moments(sent: &Sparse, rounds: usize, senders: usize) -> Vec<[f64; 4]> {
    let means: Vec<f64> = sent.column_sums(rounds).iter().map(|sum| sum / rounds as f64).collect();
    let powers = |deviation: f64| {
        let square = deviation * deviation;
        [square, square * deviation, square * square]
    };
    let mut sums = vec![(0, [0.0; 3]); senders];
    for entry in sent.iter().take(rounds).flatten() {
        let (active, sums) = &mut sums[entry.column()];
        *active += 1;
        sums.iter_mut()
            .zip(powers(entry.value() - means[entry.column()]))
            .for_each(|(sum, power)| *sum += power);
    }
    let central = |((active, sums), &mean): ((usize, [f64; 3]), &f64)| {
        let silent = powers(-mean).map(|power| power * (rounds - active) as f64);
        let [second, third, fourth] = std::array::from_fn(|k| (sums[k] + silent[k]) / rounds as f64);
        [mean, second, third, fourth]
    };
    sums.into_iter().zip(&means).map(central).collect()
}

/// The closed formulas after `count` rounds. None of them covers dummies, and equations 15 and 17
/// have no value for a sender who sends the same in every round.
pub(crate) fn predict(
    rounds: &Rounds,
    truth: &Truth,
    steady: &[bool],
    threshold: Option<u32>,
    count: usize,
) -> Predictions {
    let mut predictions = Predictions { rounds: count as u32, ..Predictions::default() };
    if rounds.padded.is_some() {
        return predictions;
    }
    let uniformities = truth.after(rounds, count).uniformities();
    let moments = moments(&rounds.sent, count, uniformities.len());
    let senders = || moments.iter().copied().zip(uniformities.iter().copied());
    let mean = |formula: &dyn Fn([f64; 4], f64) -> f64| {
        steady_mean(steady, senders().map(|(moments, v)| formula(moments, v) / count as f64))
    };
    let rate: f64 = senders().map(|([mean, ..], _)| mean).sum();
    let noise: f64 = senders().map(|([mean, ..], v)| mean * v).sum();
    let burst_noise: f64 = senders().map(|([mean, second, ..], v)| (mean * mean + second) * v).sum();

    // With leave = 1 this is the earlier formula for a threshold mix.
    let pool = |threshold: u32| {
        let (t, leave) = (f64::from(threshold), rounds.leave);
        let kept = leave * (2.0 - leave);
        let (alpha_q, alpha_r) = (leave / (2.0 - leave), kept / (2.0 - kept));
        let others = noise / rate * (1.0 / alpha_r - 1.0 / t) + 1.0 / alpha_q - 1.0 / alpha_r;
        mean(&|[own, ..], v| (rate / own - 1.0) * others + v * rate / (own * t))
    };
    if rounds.leave < 1.0 {
        predictions.pool = threshold.and_then(pool);
    } else {
        predictions.multinomial = mean(&|[_, second, third, _], v| (noise + third / second * v) / second);
        predictions.max_variance =
            mean(&|[_, second, _, fourth], v| (burst_noise + fourth / second * v) / second);
        predictions.old =
            threshold.map_or_else(|| mean(&|[own, ..], _| (1.0 / own - 1.0 / rate) * noise), pool);
    }
    predictions
}
