//! How well an adversary can tell which of two senders an output came from.

use super::results::Results;
use super::{Histogram, Unlinkability};
use crate::Result;
use crate::inference::Estimate;
use crate::inference::posterior::{NEGLIGIBLE, cell};
use crate::table::Cell::{Empty, Number, Text};
use crate::table::Tables;

impl Results<'_> {
    /// The likelihood ratio is the posterior odds over the prior odds, which are the senders' numbers of
    /// messages. Each output counts by its probability of having come from one of the two.
    pub(super) fn write_unlinkability(
        &self,
        rivals: [u32; 2],
        tables: &mut dyn Tables,
    ) -> Result<Unlinkability> {
        let problem = &self.posterior.problem;
        let origins = rivals.map(|sender| self.posterior.sent_by(sender));
        let [first, second] = rivals.map(|sender| problem.messages_of(sender).len() as f64);
        let prior = libm::log(first / second);
        tables.begin(
            "unlinkability.csv",
            &["output", "receiver", "from_first", "from_second", "log_ratio", "error", "accuracy"],
        )?;
        let (mut early, mut steady) = (Vec::new(), Vec::new());
        for &output in &problem.graph.outputs {
            let [a, b] = origins.each_ref().map(|origin| cell(origin, problem.outputs.of(output)));
            let weight = a.value + b.value;
            if weight < NEGLIGIBLE {
                continue;
            }
            let ratio = libm::log(a.value) - libm::log(b.value) - prior;
            let error = ratio
                .is_finite()
                .then(|| [a * (1.0 / a.value), b * (-1.0 / b.value)].into_iter().sum::<Estimate>().error());
            let cells = [
                Number(a.value),
                Number(b.value),
                Number(ratio),
                error.map_or(Empty, Number),
                self.accuracy(),
            ];
            tables.row(&[&[self.link(output), Text(self.receiver(output))][..], &cells].concat())?;
            if output < self.selection.steady_from { &mut early } else { &mut steady }.push((ratio, weight));
        }
        // The warm-up is left out, unless these two senders' messages mostly ended in it.
        let sum = |ratios: &[(f64, f64)]| ratios.iter().map(|ratio| ratio.1).sum::<f64>();
        if sum(&steady) < sum(&early) {
            steady.append(&mut early);
        }
        let (total, mut ratios) = (sum(&steady), steady);
        ratios.retain(|ratio| ratio.0.is_finite());
        let finite = sum(&ratios);
        let sizes = || ratios.iter().map(|&(ratio, weight)| (ratio.abs(), weight));
        // The tails are long and thin, so the outer bins gather all that lies beyond them.
        let mean_absolute =
            (finite > 0.0).then(|| sizes().map(|(size, weight)| size * weight).sum::<f64>() / finite);
        let edge = sizes().map(|size| size.0).fold(0.0, f64::max).min(5.0 * mean_absolute.unwrap_or(0.0));
        ratios.iter_mut().for_each(|ratio| ratio.0 = ratio.0.clamp(-edge, edge));
        Ok(Unlinkability {
            senders: rivals.map(|sender| self.trace.senders[sender as usize].clone()),
            certain: if total > 0.0 { (1.0 - finite / total).max(0.0) } else { 0.0 },
            mean_absolute,
            histogram: Histogram::new(&ratios, -edge, edge, total),
        })
    }
}
