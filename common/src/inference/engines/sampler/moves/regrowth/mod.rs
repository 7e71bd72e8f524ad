//! Drawing whole paths anew, where routes do not matter and a few receivers are far likelier than the rest.
//!
//! A loop is the usual case. Swaps take hundreds of sweeps to break one, and as long to find it again.
//! Here a few messages are put in the [`background`], and drawn one after another with the rest
//! of it summed out. They are accepted by the ratio of the new Rosenbluth weight to the old, as in
//! configurational-bias Monte Carlo. The old is that of drawing them in the opposite order, so that two
//! messages which want the same link can trade places in one step.

mod background;
mod reach;
mod schedule;

use rand::{Rng, RngExt};

use self::background::{Background, Message};
use self::reach::Reach;
use self::schedule::Schedule;
pub(crate) use self::schedule::Visits;
use crate::inference::engines::sampler::state::State;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::trace::LinkId;

pub(crate) struct Regrowth<'a> {
    problem: &'a Problem,
    background: Background<'a>,
    schedule: Schedule<'a>,
    /// The highest floor of any profile.
    ceiling: f64,
    group: Vec<Message<'a>>,
    /// The group's old paths, as pairs of an arrival and its departure.
    old: Vec<(LinkId, LinkId)>,
}

impl<'a> Regrowth<'a> {
    /// None if `problem` has nothing to regrow.
    pub(crate) fn new(problem: &'a Problem, visits: &Visits) -> Option<Self> {
        let background = Reach::matters(problem).then(|| Background::new(problem))?;
        let schedule = Schedule::new(problem, &background, visits)?;
        let ceiling = problem.weights.profiles.iter().map(|profile| profile.floor).fold(0.0, f64::max);
        Some(Self { problem, background, schedule, ceiling, group: Vec::new(), old: Vec::new() })
    }

    /// About how many departures one run visits.
    pub(crate) fn cost(&self) -> u64 {
        self.schedule.cost
    }

    /// Moves from one valid state to another.
    pub(crate) fn run(&mut self, state: &mut State, rng: &mut impl Rng) {
        self.tie(state, rng);
        for visit in self.schedule.draw(rng) {
            self.schedule.gather(visit, &mut self.group, rng);
            // A path tied beyond its horizon could not be drawn again, so it stays.
            let (graph, background) = (&self.problem.graph, &self.background);
            self.group.retain(|message| {
                background.has(message.input)
                    || state.end(graph, message.input) <= graph.departures[message.horizon as usize].link
            });
            self.regrow(state, rng);
        }
        self.background.settle(state, rng);
    }

    /// Draws which paths are tied.
    fn tie(&mut self, state: &State, rng: &mut impl Rng) {
        let (problem, weights) = (self.problem, &self.problem.weights);
        for &input in &problem.graph.inputs {
            let profile = problem.choices(input).profile;
            let floor = weights.profiles[profile as usize].floor;
            let receiver = problem.user(state.end(&problem.graph, input));
            // Staying inside weighs 1. Scaling that by one factor for all changes no odds, as the number inside
            // is fixed, and leaves it at least every floor.
            let weight =
                if receiver == NONE { self.ceiling } else { weights.receiver(profile, receiver).weight };
            if weight > floor && rng.random::<f64>() * weight >= floor {
                self.background.set(state, input, false);
            }
        }
    }

    fn regrow(&mut self, state: &mut State, rng: &mut impl Rng) {
        let Self { problem, background, group, old, .. } = self;
        // One message alone meets the same links either way.
        let is_alone = group.len() == 1;
        let mut ratio = 1.0;
        old.clear();
        for &message in &*group {
            if !background.has(message.input) {
                old.extend(state.hops(&problem.graph, message.input));
                background.set(state, message.input, true);
            }
            if !is_alone {
                ratio /= background.weigh(message, |_| ());
            }
        }
        for &message in &*group {
            ratio *= background.weigh(message, |background| background.draw(state, message, rng));
        }
        if is_alone || rng.random::<f64>() < ratio {
            return;
        }
        for message in &*group {
            if !background.has(message.input) {
                background.set(state, message.input, true);
            }
        }
        old.iter().for_each(|&(arrival, departure)| state.join(arrival, departure));
        for &(input, _) in old.iter().filter(|hop| problem.user(hop.0) != NONE) {
            background.set(state, input, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Seed;
    use crate::inference::engines::sampler::state::Path;
    use crate::inference::problem::weights::Label;
    use crate::simulate::observe;

    /// The probability of each pair of an arrival and its departure.
    type Hops = BTreeMap<(LinkId, LinkId), f64>;

    /// Senders with unequal floors, and contacts that are sharp and blunt, in a small layered network.
    fn problem(seed: u64, loops: f64) -> Problem {
        let mix = ["'poisson', mean_delay = 1.5", "'threshold', threshold = 2", "'timed', period = 2.5"];
        let text = format!(
            "kind = 'infer'\nseed = {seed}\n\
             network = {{ layers = [2, 2], latency = 0.2, mix = {{ kind = {} }} }}\n\
             traffic = {{ duration = 9, warm_up = 0, rate = 0.2, senders = 4, cover = {{ loop = 4, drop = 0.2 }} }}\n\
             senders.S0.profile = {{ S1 = 1, S2 = 9 }}\nsenders.S1.profile = {{ S0 = 1 }}",
            mix[seed as usize % 3]
        );
        let mut observation = observe(&toml::from_str(&text).unwrap()).unwrap();
        let contacts = observation.model.profiles.iter_mut().flat_map(|profile| &mut profile.contacts);
        contacts.for_each(|contact| contact.1 *= loops);
        Problem::new(&observation.trace, &observation.model, false)
    }

    fn count(problem: &Problem, state: &State, weight: f64, hops: &mut Hops) {
        let all = problem.graph.inputs.iter().flat_map(|&input| state.hops(&problem.graph, input));
        all.for_each(|hop| *hops.entry(hop).or_default() += weight);
    }

    /// Adds every way to match the departures from `at` on, and gives their total weight.
    fn enumerate(problem: &Problem, state: &mut State, at: usize, hops: &mut Hops) -> f64 {
        let graph = &problem.graph;
        let Some(departure) = graph.departures.get(at) else {
            let mut path = Path::default();
            let weigh = |&input: &LinkId| {
                path.read(graph, state, input, state.after[input]);
                path.weight(problem, input, Label::Either).strict()
            };
            let weight = graph.inputs.iter().map(weigh).product();
            count(problem, state, weight, hops);
            return weight;
        };
        let first = graph.rounds[graph.round[departure.slot as usize] as usize].start;
        let mut total = 0.0;
        for &arrival in &graph.arrivals[first as usize..(departure.slot + departure.held) as usize] {
            if state.after[arrival] == graph.inside() {
                state.join(arrival, departure.link);
                total += enumerate(problem, state, at + 1, hops);
                state.after[arrival] = graph.inside();
            }
        }
        total
    }

    /// Whether regrowth alone on `sampled`, mostly in groups, is within 6 standard errors of brute force on
    /// `exact`. None if the trace is too small or too large.
    fn agrees(sampled: &Problem, exact: &Problem) -> Option<bool> {
        const BATCHES: f64 = 30.0;
        const RUNS: u32 = 400;
        let (graph, rng) = (&sampled.graph, &mut Seed::new(1).rng());
        let matchings: f64 = graph.departures.iter().map(|departure| f64::from(departure.held)).product();
        let mut visits = Visits::default();
        visits.raise(sampled, &(0..sampled.inputs.len()).map(|class| (class, 1.0)).collect(), 0.0, 4);
        let mut regrowth = Regrowth::new(sampled, &visits).filter(|_| (16.0..2e4).contains(&matchings))?;

        let mut state = State::random(graph, Label::Either, rng);
        let batches = (0..=BATCHES as usize).map(|_| {
            let mut hops = Hops::new();
            for _ in 0..RUNS {
                regrowth.run(&mut state, rng);
                count(sampled, &state, 1.0 / f64::from(RUNS), &mut hops);
            }
            hops
        });
        let batches = batches.collect::<Vec<_>>().split_off(1);
        State::restore(sampled, &state.save(sampled)).unwrap();

        let mut hops = Hops::new();
        state.after.0.fill(graph.inside());
        let total = enumerate(exact, &mut state, 0, &mut hops);
        Some(hops.iter().all(|(hop, weight)| {
            let values = batches.iter().map(|batch| batch.get(hop).copied().unwrap_or(0.0));
            let mean = values.clone().sum::<f64>() / BATCHES;
            let variance = values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / (BATCHES - 1.0);
            // A hop too rare for its error to be known is allowed 20 hits.
            (mean - weight / total).abs()
                <= 6.0 * (variance / BATCHES).sqrt() + 20.0 / BATCHES / f64::from(RUNS)
        }))
    }

    #[test]
    fn regrowth_alone_agrees_with_brute_force_and_not_with_contacts_twice_as_heavy() {
        let (mut cases, mut caught) = (0, 0);
        for seed in 0..60 {
            let right = problem(seed, 1.0);
            let Some(agreed) = agrees(&right, &right) else { continue };
            assert!(agreed, "seed {seed}");
            cases += 1;
            caught += u32::from(agrees(&right, &problem(seed, 2.0)) == Some(false));
        }
        // Where no loop is in doubt, the weight of loops makes no difference.
        assert!(cases >= 30 && caught >= 10, "{caught} of {cases}");
    }
}
