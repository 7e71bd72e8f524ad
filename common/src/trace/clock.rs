//! What a clock does to a capture: rows with equal times in any order, and rows recorded twice.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use super::{LinkId, Node, Trace};
use crate::experiment::Mix;
use crate::network::Mixnet;

/// The gaps that the step of a clock is read from.
const SAMPLE: usize = 20_000;

impl Trace {
    /// How far two times that are equal may differ through rounding in arithmetic.
    pub(super) fn rounding(&self) -> f64 {
        let ends = self.sent.first().into_iter().chain(self.sent.last());
        8.0 * f64::EPSILON * ends.fold(0.0f64, |most, time| most.max(time.abs()))
    }

    /// The step of the clock, or 0 if the times show none.
    pub(super) fn tick(&self) -> f64 {
        let gaps = self.sent.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
        let gaps: Vec<f64> = gaps.take(SAMPLE).collect();
        let (least, rounding) = (gaps.iter().copied().fold(f64::INFINITY, f64::min), self.rounding());
        let divides = |step: &f64| {
            let is_multiple =
                |gap: &f64| (gap - (gap / step).round() * step).abs() <= rounding * (1.0 + gap / step);
            *step > 4.0 * rounding && gaps.iter().all(|gap| *gap > 1000.0 * step || is_multiple(gap))
        };
        let decimal = |step: &f64| {
            let is_multiple = |gap: &f64| (gap - (gap / step).round() * step).abs() <= rounding;
            *step > 4.0 * rounding && gaps.iter().all(is_multiple)
        };
        let shortest = Some(least)
            .filter(|step| gaps.len() >= 8 && gaps.iter().filter(|gap| **gap < 1000.0 * step).count() >= 8);
        let powers = [1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9];
        shortest.filter(divides).or_else(|| powers.into_iter().find(decimal)).unwrap_or(0.0)
    }

    /// Whether the times only count the rows.
    pub(super) fn is_numbered(&self) -> bool {
        self.sent.windows(2).all(|pair| pair[1] - pair[0] == 1.0)
    }

    /// Puts links with equal times in an order in which packets arrive before they leave, and allows for
    /// rounding in times of arrival. Returns whether the order changed.
    pub(super) fn order_ties(&mut self, mixnet: &Mixnet, tick: f64) -> bool {
        // Two rounded times differ by less than one step from what they should.
        let rounding = 0.999 * tick + self.rounding();
        if !self.arrived.is_empty() {
            self.postpone(|_| -rounding);
        }
        let mut ties = Ties { trace: self, mixnet, held: vec![0; self.mixes.len()], order: Vec::new() };
        let mut start = 0;
        for tied in self.sent.chunk_by(|a, b| a == b) {
            ties.place(start..start + tied.len() as LinkId);
            start += tied.len() as LinkId;
        }
        let order = ties.order;
        let changes = !order.is_sorted();
        if changes {
            self.rearrange(&order);
        }
        changes
    }

    /// Leaves out rows that follow an equal row far sooner than chance has it, and returns their number.
    /// `stay` is the mean delay of the mixes, whose departures are otherwise never that close.
    pub(super) fn drop_doubles(&mut self, stay: f64, tick: f64) -> u64 {
        let mut last = vec![None; self.mixes.len()];
        let (mut gaps, mut counts) = (Vec::new(), vec![(0.0, 0.0); self.mixes.len()]);
        for (link, &sent) in self.links.iter().zip(&self.sent) {
            let Some(mix) = link.from.mix().map(|mix| mix as usize) else { continue };
            counts[mix].0 += 1.0;
            if let Some((_, before)) = last[mix].replace((link.to, sent)).filter(|last| last.0 == link.to) {
                counts[mix].1 += 1.0;
                gaps.extend(Some(sent - before).filter(|&gap| gap < stay));
            }
        }
        let span = self.sent[self.sent.len() - 1] - self.sent[0];
        let density: f64 = counts.iter().map(|(departures, alike)| departures * alike / span).sum();
        let within = |most: f64| gaps.iter().filter(|&&gap| gap <= most).count() as f64;
        // The copies, less the sound rows that would go with them and a margin for chance.
        let gain = |close: f64| {
            let (close, reach) = (close + self.rounding(), close + tick / 2.0);
            let chance = ((within(10.0 * reach) - within(close)) / 9.0).max(density * reach);
            (within(close) - 2.0 * chance - (100.0 * chance).min(2.0 + 4.0 * chance.sqrt()), close)
        };
        let tries = [1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 0.0].map(|share| gain(share * stay));
        let best = tries.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, close)) = best.filter(|best| best.0 > 0.0) else { return 0 };
        let is_first = |link: &LinkId| {
            let (ends, sent) = (self.links[*link as usize], self.sent[*link as usize]);
            let earlier =
                (0..*link as usize).rev().take(100).take_while(|&other| sent - self.sent[other] <= close);
            !earlier
                .map(|other| self.links[other])
                .any(|other| (other.from, other.to) == (ends.from, ends.to))
        };
        let kept: Vec<_> = (0..self.links.len() as LinkId).filter(is_first).collect();
        let doubled = self.links.len() - kept.len();
        self.rearrange(&kept);
        doubled as u64
    }
}

/// Links being put in order, one instant after another.
struct Ties<'a> {
    trace: &'a Trace,
    mixnet: &'a Mixnet,
    /// By mix, the packets that it holds.
    held: Vec<u32>,
    order: Vec<LinkId>,
}

/// The links of one instant that a mix has yet to send and to receive.
#[derive(Default)]
struct Pending {
    out: VecDeque<LinkId>,
    due: usize,
}

impl Ties<'_> {
    fn to(&self, link: LinkId) -> Option<u32> {
        self.trace.links[link as usize].to.mix()
    }

    fn emit(&mut self, link: LinkId) {
        let ends = self.trace.links[link as usize];
        ends.from
            .mix()
            .into_iter()
            .for_each(|mix| self.held[mix as usize] = self.held[mix as usize].saturating_sub(1));
        ends.to.mix().into_iter().for_each(|mix| self.held[mix as usize] += 1);
        self.order.push(link);
    }

    /// Inputs go first, then each mix once nothing more is due to it. Where mixes wait for each other in a
    /// circle, one that holds enough breaks it.
    fn place(&mut self, tied: std::ops::Range<LinkId>) {
        if tied.len() == 1 {
            return self.emit(tied.start);
        }
        let (mut pending, mut mixes) = (FxHashMap::<u32, Pending>::default(), Vec::new());
        for link in tied {
            let Node::Mix(from) = self.trace.links[link as usize].from else {
                self.emit(link);
                continue;
            };
            let out = &mut pending.entry(from).or_default().out;
            mixes.extend(out.is_empty().then_some(from));
            out.push_back(link);
            self.to(link).into_iter().for_each(|to| pending.entry(to).or_default().due += 1);
        }
        // Among the mixes that are free to send, the order of the file stands.
        let ready =
            |mix: u32, own: &Pending| Some(Reverse((*own.out.front().filter(|_| own.due == 0)?, mix)));
        let mut free: BinaryHeap<_> = mixes.iter().filter_map(|&mix| ready(mix, &pending[&mix])).collect();
        loop {
            let (mix, count) = match free.pop() {
                Some(Reverse((_, mix))) => (mix, usize::MAX),
                None => {
                    mixes.retain(|mix| !pending[mix].out.is_empty());
                    let Some(breaker) = self.breaker(&mixes, &mut pending) else { return };
                    breaker
                }
            };
            for _ in 0..count {
                let Some(link) = pending.get_mut(&mix).and_then(|own| own.out.pop_front()) else { break };
                self.emit(link);
                if let Some((to, next)) = self.to(link).and_then(|to| Some((to, pending.get_mut(&to)?))) {
                    next.due -= 1;
                    free.extend(ready(to, next));
                }
            }
        }
    }

    /// A mix that can send before all has reached it, and how many links. Those that lead back to it go first.
    fn breaker(&self, mixes: &[u32], pending: &mut FxHashMap<u32, Pending>) -> Option<(u32, usize)> {
        for &mix in mixes {
            let held = self.held[mix as usize];
            let count = match self.mixnet.mix_of(mix) {
                Mix::Threshold { threshold } | Mix::Pool { threshold, .. } if held < threshold => continue,
                Mix::Threshold { threshold } => return Some((mix, threshold as usize)),
                Mix::Pool { .. } | Mix::Timed { .. } if held as usize >= pending[&mix].out.len() => {
                    usize::MAX
                }
                _ if held == 0 => continue,
                _ => 1,
            };
            let returns = |link: &LinkId| self.to(*link).is_some_and(|to| self.leads(to, mix, pending));
            if let Some(place) = pending[&mix].out.iter().position(returns) {
                pending.get_mut(&mix)?.out.swap(0, place);
                return Some((mix, count));
            }
        }
        mixes.first().map(|&mix| (mix, usize::MAX))
    }

    /// Whether pending links lead from one mix to another.
    fn leads(&self, from: u32, to: u32, pending: &FxHashMap<u32, Pending>) -> bool {
        let (mut reached, mut next) = (vec![from], 0);
        while let Some(&mix) = reached.get(next).filter(|&&mix| mix != to) {
            for onward in pending[&mix].out.iter().filter_map(|&link| self.to(link)) {
                if onward == to {
                    return true;
                } else if !reached.contains(&onward) {
                    reached.push(onward);
                }
            }
            next += 1;
        }
        next < reached.len()
    }
}
