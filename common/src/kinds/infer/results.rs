//! A posterior, with all else that its tables and findings are made from.

use super::selection::Selection;
use crate::inference::Posterior;
use crate::inference::posterior::{Measured, Side, Summary};
use crate::inference::request::Request;
use crate::simulate::TrafficSummary;
use crate::table::Cell;
use crate::trace::{LinkId, Trace};

/// Everything known at the end of an inference.
pub(super) struct Results<'a> {
    pub(super) trace: &'a Trace,
    pub(super) traffic: TrafficSummary,
    pub(super) posterior: Posterior,
    pub(super) selection: &'a Selection,
    pub(super) request: &'a Request,
    /// The inputs whose links are written.
    pub(super) tabled: &'a [LinkId],
    pub(super) sent: Side,
    /// The inputs that count in averages.
    pub(super) measured: Measured,
    /// The outputs, and those that count. None with targets.
    pub(super) received: Option<(Side, Measured)>,
}

impl<'a> Results<'a> {
    pub(super) fn new(
        trace: &'a Trace,
        traffic: TrafficSummary,
        mut posterior: Posterior,
        selection: &'a Selection,
        request: &'a Request,
    ) -> Self {
        let measured = selection.measured_inputs(&posterior.problem);
        let sent = Side::sent(&mut posterior, &measured);
        let outputs = request.origins.then(|| selection.measured_outputs(&posterior.problem));
        let received = outputs.map(|outputs| (Side::received(&mut posterior, &outputs), outputs));
        let tabled = posterior.tabled(request, &sent.classes);
        Self { trace, traffic, posterior, selection, request, tabled, sent, measured, received }
    }

    pub(super) fn summary(&self, input: LinkId) -> Summary {
        self.sent.classes.of(self.posterior.inputs().of(input))
    }

    /// The row of `link` in the whole trace.
    pub(super) fn row(&self, link: LinkId) -> u64 {
        self.selection.rows_before + u64::from(self.trace.links[link as usize].row)
    }

    pub(super) fn link(&self, link: LinkId) -> Cell<'_> {
        let row = || Cell::Count(self.row(link));
        self.trace.ids.get(link as usize).map_or_else(row, |id| Cell::Text(id))
    }

    pub(super) fn sender(&self, input: LinkId) -> &str {
        &self.trace.senders[self.posterior.problem.user(input) as usize]
    }

    pub(super) fn receiver(&self, output: LinkId) -> &str {
        &self.trace.receivers[self.posterior.problem.user(output) as usize]
    }

    /// The last cell of every row.
    pub(super) fn accuracy(&self) -> Cell<'static> {
        Cell::Text(self.posterior.accuracy.code())
    }

    /// Whether all that `sender` sent is known well enough, and is few enough rows, to be written.
    pub(super) fn has_contacts(&self, sender: u32) -> bool {
        let problem = &self.posterior.problem;
        if problem.needs_joint(sender) {
            return self.posterior.has_contacts(sender, self.request);
        }
        let tabled =
            self.tabled.first().zip(self.tabled.last()).map_or(0..0, |(&first, &last)| first..last + 1);
        let is_tabled = |input| tabled.contains(input) && self.tabled.binary_search(input).is_ok();
        problem.messages_of(sender).iter().all(is_tabled)
    }
}
