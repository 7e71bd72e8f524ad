//! What findings are made from, in a form that the parts of a long trace can add up.

use serde::{Deserialize, Serialize};

use super::activity::{Purposes, Wins};
use super::distribution::Entropies;
use super::figures::{Exposed, LISTED};
use super::findings::Findings;
use super::results::Results;
use super::scoring::{Deliveries, Marks, Score};
use super::unlinkability::Rivalry;
use crate::inference::posterior::Side;
use crate::inference::{Accuracy, Algorithm};
use crate::simulate::TrafficSummary;
use crate::trace::LinkId;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Totals {
    /// The targets, and those of them that count in averages.
    analysed: u64,
    measured: u64,
    /// Over outputs and receivers, then over inputs and senders.
    entropies: [[Entropies; 2]; 2],
    marks: Marks,
    wins: Wins,
    pub(super) rivalry: Rivalry,
    pub(super) exposed: Vec<Exposed>,
}

impl Results<'_> {
    /// With the entropies of `sent`, and the messages that come first in `ranking`.
    pub(super) fn totals(
        &self,
        sent: &Side,
        ranking: &[LinkId],
        deliveries: Option<&Deliveries>,
        purposes: Option<&Purposes>,
    ) -> Totals {
        let received = self.received.as_ref().map(|(side, measured)| side.entropies(measured));
        let marks = deliveries.map(|truth| truth.marks(&self.posterior, self.request, &self.sent.classes));
        Totals {
            analysed: self.selection.targets.len() as u64,
            measured: self.selection.measured.iter().filter(|&&measured| measured).count() as u64,
            entropies: [sent.entropies(&self.measured), received.unwrap_or_default()],
            marks: marks.unwrap_or_default(),
            wins: purposes.map(|truth| truth.wins(|input| self.summary(input).real)).unwrap_or_default(),
            rivalry: self.rivalry(),
            exposed: ranking.iter().take(LISTED).map(|&input| self.exposed(input)).collect(),
        }
    }
}

impl Totals {
    /// Adds those of the part that follows.
    pub(super) fn add(&mut self, next: Self) {
        self.analysed = self.analysed.saturating_add(next.analysed);
        self.measured = self.measured.saturating_add(next.measured);
        let entropies = self.entropies.iter_mut().flatten().zip(next.entropies.into_iter().flatten());
        entropies.for_each(|(all, own)| all.add(own));
        self.marks.0.extend(next.marks.0);
        self.wins.add(&next.wins);
        self.rivalry.add(next.rivalry);
        self.exposed.extend(next.exposed);
        self.exposed.sort_by(|a, b| a.entropy.total_cmp(&b.entropy));
        self.exposed.truncate(LISTED);
    }

    pub(super) fn are_sound(&self) -> bool {
        self.entropies.iter().flatten().all(Entropies::are_sound)
    }

    /// The findings of the forward rule on this `traffic`, with no figures and no notes.
    pub(super) fn findings(self, traffic: TrafficSummary) -> Findings {
        // The entropy that the score is set against may have an error of its own.
        let error = self.entropies[0][0].error;
        let score =
            self.marks.score().map(|own| Score { excess_error: libm::hypot(own.excess_error, error), ..own });
        let [[anonymity, receiver_anonymity], [origin_anonymity, sender_anonymity]] =
            self.entropies.map(|side| side.map(Entropies::distribution));
        Findings {
            method: Algorithm::Forward,
            accuracy: Some(Accuracy::Exact),
            approximation: None,
            converged: true,
            messages: traffic.messages.saturating_add(traffic.replies),
            delivered: traffic.delivered.saturating_add(traffic.replies),
            analysed: self.analysed,
            traffic: TrafficSummary { measured: self.measured, ..traffic },
            anonymity,
            receiver_anonymity,
            origin_anonymity,
            sender_anonymity,
            forward_rule_entropy: None,
            score,
            activity: self.wins.activity(),
            exposed: self.exposed,
            heat_map: Default::default(),
            network: None,
            convergence: None,
            noncompliant: Vec::new(),
            unlinkability: None,
            leakage: self.rivalry.leakage(),
            notes: Vec::new(),
        }
    }
}
