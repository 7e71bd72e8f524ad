//! The posterior, and its probabilities of links.

use std::sync::Arc;

use super::accuracy::{Accuracy, Algorithm, Approximation, Convergence};
use super::estimate::{Estimate, merged};
use super::kept::{Kept, Summaries};
use super::tally::Tally;
use crate::experiment::Sampler;
use crate::inference::problem::{Classes, Problem};
use crate::inference::request::Request;
use crate::trace::LinkId;

/// Who talks to whom in one trace.
///
/// Inputs that the adversary cannot tell apart form a class and share their probabilities, and so do
/// outputs. Probabilities of links are about packets, cover included. [`anonymity`](Self::anonymity) and
/// [`contacts`](Self::contacts) are about real messages. What the trace does not have has probability 0.
pub struct Posterior {
    /// How it was computed.
    pub algorithm: Algorithm,
    /// Whether its probabilities of links are exact, sampled or approximate.
    pub accuracy: Accuracy,
    /// If they are sampled, the evidence that the chains agree.
    pub convergence: Option<Convergence>,
    /// If they are approximate, how far they may be off.
    pub approximation: Option<Approximation>,
    pub(crate) problem: Arc<Problem>,
    /// What was computed.
    pub(crate) kept: Kept,
    /// What was sampled.
    pub(crate) tally: Tally,
    /// By class of inputs, what the forward rule would claim. Empty if that is this posterior, or unwanted.
    pub(crate) forward_rule: Summaries,
}

impl Posterior {
    /// One for an engine to fill.
    pub(crate) fn empty(problem: &Arc<Problem>, algorithm: Algorithm) -> Self {
        Self {
            algorithm,
            accuracy: algorithm.accuracy(),
            convergence: None,
            approximation: None,
            problem: problem.clone(),
            kept: Kept::default(),
            tally: Tally::default(),
            forward_rule: Summaries::default(),
        }
    }

    /// Marks it as approximate, by the bounds of the targets.
    pub(crate) fn admit(&mut self, request: &Request, sampler: &Sampler) {
        let bounds = request.targets.iter().map(|&input| self.bound(self.inputs().of(input)));
        let unexplained = self.approximation.and_then(|own| own.unexplained);
        self.approximation = Some(Approximation { unexplained, ..Approximation::of(bounds, sampler) });
        self.accuracy = Accuracy::Approximate;
    }

    /// Adds the error of the model to that of the engine. No other engine could mend it, so this comes last.
    pub(crate) fn admit_model_error(&mut self, request: &Request, sampler: &Sampler) {
        let error = self.problem.row_error();
        if error > 0.0 {
            let Kept { sent, received, .. } = &mut self.kept;
            [sent, received].into_iter().for_each(|side| side.change(|_, own| *own = own.doubted(error)));
            self.admit(request, sampler);
        }
    }

    /// False if chains disagreed or missed the precision, or an approximation missed one that was stated.
    pub fn converged(&self) -> bool {
        self.convergence.as_ref().is_none_or(|convergence| convergence.converged)
            && self.approximation.is_none_or(|own| own.is_sound())
    }

    /// Whether it meets the precision, be that stated or the default.
    pub(crate) fn is_precise(&self) -> bool {
        self.converged() && self.approximation.is_none_or(|own| own.precise)
    }

    /// The classes of inputs.
    pub fn inputs(&self) -> &Classes {
        &self.problem.inputs
    }

    /// The classes of outputs.
    pub fn outputs(&self) -> &Classes {
        &self.problem.outputs
    }

    /// For classes of outputs, ascending, the probability that one given input of `class` is one
    /// given output of that class. Zeros are left out. See also [`bound`](Self::bound).
    pub fn row(&self, class: u32) -> Vec<(u32, Estimate)> {
        match self.kept.rows.get(&class) {
            Some(row) => row.cells.iter().map(|&(output, p)| (output, Estimate::exact(p))).collect(),
            None if self.has_row(class) => self.tally.row(&self.problem, class).collect(),
            None => Vec::new(),
        }
    }

    /// Shows `visit` each class of that row with its probability and error, and gives the probability of delivery.
    /// Only samples need [`Estimate`]s for that, which are large.
    pub(crate) fn visit_row(&self, class: u32, mut visit: impl FnMut(u32, f64, f64)) -> Estimate {
        let Some(row) = self.kept.rows.get(&class) else {
            let row = self.row(class);
            row.iter().for_each(|(output, p)| visit(*output, p.value, p.error()));
            return self.delivered(&row);
        };
        row.cells.iter().for_each(|&(output, p)| visit(output, p, 0.0));
        Estimate::exact(row.cells.iter().map(|&(output, p)| p * self.outputs().size(output)).sum())
    }

    /// Whether the probabilities of `class` were kept. A large run keeps those of some targets.
    pub(crate) fn has_row(&self, class: u32) -> bool {
        match self.algorithm.accuracy() {
            Accuracy::MonteCarlo => self.problem.scope.analysed.get(class as usize) == Some(&true),
            Accuracy::Exact | Accuracy::Approximate => self.kept.rows.contains_key(&class),
        }
    }

    /// How far an approximation may be off in any one probability of an input of `class`, and in any sum of
    /// them: a bound on its total-variation error. 0 for a posterior that is exact or sampled.
    pub fn bound(&self, class: u32) -> f64 {
        self.kept.sent.get(class).map_or(self.problem.row_error(), |summary| summary.bound.into())
    }

    /// The probability that an input with this [`row`](Self::row) was delivered.
    pub fn delivered(&self, row: &[(u32, Estimate)]) -> Estimate {
        self.problem.delivered(row)
    }

    /// The probability that a mix lost an input of `class`.
    pub fn lost(&self, class: u32) -> Estimate {
        Estimate::exact(self.kept.rows.get(&class).map_or(0.0, |row| row.lost))
    }

    /// The probability that an input of `class` is still inside.
    pub fn inside(&self, class: u32) -> Estimate {
        if !self.has_row(class) {
            return Estimate::default();
        }
        [self.delivered(&self.row(class)), self.lost(class)].into_iter().sum::<Estimate>().complement()
    }

    /// The probability that `input` and `output` are the same packet. If it is approximate, its error is the
    /// [`bound`](Self::bound).
    pub fn link(&self, input: LinkId, output: LinkId) -> Estimate {
        let class = self.inputs().of(input);
        let found = cell(&self.row(class), self.outputs().of(output));
        [found, Estimate::with_error(0.0, self.bound(class))].into_iter().sum()
    }

    /// The probability that `input` is non-compliant. None if the model has no such senders, or it is no input.
    pub fn noncompliance(&self, input: LinkId) -> Option<Estimate> {
        let class = Some(self.inputs().of(input)).filter(|&class| class < self.inputs().len())?;
        self.problem.weights.noncompliance.map(|_| match self.kept.noncompliance.get(class as usize) {
            Some(&p) => Estimate::with_error(p, self.bound(class)),
            None => self.tally.noncompliance(&self.problem, class),
        })
    }

    /// The targets whose rows were kept, and are few enough to write.
    pub(crate) fn tabled<'a>(&self, request: &'a Request, sent: &Summaries) -> &'a [LinkId] {
        request.tabled(|input| {
            let class = self.inputs().of(input);
            if self.has_row(class) { sent.of(class).anonymity.reach.into() } else { u64::MAX }
        })
    }

    /// Turns `cells`, which are about a packet of the class `inputs`, into the probabilities that it is real too.
    pub(super) fn keep_real(&self, inputs: u32, cells: &mut Vec<(u32, Estimate)>) {
        let (problem, share) = (&self.problem, self.problem.cover.of(inputs));
        for (class, p) in cells.iter_mut() {
            *p = *p * share.to(problem.user(problem.outputs.members(*class)[0]));
        }
        cells.retain(|cell| cell.1.value > 0.0);
    }

    /// The sender of the first input of `class`.
    pub(super) fn sender_of(&self, class: u32) -> u32 {
        self.problem.user(self.inputs().members(class)[0])
    }

    /// Like [`row`](Self::row), the probabilities that the input is each output and is real.
    pub(crate) fn real_row(&self, class: u32) -> Vec<(u32, Estimate)> {
        let mut row = self.row(class);
        self.keep_real(class, &mut row);
        row
    }

    /// For classes of outputs, ascending, the probability that one given output is a real message of `sender`.
    pub(crate) fn sent_by(&self, sender: u32) -> Vec<(u32, Estimate)> {
        if let Some(traced) = self.kept.traced.get(&sender) {
            let cells = (0..).zip(traced).filter(|cell| *cell.1 > 0.0);
            return cells.map(|(class, &p)| (class, Estimate::exact(p))).collect();
        }
        self.sum_of_rows(sender)
    }

    /// The same without errors, which take many times the room.
    pub(crate) fn chances_of(&self, sender: u32) -> Vec<(u32, f64)> {
        match self.kept.traced.get(&sender) {
            Some(outputs) => (0..).zip(outputs.iter().copied()).filter(|cell| cell.1 > 0.0).collect(),
            None => self.sent_by(sender).into_iter().map(|(class, p)| (class, p.value)).collect(),
        }
    }

    /// The same from the rows of her messages, which must have been kept.
    pub(super) fn sum_of_rows(&self, sender: u32) -> Vec<(u32, Estimate)> {
        let mut classes: Vec<_> =
            self.problem.messages_of(sender).iter().map(|&input| self.inputs().of(input)).collect();
        classes.sort_unstable();
        merged(classes.chunk_by(|a, b| a == b).flat_map(|same| {
            self.real_row(same[0]).into_iter().map(|(output, p)| (output, p * same.len() as f64))
        }))
    }
}

/// What `row` has for the outputs of `class`.
pub(crate) fn cell(row: &[(u32, Estimate)], class: u32) -> Estimate {
    row.binary_search_by_key(&class, |cell| cell.0).map(|at| row[at].1).unwrap_or_default()
}

impl Problem {
    /// The total of `cells`, which give one output of each class.
    pub(crate) fn delivered(&self, cells: &[(u32, Estimate)]) -> Estimate {
        cells.iter().map(|&(class, p)| p * self.outputs.size(class)).sum()
    }

    /// The totals of `cells`, which give one output of each class, by receiver.
    pub(crate) fn by_receiver(&self, cells: &[(u32, Estimate)]) -> Vec<(u32, Estimate)> {
        merged(cells.iter().flat_map(|&(class, p)| {
            self.outputs.members(class).iter().map(move |&output| (self.user(output), p))
        }))
    }
}
