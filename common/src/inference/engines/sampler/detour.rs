//! Exchanging the middles of two paths that meet twice.
//!
//! Under sharp profiles nearly every single swap sends two messages to the wrong receivers, so their routes
//! freeze, and messages that could exchange receivers never meet. A detour keeps both ends.

use rand::Rng;

use super::halves::Halves;
use super::weigher::Weigher;
use crate::inference::problem::graph::{NONE, below};
use crate::trace::LinkId;

/// Proposes a detour at every arrival. Labels must be fresh.
pub(crate) fn run<W: Weigher>(halves: &mut Halves<'_, W>, rng: &mut impl Rng) {
    let graph = &halves.problem.graph;
    for &a in &graph.arrivals {
        let random = rng.next_u64();
        // The hops to the second meeting. The way back has them the other way round, and is as likely.
        let (i, j) = [(1, 1), (1, 1), (2, 2), (2, 2), (2, 2), (2, 2), (1, 2), (2, 1)]
            [below(8, random as u32) as usize];
        if let Some(later_a) = later(halves, a, i)
            && let Some(b) = graph.partner(a, (random >> 32) as u32)
            && let Some(later_b) = later(halves, b, j)
            && graph.round_of(later_a) == graph.round_of(later_b)
            && halves.state.can_swap(graph, a, b)
            && halves.state.can_swap(graph, later_a, later_b)
            && halves.input_of(a) != halves.input_of(b)
        {
            let old = halves.weight(a) * halves.weight(b);
            halves.swap(a, b);
            halves.swap(later_a, later_b);
            if f64::from(rng.next_u32()) * old >= halves.weight(a) * halves.weight(b) * 4_294_967_296.0 {
                halves.swap(later_a, later_b);
                halves.swap(a, b);
            }
        }
    }
}

/// The arrival `hops` after `arrival` on its path, if it has one.
#[inline(always)]
fn later<W: Weigher>(halves: &Halves<'_, W>, arrival: LinkId, hops: u32) -> Option<LinkId> {
    // An output and staying inside both lead on to staying inside.
    Some(halves.state.follow(arrival, hops)).filter(|&link| halves.problem.graph.mix[link as usize] != NONE)
}
