//! Flipping the label of a sender of several messages, together with new paths that suit it.
//!
//! Her present paths were drawn to suit her present label, so a bare flip is nearly always refused. Here
//! her messages change label one by one, each drawing a new departure from its first mix in proportion to
//! the weights. The acceptance ratio of such a sequence is the product, over its draws, of the total
//! weight on offer going forth over the total on offer coming back.

use rand::{Rng, RngExt};

use super::halves::Halves;
use super::weigher::Weigher;
use crate::trace::LinkId;

/// The most arrivals on either side of a message whose departures are on offer to it.
const NEAR: u32 = 32;

#[derive(Default)]
pub(crate) struct Conversions {
    /// The arrivals on offer, each with the sum of the weights up to its own.
    offers: Vec<(LinkId, f64)>,
    swaps: Vec<(LinkId, LinkId)>,
}

impl Conversions {
    /// Tries to convert a random share of the senders, at about the cost of a sweep or two.
    pub(crate) fn run<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, rng: &mut impl Rng) {
        let (problem, graph) = (halves.problem, &halves.problem.graph);
        let share = (2 * graph.rounds.len()) as f64 / graph.arrivals.len() as f64;
        for sender in 0..problem.senders() {
            if problem.messages_of(sender).len() > 1 && rng.random_bool(share.clamp(0.05, 1.0)) {
                self.convert(halves, problem.messages_of(sender), rng);
            }
        }
    }

    fn convert<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, inputs: &[LinkId], rng: &mut impl Rng) {
        let (weights, old) = (&halves.problem.weights, halves.state.labels[inputs[0] as usize]);
        let mut change = libm::log(weights.prior(old.flipped()) / weights.prior(old));
        // The way back takes the messages in the opposite order, which must be as likely.
        let backward = rng.random_bool(0.5);
        self.swaps.clear();
        for turn in 0..inputs.len() {
            let input = inputs[if backward { inputs.len() - 1 - turn } else { turn }];
            halves.state.labels[input as usize] = old.flipped();
            let forth = self.offer(halves, input);
            let drawn = rng.random::<f64>() * forth;
            let Some(&(partner, _)) = self.offers.iter().find(|offer| offer.1 > drawn) else {
                change = f64::NEG_INFINITY;
                break;
            };
            let mut others = 1.0;
            if partner != input {
                others = halves.weight(partner);
                halves.swap(input, partner);
                others /= halves.weight(partner);
                self.swaps.push((input, partner));
            }
            halves.state.labels[input as usize] = old;
            change += libm::log(others * forth / self.offer(halves, input));
            halves.state.labels[input as usize] = old.flipped();
        }
        if libm::log(rng.random()) >= change {
            self.swaps.iter().rev().for_each(|&(input, partner)| halves.swap(input, partner));
            inputs.iter().for_each(|&input| halves.state.labels[input as usize] = old);
        }
    }

    /// Lists the swaps of `input`, and gives their total weight over that of all other paths as they are.
    fn offer<W: Weigher>(&mut self, halves: &mut Halves<'_, W>, input: LinkId) -> f64 {
        let graph = &halves.problem.graph;
        let (slot, span) = (graph.slot[input as usize], graph.rounds[graph.round_of(input) as usize]);
        let near = slot.saturating_sub(NEAR).max(span.start)..(slot + NEAR + 1).min(span.start + span.len);
        let mut total = halves.weight(input);
        self.offers.clear();
        self.offers.push((input, total));
        for partner in near.map(|slot| graph.arrivals[slot as usize]) {
            if halves.state.can_swap(graph, input, partner) {
                let (own, other) = (halves.state.after[input as usize], halves.state.after[partner as usize]);
                let swapped = halves.judge(input, other).strict() * halves.judge(partner, own).strict();
                total += swapped / halves.weight(partner);
                self.offers.push((partner, total));
            }
        }
        total
    }
}
