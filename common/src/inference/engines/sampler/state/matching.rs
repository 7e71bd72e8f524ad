//! A hidden state: which arrival each departure continues, and who is non-compliant.

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::by_link::ByLink;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{Graph, NONE, below};
use crate::inference::problem::weights::{Label, PathWeight};
use crate::trace::LinkId;
use crate::{Error, Result};

/// A matching that respects time, valid or not, with a label for each message.
pub(crate) struct State {
    /// For a departure, the arrival that it continues. `NONE` for an input.
    pub(crate) before: ByLink<LinkId>,
    /// For an arrival, the departure that continues it, or [`Graph::inside`].
    pub(crate) after: ByLink<LinkId>,
    /// For an input, its label.
    pub(crate) labels: ByLink<Label>,
    /// Links from here on count as not yet sent, while a start is sought.
    pub(crate) horizon: LinkId,
}

/// A [`State`] on its way from one task to the next.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// For each departure, how many links earlier its arrival is.
    gaps: Vec<u32>,
    labels: Vec<Label>,
}

/// One message's way through the network.
#[derive(Default)]
pub(crate) struct Path {
    pub(crate) mixes: Vec<u32>,
    /// `NONE` if it is still inside.
    receiver: u32,
}

impl State {
    fn empty(graph: &Graph, label: Label) -> Self {
        let links = graph.inside() as usize + 1;
        Self {
            before: ByLink(vec![NONE; links]),
            after: ByLink(vec![graph.inside(); links]),
            labels: ByLink(vec![label; links]),
            horizon: graph.inside(),
        }
    }

    /// A matching drawn uniformly from those that respect time.
    pub(crate) fn random(graph: &Graph, label: Label, rng: &mut impl Rng) -> Self {
        let mut state = Self::empty(graph, label);
        let mut pool = graph.arrivals.clone();
        for departure in &graph.departures {
            let first = departure.slot as usize;
            pool.swap(first, first + below(departure.held, rng.next_u32()) as usize);
            state.join(pool[first], departure.link);
        }
        state
    }

    pub(crate) fn save(&self, problem: &Problem) -> Saved {
        let graph = &problem.graph;
        let label = |input| if problem.weights.per_sender() { self.labels[input] } else { Label::Either };
        Saved {
            gaps: graph.departures.iter().map(|d| d.link - self.before[d.link]).collect(),
            labels: graph.inputs.iter().map(|&input| label(input)).collect(),
        }
    }

    /// Restores `saved`, which came from a peer and must be a valid state of `problem`.
    pub(crate) fn restore(problem: &Problem, saved: &Saved) -> Result<Self> {
        let graph = &problem.graph;
        let invalid = || Error::Malformed("a chain's state does not fit its trace".into());
        if saved.gaps.len() != graph.departures.len() || saved.labels.len() != graph.inputs.len() {
            return Err(invalid());
        }
        let mut state = Self::empty(graph, Label::Either);
        for (departure, &gap) in graph.departures.iter().zip(&saved.gaps) {
            let arrival = departure.link.checked_sub(gap).filter(|&arrival| {
                graph.joins[arrival as usize] <= departure.link
                    && graph.round_of(arrival) == graph.round[departure.slot as usize]
                    && state.after[arrival] == graph.inside()
            });
            state.join(arrival.ok_or_else(invalid)?, departure.link);
        }
        let mut path = Path::default();
        for (&input, &label) in graph.inputs.iter().zip(&saved.labels) {
            state.labels[input] = label;
            path.read(graph, &state, input, state.after[input]);
            if path.weight(problem, input, label).faults > 0 {
                return Err(invalid());
            }
        }
        Ok(state)
    }

    #[inline(always)]
    pub(crate) fn join(&mut self, arrival: LinkId, departure: LinkId) {
        self.after[arrival] = departure;
        self.before[departure] = arrival;
    }

    /// Whether two arrivals of one round have different departures, and time lets them exchange these.
    #[inline(always)]
    pub(crate) fn can_swap(&self, graph: &Graph, a: LinkId, b: LinkId) -> bool {
        let (from_a, from_b) = (self.after[a], self.after[b]);
        from_a != from_b && graph.joins[a as usize] <= from_b && graph.joins[b as usize] <= from_a
    }

    #[inline(always)]
    pub(crate) fn swap(&mut self, a: LinkId, b: LinkId) {
        let (from_a, from_b) = (self.after[a], self.after[b]);
        self.join(a, from_b);
        self.join(b, from_a);
    }

    /// The link `hops` after `link`.
    #[inline(always)]
    pub(crate) fn follow(&self, link: LinkId, hops: u32) -> LinkId {
        (0..hops).fold(link, |link, _| self.after[link])
    }

    /// Each arrival from `link` on, with the departure that continues it.
    pub(crate) fn hops(&self, graph: &Graph, link: LinkId) -> impl Iterator<Item = (LinkId, LinkId)> {
        let hop = |link: LinkId| (graph.mix[link as usize] != NONE).then(|| (link, self.after[link]));
        std::iter::successors(hop(link), move |last| hop(last.1))
    }

    /// The output that `link` leads to, or [`Graph::inside`].
    pub(crate) fn end(&self, graph: &Graph, mut link: LinkId) -> LinkId {
        while graph.mix[link as usize] != NONE {
            link = self.after[link];
        }
        link
    }
}

impl Path {
    /// Reads the path that leads up to `arrival`, and goes on from `departure`.
    pub(crate) fn read(&mut self, graph: &Graph, state: &State, mut arrival: LinkId, mut departure: LinkId) {
        self.mixes.clear();
        while arrival != NONE {
            self.mixes.push(graph.mix[arrival as usize]);
            arrival = state.before[arrival];
        }
        self.mixes.reverse();
        while departure < state.horizon && graph.mix[departure as usize] != NONE {
            self.mixes.push(graph.mix[departure as usize]);
            departure = state.after[departure];
        }
        self.receiver = if departure < state.horizon { graph.user[departure as usize] } else { NONE };
    }

    pub(crate) fn weight(&self, problem: &Problem, input: LinkId, label: Label) -> PathWeight {
        problem.weights.path(problem.choices(input), label, &self.mixes, self.receiver)
    }
}
