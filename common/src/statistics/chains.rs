//! The rank-normalised diagnostics of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

use super::normal_quantile;

/// The halves of several chains, end to end.
struct SplitChains {
    values: Vec<f64>,
    length: usize,
}

impl SplitChains {
    /// Longer chains lose their first draws, and a chain of odd length its middle one.
    fn of(chains: &[Vec<f64>]) -> Option<Self> {
        let draws = chains.iter().map(Vec::len).min().filter(|&draws| draws >= 4)?;
        let length = draws / 2;
        let mut values = Vec::with_capacity(2 * length * chains.len());
        for chain in chains {
            values.extend_from_slice(&chain[chain.len() - draws..][..length]);
            values.extend_from_slice(&chain[chain.len() - length..]);
        }
        values.iter().all(|value| value.is_finite()).then_some(Self { values, length })
    }

    /// The normal scores of the ranks, ties sharing their mean rank. `None` if all are tied.
    fn normalised(&self) -> Option<Self> {
        let mut order: Vec<(f64, usize)> = self.values.iter().copied().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let count = order.len() as f64;
        let (mut values, mut below) = (vec![0.0; order.len()], 0.0);
        for tied in order.chunk_by(|a, b| a.0 == b.0) {
            let rank = below + (tied.len() as f64 + 1.0) / 2.0;
            let score = normal_quantile((rank - 0.375) / (count + 0.25));
            tied.iter().for_each(|&(_, place)| values[place] = score);
            below += tied.len() as f64;
        }
        (order[0].0 != order[order.len() - 1].0).then_some(Self { values, length: self.length })
    }

    /// The distances from the median.
    fn folded(&self) -> Self {
        let mut sorted = self.values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let median = (sorted[sorted.len() / 2 - 1] + sorted[sorted.len() / 2]) / 2.0;
        Self { values: self.values.iter().map(|value| (value - median).abs()).collect(), length: self.length }
    }

    /// Takes each half's mean from its values, and gives the variance of those means.
    fn centre(&mut self) -> f64 {
        let centre = |half: &mut [f64]| {
            // Counting from the first value leaves a constant half exactly 0.
            let first = half[0];
            let offset = half.iter().map(|value| value - first).sum::<f64>() / half.len() as f64;
            half.iter_mut().for_each(|value| *value = *value - first - offset);
            first + offset
        };
        let means: Vec<f64> = self.values.chunks_mut(self.length).map(centre).collect();
        let grand = means.iter().sum::<f64>() / means.len() as f64;
        means.iter().map(|mean| (mean - grand) * (mean - grand)).sum::<f64>() / (means.len() - 1) as f64
    }

    /// The mean over centred halves.
    fn autocovariance(&self, lag: usize) -> f64 {
        let products = |half: &[f64]| half.iter().zip(&half[lag..]).map(|(a, b)| a * b).sum::<f64>();
        self.values.chunks(self.length).map(products).sum::<f64>() / self.values.len() as f64
    }

    /// The variance within halves, and the estimate of the whole variance. It centres the halves.
    fn variances(&mut self) -> (f64, f64) {
        let between = self.centre();
        let spread = self.autocovariance(0);
        (spread * self.length as f64 / (self.length - 1) as f64, spread + between)
    }
}

/// Split R-hat: the larger of those of the ranks and of the folded ranks. Near 1, the chains agree.
///
/// It is infinite for chains that never move and differ, and `None` if all draws are equal or a
/// chain has fewer than four.
pub fn rhat(chains: &[Vec<f64>]) -> Option<f64> {
    let halves = SplitChains::of(chains)?;
    let of = |halves: &SplitChains| {
        let (within, whole) = halves.normalised()?.variances();
        Some((whole / within).sqrt())
    };
    let bulk = of(&halves)?;
    Some(of(&halves.folded()).map_or(bulk, |tails| tails.max(bulk)))
}

/// The bulk effective sample size of all chains together. `None` where [`rhat`] is.
pub fn ess(chains: &[Vec<f64>]) -> Option<f64> {
    let mut halves = SplitChains::of(chains)?.normalised()?;
    let (within, whole) = halves.variances();
    let correlation = |lag| 1.0 - (within - halves.autocovariance(lag)) / whole;

    // Geyer's rule: add pairs of lags while their sum is positive, and never let that sum rise.
    let (mut even, mut odd) = (1.0, correlation(1));
    let (mut time, mut ceiling, mut lag) = (-1.0, f64::INFINITY, 2);
    while lag + 2 < halves.length && even + odd > 0.0 {
        ceiling = ceiling.min(even + odd);
        time += 2.0 * ceiling;
        (even, odd) = (correlation(lag), correlation(lag + 1));
        lag += 2;
    }
    if even > 0.0 || even + odd >= 0.0 {
        time += even;
    }
    let draws = halves.values.len() as f64;
    Some(draws / time.max(1.0 / libm::log10(draws)))
}
