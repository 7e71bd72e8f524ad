//! All the ways that one message can go, as a graph whose size is that of the trace around it.
//!
//! A node is a departure at which the message waits, after so many hops and under one label. Lengths, known
//! mixes and receivers are kept by the graph itself, and distinct mixes by the search for the best path.

use std::collections::BTreeMap;

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::tuning::start::{FAINT, NOISE_PER_NAT};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::Label;
use crate::network::Choices;
use crate::trace::LinkId;

/// Where an arc leads if the path is complete, and if it cannot be completed.
const END: u32 = 0;
const DEAD: u32 = 1;

#[derive(Clone, Copy)]
struct Arc {
    to: u32,
    /// The log of the forward rule's probability, in the units of prices.
    score: f32,
}

const DEAD_ARC: Arc = Arc { to: DEAD, score: 0.0 };

#[derive(Clone, Copy)]
struct Node {
    link: LinkId,
    /// The bit of the mix that `link` enters, if the route must not have been there.
    bit: u64,
    leaves: Arc,
    stays: Arc,
}

/// The best way found to a node.
#[derive(Clone, Copy)]
pub(super) struct Way {
    score: f32,
    visited: u64,
    from: u32,
    left: bool,
}

/// What a node stands for. They are made in this order, which is that of time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Wait {
    departure: LinkId,
    hops: u32,
    noncompliant: bool,
}

pub(super) struct Trellis {
    /// Arcs lead to earlier nodes.
    nodes: Vec<Node>,
    /// By label.
    roots: [Arc; 2],
    first_mix: u32,
}

struct Builder<'a> {
    problem: &'a Problem,
    choices: Choices,
    /// The waits still to come, each with its number and its probability by the forward rule.
    waits: BTreeMap<Wait, (u32, f64)>,
    numbered: u32,
}

impl Builder<'_> {
    /// Where a message goes that arrives on `link` after `hops` earlier mixes.
    fn arrive(&mut self, link: LinkId, hops: u32, noncompliant: bool, chance: f64) -> u32 {
        let (graph, weights) = (&self.problem.graph, &self.problem.weights);
        let (mix, routes) = (graph.mix[link as usize], weights.routes.get(self.choices.routes as usize));
        let lengths = routes.filter(|_| weights.free);
        let lengths = lengths.map(|own| if noncompliant { &own.noncompliant_lengths } else { &own.lengths });
        let allows = |table: &[f64], hops: u32| table.get(hops as usize).is_some_and(|&chance| chance > 0.0);
        if mix == NONE {
            let known = weights.receiver(self.choices.profile, self.problem.user(link)).faults == 0;
            return if known && lengths.is_none_or(|own| allows(&own.exactly, hops)) { END } else { DEAD };
        }
        let known = routes.is_none_or(|own| own.mixes.binary_search_by_key(&mix, |known| known.0).is_ok());
        if !(known && lengths.is_none_or(|own| allows(&own.at_least, hops + 1))) {
            return DEAD;
        }
        let hops = hops + u32::from(lengths.is_some());
        self.wait(Wait { departure: graph.joins[link as usize], hops, noncompliant }, chance)
    }

    fn wait(&mut self, wait: Wait, chance: f64) -> u32 {
        if chance == 0.0 {
            return DEAD;
        } else if wait.departure == self.problem.graph.inside() {
            return END;
        }
        let (number, total) = self.waits.entry(wait).or_insert_with(|| {
            self.numbered += 1;
            (self.numbered, 0.0)
        });
        *total += chance;
        *number
    }
}

impl Trellis {
    /// `positions` are those of links among the departures. Each node visited is taken from `budget`, and
    /// there is no trellis if that runs out.
    pub(super) fn new(problem: &Problem, positions: &[u32], input: LinkId, budget: &mut u64) -> Option<Self> {
        let (graph, weights) = (&problem.graph, &problem.weights);
        let mut builder =
            Builder { problem, choices: problem.choices(input), waits: BTreeMap::new(), numbered: DEAD };
        let roots = [Label::Compliant, Label::Noncompliant].map(|label| match weights.prior(label) {
            0.0 => DEAD,
            _ => builder.arrive(input, 0, label == Label::Noncompliant, 1.0),
        });
        let mut found = Vec::new();
        while let Some((wait, (number, chance))) = builder.waits.pop_first() {
            *budget = budget.checked_sub(1)?;
            if chance < FAINT {
                continue;
            }
            let departure = graph.departures[positions[wait.departure as usize] as usize];
            let (link, share) = (departure.link, 1.0 / f64::from(departure.held));
            let arc = |to, chance: f64| Arc { to, score: NOISE_PER_NAT * libm::logf(chance as f32) };
            let leaves = arc(builder.arrive(link, wait.hops, wait.noncompliant, chance * share), share);
            let later = Wait { departure: departure.next, ..wait };
            let stays = arc(builder.wait(later, chance * (1.0 - share)), 1.0 - share);
            let is_distinct = weights.free && !weights.routes.is_empty() && !wait.noncompliant;
            let bit = if is_distinct { bit(graph.mix[link as usize]) } else { 0 };
            found.push((number, Node { link, bit, leaves, stays }));
        }
        Some(Self::pruned(&found, builder.numbered, roots, graph.mix[input as usize]))
    }

    /// Keeps the nodes at which the message can leave, and lets arcs skip the others.
    fn pruned(found: &[(u32, Node)], numbered: u32, roots: [u32; 2], first_mix: u32) -> Self {
        let mut kept = vec![DEAD_ARC; numbered as usize + 1];
        kept[END as usize].to = END;
        let mut nodes = vec![Node { link: NONE, bit: 0, leaves: DEAD_ARC, stays: DEAD_ARC }; 2];
        for &(number, node) in found.iter().rev() {
            let [leaves, stays] = [node.leaves, node.stays]
                .map(|arc| Arc { score: arc.score + kept[arc.to as usize].score, ..kept[arc.to as usize] });
            kept[number as usize] = if leaves.to == DEAD {
                stays
            } else {
                nodes.push(Node { leaves, stays, ..node });
                Arc { to: nodes.len() as u32 - 1, score: 0.0 }
            };
        }
        nodes.shrink_to_fit();
        Self { nodes, roots: roots.map(|root| kept[root as usize]), first_mix }
    }

    pub(super) fn len(&self) -> u64 {
        self.nodes.len() as u64
    }

    /// The links that the message can use, some of them several times.
    pub(super) fn links(&self) -> impl Iterator<Item = LinkId> {
        self.nodes[2..].iter().map(|node| node.link)
    }

    /// Replaces `path` by the departures of the valid path whose links have the most `appeal`, give or take some
    /// `noise` for each. It is left empty if none is found. `ways` is scratch space.
    pub(super) fn best(
        &self,
        appeal: &[f32],
        noise: f32,
        path: &mut Vec<LinkId>,
        ways: &mut Vec<Way>,
        rng: &mut impl Rng,
    ) {
        ways.clear();
        ways.resize(self.nodes.len(), Way { score: f32::NEG_INFINITY, visited: 0, from: NONE, left: false });
        let offer = |ways: &mut [Way], arc: Arc, way: Way| {
            let way = Way { score: way.score + arc.score, ..way };
            if way.score > ways[arc.to as usize].score {
                ways[arc.to as usize] = way;
            }
        };
        for root in self.roots {
            offer(ways, root, Way { score: 0.0, visited: bit(self.first_mix), from: NONE, left: false });
        }
        for (at, node) in self.nodes.iter().enumerate().skip(2).rev() {
            let Way { score, visited, .. } = ways[at];
            offer(ways, node.stays, Way { score, visited, from: at as u32, left: false });
            if visited & node.bit == 0 {
                let score = score + appeal[node.link as usize] + noise * (rng.random::<f32>() - 0.5);
                offer(
                    ways,
                    node.leaves,
                    Way { score, visited: visited | node.bit, from: at as u32, left: true },
                );
            }
        }
        path.clear();
        let back =
            std::iter::successors(Some(ways[END as usize]), |way| ways.get(way.from as usize).copied());
        path.extend(back.filter(|way| way.left).map(|way| self.nodes[way.from as usize].link));
        path.reverse();
    }
}

/// Mixes past the 64th have no bit, so their repeats are left to be repaired.
fn bit(mix: u32) -> u64 {
    1_u64.checked_shl(mix).unwrap_or(0)
}
