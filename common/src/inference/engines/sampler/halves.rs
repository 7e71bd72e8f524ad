//! A hidden state with the head and the tail of every link at hand.

use rand::{Rng, RngExt};

use super::state::State;
use super::weigher::{Condition, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

pub(crate) struct Halves<'a, W: Weigher> {
    pub(crate) problem: &'a Problem,
    pub(crate) weigher: W,
    pub(crate) state: State,
    pub(crate) heads: Vec<W::Head>,
    /// A link beyond the horizon has the tail of staying inside.
    pub(crate) tails: Vec<W::Tail>,
    /// The links between mixes, latest first.
    relays: Vec<LinkId>,
}

impl<'a, W: Weigher> Halves<'a, W> {
    /// Takes `state`, with none of its links revealed yet.
    pub(crate) fn hidden(problem: &'a Problem, weigher: W, state: State) -> Self {
        let links = problem.graph.inside() as usize;
        Self {
            problem,
            state: State { horizon: 0, ..state },
            heads: Vec::with_capacity(links),
            tails: vec![weigher.end(problem.graph.inside()); links + 1],
            weigher,
            relays: problem.graph.relays().rev().collect(),
        }
    }

    pub(crate) fn whole(problem: &'a Problem, weigher: W, state: State) -> Self {
        let mut halves = Self::hidden(problem, weigher, state);
        (0..problem.graph.inside()).for_each(|_| _ = halves.reveal());
        halves
    }

    /// Moves the horizon past one more link, and gives the last arrival of that link's path.
    pub(crate) fn reveal(&mut self) -> LinkId {
        let (link, graph) = (self.state.horizon, &self.problem.graph);
        let before = self.state.before[link as usize];
        self.state.horizon += 1;
        self.heads.push(match before {
            NONE => self.weigher.enter(link, Label::Either),
            _ => self.weigher.extend(self.heads[before as usize], link),
        });
        let mut last = link;
        if graph.mix[link as usize] == NONE {
            (self.tails[link as usize], last) = (self.weigher.end(link), before);
        }
        self.renew_tails(last);
        last
    }

    /// The path made of the head of `arrival` and the tail of `departure`, under its input's label.
    #[inline(always)]
    pub(crate) fn judge(&mut self, arrival: LinkId, departure: LinkId) -> Condition {
        let head = self.heads[arrival as usize];
        let head = self.weigher.relabel(head, self.state.labels[W::input(head) as usize]);
        self.weigher.judge(&self.state, head, self.tails[departure as usize])
    }

    /// The path through `arrival`.
    #[inline(always)]
    pub(crate) fn condition(&mut self, arrival: LinkId) -> Condition {
        self.judge(arrival, self.state.after[arrival as usize])
    }

    /// The weight in the posterior of the path through `arrival`.
    #[inline(always)]
    pub(crate) fn weight(&mut self, arrival: LinkId) -> f64 {
        self.condition(arrival).strict()
    }

    /// Exchanges the departures of two arrivals.
    pub(crate) fn swap(&mut self, a: LinkId, b: LinkId) {
        self.state.swap(a, b);
        for arrival in [a, b] {
            self.renew_tails(arrival);
            let (mut head, mut link) = (self.heads[arrival as usize], self.state.after[arrival as usize]);
            while link < self.state.horizon {
                head = self.weigher.extend(head, link);
                self.heads[link as usize] = head;
                link = self.state.after[link as usize];
            }
        }
    }

    /// Renews the tails from `arrival` back to its input.
    #[inline(always)]
    fn renew_tails(&mut self, mut arrival: LinkId) {
        let mut tail = self.tails[self.state.after[arrival as usize] as usize];
        while self.state.before[arrival as usize] != NONE {
            tail = self.weigher.prepend(arrival, tail);
            self.tails[arrival as usize] = tail;
            arrival = self.state.before[arrival as usize];
        }
    }

    pub(crate) fn renew_all_tails(&mut self) {
        for &relay in &self.relays {
            let rest = self.tails[self.state.after[relay as usize] as usize];
            self.tails[relay as usize] = self.weigher.prepend(relay, rest);
        }
    }

    /// The input that `link` continues.
    #[inline(always)]
    pub(crate) fn input_of(&self, link: LinkId) -> LinkId {
        W::input(self.heads[link as usize])
    }

    /// Draws every label given the paths. `chances` gets, by input, the probability of non-compliance.
    pub(crate) fn draw_labels(&mut self, chances: &mut [f64], rng: &mut impl Rng) {
        let (problem, weights) = (self.problem, &self.problem.weights);
        let odds = weights.prior(Label::Noncompliant) / weights.prior(Label::Compliant);
        let mut draw = |halves: &mut Self, inputs: &[LinkId], ratio: f64| {
            // Only a certain prior against an impossible label gives odds that are not a number.
            let chance = Some(1.0 - 1.0 / (1.0 + odds * ratio)).filter(|p| !p.is_nan()).unwrap_or(1.0);
            let noncompliant = f64::from(rng.random::<u32>()) < chance * 4_294_967_296.0;
            for &input in inputs {
                chances[input as usize] = chance;
                halves.state.labels[input as usize] =
                    if noncompliant { Label::Noncompliant } else { Label::Compliant };
            }
        };
        if weights.per_sender() {
            for inputs in (0..problem.senders()).map(|sender| problem.messages_of(sender)) {
                let evidence = inputs.iter().map(|&input| libm::log(self.likelihood_ratio(input))).sum();
                draw(self, inputs, libm::exp(evidence));
            }
        } else {
            for &input in &problem.graph.inputs {
                let ratio = self.likelihood_ratio(input);
                draw(self, &[input], ratio);
            }
        }
    }

    #[inline(always)]
    fn likelihood_ratio(&mut self, input: LinkId) -> f64 {
        let (head, tail) =
            (self.heads[input as usize], self.tails[self.state.after[input as usize] as usize]);
        let mut weigh = |label| self.weigher.weigh(&self.state, self.weigher.relabel(head, label), tail);
        weigh(Label::Noncompliant) / weigh(Label::Compliant)
    }
}
