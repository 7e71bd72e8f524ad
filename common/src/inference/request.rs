//! What is asked of an inference, beyond the scope of its problem.

use std::ops::Range;

use crate::inference::problem::Problem;
use crate::trace::LinkId;

/// The numbers of messages whose rows are kept when those of all would be too many.
const FEWER: [usize; 4] = [1_000, 100, 10, 1];

/// What to read off the posterior. None of it changes a probability.
#[derive(Clone, Default)]
pub(crate) struct Request {
    /// The inputs to sum up, ascending.
    pub(crate) targets: Vec<LinkId>,
    /// The most link probabilities to keep.
    pub(crate) most_rows: u64,
    /// Whether to sum up every output too.
    pub(crate) origins: bool,
    /// Whether to work out what the forward rule would claim of the targets.
    pub(crate) comparison: bool,
    /// A class of inputs and one of outputs, ascending: single probabilities to keep where rows are not.
    pub(crate) probes: Vec<(u32, u32)>,
    /// By sender, whether an engine that draws no hidden states sums her contacts. That costs for every message
    /// and receiver, so these may be fewer than the scope has.
    pub(crate) summed: Vec<bool>,
    /// By sender, whether the forward rule draws hidden states for her contacts. These too are in scope.
    pub(crate) drawn: Vec<bool>,
    /// The senders for whom to keep the probability that each output is theirs.
    pub(crate) traced: Vec<u32>,
    /// If the trace is part of a longer one, its own links. Only those outputs are summed up, and contacts are
    /// summed and not drawn, so that parts can be added.
    pub(crate) own: Option<Range<LinkId>>,
    /// Whether to do without an answer rather than wait long for the sampler's start.
    pub(crate) is_dispensable: bool,
}

impl Request {
    /// Asks for the row of every input.
    pub(crate) fn all_rows(problem: &Problem) -> Self {
        Self {
            targets: problem.graph.inputs.clone(),
            most_rows: u64::MAX,
            summed: problem.scope.joint.clone(),
            drawn: problem.scope.joint.clone(),
            ..Self::default()
        }
    }

    /// Whether `link` is for this trace to report on, and not for another part of a longer one.
    pub(crate) fn owns(&self, link: LinkId) -> bool {
        self.own.as_ref().is_none_or(|own| own.contains(&link))
    }

    /// The targets whose rows are kept, given the number of outputs that each can `reach`.
    pub(crate) fn tabled(&self, reach: impl Fn(LinkId) -> u64) -> &[LinkId] {
        let fits = |inputs: &&[LinkId]| {
            inputs.iter().fold(0_u64, |rows, &input| rows.saturating_add(reach(input)).saturating_add(1))
                <= self.most_rows
        };
        candidates(self.targets.len()).map(|range| &self.targets[range]).find(fits).unwrap_or_default()
    }
}

/// Which of so many `targets` may have their rows kept, from all of them to the fewest.
pub(crate) fn candidates(targets: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::once(targets).chain(FEWER).map(move |count| middle(targets, count))
}

/// The middle `count` out of so many `items`.
pub(crate) fn middle(items: usize, count: usize) -> Range<usize> {
    let start = items.saturating_sub(count) / 2;
    start..start + count.min(items)
}
