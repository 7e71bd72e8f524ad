//! Least squares with each profile on the probability simplex.
//!
//! With the other profiles fixed, one sender's best profile is a projection onto the simplex, so the
//! senders take turns. Solutions are sparse: the turns see only a working set of pairs, which a
//! pass over all pairs then renews with those whose gradient calls for them.

use multiversion::multiversion;
use nalgebra::DMatrix;

use crate::disclosure::algebra::gram;
use crate::disclosure::rounds::View;
use crate::disclosure::sink::{Listing, Sink};

const MOST_RENEWALS: usize = 100;
const MOST_SWEEPS: usize = 10;

/// The fewest receivers that may join a sender's working set at once.
const NEWCOMERS: usize = 16;

/// A sweep has settled when its squared step is this share of the estimate's own squared noise.
const SETTLED: f64 = 1e-5;

/// A pair in the working set.
#[derive(Clone, Copy)]
struct Pair {
    sender: u32,
    probability: f64,
    /// Ûᵀ(Y − ÛP): how fast the squared residual falls, halved, as the probability rises.
    descent: f64,
}

struct Solver {
    gram: DMatrix<f64>,
    /// The working set, by receiver.
    pairs: Vec<Vec<Pair>>,
    /// Each sender's receivers in it, and her place in their lists.
    places: Vec<Vec<(u32, u32)>>,
    /// The descent that all of a sender's contacts share at her optimum.
    levels: Vec<f64>,
}

pub(super) fn run(view: &View, sink: &mut impl Sink) {
    let receipts = view.received.transposed();
    let cross = |receiver: usize, sums: &mut [f64]| {
        let receipts = receipts.row(receiver);
        if !receipts.is_empty() {
            sums.fill(0.0);
        }
        receipts.iter().for_each(|receipt| view.expected.add_row(receipt.column(), receipt.value(), sums));
        !receipts.is_empty()
    };
    let round_size = view.expected.row_sums().iter().sum::<f64>() / view.expected.rows() as f64;
    solve(gram(&view.expected), view.receivers(), cross, round_size, sink);
}

/// From ÛᵀÛ, and `cross`, which writes a receiver's column of ÛᵀY unless it says that she has no receipts.
pub(super) fn solve(
    gram: DMatrix<f64>,
    receivers: usize,
    cross: impl Fn(usize, &mut [f64]) -> bool,
    round_size: f64,
    sink: &mut impl Sink,
) {
    let senders = gram.nrows();
    let mut solver = Solver {
        gram,
        pairs: vec![Vec::new(); receivers],
        places: vec![Vec::new(); senders],
        levels: vec![f64::NEG_INFINITY; senders],
    };
    let settled = SETTLED * round_size * senders as f64;
    for _ in 0..MOST_RENEWALS {
        solver.renew(&cross);
        let first_step = solver.sweep();
        if first_step <= settled {
            break;
        }
        // The working set is about to change, so there is no gain in solving on it exactly.
        for _ in 1..MOST_SWEEPS {
            if solver.sweep() <= (first_step / 100.0).max(settled / 2.0) {
                break;
            }
        }
    }

    let mut estimates = vec![0.0; senders];
    for (receiver, pairs) in solver.pairs.iter().enumerate().filter(|(_, pairs)| !pairs.is_empty()) {
        estimates.fill(0.0);
        pairs.iter().for_each(|pair| estimates[pair.sender as usize] = pair.probability);
        sink.put(receiver, 0, &estimates);
    }
}

impl Solver {
    /// Drops the pairs at zero, and adds for each sender those that would rise from it fastest.
    fn renew(&mut self, cross: impl Fn(usize, &mut [f64]) -> bool) {
        let senders = self.places.len();
        let mut contacts = vec![0; senders];
        for pairs in &mut self.pairs {
            pairs.retain(|pair| pair.probability > 0.0);
            pairs.iter().for_each(|pair| contacts[pair.sender as usize] += 1);
        }
        // With more senders a renewal costs more beside a sweep, so it takes in more.
        let room =
            contacts.iter().map(|&contacts: &usize| contacts.max(NEWCOMERS).max(senders / 20)).collect();
        let mut newcomers = Listing::new(room, self.levels.clone());
        let mut descents = vec![0.0; senders];
        for (receiver, pairs) in self.pairs.iter_mut().enumerate() {
            if !cross(receiver, &mut descents) {
                continue;
            }
            subtract_fit(&self.gram, pairs, &mut descents);
            for pair in pairs {
                pair.descent = std::mem::replace(&mut descents[pair.sender as usize], f64::NEG_INFINITY);
            }
            newcomers.put(receiver, 0, &descents);
        }
        for (sender, newcomers) in (0..).zip(newcomers.finish()) {
            for (receiver, descent) in newcomers {
                self.pairs[receiver as usize].push(Pair { sender, probability: 0.0, descent });
            }
        }
        self.places.iter_mut().for_each(Vec::clear);
        for (receiver, pairs) in (0..).zip(&self.pairs) {
            (0..)
                .zip(pairs)
                .for_each(|(place, pair)| self.places[pair.sender as usize].push((receiver, place)));
        }
    }

    /// Gives each sender her turn. Returns the squared length of the steps, in the metric of ÛᵀÛ.
    fn sweep(&mut self) -> f64 {
        let mut moved = 0.0;
        let mut targets = Vec::new();
        let senders = self.places.len();
        for (sender, overlaps) in self.gram.as_slice().chunks(senders.max(1)).enumerate() {
            let (places, curvature) = (&self.places[sender], overlaps[sender]);
            if places.is_empty() || curvature == 0.0 {
                continue;
            }
            targets.clear();
            targets.extend(places.iter().map(|&(receiver, place)| {
                let pair = self.pairs[receiver as usize][place as usize];
                pair.probability + pair.descent / curvature
            }));
            let cut = simplex_cut(&targets);
            self.levels[sender] = cut * curvature;
            for (&(receiver, place), target) in places.iter().zip(&targets) {
                let pairs = &mut self.pairs[receiver as usize];
                let probability = (target - cut).max(0.0);
                let step =
                    probability - std::mem::replace(&mut pairs[place as usize].probability, probability);
                if step != 0.0 {
                    pairs.iter_mut().for_each(|pair| pair.descent -= step * overlaps[pair.sender as usize]);
                    moved += curvature * step * step;
                }
            }
        }
        moved
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn subtract_fit(gram: &DMatrix<f64>, pairs: &[Pair], descents: &mut [f64]) {
    for pair in pairs {
        let overlaps = &gram.as_slice()[pair.sender as usize * descents.len()..][..descents.len()];
        for (descent, overlap) in descents.iter_mut().zip(overlaps) {
            *descent -= pair.probability * overlap;
        }
    }
}

/// The number whose subtraction leaves the positive `values` summing to 1 (Michelot's method).
fn simplex_cut(values: &[f64]) -> f64 {
    let mut cut = f64::NEG_INFINITY;
    loop {
        let (count, sum) =
            values.iter().filter(|&&v| v > cut).fold((0.0, 0.0), |(count, sum), v| (count + 1.0, sum + v));
        let next = (sum - 1.0) / count;
        if next <= cut || next.is_nan() {
            return cut;
        }
        cut = next;
    }
}
