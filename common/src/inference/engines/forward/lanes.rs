//! Pushing the probability of many messages through a [`Flow`] at once.
//!
//! Each message has a lane of its own and lanes never mix, so the results do not depend on how wide
//! the CPU's vectors are.

use std::array::from_fn;

use multiversion::multiversion;

use super::flow::{Exit, Flow};
use crate::inference::posterior::{ExactRow, NEGLIGIBLE};
use crate::inference::problem::graph::NONE;
use crate::inference::{Anonymity, Entropy};

const LANES: usize = 16;
type Lanes = [f64; LANES];
const ZERO: Lanes = [0.0; LANES];

/// Less is dropped, before it can become a slow subnormal number.
const TINY: f64 = 1e-40;

/// The anonymity of the message that starts at each of `entries`.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(crate) fn anonymity(flow: &Flow, entries: &[u32]) -> Vec<Anonymity> {
    let mut pools = Pools::new(flow.nodes.len());
    let mut users = Pools::new(flow.users as usize);
    let mut reached = Vec::new();
    let mut all = Vec::with_capacity(entries.len());
    for block in entries.chunks(LANES) {
        let (mut links, mut reach) = (Sums::new(), ZERO);
        push(
            flow,
            block,
            &mut pools,
            #[inline(always)]
            |class, user, p, left| {
                links.add(p, class, user);
                reach = from_fn(|l| reach[l] + if p[l] > 0.0 && left[l] >= NEGLIGIBLE { 1.0 } else { 0.0 });
                if flow.users > 0 && users.add(user as usize, p) {
                    reached.push(user);
                }
            },
        );
        let mut by_user = Sums::new();
        for user in reached.drain(..) {
            by_user.add(&users.take(user as usize), user, user);
        }
        let by_user = if flow.users > 0 { &by_user } else { &links };
        all.extend((0..block.len()).map(|l| Anonymity {
            delivered: links.total[l].min(1.0),
            reach: reach[l] as u32,
            link: links.entropy(l, links.class[l]),
            user: by_user.entropy(l, by_user.user[l]),
        }));
    }
    all
}

/// The link probabilities of the message that starts at each of `entries`.
pub(crate) fn rows(flow: &Flow, entries: &[u32]) -> Vec<ExactRow> {
    let mut pools = Pools::new(flow.nodes.len());
    let mut rows = vec![ExactRow::new(); entries.len()];
    for (block, rows) in entries.chunks(LANES).zip(rows.chunks_mut(LANES)) {
        push(flow, block, &mut pools, |class, _, p, left| {
            for (l, row) in rows.iter_mut().enumerate().filter(|&(l, _)| p[l] > 0.0 && left[l] >= NEGLIGIBLE)
            {
                row.push((class, p[l]));
            }
        });
        for row in rows {
            row.sort_by_key(|cell| cell.0);
            row.dedup_by_key(|cell| cell.0);
        }
    }
    rows
}

/// Follows the messages of `block`. Each exit that they reach is given its class, its user, each
/// message's probability of being it, and what was left of each message before.
#[inline(always)]
fn push(flow: &Flow, block: &[u32], pools: &mut Pools, mut exit: impl FnMut(u32, u32, &Lanes, &Lanes)) {
    let mut left = ZERO;
    for (l, &entry) in block.iter().enumerate().filter(|&(_, &entry)| entry != NONE) {
        pools.add(entry as usize, &from_fn(|lane| if lane == l { 1.0 } else { 0.0 }));
        left[l] = 1.0;
    }
    let mut at = block.iter().copied().min().unwrap_or(NONE) as usize;
    while pools.live() > 0 {
        at += pools.places[at..].iter().take_while(|&&place| place == 0).count();
        let (node, held) = (flow.nodes[at], pools.take(at));
        if left.iter().fold(true, |done, &left| done & (left < NEGLIGIBLE)) {
            continue;
        }
        let share = 1.0 / f64::from(node.held);
        let leaves: Lanes = from_fn(|l| if held[l] < TINY { 0.0 } else { held[l] * share });
        let stays: Lanes = from_fn(|l| held[l] - leaves[l]);
        match node.exit {
            Exit::Mix(later) => _ = pools.add(at + later as usize, &leaves),
            Exit::Inside => left = from_fn(|l| left[l] - leaves[l]),
            Exit::User { class, user } => {
                exit(class, user, &leaves, &left);
                left = from_fn(|l| left[l] - leaves[l]);
            }
        }
        if node.carry > 0 {
            pools.add(at + node.carry as usize, &stays);
        } else {
            left = from_fn(|l| left[l] - stays[l]);
        }
    }
}

/// Lanes for the few positions, out of very many, that have some probability now.
struct Pools {
    /// One more than the index into `lanes`, so that untouched pages of memory mean none.
    places: Vec<u32>,
    lanes: Vec<Lanes>,
    spare: Vec<u32>,
}

impl Pools {
    fn new(positions: usize) -> Self {
        Self { places: vec![0; positions], lanes: Vec::new(), spare: Vec::new() }
    }

    #[inline(always)]
    fn live(&self) -> usize {
        self.lanes.len() - self.spare.len()
    }

    /// Adds to `position`, and tells whether it had nothing.
    #[inline(always)]
    fn add(&mut self, position: usize, more: &Lanes) -> bool {
        let place = &mut self.places[position];
        if *place != 0 {
            let lanes = &mut self.lanes[*place as usize - 1];
            *lanes = from_fn(|l| lanes[l] + more[l]);
            return false;
        }
        *place = self.spare.pop().unwrap_or_else(|| {
            self.lanes.push(ZERO);
            self.lanes.len() as u32
        });
        self.lanes[*place as usize - 1] = *more;
        true
    }

    #[inline(always)]
    fn take(&mut self, position: usize) -> Lanes {
        let place = std::mem::take(&mut self.places[position]);
        self.spare.push(place);
        self.lanes[place as usize - 1]
    }
}

/// The sums behind an entropy, and the likeliest outcome so far.
struct Sums {
    total: Lanes,
    weighted_logs: Lanes,
    largest: Lanes,
    class: Lanes,
    user: Lanes,
}

impl Sums {
    fn new() -> Self {
        Self { total: ZERO, weighted_logs: ZERO, largest: ZERO, class: ZERO, user: ZERO }
    }

    #[inline(always)]
    fn add(&mut self, p: &Lanes, class: u32, user: u32) {
        for (l, &p) in p.iter().enumerate() {
            self.total[l] += p;
            self.weighted_logs[l] += p * log2(p + 1e-300);
            let best = p > self.largest[l] * (1.0 + 1e-12);
            self.largest[l] = if best { p } else { self.largest[l] };
            self.class[l] = if best { f64::from(class) } else { self.class[l] };
            self.user[l] = if best { f64::from(user) } else { self.user[l] };
        }
    }

    fn entropy(&self, l: usize, likeliest: f64) -> Entropy {
        let total = self.total[l];
        if total == 0.0 {
            return Entropy::default();
        }
        let bits = (log2(total) - self.weighted_logs[l] / total).max(0.0);
        Entropy { bits, margin: 0.0, likeliest: likeliest as u32, probability: self.largest[l] / total }
    }
}

/// The binary logarithm of a positive normal number, to 1e-14, in operations that vectorise and that
/// round alike on every CPU.
#[inline(always)]
fn log2(x: f64) -> f64 {
    const MAGIC: f64 = 4_503_599_627_370_496.0;
    // Splits x into a power of two and a factor between the square roots of 1/2 and 2.
    let shifted = x.to_bits() + (1.0_f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(MAGIC.to_bits() | shifted >> 52) - (MAGIC + 1023.0);
    let factor = f64::from_bits((shifted & ((1 << 52) - 1)) + std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let s = (factor - 1.0) / (factor + 1.0);
    let odd = [15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0];
    let series = odd.iter().fold(1.0 / 17.0, |sum, n| sum * (s * s) + 1.0 / n);
    exponent + s * series * (2.0 * std::f64::consts::LOG2_E)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    #[test]
    fn the_logarithm_agrees_with_libm() {
        let mut rng = crate::Seed::new(1).rng();
        for _ in 0..10_000 {
            let x = libm::exp2(rng.random_range(-60.0..4.0));
            assert!((super::log2(x) - libm::log2(x)).abs() < 2e-14, "{x}");
        }
        assert_eq!([1.0, 0.125].map(super::log2), [0.0, -3.0]);
    }
}
