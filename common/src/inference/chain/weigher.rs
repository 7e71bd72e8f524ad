//! Weighing a path from summaries of its two halves, which is all that a swap needs.

use rustc_hash::FxHashMap;

use super::state::{Path, State};
use crate::inference::layout::NONE;
use crate::inference::problem::Problem;
use crate::inference::weights::{Label, is_uniform};
use crate::trace::LinkId;

/// Weighs paths whose halves each belong to a valid path.
pub(crate) trait Weigher {
    /// A path from its input up to one arrival, the mix entered included.
    type Head: Copy;
    /// A path from one departure to its end.
    type Tail: Copy;

    fn enter(&self, input: LinkId, label: Label) -> Self::Head;
    fn extend(&self, head: Self::Head, link: LinkId) -> Self::Head;
    fn relabel(&self, head: Self::Head, label: Label) -> Self::Head;
    fn input(head: Self::Head) -> LinkId;
    /// The tail that is only an output, or only staying inside.
    fn end(&self, link: LinkId) -> Self::Tail;
    fn prepend(&self, link: LinkId, tail: Self::Tail) -> Self::Tail;
    /// The head that ends in `arrival`, read from `state`.
    fn head_at(&self, state: &State, arrival: LinkId) -> Self::Head;
    /// The tail that begins with `departure`, read from `state`.
    fn tail_at(&self, state: &State, departure: LinkId) -> Self::Tail;
    fn weigh(&mut self, state: &State, head: Self::Head, tail: Self::Tail) -> f64;
}

/// Code that works with any [`Weigher`].
pub(crate) trait WithWeigher {
    type Output;

    fn run(self, weigher: impl Weigher) -> Self::Output;
}

/// Runs `job` with the fastest weigher that suits `problem`.
pub(crate) fn with_weigher<J: WithWeigher>(problem: &Problem, job: J) -> J::Output {
    let weights = &problem.weights;
    let small = |mix: u32| mix < MASK_MIXES || mix == NONE;
    let masks = weights.routes.is_empty()
        || (weights.free
            && weights.routes.iter().all(is_uniform)
            && problem.layout.mix.iter().all(|&mix| small(mix)));
    if !masks {
        return job.run(Walker { problem, path: Path::default() });
    }
    let masks = Masks::<false>::new(problem);
    if weights.profiles.is_empty() && masks.senders.iter().all(|sender| sender.unknown == 0) {
        job.run(Masks::<true>::new(problem))
    } else {
        job.run(masks)
    }
}

/// Walks each path and weighs it afresh. It suits every model.
struct Walker<'a> {
    problem: &'a Problem,
    path: Path,
}

impl Weigher for Walker<'_> {
    /// The input, the last arrival and the label.
    type Head = (LinkId, LinkId, Label);
    type Tail = LinkId;

    fn enter(&self, input: LinkId, label: Label) -> Self::Head {
        (input, input, label)
    }

    fn extend(&self, (input, _, label): Self::Head, link: LinkId) -> Self::Head {
        (input, link, label)
    }

    fn relabel(&self, (input, last, _): Self::Head, label: Label) -> Self::Head {
        (input, last, label)
    }

    fn input(head: Self::Head) -> LinkId {
        head.0
    }

    fn end(&self, link: LinkId) -> LinkId {
        link
    }

    fn prepend(&self, link: LinkId, _: LinkId) -> LinkId {
        link
    }

    fn head_at(&self, state: &State, arrival: LinkId) -> Self::Head {
        let mut input = arrival;
        while state.before[input as usize] != NONE {
            input = state.before[input as usize];
        }
        (input, arrival, state.labels[input as usize])
    }

    fn tail_at(&self, _: &State, departure: LinkId) -> LinkId {
        departure
    }

    fn weigh(&mut self, state: &State, (_, last, label): Self::Head, tail: LinkId) -> f64 {
        let layout = &self.problem.layout;
        self.path.read_head(layout, state, last);
        self.path.read_tail(layout, state, tail, layout.inside());
        self.path.verdict(self.problem, label).strict()
    }
}

/// The mixes that fit in a mask. The two bits left make a repeat within either half look like a mix
/// that both halves share.
const MASK_MIXES: u32 = 62;
const EVERY_HEAD: u64 = 1 << 62;
const EVERY_TAIL: u64 = 1 << 63;

/// Half a path as the set of its mixes and its part of an index into the table of weights.
#[derive(Clone, Copy)]
struct Half {
    mask: u64,
    index: u32,
    /// The input of a head, the receiver of a tail.
    end: u32,
}

#[derive(Clone, Copy)]
struct MaskSender {
    unknown: u64,
    table: u32,
    profile: u32,
}

/// Looks weights up by length, where senders have no preferences among the mixes they know.
/// With `PLAIN`, they all know every mix and have no profiles.
struct Masks<'a, const PLAIN: bool> {
    problem: &'a Problem,
    senders: Vec<MaskSender>,
    /// Indexed by kind of sender, label, repeated mix, delivery and length, in strides of `lengths`.
    table: Vec<f64>,
    lengths: u32,
    /// 1, or 0 if routes do not matter.
    hop: u32,
}

impl<'a, const PLAIN: bool> Masks<'a, PLAIN> {
    fn new(problem: &'a Problem) -> Self {
        let weights = &problem.weights;
        let longest = weights
            .routes
            .iter()
            .map(|r| r.lengths.at_least.len().max(r.noncompliant_lengths.at_least.len()));
        let lengths = (2 * longest.max().unwrap_or(0) + 2).next_power_of_two();
        let used =
            problem.layout.mix.iter().filter(|&&mix| mix < MASK_MIXES).fold(0, |all, mix| all | 1 << mix);
        let mut table = if weights.routes.is_empty() { vec![1.0; 16 * lengths] } else { Vec::new() };
        let mut tables = FxHashMap::default();
        let kinds: Vec<(u64, u32)> = (0..)
            .zip(&weights.routes)
            .map(|(index, routes)| {
                let known: Vec<u32> = routes.mixes.iter().map(|mix| mix.0).collect();
                let shapes = [&routes.lengths, &routes.noncompliant_lengths].map(|l| {
                    [&l.exactly, &l.at_least]
                        .map(|chances| chances.iter().map(|p| p.to_bits()).collect::<Vec<_>>())
                });
                let start = *tables.entry((known.len(), shapes)).or_insert_with(|| {
                    let start = table.len() as u32;
                    table.extend((0..16 * lengths).map(|at| {
                        let (hops, delivered, repeats) =
                            (at % lengths, at / lengths % 2 == 1, at / lengths / 2 % 2 == 1);
                        let label =
                            [Label::Compliant, Label::Noncompliant, Label::Either].get(at / lengths / 4);
                        let mixes = if repeats {
                            known.first().map(|&mix| vec![mix; hops])
                        } else {
                            known.get(..hops).map(<[_]>::to_vec)
                        };
                        label.zip(mixes).map_or(0.0, |(&label, mixes)| {
                            weights.route(index, label, &mixes, delivered).strict()
                        })
                    }));
                    start
                });
                (
                    known
                        .iter()
                        .filter(|&&mix| mix < MASK_MIXES)
                        .fold(used, |unknown: u64, mix| unknown & !(1 << mix)),
                    start,
                )
            })
            .collect();
        let senders = weights.habits.iter().map(|habits| {
            let (unknown, table) = kinds.get(habits.routes as usize).copied().unwrap_or_default();
            MaskSender { unknown, table, profile: habits.profile }
        });
        let hop = u32::from(!weights.routes.is_empty());
        Self { problem, senders: senders.collect(), table, lengths: lengths as u32, hop }
    }

    /// Adds the mix that `link` enters. `repeat` is the bit that every other half has.
    #[inline]
    fn add(&self, half: Half, link: LinkId, repeat: u64) -> Half {
        let bit = u64::from(self.hop) << (self.problem.layout.mix[link as usize] & 63);
        let repeat = if half.mask & bit == 0 { 0 } else { repeat };
        Half { mask: half.mask | bit | repeat, index: half.index + self.hop, end: half.end }
    }

    #[inline]
    fn own(&self, head: Half, input: LinkId, label: Label) -> Half {
        let table = self.senders[self.problem.user(input) as usize].table;
        self.relabel(Half { index: head.index + table, end: input, ..head }, label)
    }
}

impl<const PLAIN: bool> Weigher for Masks<'_, PLAIN> {
    type Head = Half;
    type Tail = Half;

    #[inline]
    fn enter(&self, input: LinkId, label: Label) -> Half {
        self.own(self.extend(Half { mask: EVERY_HEAD, index: 0, end: 0 }, input), input, label)
    }

    #[inline]
    fn extend(&self, head: Half, link: LinkId) -> Half {
        self.add(head, link, EVERY_TAIL)
    }

    #[inline]
    fn relabel(&self, head: Half, label: Label) -> Half {
        Half { index: (head.index & !(12 * self.lengths)) | (label as u32 * 4 * self.lengths), ..head }
    }

    #[inline]
    fn input(head: Half) -> LinkId {
        head.end
    }

    #[inline]
    fn end(&self, link: LinkId) -> Half {
        let receiver = self.problem.user(link);
        Half { mask: EVERY_TAIL, index: if receiver == NONE { 0 } else { self.lengths }, end: receiver }
    }

    #[inline]
    fn prepend(&self, link: LinkId, tail: Half) -> Half {
        self.add(tail, link, EVERY_HEAD)
    }

    #[inline]
    fn head_at(&self, state: &State, mut link: LinkId) -> Half {
        let mut head = self.extend(Half { mask: EVERY_HEAD, index: 0, end: 0 }, link);
        while state.before[link as usize] != NONE {
            link = state.before[link as usize];
            head = self.extend(head, link);
        }
        self.own(head, link, state.labels[link as usize])
    }

    #[inline]
    fn tail_at(&self, state: &State, mut link: LinkId) -> Half {
        let mut tail = Half { mask: EVERY_TAIL, index: 0, end: 0 };
        while self.problem.layout.mix[link as usize] != NONE {
            tail = self.prepend(link, tail);
            link = state.after[link as usize];
        }
        let end = self.end(link);
        Half { mask: tail.mask, index: tail.index + end.index, end: end.end }
    }

    #[inline]
    fn weigh(&mut self, _: &State, head: Half, tail: Half) -> f64 {
        let repeats = if head.mask & tail.mask == 0 { 0 } else { 2 * self.lengths };
        let route = self.table[(head.index + tail.index + repeats) as usize];
        if PLAIN {
            return route;
        }
        let sender = self.senders[self.problem.user(head.end) as usize];
        if (head.mask | tail.mask) & sender.unknown != 0 {
            return 0.0;
        }
        route * self.problem.weights.receiver(sender.profile, tail.end).strict()
    }
}
