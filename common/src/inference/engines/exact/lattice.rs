//! The exact posterior of a narrow trace, by a sum over all hidden states.
//!
//! Between two departures, all that matters of the past is which kinds of path each round holds. Where
//! few messages are in flight there are few such holdings, however long the trace, and the posterior
//! is a Markov chain over them.

use rustc_hash::FxHashMap;

use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::{Cause, Failure};
use crate::inference::problem::graph::{Departure, NONE};
use crate::inference::problem::prefixes::Prefixes;
use crate::trace::LinkId;

/// A message in a mix: the next departure that it could be, and its prefix.
pub(super) type Token = (LinkId, u32);

/// One way from a holding before a departure to one after it.
pub(super) struct Edge {
    pub(super) from: u32,
    pub(super) to: u32,
    /// The prefix that leaves.
    pub(super) prefix: u32,
    /// How many messages with that prefix could have.
    pub(super) copies: u32,
    /// A weight at first, then the posterior probability given `from`.
    pub(super) chance: f64,
}

/// The edges at one departure, sorted by where they come from.
#[derive(Default)]
pub(super) struct Layer {
    pub(super) edges: Vec<Edge>,
    /// The posterior probability of each holding before the departure.
    pub(super) chances: Vec<f64>,
    /// Where the edges of each of those holdings begin.
    pub(super) starts: Vec<u32>,
}

impl Layer {
    pub(super) fn edges_from(&self, holding: u32) -> impl Iterator<Item = &Edge> {
        let edges = self.starts[holding as usize] as usize..self.starts[holding as usize + 1] as usize;
        self.edges[edges].iter().filter(|edge| edge.chance > 0.0)
    }
}

pub(crate) struct Lattice<'a> {
    pub(super) problem: &'a Problem,
    pub(super) prefixes: Prefixes<'a>,
    pub(super) layers: Vec<Layer>,
    pub(super) work: u64,
}

impl<'a> Lattice<'a> {
    /// None if it would take more than `work` steps, or hold more than `width` tokens at one time.
    /// A label that covers several messages is taken to cover one, which only adds states.
    pub(crate) fn build(problem: &'a Problem, work: u64, width: usize) -> Result<Option<Self>, Failure> {
        let mut lattice = Self { problem, prefixes: Prefixes::new(problem), layers: Vec::new(), work };
        let mut holdings: Vec<Vec<Token>> = vec![Vec::new()];
        let mut waiting = (0..problem.inputs.len()).peekable();
        for departure in &problem.graph.departures {
            let joins = |class: &u32| problem.graph.joins[problem.inputs.members(*class)[0] as usize];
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
        let inside = self.problem.graph.inside();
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
    pub(super) fn leave(&mut self, prefix: u32, link: LinkId) -> (f64, Option<Token>) {
        let graph = &self.problem.graph;
        let mix = graph.mix[link as usize];
        if mix == NONE {
            return (self.prefixes.weight(prefix, graph.user[link as usize]), None);
        }
        let (longer, joins) = (self.prefixes.extend(prefix, mix), graph.joins[link as usize]);
        match self.prefixes.weight(longer, NONE) {
            weight if joins == graph.inside() || weight == 0.0 => (weight, None),
            _ => (1.0, Some((joins, longer))),
        }
    }
}

/// Tries all hidden states from the start of the trace on, for as long as they are few enough.
pub(crate) fn search_for_proof(problem: &Problem) -> Result<(), Failure> {
    Lattice::build(problem, 20_000_000, 1_000_000).map(|_| ())
}
