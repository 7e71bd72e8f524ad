//! The sums behind sixteen entropies.

use std::array::from_fn;

use super::lanes::{LANES, Lanes, ZERO};
use crate::inference::posterior::Entropy;
use crate::statistics::{log2, single_log2};

/// Outcomes below this share of the likeliest get a logarithm in single precision. Where delays thin out, that moves an
/// entropy by under 1e-9 bits.
const TAIL: f64 = 3e-4;
/// So many outcomes get their logarithms in one loop, in which none waits for another. Speed only.
const BATCH: usize = 32;

/// A lane's sums do not depend on which others share its block.
pub(super) struct Sums {
    pub(super) total: Lanes,
    weighted_logs: Lanes,
    largest: Lanes,
    /// What the likeliest outcome is called.
    names: [[u32; 2]; LANES],
    /// Probabilities that lack their logarithms, negated if they are in the tail, and whether any is not.
    waiting: [Lanes; BATCH],
    count: usize,
    has_head: bool,
    /// Whether all count as the tail.
    is_rough: bool,
}

impl Sums {
    pub(super) fn new(is_rough: bool) -> Self {
        let (names, waiting) = ([[0; 2]; LANES], [ZERO; BATCH]);
        Self {
            total: ZERO,
            weighted_logs: ZERO,
            largest: ZERO,
            names,
            waiting,
            count: 0,
            has_head: false,
            is_rough,
        }
    }

    pub(super) fn clear(&mut self) {
        (self.total, self.weighted_logs, self.largest, self.names) = (ZERO, ZERO, ZERO, [[0; 2]; LANES]);
    }

    /// Adds an outcome that has two `names`.
    #[inline(always)]
    pub(super) fn add(&mut self, p: &Lanes, names: [u32; 2]) {
        self.total = from_fn(|l| self.total[l] + p[l]);
        let marked: Lanes = from_fn(|l| if p[l] > TAIL * self.largest[l] { p[l] } else { -p[l] });
        self.waiting[self.count % BATCH] = marked;
        self.count += 1;
        if (0..LANES).fold(false, |any, l| any | (marked[l] > 0.0)) {
            self.has_head = !self.is_rough;
            if (0..LANES).fold(false, |any, l| any | (p[l] > self.largest[l])) {
                self.note_largest(names);
            }
        }
        if self.count == BATCH {
            self.settle();
        }
    }

    /// Of the latest outcome.
    #[inline(never)]
    fn note_largest(&mut self, names: [u32; 2]) {
        for (l, &p) in self.waiting[self.count - 1].iter().enumerate() {
            let is_best = p > self.largest[l] * (1.0 + 1e-12);
            self.largest[l] = if is_best { p } else { self.largest[l] };
            self.names[l] = if is_best { names } else { self.names[l] };
        }
    }

    /// Takes the logarithms that are due.
    #[inline(always)]
    pub(super) fn settle(&mut self) {
        let waiting = &mut self.waiting[..std::mem::take(&mut self.count)];
        let rough = |p: f64| f64::from(single_log2(p.abs() as f32)) * p.abs();
        if std::mem::take(&mut self.has_head) {
            for p in waiting.as_flattened_mut() {
                let (head, tail) = (*p * log2(p.abs() + 1e-300), rough(*p));
                *p = if *p > 0.0 { head } else { tail };
            }
        } else {
            for p in waiting.as_flattened_mut() {
                *p = rough(*p);
            }
        }
        let mut sums = self.weighted_logs;
        for terms in waiting {
            sums = from_fn(|l| sums[l] + terms[l]);
        }
        self.weighted_logs = sums;
    }

    /// That of lane `l`, once settled, with the first or the second `name` of its likeliest outcome.
    pub(super) fn entropy(&self, l: usize, name: usize) -> Entropy {
        entropy(self.total[l], self.weighted_logs[l], self.largest[l], self.names[l][name])
    }
}

/// The entropy of outcomes with this `total` probability and this sum of `p log p`.
pub(crate) fn entropy(total: f64, weighted_logs: f64, largest: f64, likeliest: u32) -> Entropy {
    if total < 1e-290 {
        return Entropy::default();
    }
    let bits = (log2(total) - weighted_logs / total).max(0.0);
    Entropy { bits, likeliest, probability: largest / total, ..Entropy::default() }
}
