//! Reading the posterior off a lattice.

use rand::seq::IteratorRandom;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::lattice::{Edge, Lattice, Token};
use crate::Seed;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::{ContactCounter, Counts};
use crate::inference::posterior::{ExactRow, NEGLIGIBLE};
use crate::inference::problem::graph::NONE;

/// For each class of inputs, its links and its probability of non-compliance.
#[derive(Serialize, Deserialize)]
pub(crate) struct Marginals {
    pub(crate) rows: Vec<Option<ExactRow>>,
    pub(crate) noncompliance: Vec<f64>,
    /// For each group, the contacts in independent states. Empty if no sender needs them.
    pub(crate) contacts: Vec<Counts>,
}

impl Lattice<'_> {
    /// The posterior of every class of inputs in scope. None if the work runs out, or a weight leaves
    /// the range of floating point.
    pub(crate) fn marginals(mut self, samples: u64, seed: Seed) -> Option<Marginals> {
        self.condition()?;
        let mut marginals = Marginals { rows: Vec::new(), noncompliance: Vec::new(), contacts: Vec::new() };
        for class in 0..self.problem.inputs.len() {
            let tracked =
                if self.problem.scope.analysed[class as usize] { Some(self.track(class)?) } else { None };
            marginals.noncompliance.push(tracked.as_ref().map_or(0.0, |tracked| tracked.1));
            marginals.rows.push(tracked.map(|tracked| tracked.0));
        }
        if self.problem.scope.joint.contains(&true) {
            let mut rng = seed.rng();
            marginals.contacts = (0..GROUPS).map(|_| self.draw(samples, &mut rng)).collect();
        }
        Some(marginals)
    }

    /// Turns weights into probabilities, by a backward and a forward pass.
    fn condition(&mut self) -> Option<()> {
        let mut future = vec![1.0];
        for layer in self.layers.iter_mut().rev() {
            let mut totals = vec![0.0; layer.starts.len() - 1];
            for edge in &mut layer.edges {
                edge.chance *= future[edge.to as usize];
                totals[edge.from as usize] += edge.chance;
            }
            for edge in layer.edges.iter_mut().filter(|edge| edge.chance > 0.0) {
                edge.chance /= totals[edge.from as usize];
            }
            let largest =
                Some(totals.iter().copied().fold(0.0, f64::max)).filter(|largest| largest.is_normal())?;
            future = totals.iter().map(|total| total / largest).collect();
        }
        let mut chances = vec![1.0];
        for layer in &mut self.layers {
            layer.chances = chances;
            chances = vec![0.0; layer.edges.iter().map(|edge| edge.to as usize + 1).max()?];
            for edge in &layer.edges {
                chances[edge.to as usize] += layer.chances[edge.from as usize] * edge.chance;
            }
        }
        Some(())
    }

    /// Counts the contacts in independent hidden states.
    fn draw(&mut self, samples: u64, rng: &mut impl Rng) -> Counts {
        let (problem, graph) = (self.problem, &self.problem.graph);
        let inputs = (0..problem.inputs.len()).flat_map(|class| problem.inputs.members(class));
        let inputs: Vec<(Token, u32)> =
            inputs.map(|&input| ((graph.joins[input as usize], self.prefixes.enter(input)), input)).collect();
        let (mut contacts, mut held) = (ContactCounter::default(), Vec::new());
        for sample in 0..samples {
            let (mut holding, mut waiting) = (0, inputs.iter().peekable());
            held.clear();
            for (index, departure) in graph.departures.iter().enumerate() {
                held.extend(std::iter::from_fn(|| {
                    waiting.next_if(|input| input.0.0 == departure.link).copied()
                }));
                let mut left: f64 = rng.random();
                let edges = self.layers[index].edges_from(holding);
                let edge = edges.reduce(|edge, next| {
                    left -= edge.chance;
                    if left < 0.0 { edge } else { next }
                });
                let Some(&Edge { to, prefix, .. }) = edge else { break };
                let Some(leaves) =
                    (0..held.len()).filter(|&at| held[at].0 == (departure.link, prefix)).choose(rng)
                else {
                    break;
                };
                let (_, input): (Token, u32) = held.swap_remove(leaves);
                held.iter_mut()
                    .filter(|other| other.0.0 == departure.link)
                    .for_each(|other| other.0.0 = departure.next);
                held.extend(self.leave(prefix, departure.link).1.map(|token| (token, input)));
                let (sender, receiver) = (problem.user(input), problem.user(departure.link));
                if graph.mix[departure.link as usize] == NONE && problem.scope.joint[sender as usize] {
                    contacts.add_packet(sender, receiver, problem.real_share(input, receiver), sample);
                }
                holding = to;
            }
        }
        Counts { samples, contacts: contacts.finish(), ..Counts::default() }
    }

    /// Follows one input of `class` through the lattice.
    fn track(&mut self, class: u32) -> Option<(ExactRow, f64)> {
        let (problem, graph) = (self.problem, &self.problem.graph);
        let input = problem.inputs.members(class)[0];
        let token = (graph.joins[input as usize], self.prefixes.enter(input));
        let first = graph.departures.partition_point(|departure| departure.link < token.0);
        let layers = std::mem::take(&mut self.layers);
        let Some(layer) = layers.get(first) else {
            self.layers = layers;
            return Some((Vec::new(), self.prefixes.noncompliance(token.1, false)));
        };
        let mut mass: Vec<(u32, Token, f64)> = (0..)
            .zip(&layer.chances)
            .filter(|(_, p)| **p > 0.0)
            .map(|(holding, &p)| (holding, token, p))
            .collect();
        let (mut row, mut noncompliance) = (ExactRow::new(), 0.0);
        for (layer, departure) in layers[first..].iter().zip(&graph.departures[first..]) {
            let (mut next, mut delivered) = (Vec::with_capacity(2 * mass.len()), 0.0);
            for &(holding, (at, prefix), p) in &mass {
                for edge in layer.edges_from(holding) {
                    let p = p * edge.chance;
                    if at != departure.link {
                        next.push((edge.to, (at, prefix), p));
                        continue;
                    }
                    let leaves = if edge.prefix == prefix { p / f64::from(edge.copies) } else { 0.0 };
                    if leaves < p && departure.next == graph.inside() {
                        noncompliance += (p - leaves) * self.prefixes.noncompliance(prefix, false);
                    } else if leaves < p {
                        next.push((edge.to, (departure.next, prefix), p - leaves));
                    }
                    if leaves == 0.0 {
                        continue;
                    }
                    match (self.leave(prefix, at).1, graph.mix[at as usize]) {
                        (Some(token), _) => next.push((edge.to, token, leaves)),
                        (None, NONE) => {
                            delivered += leaves;
                            noncompliance += leaves * self.prefixes.noncompliance(prefix, true);
                        }
                        (None, mix) => {
                            let longer = self.prefixes.extend(prefix, mix);
                            noncompliance += leaves * self.prefixes.noncompliance(longer, false);
                        }
                    }
                }
            }
            if delivered > 0.0 {
                row.push((problem.outputs.of(departure.link), delivered));
            }
            self.work = self.work.checked_sub(next.len() as u64)?;
            next.sort_by_key(|&(holding, token, _)| (holding, token));
            let sums = next.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
            mass = sums.map(|same| (same[0].0, same[0].1, same.iter().map(|part| part.2).sum())).collect();
            if mass.iter().map(|part| part.2).sum::<f64>() < NEGLIGIBLE {
                break;
            }
        }
        self.layers = layers;
        row.sort_by_key(|cell| cell.0);
        row.dedup_by_key(|cell| cell.0);
        Some((row, noncompliance))
    }
}
