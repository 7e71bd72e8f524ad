//! Finding a valid state when each message has only a few valid paths.
//!
//! Sparse profiles and bridging leave so few valid states that swaps wander for ever. But then all valid
//! paths can be listed, and what is sought is one for each message such that every link is used once.
//! Messages take turns to draw a path by its weight and price, while the price of a link rises as long as several want
//! it and falls as long as none does.

use std::array::from_fn;
use std::ops::Range;

use rand::{Rng, RngExt};

use super::state::State;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{Departure, NONE};
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

/// The most beginnings of paths that are tried, and the most valid paths that are kept, for each message
/// on average.
const TRIED: usize = 20_000;
const KEPT: usize = 1_000;
/// In a pool, a message is tried as this many times the messages held. Few wait longer.
const WAIT: u32 = 8;

/// The change in the log of a link's price for each user too many or too few.
const PRICE_STEP: f64 = 0.3;

/// The valid paths of all messages.
struct Options<'a> {
    problem: &'a Problem,
    label: Label,
    /// By link, its entry in the graph if it is a departure.
    departures: Vec<Option<&'a Departure>>,
    /// By round, whether some message never leaves it.
    keeps: Vec<bool>,
    /// The departures of all paths, and where each path ends among them.
    links: Vec<LinkId>,
    ends: Vec<usize>,
    weights: Vec<f64>,
    tries_left: usize,
}

impl<'a> Options<'a> {
    fn new(problem: &'a Problem, label: Label) -> Self {
        let graph = &problem.graph;
        let mut departures = vec![None; graph.inside() as usize + 1];
        let mut keeps = vec![true; graph.rounds.len()];
        for departure in &graph.departures {
            departures[departure.link as usize] = Some(departure);
            let round = graph.round[departure.slot as usize] as usize;
            keeps[round] = departure.slot + 1 < graph.rounds[round].start + graph.rounds[round].len;
        }
        let tries_left = (TRIED * graph.inputs.len()).min(200_000_000);
        Self {
            problem,
            label,
            departures,
            keeps,
            links: Vec::new(),
            ends: vec![0],
            weights: Vec::new(),
            tries_left,
        }
    }

    /// Lists the valid paths that begin with `path`, whose `mixes` are all but the last link's.
    fn list(&mut self, path: &mut Vec<LinkId>, mixes: &mut Vec<u32>) -> Option<()> {
        let (problem, graph) = (self.problem, &self.problem.graph);
        let last = *path.last()?;
        self.tries_left = self.tries_left.checked_sub(1).filter(|_| path.len() < 100)?;
        let delivered = graph.mix[last as usize] == NONE;
        mixes.truncate(path.len() - 1);
        mixes.extend((!delivered).then_some(graph.mix[last as usize]));
        let receiver = if delivered { problem.user(last) } else { NONE };
        let verdict = problem.weights.path(problem.user(path[0]), self.label, mixes, receiver);
        if verdict.faults > 0 {
            return Some(());
        }
        if delivered || self.keeps[graph.round_of(last) as usize] {
            self.links.extend(&path[1..]);
            self.ends.push(self.links.len());
            self.weights.push(verdict.weight);
        }
        let mut next = if delivered { None } else { self.departures[graph.joins[last as usize] as usize] };
        for _ in 0..WAIT * next.map_or(0, |first| first.held) {
            let Some(departure) = next else { break };
            path.push(departure.link);
            self.list(path, mixes)?;
            path.pop();
            next = self.departures[departure.next as usize];
        }
        (self.weights.len() <= (KEPT * graph.inputs.len()).min(20_000_000)).then_some(())
    }

    fn path(&self, index: usize) -> &[LinkId] {
        &self.links[self.ends[index]..self.ends[index + 1]]
    }
}

/// A path for each message, and what each link costs.
pub(crate) struct Negotiation<'a> {
    options: Options<'a>,
    /// By position among the inputs, its paths and the one chosen.
    choices: Vec<(Range<usize>, usize)>,
    /// By link, the messages that have chosen it.
    users: Vec<usize>,
    /// By link, the factor that its price gives a path's weight.
    appeal: Vec<f64>,
}

impl<'a> Negotiation<'a> {
    /// None if the paths under `label` are too many, or some message has none.
    pub(crate) fn new(problem: &'a Problem, label: Label) -> Option<Self> {
        let mut options = Options::new(problem, label);
        let mut users = vec![0; problem.graph.inside() as usize];
        let mut choices = Vec::new();
        for &input in &problem.graph.inputs {
            let first = options.weights.len();
            options.list(&mut vec![input], &mut Vec::new())?;
            choices.push((Some(first..options.weights.len()).filter(|paths| !paths.is_empty())?, first));
            options.path(first).iter().for_each(|&link| users[link as usize] += 1);
        }
        Some(Self { options, choices, appeal: vec![1.0; users.len()], users })
    }

    /// The cost of one turn for every message.
    pub(crate) fn work(&self) -> u64 {
        (self.options.weights.len() + self.users.len()) as u64
    }

    /// Lets every message choose up to `turns` times, with sharing a link ever dearer.
    pub(crate) fn anneal(&mut self, turns: u64, rng: &mut impl Rng) {
        let Self { options, choices, users, appeal } = self;
        let departures = || options.problem.graph.departures.iter().map(|departure| departure.link as usize);
        let (mut factors, mut sums) = (vec![0.0; users.len()], Vec::new());
        for turn in 0..turns {
            let late = turn as f64 / turns as f64;
            let penalty = 2.0 + 8.0 * late * late;
            let crowding: [f64; 4] = from_fn(|others| libm::exp(penalty * (0.5 - others as f64)));
            let factor = |link: usize, users: &[usize]| appeal[link] * crowding[users[link].min(3)];
            departures().for_each(|link| factors[link] = factor(link, users));
            for (paths, choice) in choices.iter_mut().filter(|(paths, _)| paths.len() > 1) {
                for link in options.path(*choice).iter().map(|&link| link as usize) {
                    users[link] -= 1;
                    factors[link] = factor(link, users);
                }
                let mut sum = 0.0;
                sums.clear();
                sums.extend(paths.clone().map(|path| {
                    sum += options
                        .path(path)
                        .iter()
                        .fold(options.weights[path], |w, &link| w * factors[link as usize]);
                    sum
                }));
                let drawn = rng.random::<f64>() * sum;
                *choice = paths.start + sums.partition_point(|&sum| sum <= drawn).min(paths.len() - 1);
                for link in options.path(*choice).iter().map(|&link| link as usize) {
                    users[link] += 1;
                    factors[link] = factor(link, users);
                }
            }
            if departures().all(|link| users[link] == 1) {
                return;
            }
            let change: [f64; 4] = from_fn(|users| libm::exp(PRICE_STEP * (1.0 - users as f64)));
            departures().for_each(|link| {
                appeal[link] = (appeal[link] * change[users[link].min(3)]).clamp(1e-30, 1e30)
            });
        }
    }

    /// Makes `state` follow the chosen paths wherever they do not collide.
    pub(crate) fn impose(&self, state: &mut State) {
        let graph = &self.options.problem.graph;
        let mut wanted = vec![NONE; self.users.len()];
        for (&input, &(_, choice)) in graph.inputs.iter().zip(&self.choices) {
            self.options.path(choice).iter().fold(input, |arrival, &departure| {
                wanted[departure as usize] = arrival;
                departure
            });
        }
        for link in graph.departures.iter().map(|departure| departure.link) {
            let arrival = wanted[link as usize];
            if arrival != NONE && state.after[arrival as usize] > link {
                state.swap(arrival, state.before[link as usize]);
            }
        }
    }
}
