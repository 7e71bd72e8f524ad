//! A hidden state with the head and the tail of every link at hand.

use super::by_link::ByLink;
use super::matching::State;
use super::weigher::{WeighedPath, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

pub(crate) struct Paths<'a, W: Weigher> {
    pub(crate) problem: &'a Problem,
    pub(crate) weigher: W,
    pub(crate) state: State,
    pub(crate) heads: ByLink<W::Head>,
    /// A link beyond the horizon has the tail of staying inside.
    pub(crate) tails: ByLink<W::Tail>,
    /// The links between mixes, latest first.
    relays: Vec<LinkId>,
}

impl<'a, W: Weigher> Paths<'a, W> {
    /// Takes `state`, with none of its links revealed yet.
    pub(crate) fn hidden(problem: &'a Problem, weigher: W, state: State) -> Self {
        let links = problem.graph.inside() as usize;
        Self {
            problem,
            state: State { horizon: 0, ..state },
            heads: ByLink(Vec::with_capacity(links)),
            tails: ByLink(vec![weigher.end(problem.graph.inside()); links + 1]),
            weigher,
            relays: problem.graph.relays().rev().collect(),
        }
    }

    pub(crate) fn whole(problem: &'a Problem, weigher: W, state: State) -> Self {
        let mut paths = Self::hidden(problem, weigher, state);
        paths.reveal_all();
        paths
    }

    /// Takes another whole `state`.
    pub(crate) fn restart(&mut self, state: State) {
        self.state = State { horizon: 0, ..state };
        self.heads.0.clear();
        self.tails.0.fill(self.weigher.end(self.problem.graph.inside()));
        self.reveal_all();
    }

    fn reveal_all(&mut self) {
        (0..self.problem.graph.inside()).for_each(|_| _ = self.reveal());
    }

    /// Moves the horizon past one more link, and gives the last arrival of that link's path.
    pub(crate) fn reveal(&mut self) -> LinkId {
        let (link, graph) = (self.state.horizon, &self.problem.graph);
        let before = self.state.before[link];
        self.state.horizon += 1;
        self.heads.0.push(match before {
            NONE => self.weigher.enter(link, Label::Either),
            _ => self.weigher.extend(self.heads[before], link),
        });
        let mut last = link;
        if graph.mix[link as usize] == NONE {
            (self.tails[link], last) = (self.weigher.end(link), before);
        }
        self.renew_tails(last);
        last
    }

    /// The path made of the head of `arrival` and the tail of `departure`, under its input's label.
    #[inline(always)]
    pub(crate) fn assess(&mut self, arrival: LinkId, departure: LinkId) -> WeighedPath {
        let head = self.heads[arrival];
        let head = self.weigher.relabel(head, self.state.labels[W::input(head)]);
        self.weigher.assess(&self.state, head, self.tails[departure])
    }

    /// The path through `arrival`.
    #[inline(always)]
    pub(crate) fn through(&mut self, arrival: LinkId) -> WeighedPath {
        self.assess(arrival, self.state.after[arrival])
    }

    /// The weight in the posterior of the path through `arrival`.
    #[inline(always)]
    pub(crate) fn weight(&mut self, arrival: LinkId) -> f64 {
        self.through(arrival).strict()
    }

    /// Exchanges the departures of two arrivals.
    pub(crate) fn swap(&mut self, a: LinkId, b: LinkId) {
        self.state.swap(a, b);
        for arrival in [a, b] {
            self.renew_tails(arrival);
            let (mut head, mut link) = (self.heads[arrival], self.state.after[arrival]);
            while link < self.state.horizon {
                head = self.weigher.extend(head, link);
                self.heads[link] = head;
                link = self.state.after[link];
            }
        }
    }

    /// Renews the tails from `arrival` back to its input.
    #[inline(always)]
    fn renew_tails(&mut self, mut arrival: LinkId) {
        let mut tail = self.tails[self.state.after[arrival]];
        while self.state.before[arrival] != NONE {
            tail = self.weigher.prepend(arrival, tail);
            self.tails[arrival] = tail;
            arrival = self.state.before[arrival];
        }
    }

    pub(crate) fn renew_all_tails(&mut self) {
        for &relay in &self.relays {
            let rest = self.tails[self.state.after[relay]];
            self.tails[relay] = self.weigher.prepend(relay, rest);
        }
    }

    /// The input that `link` continues.
    #[inline(always)]
    pub(crate) fn input_of(&self, link: LinkId) -> LinkId {
        W::input(self.heads[link])
    }
}
