//! The mean absolute covariances of senders' inputs, which show whether they are independent.
//!
//! Terms in one or two senders are exact. A term in three is zero unless two given ones share a
//! round, so it is summed over such pairs: all of them if they are few, or else a systematic sample
//! in proportion to how often they meet.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::algebra::{Entry, Sparse};

/// Each term, and the number of distinct senders in it.
const TERMS: [(&str, usize); 10] = [
    ("Cov(Xk, Xk)", 1),
    ("Cov(Xk, Xm)", 2),
    ("Cov(Xk², Xk)", 1),
    ("Cov(Xk·Xm, Xk)", 2),
    ("Cov(Xk², Xm)", 2),
    ("Cov(Xk·Xm, Xn)", 3),
    ("Cov(Xk², Xk²)", 1),
    ("Cov(Xk², Xk·Xm)", 2),
    ("Cov(Xk², Xm²)", 2),
    ("Cov(Xk², Xm·Xn)", 3),
];

/// The fewest pairs in a sample.
const LEAST_SAMPLE: f64 = 500.0;

/// The mean absolute value of one kind of covariance, over distinct senders k, m and n.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covariance {
    /// Which, as in `Cov(Xk², Xm)`.
    pub name: String,
    /// The mean. None if there are too few senders.
    pub value: Option<f64>,
    /// Whether it is estimated from a sample of the pairs of senders.
    pub sampled: bool,
}

struct Inputs<'a> {
    sent: &'a Sparse,
    by_sender: Sparse,
    /// 1 over the number of rounds.
    each: f64,
    /// E[X] and E[X²] of each sender.
    means: Vec<[f64; 2]>,
}

pub(super) fn covariances(sent: &Sparse) -> Vec<Covariance> {
    from_sample(sent, sample_size(sent))
}

fn from_sample(sent: &Sparse, sample: f64) -> Vec<Covariance> {
    let by_sender = sent.transposed();
    let each = 1.0 / sent.rows() as f64;
    let means = by_sender.iter().map(|row| [moment(row, each, 1), moment(row, each, 2)]).collect();
    let inputs = Inputs { sent, by_sender, each, means };

    let senders = sent.columns() as f64;

    let sampled = senders * (senders - 1.0) / 2.0 > sample;
    let squared_sizes: f64 = sent.row_sums().iter().map(|size| size * size * each).sum();
    let all_meetings = (squared_sizes - inputs.means.iter().map(|[_, square]| square).sum::<f64>()) / 2.0;
    let mut sums = [0.0; 10];
    let mut due = 0.5;
    let mut own = vec![0.0; sent.rows()];
    for k in 0..sent.columns() {
        inputs.by_sender.row(k).iter().for_each(|entry| own[entry.column()] = entry.value());
        for (m, meeting) in inputs.add_pairs(k, &mut sums).into_iter().enumerate().skip(k + 1) {
            let chance = if sampled { (sample * meeting / all_meetings).min(1.0) } else { 1.0 };
            due += if meeting > 0.0 { chance } else { 0.0 };
            if due >= 1.0 {
                due -= 1.0;
                // The pair stands for (m, k) too.
                let [plain, squared] = inputs.triples(&own, k, m, meeting).map(|sum| 2.0 * sum / chance);
                sums[5] += plain;
                sums[9] += squared;
            }
        }
        inputs.by_sender.row(k).iter().for_each(|entry| own[entry.column()] = 0.0);
    }
    let term = |(&(name, distinct), sum): (&(&str, usize), f64)| {
        let tuples: f64 = (0..distinct).map(|taken| senders - taken as f64).product();
        let value = (tuples > 0.0).then(|| sum / tuples);
        Covariance { name: name.into(), value, sampled: sampled && distinct == 3 }
    };
    TERMS.iter().zip(sums).map(term).collect()
}

/// The number of pairs whose triples cost about as much as the terms in two senders.
fn sample_size(sent: &Sparse) -> f64 {
    let (senders, entries) = (sent.columns() as f64, sent.entries().len() as f64);
    let triples: f64 = sent.iter().map(|row| row.len() as f64).map(|size| size * size * size).sum();
    let steps_for_a_pair = senders + 2.0 * entries / senders + triples / (senders * senders);
    ((5e6 + 20.0 * entries) / steps_for_a_pair).max(LEAST_SAMPLE)
}

fn moment(row: &[Entry], each: f64, power: usize) -> f64 {
    row.iter().map(|entry| std::iter::repeat_n(entry.value(), power).product::<f64>()).sum::<f64>() * each
}

/// ΣXk·Xm, ΣXk²·Xm, ΣXk³·Xm and ΣXk²·Xm² for each m, where `rounds` are those of sender k.
#[multiversion(targets("x86_64+avx2"))]
fn joint_sums(sent: &Sparse, rounds: &[Entry]) -> Vec<[f64; 4]> {
    let mut joint = vec![[0.0; 4]; sent.columns()];
    for own in rounds {
        let x = own.value();
        let (linear, quadratic) = ([x, x * x, x * x * x, 0.0], [0.0, 0.0, 0.0, x * x]);
        for other in sent.row(own.column()) {
            let (y, sums) = (other.value(), &mut joint[other.column()]);
            *sums = std::array::from_fn(|term| sums[term] + (linear[term] + quadratic[term] * y) * y);
        }
    }
    joint
}

impl Inputs<'_> {
    /// Adds the terms in `k` alone and in `k` and one other. Returns E[Xk·Xm] for each m.
    fn add_pairs(&self, k: usize, sums: &mut [f64; 10]) -> Vec<f64> {
        let joint = joint_sums(self.sent, self.by_sender.row(k));
        let [mean, square] = self.means[k];
        for (m, (joint, [other_mean, other_square])) in joint.iter().zip(&self.means).enumerate() {
            let [km, kkm, kkkm, kkmm] = joint.map(|sum| sum * self.each);
            if m == k {
                sums[0] += (km - mean * mean).abs();
                sums[2] += (kkm - square * mean).abs();
                sums[6] += (kkmm - square * square).abs();
            } else {
                sums[1] += (km - mean * other_mean).abs();
                sums[3] += (kkm - km * mean).abs();
                sums[4] += (kkm - square * other_mean).abs();
                sums[7] += (kkkm - square * km).abs();
                sums[8] += (kkmm - square * other_square).abs();
            }
        }
        joint.iter().map(|joint| joint[0] * self.each).collect()
    }

    /// Σ|Cov(Xk·Xm, Xn)| and Σ|Cov(Xk·Xm, Xn²)| over the other senders n. `own` is Xk in each round.
    fn triples(&self, own: &[f64], k: usize, m: usize, meeting: f64) -> [f64; 2] {
        let mut joint = vec![[0.0; 2]; self.means.len()];
        for other in self.by_sender.row(m).iter().filter(|other| own[other.column()] > 0.0) {
            let both = own[other.column()] * other.value();
            for third in self.sent.row(other.column()) {
                let (product, sums) = (both * third.value(), &mut joint[third.column()]);
                *sums = [sums[0] + product, sums[1] + product * third.value()];
            }
        }
        let others = joint.iter().zip(&self.means).enumerate().filter(|&(n, _)| n != k && n != m);
        others.fold([0.0; 2], |sums, (_, (joint, means))| {
            std::array::from_fn(|power| {
                sums[power] + (joint[power] * self.each - meeting * means[power]).abs()
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disclosure::truth::example;

    /// A pair's weighted term varies by about half its mean, so 500 of them give 2 or 3%.
    #[test]
    fn the_least_sample_is_near_the_sum_over_all_pairs() {
        let sent = example().0.sent;
        let (some, all) = (from_sample(&sent, LEAST_SAMPLE), from_sample(&sent, f64::MAX));
        assert_eq!(some.iter().filter(|term| term.sampled).count(), 2);
        for (some, all) in some.iter().zip(&all) {
            assert_eq!(some.sampled, some.value != all.value);
            assert!((some.value.unwrap() / all.value.unwrap() - 1.0).abs() < 0.1, "{some:?} {all:?}");
        }
    }
}
