//! Flipping the label of a sender of several messages, together with new paths that suit it.
//!
//! Her present paths were drawn to suit her present label, so a bare flip is nearly always refused. Here
//! her messages change label one by one, each drawing a new departure from its first mix in proportion to
//! the weights. The acceptance ratio of such a sequence is the product, over its draws, of the total
//! weight on offer going forth over the total on offer coming back.

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::{Paths, Weigher};
use crate::inference::engines::sampler::tuning::swaps::{CONVERSION_REACH, LEAST_CONVERSIONS};
use crate::trace::LinkId;

/// An arrival whose departure is on offer, with the sum of the weights up to its own.
struct Offer {
    partner: LinkId,
    cumulative: f64,
}

#[derive(Default)]
pub(crate) struct Conversions {
    offers: Vec<Offer>,
    swaps: Vec<(LinkId, LinkId)>,
}

impl Conversions {
    /// Tries to convert a random share of the senders, at about the cost of a sweep or two.
    pub(crate) fn run<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, rng: &mut impl Rng) {
        let (problem, graph) = (paths.problem, &paths.problem.graph);
        let share = (2 * graph.rounds.len()) as f64 / graph.arrivals.len() as f64;
        for sender in 0..problem.senders() {
            if problem.messages_of(sender).len() > 1 && rng.random_bool(share.clamp(LEAST_CONVERSIONS, 1.0)) {
                self.convert(paths, problem.messages_of(sender), rng);
            }
        }
    }

    fn convert<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, inputs: &[LinkId], rng: &mut impl Rng) {
        let (weights, old) = (&paths.problem.weights, paths.state.labels[inputs[0]]);
        let mut change = libm::log(weights.prior(old.flipped()) / weights.prior(old));
        // The way back takes the messages in the opposite order, which must be as likely.
        let backward = rng.random_bool(0.5);
        self.swaps.clear();
        for step in 0..inputs.len() {
            let input = inputs[if backward { inputs.len() - 1 - step } else { step }];
            paths.state.labels[input] = old.flipped();
            let forth = self.offer(paths, input);
            let drawn = rng.random::<f64>() * forth;
            let Some(&Offer { partner, .. }) = self.offers.iter().find(|offer| offer.cumulative > drawn)
            else {
                change = f64::NEG_INFINITY;
                break;
            };
            let mut others = 1.0;
            if partner != input {
                others = paths.weight(partner);
                paths.swap(input, partner);
                others /= paths.weight(partner);
                self.swaps.push((input, partner));
            }
            paths.state.labels[input] = old;
            change += libm::log(others * forth / self.offer(paths, input));
            paths.state.labels[input] = old.flipped();
        }
        if libm::log(rng.random()) >= change {
            self.swaps.iter().rev().for_each(|&(input, partner)| paths.swap(input, partner));
            inputs.iter().for_each(|&input| paths.state.labels[input] = old);
        }
    }

    /// Lists the swaps of `input`, and gives their total weight over that of all other paths as they are.
    fn offer<W: Weigher>(&mut self, paths: &mut Paths<'_, W>, input: LinkId) -> f64 {
        let graph = &paths.problem.graph;
        let (slot, span) = (graph.slot[input as usize], graph.rounds[graph.round_of(input) as usize]);
        let near = slot.saturating_sub(CONVERSION_REACH).max(span.start)
            ..(slot + CONVERSION_REACH + 1).min(span.start + span.len);
        let mut total = paths.weight(input);
        self.offers.clear();
        self.offers.push(Offer { partner: input, cumulative: total });
        for partner in near.map(|slot| graph.arrivals[slot as usize]) {
            if paths.state.can_swap(graph, input, partner) {
                let (own, other) = (paths.state.after[input], paths.state.after[partner]);
                let swapped = paths.assess(input, other).strict() * paths.assess(partner, own).strict();
                total += swapped / paths.weight(partner);
                self.offers.push(Offer { partner, cumulative: total });
            }
        }
        total
    }
}
