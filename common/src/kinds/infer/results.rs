//! From a posterior to tables and findings.

use super::selection::Selection;
use super::{Findings, Named, figures};
use crate::Result;
use crate::inference::posterior::Side;
use crate::inference::request::Request;
use crate::inference::{Estimate, Posterior};
use crate::simulate::TrafficSummary;
use crate::table::Tables;
use crate::trace::{LinkId, Trace};

/// The users and messages that a summary lists.
pub(super) const LISTED: usize = 20;

/// Everything known at the end of an inference.
pub(crate) struct Results<'a> {
    pub(crate) trace: &'a Trace,
    pub(crate) facts: TrafficSummary,
    pub(crate) posterior: Posterior,
    pub(crate) selection: &'a Selection,
    /// The inputs whose links are written.
    pub(crate) tabled: &'a [LinkId],
    pub(crate) sent: Side,
    /// None with targets.
    pub(crate) received: Option<Side>,
}

impl<'a> Results<'a> {
    pub(crate) fn new(
        trace: &'a Trace,
        facts: TrafficSummary,
        mut posterior: Posterior,
        selection: &'a Selection,
        request: &'a Request,
    ) -> Self {
        let problem = posterior.problem.clone();
        let sent = Side::sent(&mut posterior, &selection.measured_inputs(&problem));
        let received =
            request.origins.then(|| Side::received(&mut posterior, &selection.measured_outputs(&problem)));
        let tabled = posterior.tabled(request, &sent.classes);
        Self { trace, facts, posterior, selection, tabled, sent, received }
    }

    /// Writes the tables, and sums them up.
    pub(crate) fn write(self, tables: &mut dyn Tables) -> Result<Findings> {
        let problem = &self.posterior.problem;
        self.write_links(tables)?;
        let left_out = self.write_contacts(tables)?;
        self.write_anonymity(tables)?;
        self.write_origins(tables)?;
        let noncompliant = self.write_senders(tables)?;
        let unlinkability =
            self.selection.rivals.map(|rivals| self.write_unlinkability(rivals, tables)).transpose()?;

        let ranking = self.ranking();
        let inputs = self.selection.measured_inputs(problem);
        let outputs = self.selection.measured_outputs(problem);
        let [anonymity, receiver_anonymity] = self.sent.distributions(&inputs);
        let [origin_anonymity, sender_anonymity] =
            self.received.as_ref().map(|side| side.distributions(&outputs)).unwrap_or_default();
        Ok(Findings {
            method: self.posterior.algorithm,
            accuracy: Some(self.posterior.accuracy),
            approximation: self.posterior.approximation,
            converged: self.posterior.converged(),
            messages: problem.graph.inputs.len() as u64,
            delivered: problem.graph.outputs.len() as u64,
            analysed: self.selection.targets.len() as u64,
            anonymity,
            receiver_anonymity,
            origin_anonymity,
            sender_anonymity,
            forward_rule_entropy: self.sent.mean_of(&self.posterior.forward_rule, &inputs),
            exposed: ranking.iter().take(LISTED).map(|&input| self.exposed(input)).collect(),
            heat_map: self.heat_map(&ranking),
            network: figures::round_network(self.trace),
            convergence: self.posterior.convergence.clone(),
            noncompliant,
            unlinkability,
            notes: self.notes(left_out),
            traffic: self.facts,
        })
    }

    fn notes(&self, senders_left_out: usize) -> Vec<String> {
        let mut notes = Vec::new();
        if self.tabled.len() < self.selection.targets.len() {
            notes.push(format!(
                "links.csv would be too long, so it has {} messages from the middle of the trace. Name others in \
                 focus.targets, or raise focus.rows.",
self.tabled.len()
            ));
        }
        if senders_left_out > 0 {
            notes.push(format!(
                "contacts.csv leaves out {senders_left_out} senders. Name those wanted in focus.targets."
            ));
        }
        notes.extend(self.posterior.algorithm.warning().map(String::from));
        notes
    }
}

pub(super) fn named(name: &str, probability: Estimate) -> Named {
    Named { name: name.to_owned(), probability: probability.value, error: probability.error() }
}
