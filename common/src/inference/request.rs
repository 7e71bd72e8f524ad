//! What is asked of an inference, beyond the scope of its problem.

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
    /// The senders for whom to keep the probability that each output is theirs.
    pub(crate) traced: Vec<u32>,
}

impl Request {
    /// Asks for the row of every input.
    pub(crate) fn all_rows(problem: &Problem) -> Self {
        Self {
            targets: problem.graph.inputs.clone(),
            most_rows: u64::MAX,
            summed: problem.scope.joint.clone(),
            ..Self::default()
        }
    }

    /// The targets whose rows are kept, given the number of outputs that each can `reach`.
    pub(crate) fn tabled(&self, reach: impl Fn(LinkId) -> u64) -> &[LinkId] {
        let fits = |inputs: &&[LinkId]| {
            inputs.iter().fold(0_u64, |rows, &input| rows.saturating_add(reach(input)).saturating_add(1))
                <= self.most_rows
        };
        let counts = std::iter::once(self.targets.len()).chain(FEWER);
        counts.map(|count| middle(&self.targets, count)).find(fits).unwrap_or_default()
    }
}

/// So many of `items`, from their middle.
pub(crate) fn middle<T>(items: &[T], count: usize) -> &[T] {
    let count = count.min(items.len());
    &items[(items.len() - count) / 2..][..count]
}
