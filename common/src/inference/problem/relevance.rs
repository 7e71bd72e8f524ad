//! Whether what is known of routes can change the posterior of one trace.
//!
//! Every link into a mix adds one factor to a hidden state: the chance that its packet's sender picks that mix.
//! An input's sender is seen, so its factor is the same in all states. So is that of any other link, if all
//! senders whose packets can get there pick the mix equally often. A fixed first mix is such knowledge, and so
//! is a choice between cascades.

use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::weights::{Label, Weights, lookup};
use crate::trace::{Node, Trace};

/// Chances that differ by a smaller share than this differ by rounding.
const ROUNDING: f64 = 1e-12;

impl Weights {
    /// Whether routes give every hidden state of `trace` the same weight, which is not 0.
    pub(super) fn routes_are_alike(&self, trace: &Trace, graph: &Graph) -> bool {
        if self.routes.is_empty() {
            return true;
        }
        let routes = |input: &u32| self.senders[graph.user[*input as usize] as usize].routes;
        let starts: FxHashSet<_> =
            graph.inputs.iter().map(|input| (routes(input), graph.mix[*input as usize])).collect();
        let mut starts: Vec<_> = starts.into_iter().collect();
        starts.sort_unstable();
        let is_valid = |&(routes, mix): &(u32, u32)| {
            [false, true]
                .iter()
                .all(|&delivered| self.route(routes, Label::Compliant, &[mix], delivered).faults == 0)
        };
        if !starts.iter().all(is_valid) {
            return false;
        }
        if self.free {
            // Lengths tell a packet that is still inside from one delivered, by an amount that routes decide.
            let others = starts.iter().map(|start| start.0).chain(self.unseen.map(|unseen| unseen.routes));
            let mut lengths = others.map(|routes| &self.routes[routes as usize].lengths);
            let first = lengths.next();
            return graph.relays().next().is_none()
                && self.noncompliance.is_none()
                && lengths.all(|other| Some(other) == first);
        }
        let mixes = 0..trace.mixes.len() as u32;
        starts.extend(self.unseen.iter().flat_map(|unseen| mixes.clone().map(|mix| (unseen.routes, mix))));
        self.agree_on_later_mixes(&starts, &successors(trace))
    }

    /// `starts` are ways of choosing routes, each with a mix at which it begins.
    fn agree_on_later_mixes(&self, starts: &[(u32, u32)], successors: &[Vec<u32>]) -> bool {
        let mut agreed = vec![None; successors.len()];
        let mut visitor = vec![usize::MAX; successors.len()];
        for (visit, starts) in starts.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let known = &self.routes[starts[0].0 as usize].mixes;
            let mut reached: Vec<u32> = starts.iter().map(|start| start.1).collect();
            while let Some(mix) = reached.pop() {
                for &next in &successors[mix as usize] {
                    if std::mem::replace(&mut visitor[next as usize], visit) == visit {
                        continue;
                    }
                    let chance = lookup(known, next);
                    if chance == 0.0
                        || (*agreed[next as usize].get_or_insert(chance) - chance).abs() > ROUNDING * chance
                    {
                        return false;
                    }
                    reached.push(next);
                }
            }
        }
        true
    }
}

/// By mix, the mixes at which a sender's packet may be seen next.
fn successors(trace: &Trace) -> Vec<Vec<u32>> {
    let mut pairs = FxHashSet::default();
    match &trace.weights {
        Some(weights) if weights.edges => {
            let first: FxHashSet<_> = trace.links.iter().filter_map(|link| link.to.mix()).collect();
            let last: FxHashSet<_> = trace.links.iter().filter_map(|link| link.from.mix()).collect();
            let later = |from: u32| last.iter().filter(|to| !first.contains(to)).map(move |&to| (from, to));
            pairs.extend(first.iter().flat_map(|&from| later(from)));
        }
        weights => {
            // Only a mix's own dummy goes back to an earlier layer.
            let goes_on = |from, to| weights.as_ref().is_none_or(|own| own.layer(from) <= own.layer(to));
            for link in &trace.links {
                if let (Node::Mix(from), Node::Mix(to)) = (link.from, link.to) {
                    pairs.extend(goes_on(from, to).then_some((from, to)));
                }
            }
        }
    }
    let mut successors = vec![Vec::new(); trace.mixes.len()];
    pairs.into_iter().for_each(|(from, to)| successors[from as usize].push(to));
    successors
}
