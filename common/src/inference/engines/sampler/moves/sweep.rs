//! One Metropolis swap at every departure, in order of time.
//!
//! A swap at one departure changes nothing downstream of any later one. So the tails stay as they were,
//! heads grow as the sweep advances, and a step never walks a path.

use std::hint::select_unpredictable;

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::{Paths, Weigher};
use crate::inference::engines::sampler::tuning::swaps::OTHER_OVER_SELF;
use crate::inference::problem::graph::Graph;
use crate::trace::LinkId;

pub(crate) struct Sweeper {
    /// The arrivals, those that a round holds being side by side.
    pool: Vec<LinkId>,
    /// Each arrival's position in `pool`.
    place: Vec<u32>,
    random: Vec<u32>,
}

impl Sweeper {
    pub(crate) fn new(graph: &Graph) -> Self {
        Self { pool: graph.arrivals.clone(), place: graph.slot.clone(), random: vec![0; 1024] }
    }

    /// Moves from one valid state to another. Labels of single messages are summed out, and left stale.
    pub(crate) fn sweep<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, rng: &mut impl Rng) {
        let graph = &paths.problem.graph;
        if paths.problem.weights.per_sender() {
            for &input in &graph.inputs {
                paths.heads[input] = paths.weigher.enter(input, paths.state.labels[input]);
            }
        }
        self.pool.copy_from_slice(&graph.arrivals);
        self.place.copy_from_slice(&graph.slot);
        let Paths { weigher, state, heads, tails, .. } = paths;
        let (pool, place) = (&mut self.pool[..], &mut self.place[..]);
        for departures in graph.departures.chunks(self.random.len()) {
            let random = &mut self.random[..departures.len()];
            rng.fill(random);
            for (departure, &bits) in departures.iter().zip(&*random) {
                let first = departure.slot as usize;
                let (a, from_a) = (state.before[departure.link], departure.link);
                if departure.held == 1 {
                    heads[from_a] = weigher.extend(heads[a], from_a);
                    continue;
                }
                // No address below depends on the decision, so the next steps need not wait for it.
                let (gap, filler) = (place[a as usize], pool[first]);
                (pool[gap as usize], place[filler as usize], pool[first]) = (filler, gap, a);
                // The high half of the product picks the partner, and the low half is still uniform.
                let product = u64::from(bits) * (OTHER_OVER_SELF * u64::from(departure.held - 1) + 1);
                let chosen = first + (product >> 32).div_ceil(OTHER_OVER_SELF) as usize;
                let b = pool[chosen];
                let from_b = state.after[b];
                let (head_a, head_b) = (heads[a], heads[b]);
                let (tail_a, tail_b) = (tails[from_a], tails[from_b]);
                let old = weigher.weigh(state, head_a, tail_a) * weigher.weigh(state, head_b, tail_b);
                let new = weigher.weigh(state, head_a, tail_b) * weigher.weigh(state, head_b, tail_a);
                let accept = (f64::from(product as u32) + 0.5) / 4_294_967_296.0 * old < new;
                let (leaves, to_a) =
                    (select_unpredictable(accept, b, a), select_unpredictable(accept, from_b, from_a));
                (state.after[a], state.after[b]) = (to_a, from_a ^ from_b ^ to_a);
                (state.before[from_a], state.before[from_b]) = (leaves, a ^ b ^ leaves);
                (pool[chosen], place[a as usize]) = (a ^ b ^ leaves, chosen as u32);
                heads[from_a] = weigher.extend(heads[leaves], from_a);
            }
        }
        paths.renew_all_tails();
    }
}
