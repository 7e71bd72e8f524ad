//! A trace as flat arrays, indexed by link.

use serde::{Deserialize, Serialize};

use crate::trace::{LinkId, Node, Trace};

/// No such mix, user, link or class.
pub(crate) const NONE: u32 = u32::MAX;

/// The shape of a trace, without its names.
///
/// One position past the last link, [`inside`](Self::inside), stands for never leaving. It is later
/// than every departure, so it needs no special case in comparisons of time.
///
/// The rounds of an open trace have no count of what they hold. Its graph has none, and of its departures
/// only the links.
#[derive(Serialize, Deserialize)]
pub(crate) struct Graph {
    /// The mix that each link enters, or `NONE` for an output.
    pub(crate) mix: Vec<u32>,
    /// The sender of an input and the receiver of an output, else `NONE`.
    pub(crate) user: Vec<u32>,
    /// For an arrival, the first departure that could continue it.
    pub(crate) joins: Vec<LinkId>,
    /// For an arrival, its position in `arrivals`.
    pub(crate) slot: Vec<u32>,
    /// All links into mixes, round by round, in order of arrival.
    pub(crate) arrivals: Vec<LinkId>,
    /// For each position in `arrivals`, its round.
    pub(crate) round: Vec<u32>,
    pub(crate) rounds: Vec<Span>,
    /// All links out of mixes, in order of time.
    pub(crate) departures: Vec<Departure>,
    pub(crate) inputs: Vec<LinkId>,
    pub(crate) outputs: Vec<LinkId>,
}

/// Where a round's arrivals are in [`Graph::arrivals`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) len: u32,
    /// How far apart two arrivals usually can be and still exchange departures. 0 if none can.
    pub(crate) reach: u32,
}

/// A link out of a mix.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Departure {
    pub(crate) link: LinkId,
    /// The start of its round, plus the number of departures before it there.
    pub(crate) slot: u32,
    /// The messages that its round held just before.
    pub(crate) held: u32,
    /// The round's next departure.
    pub(crate) next: LinkId,
}

impl Graph {
    pub(crate) fn new(trace: &Trace) -> Self {
        let links = trace.links.len();
        let inside = links as LinkId;
        let mut graph = Self {
            mix: vec![NONE; links + 1],
            user: vec![NONE; links + 1],
            joins: vec![inside; links],
            slot: vec![NONE; if trace.weights.is_some() { 0 } else { links }],
            arrivals: Vec::new(),
            round: Vec::new(),
            rounds: Vec::with_capacity(trace.rounds.len()),
            departures: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        let mut rank = vec![NONE; links];
        for (id, link) in trace.links.iter().enumerate() {
            match link.from {
                Node::User(sender) => {
                    graph.user[id] = sender;
                    graph.inputs.push(id as LinkId);
                }
                Node::Mix(_) => rank[id] = (id - graph.inputs.len()) as u32,
            }
            match link.to {
                Node::User(receiver) => {
                    graph.user[id] = receiver;
                    graph.outputs.push(id as LinkId);
                }
                Node::Mix(mix) => graph.mix[id] = mix,
            }
        }
        if trace.weights.is_some() {
            let departures = (0..inside).filter(|&link| rank[link as usize] != NONE);
            graph.departures =
                departures.map(|link| Departure { link, slot: 0, held: 0, next: inside }).collect();
            return graph;
        }
        graph.departures = vec![Departure { link: 0, slot: 0, held: 0, next: 0 }; links - graph.inputs.len()];
        graph.arrivals.reserve_exact(links - graph.outputs.len());
        graph.round.reserve_exact(links - graph.outputs.len());
        for (index, round) in trace.rounds.iter().enumerate() {
            let start = graph.arrivals.len() as u32;
            for &arrival in &round.arrivals {
                graph.slot[arrival as usize] = graph.arrivals.len() as u32;
                graph.arrivals.push(arrival);
                graph.round.push(index as u32);
            }
            let (mut joined, mut others) = (0, 0);
            for (k, (&link, &arrived)) in round.departures.iter().zip(&round.arrived).enumerate() {
                for &arrival in &round.arrivals[joined..arrived as usize] {
                    graph.joins[arrival as usize] = link;
                }
                joined = arrived as usize;
                let held = arrived - k as u32;
                others += u64::from(held - 1);
                let next = round.departures.get(k + 1).copied().unwrap_or(inside);
                graph.departures[rank[link as usize] as usize] =
                    Departure { link, slot: start + k as u32, held, next };
            }
            let reach = (2 * others).div_ceil(round.departures.len().max(1) as u64) as u32;
            graph.rounds.push(Span { start, len: round.arrivals.len() as u32, reach });
        }
        graph
    }

    /// The departure of a message that never left.
    pub(crate) fn inside(&self) -> LinkId {
        self.joins.len() as LinkId
    }

    /// The round that `arrival` entered.
    pub(crate) fn round_of(&self, arrival: LinkId) -> u32 {
        self.round[self.slot[arrival as usize] as usize]
    }

    /// By link, its position in `departures`. An input and staying inside have `missing`.
    pub(crate) fn positions(&self, missing: u32) -> Vec<u32> {
        let mut positions = vec![missing; self.inside() as usize + 1];
        (0..).zip(&self.departures).for_each(|(at, departure)| positions[departure.link as usize] = at);
        positions
    }

    /// The links from one mix to another, in order of time.
    pub(crate) fn relays(&self) -> impl DoubleEndedIterator<Item = LinkId> {
        self.departures.iter().map(|departure| departure.link).filter(|&link| self.mix[link as usize] != NONE)
    }

    /// Another arrival of the same round, by a symmetric choice that always allows its neighbours.
    #[inline(always)]
    pub(crate) fn partner(&self, arrival: LinkId, random: u32) -> Option<LinkId> {
        let span = self.rounds[self.round_of(arrival) as usize];
        let own = self.slot[arrival as usize] - span.start;
        let other = if span.reach == 0 {
            return None;
        } else if span.len <= 2 * span.reach + 1 {
            let other = below(span.len - 1, random);
            other + u32::from(other >= own)
        } else {
            let step = below(2 * span.reach, random);
            (own + step + u32::from(step >= span.reach))
                .checked_sub(span.reach)
                .filter(|&to| to < span.len)?
        };
        Some(self.arrivals[(span.start + other) as usize])
    }
}

/// A number below `bound` from 32 random bits.
pub(crate) fn below(bound: u32, random: u32) -> u32 {
    ((u64::from(bound) * u64::from(random)) >> 32) as u32
}
