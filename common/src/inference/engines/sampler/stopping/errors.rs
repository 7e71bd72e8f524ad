//! How large the Monte Carlo errors of a tally are, and where in the trace.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::inference::engines::sampler::tuning::excursion::MAX_WINDOWS;
use crate::inference::engines::sampler::tuning::stopping::{LABEL_ERROR, TOTAL_VARIATION};
use crate::inference::posterior::tally::Tally;
use crate::inference::problem::Problem;
use crate::trace::LinkId;

#[derive(Clone, Default)]
pub(crate) struct Errors {
    /// The largest standard error of a link probability.
    pub(crate) largest: f64,
    /// The expected total-variation error of a message, averaged over all packets or over real messages,
    /// whichever is larger. Under loop cover a real message is made of links that are each rare.
    pub(crate) total_variation: f64,
    /// The largest standard error of a probability of non-compliance.
    label: f64,
    /// The stretches of the trace around the links that miss the precision most, if they are a small part.
    pub(crate) windows: Vec<Range<LinkId>>,
    /// The classes of inputs that miss the precision, with their largest errors.
    pub(crate) missed: BTreeMap<u32, f64>,
}

/// Sums over links of their probabilities and of their standard errors.
#[derive(Default)]
struct Variation {
    probability: f64,
    error: f64,
}

impl Variation {
    fn add(&mut self, weight: f64, probability: f64, error: f64) {
        self.probability += weight * probability;
        self.error += weight * error;
    }

    /// Half the sum of absolute errors, each of which is sqrt(2 / pi) standard errors on average, for each
    /// message. Less than one message in all counts as one.
    fn mean(&self) -> f64 {
        0.398_942_28 * self.error / self.probability.max(1.0)
    }
}

impl Errors {
    pub(crate) fn of(problem: &Problem, tally: &Tally, precision: f64) -> Self {
        let (mut errors, mut packets, mut real) =
            (Self::default(), Variation::default(), Variation::default());
        let (mut row, mut spans, links) = (Vec::new(), Vec::new(), problem.graph.inside());
        for class in (0..problem.inputs.len()).filter(|&class| problem.scope.analysed[class as usize]) {
            row.clear();
            row.extend(tally.row(problem, class));
            let (delivered, size, share) =
                (problem.delivered(&row), problem.inputs.size(class), problem.cover.of(class));
            let (inside, mut largest) = (delivered.complement(), delivered.error());
            packets.add(size, inside.value, largest);
            real.add(size * share.undelivered, inside.value, largest);
            for &(outputs, p) in &row {
                let (members, error) = (problem.outputs.members(outputs), p.error());
                let pairs = size * members.len() as f64;
                packets.add(pairs, p.value, error);
                real.add(pairs * share.to(problem.user(members[0])), p.value, error);
                largest = largest.max(error);
            }
            errors.largest = errors.largest.max(largest);
            errors.label = errors.label.max(tally.noncompliance(problem, class).error());
            if let Some(last) = row.last().filter(|_| largest > precision) {
                let (from, to) = (problem.inputs.members(class)[0], problem.outputs.members(last.0)[0]);
                errors.missed.insert(class, largest);
                let margin = to.saturating_sub(from) / 3;
                spans.push((largest, from.saturating_sub(margin)..links.min(to.max(from) + margin + 1)));
            }
        }
        errors.total_variation = packets.mean().max(real.mean());
        errors.windows = united(
            spans
                .into_iter()
                .filter_map(|(error, span)| (2.0 * error > errors.largest).then_some(span))
                .collect(),
        );
        let covered: usize = errors.windows.iter().map(ExactSizeIterator::len).sum();
        if errors.windows.len() > MAX_WINDOWS || 3 * covered > 2 * links as usize {
            errors.windows.clear();
        }
        errors
    }

    /// How many times larger they are than `precision` allows.
    pub(crate) fn excess(&self, precision: f64) -> f64 {
        self.largest.max(self.label / LABEL_ERROR).max(self.total_variation / TOTAL_VARIATION) / precision
    }
}

fn united(mut windows: Vec<Range<LinkId>>) -> Vec<Range<LinkId>> {
    windows.sort_by_key(|window| window.start);
    windows.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    windows
}
