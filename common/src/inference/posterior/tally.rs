//! What the chains saw, by group of chains.

use serde::{Deserialize, Serialize};

use super::written::{Contacts, Written, add_contacts};
use crate::inference::posterior::estimate::{Estimate, GROUPS};
use crate::inference::problem::Problem;
use crate::{Error, Result};

/// The most pairs of classes that are counted. They take 68 bytes each.
pub(crate) const MAX_CELLS: usize = 40_000_000;

/// What one sender sent to one receiver.
#[derive(Clone, Copy, Debug)]
pub struct Contact {
    /// A position in [`Trace::receivers`](crate::trace::Trace::receivers).
    pub receiver: u32,
    /// The expected number of real messages.
    pub expected: Estimate,
    /// The probability of at least one.
    pub probability: Estimate,
}

/// What one chain saw in one task.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub(crate) samples: u64,
    /// For each class of inputs, its number of `cells`. Empty if links were not counted.
    pub(crate) lengths: Vec<u32>,
    /// A class of outputs, less the earliest possible, and how often it was reached.
    pub(crate) cells: Vec<(u32, u32)>,
    /// For each class of inputs, the sum of its members' probabilities of non-compliance.
    pub(crate) noncompliance: Vec<f64>,
    pub(crate) contacts: Contacts,
}

/// The sum of all [`Counts`].
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) samples: [u64; GROUPS],
    rows: Vec<Vec<(u32, [u32; GROUPS])>>,
    pub(crate) cells: usize,
    noncompliance: Vec<[f64; GROUPS]>,
    contacts: [Contacts; GROUPS],
}

impl Tally {
    /// Adds `counts`, which came from a peer, to `group`.
    pub(crate) fn add(&mut self, problem: &Problem, group: usize, counts: &Counts) -> Result<()> {
        let misfit = || Error::Malformed("a chain's counts do not fit its trace".into());
        let classes = problem.inputs.len() as usize;
        if counts.lengths.len() > classes || counts.noncompliance.len() > classes || counts.samples >> 32 != 0
        {
            return Err(misfit());
        }
        self.samples[group] += counts.samples;
        self.rows.resize(self.rows.len().max(counts.lengths.len()), Vec::new());
        let mut rest = &counts.cells[..];
        for ((row, &length), &earliest) in self.rows.iter_mut().zip(&counts.lengths).zip(&problem.earliest) {
            let cells = rest.split_off(..length as usize).ok_or_else(misfit)?;
            let fits = cells.last().is_none_or(|last| last.0 < problem.outputs.len() - earliest);
            if !fits || !cells.is_sorted_by(|a, b| a.0 < b.0) {
                return Err(misfit());
            }
            self.cells += merge(row, group, cells);
        }
        self.noncompliance.resize(self.noncompliance.len().max(counts.noncompliance.len()), [0.0; GROUPS]);
        for (sums, sum) in self.noncompliance.iter_mut().zip(&counts.noncompliance) {
            sums[group] += Some(sum).filter(|sum| sum.is_finite()).ok_or_else(misfit)?;
        }
        let is_sound = |&((sender, receiver), seen): &((u32, u32), Written)| {
            let is_known = sender < problem.senders() && (receiver as usize) < problem.received.len();
            is_known && [seen.messages, seen.any].iter().all(|sum| (0.0..1e20).contains(sum))
        };
        if !counts.contacts.iter().all(is_sound) {
            return Err(misfit());
        }
        add_contacts(&mut self.contacts[group], counts.contacts.iter().copied());
        Ok(())
    }

    fn mean(&self, sums: &[u32; GROUPS]) -> Estimate {
        Estimate::mean(sums.map(f64::from), &self.samples)
    }

    /// For classes of outputs, the probability of a link from one input of `class` to one output.
    pub(crate) fn row<'a>(
        &'a self,
        problem: &'a Problem,
        class: u32,
    ) -> impl Iterator<Item = (u32, Estimate)> + 'a {
        let (earliest, inputs) = (problem.earliest[class as usize], problem.inputs.size(class));
        self.rows.get(class as usize).into_iter().flatten().map(move |(offset, sums)| {
            let outputs = earliest + offset;
            (outputs, self.mean(sums) * (1.0 / (inputs * problem.outputs.size(outputs))))
        })
    }

    pub(crate) fn noncompliance(&self, problem: &Problem, class: u32) -> Estimate {
        let sums = self.noncompliance.get(class as usize).copied().unwrap_or_default();
        Estimate::mean(sums, &self.samples) * (1.0 / problem.inputs.size(class))
    }

    /// The receivers to whom `sender` was seen to write, ascending.
    pub(crate) fn contacts(&self, sender: u32) -> Vec<Contact> {
        let mut groups = self.contacts.each_ref().map(|all| {
            &all[all.partition_point(|own| own.0.0 < sender)..all.partition_point(|own| own.0.0 <= sender)]
        });
        let next = || {
            let receiver = groups.iter().filter_map(|own| Some(own.first()?.0.1)).min()?;
            let seen = groups.each_mut().map(|own| match own.first() {
                Some(&((_, first), seen)) if first == receiver => {
                    *own = &own[1..];
                    seen
                }
                _ => Written::default(),
            });
            let mean = |sums| Estimate::mean(sums, &self.samples);
            let (messages, any) = (seen.map(|own| own.messages), seen.map(|own| own.any));
            Some(Contact { receiver, expected: mean(messages), probability: mean(any) })
        };
        std::iter::from_fn(next).collect()
    }
}

/// Adds `cells` to `row`, both ascending, and gives the number that were new to it.
fn merge(row: &mut Vec<(u32, [u32; GROUPS])>, group: usize, cells: &[(u32, u32)]) -> usize {
    let old = row.len();
    let mut at = 0;
    for &(offset, count) in cells {
        at += row[at..old].iter().take_while(|cell| cell.0 < offset).count();
        if at < old && row[at].0 == offset {
            row[at].1[group] = row[at].1[group].saturating_add(count);
        } else {
            row.push((offset, std::array::from_fn(|g| if g == group { count } else { 0 })));
        }
    }
    if row.len() > old {
        row.sort_by_key(|cell| cell.0);
        row.shrink_to_fit();
    }
    row.len() - old
}
