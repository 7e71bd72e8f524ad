//! Which inputs the adversary cannot tell apart, and which outputs.

use rustc_hash::FxHashMap;

use super::classes::Classes;
use super::cover::Cover;
use super::graph::{Graph, NONE};
use super::weights::Weights;
use crate::trace::LinkId;

pub(super) struct Partition {
    pub(super) inputs: Classes,
    pub(super) outputs: Classes,
    /// For each class of inputs, the first class of outputs that is late enough for it.
    pub(super) earliest: Vec<u32>,
}

impl Partition {
    /// For a closed trace with so many `receivers`. Only if `pooled` do links share a class. `share` gives the
    /// position of an input's share among those of `cover`.
    pub(super) fn new(
        graph: &Graph,
        weights: &Weights,
        cover: &Cover,
        receivers: usize,
        pooled: bool,
        share: impl Fn(LinkId) -> u32,
    ) -> Self {
        let (links, user) = (graph.inside() as usize, |link: LinkId| graph.user[link as usize]);

        // A class of inputs joins its round between the same two departures, and weighs paths alike.
        let mut kinds = FxHashMap::default();
        let inputs = Classes::by_key(links, &graph.inputs, |input| {
            let joins = graph.joins[input as usize];
            if !pooled || (joins == graph.inside() && weights.noncompliance.is_some()) {
                return (joins, input);
            }
            let label = weights.per_sender().then(|| user(input));
            let next = kinds.len() as u32;
            (joins, *kinds.entry((weights.choices(input, user(input)), share(input), label)).or_insert(next))
        });

        // A class of outputs leaves with no arrival in between, for receivers that no profile names.
        let mut named = vec![false; receivers];
        let contacts = weights.profiles.iter().flat_map(|profile| &profile.contacts);
        let contacts = contacts.chain(cover.shares.iter().flat_map(|share| &share.named));
        contacts.for_each(|&(receiver, _)| named[receiver as usize] = true);
        let mut flush = vec![NONE; links];
        for departure in graph.departures.iter().filter(|own| graph.mix[own.link as usize] == NONE) {
            let last = graph.arrivals[(departure.slot + departure.held - 1) as usize];
            flush[departure.link as usize] = graph.joins[last as usize];
        }
        let outputs = Classes::by_key(links, &graph.outputs, |output| match (pooled, user(output)) {
            (false, _) => (flush[output as usize], output),
            (true, receiver) => {
                (flush[output as usize], if named[receiver as usize] { receiver } else { NONE })
            }
        });
        Self::with(inputs, outputs.in_order(&graph.outputs), |input| graph.joins[input as usize])
    }

    /// For an open trace, in which times tell all links apart. Classes are in the order of their links.
    pub(super) fn of_single_links(graph: &Graph) -> Self {
        let [inputs, outputs] = [&graph.inputs, &graph.outputs]
            .map(|members| Classes::by_key(graph.inside() as usize, members, |link| (link, 0)));
        Self::with(inputs, outputs, |input| input)
    }

    /// Classes of inputs ascend by the link at which they `entered`, and those of outputs by their first members.
    fn with(inputs: Classes, outputs: Classes, entered: impl Fn(LinkId) -> u32) -> Self {
        let mut first = 0;
        let earliest = (0..inputs.len()).map(|class| {
            let entered = entered(inputs.members(class)[0]);
            while first < outputs.len() && outputs.members(first)[0] < entered {
                first += 1;
            }
            first
        });
        Self { earliest: earliest.collect(), inputs, outputs }
    }
}
