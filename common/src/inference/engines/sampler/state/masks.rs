//! Weights by table lookup, where senders have no preferences among the mixes that they know.

use std::hint::select_unpredictable;

use rustc_hash::FxHashMap;

use super::by_link::ByLink;
use super::matching::State;
use super::weigher::{WeighedPath, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::{Label, PathWeight, Weights, is_uniform};
use crate::trace::LinkId;

/// The mixes that fit in a mask. The two bits left make a repeat within a head or a tail look like
/// a mix that both share.
const MIXES: u32 = 62;
const EVERY_HEAD: u64 = 1 << 62;
const EVERY_TAIL: u64 = 1 << 63;

/// The parts of an index into the tables, which head and tail add up. Hops are counted up to
/// `MAX_HOPS` in each, which is more than any valid route has.
const DELIVERED: u32 = 1;
const REPEATS: u32 = 2;
const LABEL: u32 = 4;
const HOP: u32 = 16;
const MAX_HOPS: u32 = 127;
const KIND: u32 = 256 * HOP;

/// The most profiles times receivers that are laid out in full.
const DENSE: usize = 1 << 18;

/// A head or a tail.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    mask: u64,
    /// The input of a head, the receiver of a tail.
    end: u32,
    index: u32,
}

#[derive(Clone, Copy, Default)]
struct Sender {
    unknown: u64,
    index: u32,
    profile: u32,
}

struct Tables<'a> {
    problem: &'a Problem,
    /// By link, the bit of the mix that it enters. All 0 if routes do not matter.
    bits: Vec<u64>,
    /// By input.
    senders: ByLink<Sender>,
    /// By index, the weight of a route with its faults, and its weight in the posterior.
    lenient: Vec<PathWeight>,
    weights: Vec<f64>,
    /// By profile, 1 for staying inside and then each receiver's probability. Empty if too large.
    profiles: Vec<f64>,
}

/// With `PLAIN`, all senders know every mix, draw the same lengths and have no profiles.
pub(crate) struct Masks<'a, const PLAIN: bool>(Tables<'a>);

impl<'a> Masks<'a, false> {
    /// None if `problem` does not suit.
    pub(crate) fn new(problem: &'a Problem) -> Option<Self> {
        let (weights, mixes) = (&problem.weights, &problem.graph.mix);
        let routed = !weights.routes.is_empty();
        let small = mixes.iter().all(|&mix| mix < MIXES || mix == NONE);
        if routed && !(weights.free && small && weights.routes.iter().all(is_uniform)) {
            return None;
        }
        let bits: Vec<u64> =
            mixes.iter().map(|&mix| if routed && mix != NONE { 1 << mix } else { 0 }).collect();
        let used = bits.iter().fold(0, |all, bit| all | bit);
        let longest = weights
            .routes
            .iter()
            .map(|r| r.lengths.at_least.len().max(r.noncompliant_lengths.at_least.len()));
        let lengths = Some(longest.max().unwrap_or(0) + 2).filter(|&lengths| lengths < MAX_HOPS as usize)?;

        let mut lenient = if routed { Vec::new() } else { table(weights, 0, &[], lengths) };
        let mut starts = FxHashMap::default();
        let mut kinds = Vec::new();
        for (index, routes) in (0..).zip(&weights.routes) {
            let known: Vec<u32> = routes.mixes.iter().map(|mix| mix.0).collect();
            let chances = [&routes.lengths, &routes.noncompliant_lengths].map(|l| [&l.exactly, &l.at_least]);
            let chances = chances
                .map(|both| both.map(|chances| chances.iter().map(|p| p.to_bits()).collect::<Vec<_>>()));
            let index = *starts.entry((known.len(), chances)).or_insert_with(|| {
                lenient.extend(table(weights, index, &known, lengths));
                lenient.len() as u32 - KIND
            });
            let unknown =
                known.iter().filter(|&&mix| mix < MIXES).fold(used, |unknown, mix| unknown & !(1 << mix));
            kinds.push((unknown, index));
        }
        let mut senders = ByLink(vec![Sender::default(); mixes.len()]);
        for &input in &problem.graph.inputs {
            let choices = problem.choices(input);
            let (unknown, index) = kinds.get(choices.routes as usize).copied().unwrap_or_default();
            senders[input] = Sender { unknown, index, profile: choices.profile };
        }
        let ends = || std::iter::once(NONE).chain(0..problem.received.len() as u32);
        let dense =
            if weights.profiles.len() * problem.received.len() <= DENSE { weights.profiles.len() } else { 0 };
        let profiles = (0..dense as u32)
            .flat_map(|profile| ends().map(move |end| weights.receiver(profile, end).strict()));
        Some(Self(Tables {
            problem,
            bits,
            senders,
            weights: lenient.iter().map(|route| route.strict()).collect(),
            lenient,
            profiles: profiles.collect(),
        }))
    }

    /// Whether the faster form suits.
    pub(crate) fn is_plain(&self) -> bool {
        self.0.problem.weights.profiles.is_empty()
            && self.0.senders.0.iter().all(|s| s.unknown == 0 && s.index == 0)
    }

    pub(crate) fn into_plain(self) -> Masks<'a, true> {
        Masks(self.0)
    }
}

/// The weights of typical routes through `known`. From `lengths` hops on, each adds a fault. Without
/// that slope a defect could grow without end.
fn table(weights: &Weights, routes: u32, known: &[u32], lengths: usize) -> Vec<PathWeight> {
    let entry = |index: u32| {
        let mut mixes: Vec<u32> = known.iter().copied().cycle().take((index / HOP) as usize).collect();
        if let ([first, .., last], true) = (&mut mixes[..], index & REPEATS != 0) {
            *last = *first;
        }
        let label = [Label::Compliant, Label::Noncompliant].get((index % HOP / LABEL) as usize);
        weights.route(routes, label.copied().unwrap_or(Label::Either), &mixes, index & DELIVERED != 0)
    };
    let mut table: Vec<_> = (0..lengths as u32 * HOP).map(entry).collect();
    for at in table.len()..KIND as usize {
        let shorter = table[at - HOP as usize];
        table.push(PathWeight { faults: shorter.faults + u32::from(shorter.faults > 0), ..shorter });
    }
    table
}

impl<const PLAIN: bool> Masks<'_, PLAIN> {
    /// Adds the mix that `link` enters, if `real`. `repeat` is the bit that every segment of the other kind has.
    #[inline(always)]
    fn add(&self, segment: Segment, link: LinkId, repeat: u64, real: bool) -> Segment {
        let bit = select_unpredictable(real, self.0.bits[link as usize], 0);
        let repeat = select_unpredictable(segment.mask & bit == 0, 0, repeat);
        let counted = real & (segment.index & (MAX_HOPS * HOP) != MAX_HOPS * HOP);
        Segment {
            mask: segment.mask | bit | repeat,
            index: segment.index + u32::from(counted) * HOP,
            ..segment
        }
    }

    #[inline(always)]
    fn sender(&self, input: LinkId) -> Sender {
        if PLAIN { Sender::default() } else { self.0.senders[input] }
    }

    #[inline(always)]
    fn position(&self, head: Segment, tail: Segment) -> usize {
        (head.index + tail.index + select_unpredictable(head.mask & tail.mask == 0, 0, REPEATS)) as usize
    }

    /// The unknown mixes on a path, and the probability of its receiver.
    #[inline(always)]
    fn knowledge(&self, head: Segment, tail: Segment) -> (u64, f64) {
        let (sender, problem) = (self.sender(head.end), self.0.problem);
        let at = sender.profile as usize * (problem.received.len() + 1) + tail.end.wrapping_add(1) as usize;
        let receiver = self.0.profiles.get(at).copied();
        let receiver =
            receiver.unwrap_or_else(|| problem.weights.receiver(sender.profile, tail.end).strict());
        ((head.mask | tail.mask) & sender.unknown, receiver)
    }
}

const NO_HEAD: Segment = Segment { mask: EVERY_HEAD, end: NONE, index: 0 };

impl<const PLAIN: bool> Weigher for Masks<'_, PLAIN> {
    type Head = Segment;
    type Tail = Segment;

    #[inline(always)]
    fn enter(&self, input: LinkId, label: Label) -> Segment {
        self.relabel(
            Segment { end: input, index: self.sender(input).index + HOP, ..self.extend(NO_HEAD, input) },
            label,
        )
    }

    #[inline(always)]
    fn extend(&self, head: Segment, link: LinkId) -> Segment {
        self.add(head, link, EVERY_TAIL, true)
    }

    #[inline(always)]
    fn relabel(&self, head: Segment, label: Label) -> Segment {
        Segment { index: (head.index & !(3 * LABEL)) | (label as u32 * LABEL), ..head }
    }

    #[inline(always)]
    fn input(head: Segment) -> LinkId {
        head.end
    }

    #[inline(always)]
    fn end(&self, link: LinkId) -> Segment {
        let receiver = self.0.problem.user(link);
        Segment { mask: EVERY_TAIL, end: receiver, index: u32::from(receiver != NONE) * DELIVERED }
    }

    #[inline(always)]
    fn prepend(&self, link: LinkId, tail: Segment) -> Segment {
        self.add(tail, link, EVERY_HEAD, true)
    }

    /// Most paths have up to three mixes. Two steps without a branch cost less than one wrong guess.
    #[inline(always)]
    fn head_at(&self, state: &State, mut link: LinkId) -> Segment {
        let mut head = self.extend(NO_HEAD, link);
        loop {
            for _ in 0..2 {
                let before = state.before[link];
                link = select_unpredictable(before == NONE, link, before);
                head = self.add(head, link, EVERY_TAIL, before != NONE);
            }
            if state.before[link] == NONE {
                let index = head.index + self.sender(link).index;
                return self.relabel(Segment { end: link, index, ..head }, state.labels[link]);
            }
        }
    }

    #[inline(always)]
    fn tail_at(&self, state: &State, mut link: LinkId) -> Segment {
        let (mix, mut tail) = (&self.0.problem.graph.mix, Segment { mask: EVERY_TAIL, ..NO_HEAD });
        loop {
            for _ in 0..2 {
                let goes_on = mix[link as usize] != NONE;
                tail = self.add(tail, link, EVERY_HEAD, goes_on);
                link = select_unpredictable(goes_on, state.after[link], link);
            }
            if mix[link as usize] == NONE {
                let end = self.end(link);
                return Segment { mask: tail.mask, index: tail.index + end.index, ..end };
            }
        }
    }

    #[inline(always)]
    fn assess(&mut self, _: &State, head: Segment, tail: Segment) -> WeighedPath {
        let PathWeight { mut weight, mut faults } = self.0.lenient[self.position(head, tail)];
        if !PLAIN {
            let (unknown, receiver) = self.knowledge(head, tail);
            faults += unknown.count_ones() + u32::from(receiver == 0.0);
            weight *=
                select_unpredictable(receiver == 0.0, self.0.problem.weights.typical_receiver, receiver);
        }
        WeighedPath {
            input: head.end,
            hops: ((head.index + tail.index) % KIND / HOP).min(MAX_HOPS),
            faults,
            weight,
        }
    }

    #[inline(always)]
    fn weigh(&mut self, _: &State, head: Segment, tail: Segment) -> f64 {
        let route = self.0.weights[self.position(head, tail)];
        if PLAIN {
            return route;
        }
        let (unknown, receiver) = self.knowledge(head, tail);
        route * receiver * f64::from(u8::from(unknown == 0))
    }
}
