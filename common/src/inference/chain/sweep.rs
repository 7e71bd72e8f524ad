//! One Metropolis swap at every departure, in order of time.
//!
//! A swap at one departure changes nothing downstream of any later one. So one backward pass
//! summarises every tail, heads grow as the sweep advances, and a step never walks a path.

use std::hint::select_unpredictable;

use rand::{Rng, RngExt};

use super::state::State;
use super::weigher::Weigher;
use crate::inference::problem::Problem;
use crate::inference::weights::Label;
use crate::trace::LinkId;

pub(crate) struct Sweeper<'a, W: Weigher> {
    problem: &'a Problem,
    weigher: W,
    heads: Vec<W::Head>,
    tails: Vec<W::Tail>,
    /// The links between mixes, latest first.
    relays: Vec<LinkId>,
    /// The arrivals, those that a round holds being side by side.
    pool: Vec<LinkId>,
    /// Each arrival's position in `pool`.
    place: Vec<u32>,
    random: Vec<u32>,
    /// By position among the inputs, the probability of non-compliance given the paths.
    pub(crate) noncompliance: Vec<f64>,
}

impl<'a, W: Weigher> Sweeper<'a, W> {
    pub(crate) fn new(problem: &'a Problem, weigher: W) -> Self {
        let layout = &problem.layout;
        let filler = layout.inputs.first().map(|&input| weigher.enter(input, Label::Either));
        let mut heads: Vec<_> = filler.into_iter().cycle().take(layout.inside() as usize).collect();
        for &input in &layout.inputs {
            heads[input as usize] = weigher.enter(input, Label::Either);
        }
        Self {
            problem,
            heads,
            tails: (0..=layout.inside()).map(|link| weigher.end(link)).collect(),
            weigher,
            relays: layout.relays().rev().collect(),
            pool: layout.arrivals.clone(),
            place: layout.slot.clone(),
            random: vec![0; 1024],
            noncompliance: vec![0.0; problem.weights.noncompliance.map_or(0, |_| layout.inputs.len())],
        }
    }

    /// Moves `state`, which must be valid, to another valid state. Labels of single messages are
    /// summed out, and so left stale.
    pub(crate) fn sweep(&mut self, state: &mut State, rng: &mut impl Rng) {
        if self.problem.weights.per_sender() {
            self.draw_labels(state, rng);
        } else {
            self.summarise_tails(state);
        }
        let layout = &self.problem.layout;
        self.pool.copy_from_slice(&layout.arrivals);
        self.place.copy_from_slice(&layout.slot);
        let Self { weigher, heads, tails, pool, place, random, .. } = self;
        let (heads, tails, pool, place) = (&mut heads[..], &tails[..], &mut pool[..], &mut place[..]);
        for departures in layout.departures.chunks(random.len()) {
            let random = &mut random[..departures.len()];
            rng.fill(random);
            for (departure, &bits) in departures.iter().zip(&*random) {
                // The high half of the product picks the partner, and the low half is still uniform.
                let product = u64::from(bits) * u64::from(departure.held);
                let first = departure.slot as usize;
                let (a, from_a) = (state.before[departure.link as usize], departure.link);
                let b = pool[first + (product >> 32) as usize];
                let from_b = state.after[b as usize];
                let (head_a, head_b) = (heads[a as usize], heads[b as usize]);
                let (tail_a, tail_b) = (tails[from_a as usize], tails[from_b as usize]);
                let old = weigher.weigh(state, head_a, tail_a) * weigher.weigh(state, head_b, tail_b);
                let new = weigher.weigh(state, head_a, tail_b) * weigher.weigh(state, head_b, tail_a);
                let accept = (f64::from(product as u32) + 0.5) * old < new * 4_294_967_296.0;
                let leaves = select_unpredictable(accept, b, a);
                state.join(a ^ b ^ leaves, from_b);
                state.join(leaves, from_a);
                heads[from_a as usize] = weigher.extend(heads[leaves as usize], from_a);
                let (gap, filler) = (place[leaves as usize], pool[first]);
                pool[gap as usize] = filler;
                place[filler as usize] = gap;
            }
        }
    }

    /// The input that `output` continued at the end of the last sweep.
    pub(crate) fn input_of(&self, output: LinkId) -> LinkId {
        W::input(self.heads[output as usize])
    }

    fn summarise_tails(&mut self, state: &State) {
        for &relay in &self.relays {
            let rest = self.tails[state.after[relay as usize] as usize];
            self.tails[relay as usize] = self.weigher.prepend(relay, rest);
        }
    }

    /// Draws every label given the paths, and notes its probability.
    pub(crate) fn draw_labels(&mut self, state: &mut State, rng: &mut impl Rng) {
        self.summarise_tails(state);
        let problem = self.problem;
        let weights = &problem.weights;
        let odds = weights.prior(Label::Noncompliant) / weights.prior(Label::Compliant);
        let mut draw = |odds: f64| {
            // Odds that are not a number are an impossible label with a certain prior.
            let probability = if odds.is_nan() { 1.0 } else { 1.0 - 1.0 / (1.0 + odds) };
            (
                probability,
                if rng.random::<f64>() < probability { Label::Noncompliant } else { Label::Compliant },
            )
        };
        if !weights.per_sender() {
            for (index, &input) in problem.layout.inputs.iter().enumerate() {
                let ratio = self.likelihood_ratio(state, input);
                (self.noncompliance[index], state.labels[input as usize]) = draw(odds * ratio);
            }
            return;
        }
        for sender in 0..problem.senders() {
            let messages = problem.messages_of(sender);
            let evidence: f64 =
                messages.iter().map(|&input| libm::log(self.likelihood_ratio(state, input))).sum();
            let (probability, label) = draw(odds * libm::exp(evidence));
            for &input in messages {
                state.labels[input as usize] = label;
                self.heads[input as usize] = self.weigher.enter(input, label);
                self.noncompliance[problem.layout.inputs.partition_point(|&other| other < input)] =
                    probability;
            }
        }
    }

    fn likelihood_ratio(&mut self, state: &State, input: LinkId) -> f64 {
        let (head, tail) = (self.heads[input as usize], self.tails[state.after[input as usize] as usize]);
        let [other, compliant] = [Label::Noncompliant, Label::Compliant]
            .map(|label| self.weigher.weigh(state, self.weigher.relabel(head, label), tail));
        other / compliant
    }
}
