//! From results to tables and findings.

use super::activity::Purposes;
use super::findings::Findings;
use super::results::Results;
use super::rounds::round_network;
use super::scoring::Deliveries;
use crate::Result;
use crate::simulate::TrafficSummary;
use crate::table::Tables;
use crate::wording::counted;

impl Results<'_> {
    /// Writes the tables, and sums them up.
    pub(super) fn write(
        self,
        deliveries: Option<&Deliveries>,
        purposes: Option<&Purposes>,
        tables: &mut dyn Tables,
    ) -> Result<Findings> {
        let (posterior, problem) = (&self.posterior, &self.posterior.problem);
        self.write_links(tables)?;
        let left_out = self.write_contacts(0..problem.senders(), tables)?;
        self.write_anonymity(tables)?;
        self.write_origins(tables)?;
        let noncompliant = self.write_senders(tables)?;
        let unlinkability =
            self.selection.rivals.map(|rivals| self.write_unlinkability(rivals, tables)).transpose()?;

        let ranking = self.ranking().inputs();
        let extrapolate = || self.sent.extrapolated(&self.measured, !problem.receivers_repeat);
        let extrapolated = self.selection.is_censored.then(extrapolate).flatten();
        let totals = self.totals(extrapolated.as_ref().unwrap_or(&self.sent), &ranking, deliveries, purposes);
        let mut notes = notes(self.tabled.len(), self.selection.targets.len(), left_out as u64);
        notes.extend(posterior.algorithm.warning().map(String::from));
        Ok(Findings {
            method: posterior.algorithm,
            accuracy: Some(posterior.accuracy),
            approximation: posterior.approximation,
            converged: posterior.converged(),
            messages: problem.graph.inputs.len() as u64,
            delivered: problem.graph.outputs.len() as u64,
            forward_rule_entropy: self.sent.mean_of(&posterior.forward_rule, &self.measured),
            heat_map: self.heat_map(&ranking),
            network: round_network(self.trace),
            convergence: posterior.convergence.clone(),
            noncompliant,
            unlinkability,
            notes,
            ..totals.findings(TrafficSummary { extrapolated: extrapolated.is_some(), ..self.traffic.clone() })
        })
    }
}

/// What the tables leave out, if so many of the `targets` are `tabled`.
pub(super) fn notes(tabled: usize, targets: usize, senders_left_out: u64) -> Vec<String> {
    let mut notes = Vec::new();
    if tabled < targets {
        notes.push(format!(
            "links.csv would be too long, so it has {} from the middle of the trace. Name others in focus.targets, or \
             raise focus.rows.",
            counted(tabled as u64, "packet")
        ));
    }
    if senders_left_out > 0 {
        let senders = counted(senders_left_out, "sender");
        notes.push(format!("contacts.csv leaves out {senders}. Name those wanted in focus.targets."));
    }
    notes
}
