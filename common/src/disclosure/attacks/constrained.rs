//! Least squares with each profile on the probability simplex.
//!
//! With the other profiles fixed, one sender's best profile is a projection onto the simplex, so the
//! senders take turns. Solutions are sparse: the turns see only a working set of pairs, which a
//! pass over all pairs then renews with those whose gradient calls for them.

use nalgebra::DMatrix;

use super::descents::Descents;
use crate::disclosure::algebra::{Sparse, gram};
use crate::disclosure::rounds::View;
use crate::disclosure::sink::{Listing, Sink};

const MOST_RENEWALS: usize = 100;
const MOST_SWEEPS: usize = 10;

/// The fewest receivers that may join a sender's working set at once.
const NEWCOMERS: usize = 16;

/// A sweep has settled when its squared step is this share of the estimate's own squared noise.
const SETTLED: f64 = 1e-5;

struct Solver {
    gram: DMatrix<f64>,
    /// The working set by receiver, each receiver's senders ascending, and where each receiver's begin.
    senders: Vec<u32>,
    starts: Vec<usize>,
    probabilities: Vec<f64>,
    /// Ûᵀ(Y − ÛP): how fast the squared residual falls, halved, as the probability rises.
    descents: Vec<f64>,
    /// Each sender's receivers in it, and the places of those pairs.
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
        view.expected.add_rows(receipts, sums);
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
    let mut descents = Descents::new(&gram, receivers, cross);
    let mut solver = Solver {
        gram,
        senders: Vec::new(),
        starts: vec![0; receivers + 1],
        probabilities: Vec::new(),
        descents: Vec::new(),
        places: vec![Vec::new(); senders],
        levels: vec![f64::NEG_INFINITY; senders],
    };
    let settled = SETTLED * round_size * senders as f64;
    for _ in 0..MOST_RENEWALS {
        solver.renew(&mut descents);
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
    for receiver in (0..receivers).filter(|&receiver| !solver.pairs(receiver).is_empty()) {
        estimates.fill(0.0);
        solver
            .pairs(receiver)
            .for_each(|at| estimates[solver.senders[at] as usize] = solver.probabilities[at]);
        sink.put(receiver, 0, &estimates);
    }
}

impl Solver {
    fn pairs(&self, receiver: usize) -> std::ops::Range<usize> {
        self.starts[receiver]..self.starts[receiver + 1]
    }

    /// Drops the pairs at zero, and adds for each sender those that would rise from it fastest.
    fn renew(&mut self, all: &mut Descents<impl Fn(usize, &mut [f64]) -> bool>) {
        let (senders, is_kept) = (self.places.len(), |at: &usize| self.probabilities[*at] > 0.0);
        let mut profiles = Sparse::new(senders);
        for receiver in 0..self.starts.len() - 1 {
            profiles.push_row(
                self.pairs(receiver)
                    .filter(is_kept)
                    .map(|at| (self.senders[at] as usize, self.probabilities[at])),
            );
        }
        self.places.iter_mut().for_each(|places| places.retain(|place| is_kept(&(place.1 as usize))));
        // With more senders a renewal costs more beside a sweep, so it takes in more.
        let room =
            self.places.iter().map(|contacts| contacts.len().max(NEWCOMERS).max(senders / 20)).collect();
        let mut newcomers = Listing::new(room, self.levels.clone());
        all.put_others(&profiles, &mut newcomers);
        let newcomers = newcomers.finish();

        let mut starts = vec![0; self.starts.len() + 1];
        let receivers = self
            .places
            .iter()
            .flatten()
            .map(|place| place.0)
            .chain(newcomers.iter().flatten().map(|new| new.0));
        receivers.for_each(|receiver| starts[receiver as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let size = starts[starts.len() - 1];
        let (mut members, mut probabilities, mut descents) =
            (vec![0; size], vec![0.0; size], vec![0.0; size]);
        for ((sender, places), newcomers) in (0..).zip(&mut self.places).zip(newcomers) {
            let old = places.iter().map(|&(receiver, at)| {
                (receiver, self.probabilities[at as usize], self.descents[at as usize])
            });
            let new = newcomers.into_iter().map(|(receiver, descent)| (receiver, 0.0, descent));
            let place = |(receiver, probability, descent): (u32, f64, f64)| {
                let at = starts[receiver as usize + 1];
                starts[receiver as usize + 1] += 1;
                (members[at], probabilities[at], descents[at]) = (sender, probability, descent);
                (receiver, at as u32)
            };
            *places = old.chain(new).map(place).collect();
        }
        starts.pop();
        (self.senders, self.starts, self.probabilities, self.descents) =
            (members, starts, probabilities, descents);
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
            targets.extend(
                places
                    .iter()
                    .map(|&(_, at)| self.probabilities[at as usize] + self.descents[at as usize] / curvature),
            );
            let cut = simplex_cut(&targets);
            self.levels[sender] = cut * curvature;
            for (&(receiver, at), target) in places.iter().zip(&targets) {
                let probability = (target - cut).max(0.0);
                let step = probability - std::mem::replace(&mut self.probabilities[at as usize], probability);
                if step != 0.0 {
                    let pairs = self.pairs(receiver as usize);
                    for (descent, &other) in self.descents[pairs.clone()].iter_mut().zip(&self.senders[pairs])
                    {
                        *descent -= step * overlaps[other as usize];
                    }
                    moved += curvature * step * step;
                }
            }
        }
        moved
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
