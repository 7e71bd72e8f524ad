//! What a task read off its probabilities, on its way to the posterior.

use serde::{Deserialize, Serialize};

use super::questions::Direction;
use crate::inference::posterior::{Marginal, Posterior, Row, Summary};
use crate::inference::request::Request;
use crate::{Error, Result};

/// The answers to some [`Questions`](super::Questions).
#[derive(Serialize, Deserialize)]
pub(crate) struct Readings {
    direction: Direction,
    /// By class, in the order of the questions.
    pub(crate) summaries: Vec<(u32, Summary)>,
    /// By class of inputs.
    pub(super) rows: Vec<(u32, Row)>,
    /// By position in [`Request::probes`].
    pub(super) probes: Vec<(u32, f64)>,
    /// By sender and receiver.
    pub(super) contacts: Vec<((u32, u32), Marginal)>,
    /// By sender and class of outputs, the probability that one output of it is a real message of hers.
    pub(crate) traced: Vec<(u32, Band)>,
}

/// Sums for the classes from the `first` on.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Band {
    pub(crate) first: u32,
    pub(crate) sums: Vec<f64>,
}

impl Band {
    /// Adds `cells`, which ascend.
    pub(super) fn add(&mut self, cells: impl Iterator<Item = (u32, f64)>) {
        for (class, p) in cells {
            if self.sums.is_empty() {
                self.first = class;
            } else if class < self.first {
                self.sums
                    .splice(..0, vec![0.0; (std::mem::replace(&mut self.first, class) - class) as usize]);
            }
            let at = (class - self.first) as usize;
            self.sums.resize(self.sums.len().max(at + 1), 0.0);
            self.sums[at] += p;
        }
    }
}

impl Readings {
    pub(crate) fn new(direction: Direction) -> Self {
        let (summaries, rows, probes, contacts, traced) = Default::default();
        Self { direction, summaries, rows, probes, contacts, traced }
    }

    /// Checks these readings, which came from a peer, and adds them to `posterior`.
    pub(crate) fn add_to(self, posterior: &mut Posterior, request: &Request) -> Result<()> {
        if !self.fit(posterior, request) {
            return Err(Error::Malformed("a task's probabilities do not fit their trace".into()));
        }
        let (problem, kept) = (&posterior.problem, &mut posterior.kept);
        let (side, classes) = match self.direction {
            Direction::Onward => (&mut kept.sent, problem.inputs.len()),
            Direction::Backward => (&mut kept.received, problem.outputs.len()),
        };
        self.summaries.into_iter().for_each(|(class, summary)| side.set(class, classes, summary));
        kept.rows.extend(self.rows);
        kept.probes.resize(request.probes.len(), 0.0);
        self.probes.into_iter().for_each(|(index, p)| kept.probes[index as usize] = p);
        self.contacts.into_iter().for_each(|(pair, more)| *kept.contacts.entry(pair).or_default() += more);
        for (sender, Band { first, sums }) in self.traced {
            let outputs =
                kept.traced.entry(sender).or_insert_with(|| vec![0.0; problem.outputs.len() as usize]);
            outputs[first as usize..].iter_mut().zip(sums).for_each(|(all, own)| *all += own);
        }
        Ok(())
    }

    fn fit(&self, posterior: &Posterior, request: &Request) -> bool {
        let problem = &posterior.problem;
        let (inputs, outputs, receivers) =
            (problem.inputs.len(), problem.outputs.len(), problem.received.len());
        let (classes, ends, users) = match self.direction {
            Direction::Onward => (inputs, outputs, receivers as u32),
            Direction::Backward => (outputs, inputs, problem.senders()),
        };
        // An approximation may overshoot, and the sum over a sender's packets by any amount if it has not settled.
        let is_chance = |p: f64| (0.0..2.0).contains(&p);
        self.summaries.iter().all(|(class, summary)| *class < classes && summary.fits(ends, users))
            && self.rows.iter().all(|(class, row)| *class < inputs && row.fits(outputs))
            && self.probes.iter().all(|&(index, p)| (index as usize) < request.probes.len() && is_chance(p))
            && self.contacts.iter().all(|&((sender, receiver), sums)| {
                sender < problem.senders() && (receiver as usize) < receivers && sums.is_finite()
            })
            && (self.traced.iter()).all(|(sender, Band { first, sums })| {
                request.traced.contains(sender)
                    && *first as usize + sums.len() <= outputs as usize
                    && sums.iter().all(|p| (0.0..f64::INFINITY).contains(p))
            })
    }
}
