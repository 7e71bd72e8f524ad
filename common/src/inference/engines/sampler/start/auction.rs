//! Finding a valid state when each message has only a few valid paths.
//!
//! Sparse profiles and bridging leave so few valid states that swaps wander for ever. But then all valid
//! paths can be listed, and what is sought is one for each message such that every link is used once.
//! In each pass every message draws a path by its weight and price. The price of a link rises as long as
//! several bid for it, and falls as long as none does.

use std::array::from_fn;
use std::ops::Range;

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::State;
use crate::inference::engines::sampler::tuning::start::{KEPT, PENALTY, PRICE_STEP, TRIED, WAIT};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{Departure, NONE};
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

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
        let tries_left = (TRIED[0] * graph.inputs.len()).min(TRIED[1]);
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
        let weighed = problem.weights.path(problem.user(path[0]), self.label, mixes, receiver);
        if weighed.faults > 0 {
            return Some(());
        }
        if delivered || self.keeps[graph.round_of(last) as usize] {
            self.links.extend(&path[1..]);
            self.ends.push(self.links.len());
            self.weights.push(weighed.weight);
        }
        let mut next = if delivered { None } else { self.departures[graph.joins[last as usize] as usize] };
        for _ in 0..WAIT * next.map_or(0, |first| first.held) {
            let Some(departure) = next else { break };
            path.push(departure.link);
            self.list(path, mixes)?;
            path.pop();
            next = self.departures[departure.next as usize];
        }
        (self.weights.len() <= (KEPT[0] * graph.inputs.len()).min(KEPT[1])).then_some(())
    }

    fn path(&self, index: usize) -> &[LinkId] {
        &self.links[self.ends[index]..self.ends[index + 1]]
    }
}

/// A path for each message, and what each link costs.
pub(crate) struct Auction<'a> {
    options: Options<'a>,
    /// By position among the inputs, its paths and the one chosen.
    choices: Vec<(Range<usize>, usize)>,
    /// By link, the messages that have chosen it.
    bidders: Vec<usize>,
    /// By link, the factor that its price gives a path's weight.
    appeal: Vec<f64>,
}

impl<'a> Auction<'a> {
    /// None if the paths under `label` are too many, or some message has none.
    pub(crate) fn new(problem: &'a Problem, label: Label) -> Option<Self> {
        let mut options = Options::new(problem, label);
        let mut bidders = vec![0; problem.graph.inside() as usize];
        let mut choices = Vec::new();
        for &input in &problem.graph.inputs {
            let first = options.weights.len();
            options.list(&mut vec![input], &mut Vec::new())?;
            choices.push((Some(first..options.weights.len()).filter(|paths| !paths.is_empty())?, first));
            options.path(first).iter().for_each(|&link| bidders[link as usize] += 1);
        }
        Some(Self { options, choices, appeal: vec![1.0; bidders.len()], bidders })
    }

    /// The cost of one pass for every message.
    pub(crate) fn work(&self) -> u64 {
        (self.options.weights.len() + self.bidders.len()) as u64
    }

    /// Lets every message choose up to `passes` times, with sharing a link ever dearer.
    pub(crate) fn anneal(&mut self, passes: u64, rng: &mut impl Rng) {
        let Self { options, choices, bidders, appeal } = self;
        let departures = || options.problem.graph.departures.iter().map(|departure| departure.link as usize);
        let (mut factors, mut sums) = (vec![0.0; bidders.len()], Vec::new());
        for pass in 0..passes {
            let late = pass as f64 / passes as f64;
            let penalty = PENALTY[0] + (PENALTY[1] - PENALTY[0]) * late * late;
            let crowding: [f64; 4] = from_fn(|others| libm::exp(penalty * (0.5 - others as f64)));
            let factor = |link: usize, bidders: &[usize]| appeal[link] * crowding[bidders[link].min(3)];
            departures().for_each(|link| factors[link] = factor(link, bidders));
            for (paths, choice) in choices.iter_mut().filter(|(paths, _)| paths.len() > 1) {
                for link in options.path(*choice).iter().map(|&link| link as usize) {
                    bidders[link] -= 1;
                    factors[link] = factor(link, bidders);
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
                    bidders[link] += 1;
                    factors[link] = factor(link, bidders);
                }
            }
            if departures().all(|link| bidders[link] == 1) {
                return;
            }
            let change: [f64; 4] = from_fn(|bidders| libm::exp(PRICE_STEP * (1.0 - bidders as f64)));
            departures().for_each(|link| {
                appeal[link] = (appeal[link] * change[bidders[link].min(3)]).clamp(1e-30, 1e30)
            });
        }
    }

    /// Makes `state` follow the chosen paths wherever they do not collide.
    pub(crate) fn impose(&self, state: &mut State) {
        let graph = &self.options.problem.graph;
        let mut wanted = vec![NONE; self.bidders.len()];
        for (&input, &(_, choice)) in graph.inputs.iter().zip(&self.choices) {
            self.options.path(choice).iter().fold(input, |arrival, &departure| {
                wanted[departure as usize] = arrival;
                departure
            });
        }
        for link in graph.departures.iter().map(|departure| departure.link) {
            let arrival = wanted[link as usize];
            if arrival != NONE && state.after[arrival] > link {
                state.swap(arrival, state.before[link]);
            }
        }
    }
}
