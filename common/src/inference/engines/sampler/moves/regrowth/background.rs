//! The part of a trace whose matching is summed out.
//!
//! Where routes do not matter, a path weighs its sender's floor, plus what its receiver has above that.
//! Each path is given one of the two terms. It is then in the *background*, and weighs the same wherever it
//! ends, or *tied* to a contact. All matchings of the background weigh the same, so the forward rule holds there.
//!
//! Departures are named here by their positions in [`Graph::departures`].

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::State;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{Graph, NONE, below};
use crate::network::Profile;
use crate::trace::LinkId;

/// A departure, as a background message meets it.
#[derive(Clone, Copy)]
struct Fork {
    /// Where in `values` it is if it stays, and if it leaves.
    next: u32,
    onward: u32,
    /// The chance that it leaves.
    chance: f64,
}

pub(crate) struct Background<'a> {
    graph: &'a Graph,
    /// By link, whether it is in the background.
    links: Vec<bool>,
    /// By arrival, the first departure that could continue it.
    entries: Vec<u32>,
    forks: Vec<Fork>,
    /// By departure, the background messages that its round held just before.
    held: Vec<u32>,
    /// The weight of being tied, for a message that waits for each departure, that never leaves, and that
    /// reaches each receiver. Zero between two ties.
    values: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Moments {
    pub(crate) mean: f64,
    pub(crate) square: f64,
}

/// A message that may be tied to an output up to the departure `horizon`.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub(crate) input: LinkId,
    pub(crate) profile: &'a Profile,
    pub(crate) horizon: u32,
}

impl<'a> Background<'a> {
    /// All of the trace.
    pub(crate) fn new(problem: &'a Problem) -> Self {
        let graph = &problem.graph;
        let never = graph.departures.len() as u32;
        let positions = graph.positions(never);
        let entries: Vec<_> = graph.joins.iter().map(|&link| positions[link as usize]).collect();
        let forks = graph.departures.iter().map(|departure| Fork {
            next: positions[departure.next as usize],
            onward: match problem.user(departure.link) {
                NONE => entries[departure.link as usize],
                receiver => never + 1 + receiver,
            },
            chance: 1.0 / f64::from(departure.held),
        });
        Self {
            graph,
            links: vec![true; graph.inside() as usize],
            forks: forks.collect(),
            entries,
            held: graph.departures.iter().map(|departure| departure.held).collect(),
            values: vec![0.0; never as usize + 1 + problem.received.len()],
        }
    }

    pub(crate) fn has(&self, link: LinkId) -> bool {
        self.links[link as usize]
    }

    /// The first departure that could continue `input`.
    pub(crate) fn entry(&self, input: LinkId) -> u32 {
        self.entries[input as usize]
    }

    /// For a message that waits for each departure, and for one that never leaves, the moments
    /// of the departure that delivers it.
    pub(crate) fn deliveries(&self) -> Vec<Moments> {
        let certain = |at: usize| Moments { mean: at as f64, square: at as f64 * at as f64 };
        let mut moments = vec![certain(self.forks.len()); self.forks.len() + 1];
        for (at, fork) in self.forks.iter().enumerate().rev() {
            let stays = moments[fork.next as usize];
            let leaves = moments.get(fork.onward as usize).copied().unwrap_or(certain(at));
            let blend = |stays: f64, leaves: f64| stays + fork.chance * (leaves - stays);
            moments[at] =
                Moments { mean: blend(stays.mean, leaves.mean), square: blend(stays.square, leaves.square) };
        }
        moments
    }

    /// Puts the path of `input` in the background, or takes it out.
    pub(crate) fn set(&mut self, state: &State, input: LinkId, background: bool) {
        self.links[input as usize] = background;
        for (arrival, link) in state.hops(self.graph, input) {
            let mut at = self.entries[arrival as usize] as usize;
            if let Some(own) = self.links.get_mut(link as usize) {
                *own = background;
            }
            while let Some(departure) = self.graph.departures.get(at).filter(|d| d.link <= link) {
                self.count(at, departure.link, if background { 1 } else { -1 });
                at = self.forks[at].next as usize;
            }
        }
    }

    #[inline(always)]
    fn count(&mut self, at: usize, link: LinkId, change: i32) {
        self.held[at] = self.held[at].wrapping_add_signed(change);
        self.forks[at].chance = f64::from(u8::from(self.has(link))) / f64::from(self.held[at].max(1));
    }

    /// The mean weight of a background message over all matchings, whether it stays there or is tied. `then` may
    /// [`draw`](Self::draw) it.
    pub(crate) fn weigh(&mut self, message: Message<'_>, then: impl FnOnce(&mut Self)) -> f64 {
        let (first, last) = (self.entry(message.input) as usize, message.horizon as usize);
        let receivers = self.forks.len() + 1;
        for &(receiver, weight) in &message.profile.contacts {
            self.values[receivers + receiver as usize] = weight;
        }
        let values = &mut self.values[..];
        for (at, fork) in (first..last + 1).zip(&self.forks[first..=last]).rev() {
            values[at] =
                (1.0 - fork.chance) * values[fork.next as usize] + fork.chance * values[fork.onward as usize];
        }
        let weight = message.profile.floor + self.values[first];
        then(self);
        self.values[first..=last].fill(0.0);
        for &(receiver, _) in &message.profile.contacts {
            self.values[receivers + receiver as usize] = 0.0;
        }
        weight
    }

    /// Leaves the message being weighed in the background, or ties it along a path, in proportion to their weights.
    pub(crate) fn draw(&mut self, state: &mut State, message: Message<'_>, rng: &mut impl Rng) {
        let (mut arrival, mut at) = (message.input, self.entry(message.input) as usize);
        if rng.random::<f64>() * (message.profile.floor + self.values[at]) >= self.values[at] {
            return;
        }
        self.links[arrival as usize] = false;
        // Only ways of positive weight are taken, and each of them ends at a contact.
        while let Some(&Fork { next, onward, chance }) = self.forks.get(at) {
            let link = self.graph.departures[at].link;
            let leaves = f64::from(rng.next_u32()) * self.values[at]
                < chance * self.values[onward as usize] * 4_294_967_296.0;
            if leaves {
                state.join(arrival, link);
                (self.links[link as usize], arrival) = (false, link);
            }
            self.count(at, link, -1);
            at = if leaves { onward } else { next } as usize;
        }
    }

    /// Draws a matching of the background, and puts all links in it again.
    pub(crate) fn settle(&mut self, state: &mut State, rng: &mut impl Rng) {
        let graph = self.graph;
        // Each round keeps the background messages that it holds at the start of its span.
        let mut pool = graph.arrivals.clone();
        let mut seen: Vec<_> = graph.rounds.iter().map(|span| (span.start, span.start)).collect();
        for (at, departure) in graph.departures.iter().enumerate() {
            let round = graph.round[departure.slot as usize] as usize;
            let (arrived, top) = &mut seen[round];
            for slot in std::mem::replace(arrived, departure.slot + departure.held)..*arrived {
                pool[*top as usize] = graph.arrivals[slot as usize];
                *top += u32::from(self.has(pool[*top as usize]));
            }
            if self.has(departure.link) {
                let chosen = (graph.rounds[round].start + below(self.held[at], rng.next_u32())) as usize;
                state.join(pool[chosen], departure.link);
                *top -= 1;
                pool[chosen] = pool[*top as usize];
            }
            (self.held[at], self.forks[at].chance) = (departure.held, 1.0 / f64::from(departure.held));
        }
        for (span, &(arrived, top)) in graph.rounds.iter().zip(&seen) {
            let late = &graph.arrivals[arrived as usize..(span.start + span.len) as usize];
            for &arrival in pool[span.start as usize..top as usize].iter().chain(late) {
                state.after[arrival] = graph.inside();
            }
        }
        self.links.fill(true);
    }
}
