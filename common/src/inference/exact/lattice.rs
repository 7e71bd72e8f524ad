//! The exact posterior of a narrow trace, by a sum over all hidden states.
//!
//! Between two departures, all that matters of the past is which kinds of path each round holds. Where
//! few messages are in flight there are few such holdings, however long the trace, and the posterior
//! is a Markov chain over them.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::prefixes::Prefixes;
use crate::inference::impossible::{Cause, Failure};
use crate::inference::layout::{Departure, NONE};
use crate::inference::posterior::ExactRow;
use crate::inference::problem::Problem;
use crate::trace::LinkId;

/// A message in a mix: the next departure that it could be, and its prefix.
type Token = (LinkId, u32);

/// One way from a holding before a departure to one after it.
struct Edge {
    from: u32,
    to: u32,
    /// The prefix that leaves.
    prefix: u32,
    /// How many messages with that prefix could have.
    copies: u32,
    /// A weight at first, then the posterior probability given `from`.
    chance: f64,
}

/// The edges at one departure, sorted by where they come from.
#[derive(Default)]
struct Layer {
    edges: Vec<Edge>,
    /// The posterior probability of each holding before the departure.
    chances: Vec<f64>,
    /// Where the edges of each of those holdings begin.
    starts: Vec<u32>,
}

pub(crate) struct Lattice<'a> {
    problem: &'a Problem,
    prefixes: Prefixes<'a>,
    layers: Vec<Layer>,
    work: u64,
}

/// For each class of inputs, its links and its probability of non-compliance.
#[derive(Serialize, Deserialize)]
pub(crate) struct Marginals {
    pub(crate) rows: Vec<Option<ExactRow>>,
    pub(crate) noncompliance: Vec<f64>,
}

impl<'a> Lattice<'a> {
    /// None if it would take more than `work` steps, or hold more than `width` tokens at one time.
    /// A label that covers several messages is taken to cover one, which only adds states.
    pub(crate) fn build(problem: &'a Problem, work: u64, width: usize) -> Result<Option<Self>, Failure> {
        let mut lattice = Self { problem, prefixes: Prefixes::new(problem), layers: Vec::new(), work };
        let mut holdings: Vec<Vec<Token>> = vec![Vec::new()];
        let mut waiting = (0..problem.inputs.len()).peekable();
        for departure in &problem.layout.departures {
            let joins = |class: &u32| problem.layout.joins[problem.inputs.members(*class)[0] as usize];
            let mut joining = Vec::new();
            while let Some(class) = waiting.next_if(|class| joins(class) == departure.link) {
                let members = problem.inputs.members(class);
                joining.extend(std::iter::repeat_n(lattice.prefixes.enter(members[0]), members.len()));
            }
            holdings = lattice.advance(&holdings, &joining, departure);
            if holdings.is_empty() {
                return Err(Failure::Impossible(departure.link, Cause::NoAssignment));
            }
            if lattice.work == 0 || holdings.iter().map(Vec::len).sum::<usize>() > width {
                return Ok(None);
            }
        }
        Ok(Some(lattice))
    }

    /// Adds the layer of `departure`, and gives the holdings after it.
    fn advance(
        &mut self,
        holdings: &[Vec<Token>],
        joining: &[u32],
        departure: &Departure,
    ) -> Vec<Vec<Token>> {
        let inside = self.problem.layout.inside();
        let mut layer = Layer::default();
        let mut found: FxHashMap<Vec<Token>, u32> = FxHashMap::default();
        let (mut held, mut next) = (Vec::new(), Vec::new());
        for (from, holding) in (0..).zip(holdings) {
            layer.starts.push(layer.edges.len() as u32);
            let (here, elsewhere) =
                holding.split_at(holding.partition_point(|token| token.0 == departure.link));
            held.clear();
            held.extend(here.iter().map(|token| token.1).chain(joining.iter().copied()));
            held.sort_unstable();
            let mut position = 0;
            for copies in held.chunk_by(|a, b| a == b) {
                let (prefix, leaves) = (copies[0], position);
                position += copies.len();
                let (factor, token) = self.leave(prefix, departure.link);
                if factor == 0.0 {
                    continue;
                }
                let mut chance = factor * copies.len() as f64;
                next.clear();
                next.extend(elsewhere.iter().copied().chain(token));
                for &stays in held[..leaves].iter().chain(&held[leaves + 1..]) {
                    if departure.next == inside {
                        chance *= self.prefixes.weight(stays, NONE);
                    } else {
                        next.push((departure.next, stays));
                    }
                }
                next.sort_unstable();
                self.work = self.work.saturating_sub(next.len() as u64 + 4);
                let fresh = found.len() as u32;
                let to =
                    found.get(&next).copied().unwrap_or_else(|| *found.entry(next.clone()).or_insert(fresh));
                layer.edges.push(Edge { from, to, prefix, copies: copies.len() as u32, chance });
            }
        }
        layer.starts.push(layer.edges.len() as u32);
        self.layers.push(layer);
        let mut after = vec![Vec::new(); found.len()];
        found.into_iter().for_each(|(holding, index)| after[index as usize] = holding);
        after
    }

    /// The factor of `prefix` leaving as `link`, and its token if its path goes on. A path's whole
    /// weight is paid where it ends.
    fn leave(&mut self, prefix: u32, link: LinkId) -> (f64, Option<Token>) {
        let layout = &self.problem.layout;
        let mix = layout.mix[link as usize];
        if mix == NONE {
            return (self.prefixes.weight(prefix, layout.user[link as usize]), None);
        }
        let (longer, joins) = (self.prefixes.extend(prefix, mix), layout.joins[link as usize]);
        match self.prefixes.weight(longer, NONE) {
            weight if joins == layout.inside() || weight == 0.0 => (weight, None),
            _ => (1.0, Some((joins, longer))),
        }
    }

    /// The posterior of every class of inputs in scope. None if the work runs out, or a weight leaves
    /// the range of floating point.
    pub(crate) fn marginals(mut self) -> Option<Marginals> {
        self.condition()?;
        let mut marginals = Marginals { rows: Vec::new(), noncompliance: Vec::new() };
        for class in 0..self.problem.inputs.len() {
            let tracked =
                if self.problem.scope.analysed[class as usize] { Some(self.track(class)?) } else { None };
            marginals.noncompliance.push(tracked.as_ref().map_or(0.0, |tracked| tracked.1));
            marginals.rows.push(tracked.map(|tracked| tracked.0));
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

    /// Follows one input of `class` through the lattice.
    fn track(&mut self, class: u32) -> Option<(ExactRow, f64)> {
        let (problem, layout) = (self.problem, &self.problem.layout);
        let input = problem.inputs.members(class)[0];
        let token = (layout.joins[input as usize], self.prefixes.enter(input));
        let first = layout.departures.partition_point(|departure| departure.link < token.0);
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
        for (layer, departure) in layers[first..].iter().zip(&layout.departures[first..]) {
            let (mut next, mut delivered) = (Vec::with_capacity(2 * mass.len()), 0.0);
            for &(holding, (at, prefix), p) in &mass {
                let edges =
                    layer.starts[holding as usize] as usize..layer.starts[holding as usize + 1] as usize;
                for edge in layer.edges[edges].iter().filter(|edge| edge.chance > 0.0) {
                    let p = p * edge.chance;
                    if at != departure.link {
                        next.push((edge.to, (at, prefix), p));
                        continue;
                    }
                    let leaves = if edge.prefix == prefix { p / f64::from(edge.copies) } else { 0.0 };
                    if leaves < p && departure.next == layout.inside() {
                        noncompliance += (p - leaves) * self.prefixes.noncompliance(prefix, false);
                    } else if leaves < p {
                        next.push((edge.to, (departure.next, prefix), p - leaves));
                    }
                    if leaves == 0.0 {
                        continue;
                    }
                    match (self.leave(prefix, at).1, layout.mix[at as usize]) {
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
            if mass.iter().map(|part| part.2).sum::<f64>() < super::NEGLIGIBLE {
                break;
            }
        }
        self.layers = layers;
        row.sort_by_key(|cell| cell.0);
        row.dedup_by_key(|cell| cell.0);
        Some((row, noncompliance))
    }
}
