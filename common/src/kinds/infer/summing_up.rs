//! From results to tables and findings.

use super::activity::Purposes;
use super::figures::LISTED;
use super::findings::Findings;
use super::results::Results;
use super::rounds::round_network;
use super::scoring::{Deliveries, Score};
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
        let left_out = self.write_contacts(tables)?;
        self.write_anonymity(tables)?;
        self.write_origins(tables)?;
        let noncompliant = self.write_senders(tables)?;
        let unlinkability =
            self.selection.rivals.map(|rivals| self.write_unlinkability(rivals, tables)).transpose()?;

        let ranking = self.ranking();
        let extrapolate = || self.sent.extrapolated(&self.measured, !problem.receivers_repeat);
        let extrapolated = self.selection.is_censored.then(extrapolate).flatten();
        let [anonymity, receiver_anonymity] =
            extrapolated.as_ref().unwrap_or(&self.sent).distributions(&self.measured);
        let [origin_anonymity, sender_anonymity] =
            self.received.as_ref().map(|(side, measured)| side.distributions(measured)).unwrap_or_default();
        let score = deliveries.and_then(|truth| truth.score(posterior, self.request, &self.sent.classes));
        // The entropy that the score is set against may have an error of its own.
        let score = score
            .map(|own| Score { excess_error: libm::hypot(own.excess_error, self.sent.errors[0]), ..own });
        Ok(Findings {
            method: posterior.algorithm,
            accuracy: Some(posterior.accuracy),
            approximation: posterior.approximation,
            converged: posterior.converged(),
            messages: problem.graph.inputs.len() as u64,
            delivered: problem.graph.outputs.len() as u64,
            analysed: self.selection.targets.len() as u64,
            anonymity,
            receiver_anonymity,
            origin_anonymity,
            sender_anonymity,
            forward_rule_entropy: self.sent.mean_of(&posterior.forward_rule, &self.measured),
            activity: purposes.and_then(|truth| truth.score(|input| self.summary(input).real)),
            score,
            exposed: ranking.iter().take(LISTED).map(|&input| self.exposed(input)).collect(),
            heat_map: self.heat_map(&ranking),
            network: round_network(self.trace),
            convergence: posterior.convergence.clone(),
            noncompliant,
            unlinkability,
            leakage: self.leakage(),
            notes: self.notes(left_out),
            traffic: TrafficSummary { extrapolated: extrapolated.is_some(), ..self.traffic },
        })
    }

    fn notes(&self, senders_left_out: usize) -> Vec<String> {
        let mut notes = Vec::new();
        if self.tabled.len() < self.selection.targets.len() {
            notes.push(format!(
                "links.csv would be too long, so it has {} from the middle of the trace. Name others in \
                 focus.targets, or raise focus.rows.",
                counted(self.tabled.len() as u64, "packet")
            ));
        }
        if senders_left_out > 0 {
            let senders = counted(senders_left_out as u64, "sender");
            notes.push(format!("contacts.csv leaves out {senders}. Name those wanted in focus.targets."));
        }
        notes.extend(self.posterior.algorithm.warning().map(String::from));
        notes
    }
}
