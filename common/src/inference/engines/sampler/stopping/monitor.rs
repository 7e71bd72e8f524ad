//! Statistics of whole states, followed over time to see whether chains agree.

use serde::{Deserialize, Serialize};

use crate::inference::engines::sampler::state::State;
use crate::inference::problem::Problem;
use crate::statistics;
use crate::trace::LinkId;

/// The inputs whose outputs are tested for independence.
const WATCHED: usize = 8;

/// One state, seen from afar.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Draw {
    /// How long messages take, two random projections of all links, and the non-compliant messages.
    statistics: [f64; 4],
    /// Where some inputs end.
    ends: [LinkId; WATCHED],
}

impl Draw {
    pub(crate) fn new(
        problem: &Problem,
        state: &State,
        input_of: impl Fn(LinkId) -> LinkId,
        noncompliance: &[f64],
    ) -> Self {
        let graph = &problem.graph;
        let (mut squares, mut projections) = (0.0, [0_u64; 2]);
        for &output in &graph.outputs {
            let (from, to) = (problem.inputs.of(input_of(output)), problem.outputs.of(output));
            let wait = f64::from(to - problem.earliest[from as usize]);
            squares += wait * wait;
            let mut hash = (u64::from(from) << 32 | u64::from(to)).wrapping_add(1);
            for projection in &mut projections {
                hash = (hash ^ hash >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                hash = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                *projection += hash >> 48;
            }
        }
        let wait = (squares / graph.outputs.len().max(1) as f64).sqrt();
        // Rounding keeps a sum that is constant, but for the order of its terms, from seeming to vary.
        let noncompliant = (noncompliance.iter().sum::<f64>() * 1e6).round() / 1e6;
        Self {
            statistics: [wait, projections[0] as f64, projections[1] as f64, noncompliant],
            ends: std::array::from_fn(|i| state.end(graph, graph.inputs[i * graph.inputs.len() / WATCHED])),
        }
    }
}

/// The draws of several chains, equally many of each.
#[derive(Default)]
pub(crate) struct Series {
    pub(crate) chains: Vec<Vec<Draw>>,
    /// The samples from one draw to the next.
    pub(crate) stride: u64,
}

impl Series {
    fn statistic(&self, index: usize) -> Vec<Vec<f64>> {
        self.chains.iter().map(|chain| chain.iter().map(|draw| draw.statistics[index]).collect()).collect()
    }

    /// The worst R-hat. Chains that never move and differ have a large finite one.
    pub(crate) fn rhat(&self) -> Option<f64> {
        (0..4)
            .filter_map(|index| statistics::rhat(&self.statistic(index)))
            .reduce(f64::max)
            .map(|r| r.min(1e3))
    }

    pub(crate) fn ess(&self) -> Option<f64> {
        let sizes = (0..4).filter_map(|index| statistics::ess(&self.statistic(index)));
        sizes.filter(|ess| ess.is_finite()).reduce(f64::min)
    }

    pub(crate) fn traces(&self) -> Vec<Vec<f64>> {
        self.statistic(0).into_iter().take(4).collect()
    }

    /// The least distance tried, in samples, at which a watched input's output says nothing of its
    /// later one: equation 4 of Troncoso and Danezis, tested at 1% over all watched inputs.
    pub(crate) fn independent_after(&self) -> Option<u64> {
        let draws = self.chains.first()?.len();
        let mut lags = (0..).map(|power| 1 << power).take_while(|lag| 4 * lag <= draws);
        // The 1% / 8 point of chi-square with one degree of freedom.
        let lag = lags.find(|&lag| (0..WATCHED).all(|input| self.chi_square(input, lag) < 10.415))?;
        Some(lag as u64 * self.stride)
    }

    /// Pearson's statistic for whether `input` ends early or late in two draws `lag` apart.
    fn chi_square(&self, input: usize, lag: usize) -> f64 {
        let mut ends: Vec<_> = self.chains.iter().flatten().map(|draw| draw.ends[input]).collect();
        ends.sort_unstable();
        let median = ends[ends.len() / 2];
        let late = |draw: &Draw| {
            if median == ends[0] { draw.ends[input] > median } else { draw.ends[input] >= median }
        };
        let mut table = [[0.0; 2]; 2];
        for (before, after) in self.chains.iter().flat_map(|chain| chain.iter().zip(&chain[lag..])) {
            table[usize::from(late(before))][usize::from(late(after))] += 1.0;
        }
        let [[a, b], [c, d]] = table;
        let margins = (a + b) * (c + d) * (a + c) * (b + d);
        if margins == 0.0 { 0.0 } else { (a + b + c + d) * (a * d - b * c) * (a * d - b * c) / margins }
    }
}
