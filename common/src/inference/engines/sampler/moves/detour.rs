//! Exchanging the middles of two paths that meet twice.
//!
//! Under sharp profiles nearly every single swap sends two messages to the wrong receivers, so their routes
//! freeze, and messages that could exchange receivers never meet. A detour keeps both ends.

use rand::Rng;

use crate::inference::engines::sampler::state::{Paths, Weigher};
use crate::inference::engines::sampler::tuning::swaps::DETOUR_HOPS;
use crate::inference::problem::graph::{NONE, below};
use crate::trace::LinkId;

/// Proposes a detour at every arrival. Labels must be fresh.
pub(crate) fn run<W: Weigher>(paths: &mut Paths<'_, W>, rng: &mut impl Rng) {
    let graph = &paths.problem.graph;
    for &a in &graph.arrivals {
        let random = rng.next_u64();
        let (i, j) = DETOUR_HOPS[below(DETOUR_HOPS.len() as u32, random as u32) as usize];
        if let Some(later_a) = later(paths, a, i)
            && let Some(b) = graph.partner(a, (random >> 32) as u32)
            && let Some(later_b) = later(paths, b, j)
            && graph.round_of(later_a) == graph.round_of(later_b)
            && paths.state.can_swap(graph, a, b)
            && paths.state.can_swap(graph, later_a, later_b)
            && paths.input_of(a) != paths.input_of(b)
        {
            let old = paths.weight(a) * paths.weight(b);
            paths.swap(a, b);
            paths.swap(later_a, later_b);
            if f64::from(rng.next_u32()) * old >= paths.weight(a) * paths.weight(b) * 4_294_967_296.0 {
                paths.swap(later_a, later_b);
                paths.swap(a, b);
            }
        }
    }
}

/// The arrival `hops` after `arrival` on its path, if it has one.
#[inline(always)]
fn later<W: Weigher>(paths: &Paths<'_, W>, arrival: LinkId, hops: u32) -> Option<LinkId> {
    // An output and staying inside both lead on to staying inside.
    Some(paths.state.follow(arrival, hops)).filter(|&link| paths.problem.graph.mix[link as usize] != NONE)
}
