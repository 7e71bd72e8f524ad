//! The exact posterior of a narrow trace, by a sum over all hidden states.
//!
//! Between two departures, all that matters of the past is which kinds of packet each round holds. Where
//! few are in flight there are few such *holdings*, however long the trace, and the posterior is a Markov
//! chain over them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::packets::{Fate, Outcome, PacketId, Packets};
use super::timeline::{Step, Times};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::{Cause, Failure};
use crate::trace::LinkId;

/// The work of an edge, in tokens copied.
const EDGE_WORK: u64 = 8;

/// A packet in a mix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Token {
    /// The next departure that it could be.
    pub(super) awaits: LinkId,
    pub(super) packet: PacketId,
}

impl Token {
    /// A holding is known by the sum of these, so that a step need not spell out one that it has met before.
    /// With 128 bits, no two ever share a sum.
    fn fingerprint(self) -> u128 {
        let scramble = |mut bits: u64| {
            bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            bits ^ bits >> 31
        };
        let low = scramble((u64::from(self.awaits) << 32 | u64::from(self.packet.0)) ^ 0x9e37_79b9_7f4a_7c15);
        u128::from(scramble(!low)) << 64 | u128::from(low)
    }
}

/// One way from a holding before a step to one after it.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) to: u32,
    /// The packet that takes the link, and how many like it could have: 0 if it continues no arrival.
    pub(super) packet: PacketId,
    pub(super) copies: u32,
    /// What it is at the link's far end.
    pub(super) onward: PacketId,
    pub(super) fate: Fate,
    /// A weight at first, then the posterior probability given the holding before.
    pub(super) chance: f64,
}

/// The edges at one step.
#[derive(Default)]
pub(super) struct Layer {
    pub(super) edges: Vec<Edge>,
    /// Where the edges of each holding before the step begin, and where the last end.
    pub(super) starts: Vec<u32>,
    /// The posterior probability of each of those holdings.
    pub(super) chances: Vec<f64>,
    /// The number of holdings after the step.
    pub(super) reached: usize,
}

impl Layer {
    pub(super) fn edges_from(&self, holding: usize) -> &[Edge] {
        &self.edges[self.starts[holding] as usize..self.starts[holding + 1] as usize]
    }
}

/// The holdings between two steps.
#[derive(Default)]
struct Holdings {
    /// Those of each holding, ascending.
    tokens: Vec<Token>,
    /// Where each holding ends among them, and its fingerprint.
    list: Vec<(usize, u128)>,
    numbers: FxHashMap<u128, u32>,
}

/// All that one step can do to one kind of packet, worked out once for all holdings.
#[derive(Clone, Copy)]
struct Choices {
    leaves: f64,
    stays: f64,
    outcomes: [Outcome; 2],
    /// The fingerprints of its token: before the step, after it if it stays, and after it if it leaves and waits.
    before: u128,
    staying: u128,
    leaving: u128,
}

pub(super) struct Lattice<'a> {
    pub(super) packets: Packets<'a>,
    pub(super) layers: Vec<Layer>,
    pub(super) work: u64,
}

impl<'a> Lattice<'a> {
    /// None if it would take more than `work` steps, or hold more than `width` tokens at one time.
    /// A label that covers several messages is taken to cover one, which only adds states.
    pub(super) fn build(
        problem: &'a Problem,
        times: Option<&'a Times>,
        work: u64,
        width: usize,
    ) -> Result<Option<Self>, Failure> {
        let mut lattice = Self { packets: Packets::new(problem, times), layers: Vec::new(), work };
        let (mut before, mut after) =
            (Holdings { list: vec![(0, 0)], ..Holdings::default() }, Holdings::default());
        for index in 0..lattice.packets.timeline.steps.len() {
            let step = lattice.packets.timeline.steps[index];
            if lattice.advance(step, &before, &mut after, width).is_none() {
                return Ok(None);
            } else if after.list.is_empty() {
                return Err(Failure::Impossible(step.link, Cause::NoAssignment));
            }
            std::mem::swap(&mut before, &mut after);
        }
        Ok(Some(lattice))
    }

    fn choices(&mut self, packet: PacketId, step: Step) -> Choices {
        let (outcomes, timeline) = (self.packets.outcomes(packet, step.link), &self.packets.timeline);
        let fingerprint = |awaits, packet| {
            if awaits == timeline.never() { 0 } else { Token { awaits, packet }.fingerprint() }
        };
        Choices {
            leaves: self.packets.leaves(packet, step.link),
            stays: self.packets.stays(packet, step),
            outcomes,
            before: fingerprint(step.link, packet),
            staying: fingerprint(step.next, packet),
            leaving: fingerprint(timeline.joins(step.link), outcomes[0].packet),
        }
    }

    /// Adds the layer of `step`, unless the work or the `width` runs out.
    fn advance(&mut self, step: Step, before: &Holdings, after: &mut Holdings, width: usize) -> Option<()> {
        let entering: Vec<_> = self.packets.timeline.entering(step).collect();
        let entering: Vec<_> = entering.into_iter().map(|input| self.packets.enter(input)).collect();
        let births = self.packets.births(step.link).into_iter();
        let births: Vec<_> = births
            .map(|(packet, leaves)| (packet, Choices { leaves, ..self.choices(packet, step) }))
            .collect();
        let mut known = FxHashMap::default();
        let timeline = &self.packets.timeline;
        let (joins, is_last) = (timeline.joins(step.link), step.next == timeline.never());
        let (mut layer, mut packets, mut held, mut start) = (Layer::default(), Vec::new(), Vec::new(), 0);
        after.tokens.clear();
        after.list.clear();
        after.numbers.clear();
        for &(end, mut fingerprint) in &before.list {
            let holding = &before.tokens[std::mem::replace(&mut start, end)..end];
            let (here, elsewhere) =
                holding.split_at(holding.partition_point(|token| token.awaits == step.link));
            packets.clear();
            packets.extend(here.iter().map(|token| token.packet).chain(entering.iter().copied()));
            packets.sort_unstable();
            held.clear();
            for same in packets.chunk_by(|a, b| a == b) {
                let own = *known.entry(same[0].0).or_insert_with(|| self.choices(same[0], step));
                let earlier = same.len() - entering.iter().filter(|&&packet| packet == same[0]).count();
                fingerprint = fingerprint.wrapping_sub(own.before.wrapping_mul(earlier as u128));
                fingerprint = fingerprint.wrapping_add(own.staying.wrapping_mul(same.len() as u128));
                held.push((same[0], same.len() as u32, own));
            }
            layer.starts.push(layer.edges.len() as u32);
            let born = births.iter().map(|(packet, own)| (*packet, 0, own));
            for (packet, copies, own) in
                held.iter().map(|(packet, copies, own)| (*packet, *copies, own)).chain(born)
            {
                let stayers = || {
                    held.iter().map(|(other, count, own)| {
                        (*other, count - u32::from(*other == packet && copies > 0), own.stays)
                    })
                };
                let stays =
                    stayers().fold(1.0, |all, (_, count, stays)| (0..count).fold(all, |all, _| all * stays));
                let fingerprint =
                    if copies > 0 { fingerprint.wrapping_sub(own.staying) } else { fingerprint };
                for Outcome { fate, packet: onward, weight } in own.outcomes {
                    let chance = stays * f64::from(copies.max(1)) * own.leaves * weight;
                    if chance == 0.0 {
                        continue;
                    }
                    let waits = (fate == Fate::Waits).then_some(Token { awaits: joins, packet: onward });
                    let stayers = stayers().filter(|_| !is_last);
                    let staying = stayers.flat_map(|(packet, count, _)| {
                        std::iter::repeat_n(Token { awaits: step.next, packet }, count as usize)
                    });
                    let fingerprint = fingerprint.wrapping_add(waits.map_or(0, |_| own.leaving));
                    let to = after.number(fingerprint, elsewhere, staying.chain(waits));
                    layer.edges.push(Edge { to, packet, copies, onward, fate, chance });
                }
            }
            if after.tokens.len() > width {
                return None;
            }
        }
        self.work =
            self.work.checked_sub(after.tokens.len() as u64 + EDGE_WORK * layer.edges.len() as u64)?;
        layer.starts.push(layer.edges.len() as u32);
        self.layers.push(Layer { reached: after.list.len(), ..layer });
        Some(())
    }
}

impl Holdings {
    /// The number of the holding with this `fingerprint`, which has the `old` tokens and the `new`.
    #[inline]
    fn number(&mut self, fingerprint: u128, old: &[Token], new: impl Iterator<Item = Token>) -> u32 {
        match self.numbers.entry(fingerprint) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                let start = self.tokens.len();
                self.tokens.extend_from_slice(old);
                self.tokens.extend(new);
                self.tokens[start..].sort_unstable();
                self.list.push((self.tokens.len(), fingerprint));
                *place.insert(self.list.len() as u32 - 1)
            }
        }
    }
}

/// Tries all hidden states of a closed trace from its start on, for as long as they are few enough.
pub(crate) fn search_for_proof(problem: &Problem) -> Result<(), Failure> {
    Lattice::build(problem, None, 20_000_000, 1_000_000).map(|_| ())
}
