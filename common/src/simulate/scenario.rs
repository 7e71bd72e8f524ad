//! An experiment with its files read, ready to be observed any number of times.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::habits::{Behaviour, draw_routes};
use super::knowledge::Dossiers;
use super::population::{Population, Roll};
use super::traffic::{self, Itinerary, Send};
use super::{Fate, Message, Observation, Origin, Purpose, TrafficSummary, Truth, mixing};
use crate::experiment::{Experiment, Ignored, Kind, MAX_MESSAGES, Mix};
use crate::input::Log;
use crate::network::Mixnet;
use crate::numbering::renumber;
use crate::trace::{self, LinkId, NO_LINK, Trace};
use crate::{Error, Result, Seed};

/// The messages to simulate, over all draws, in search of a trace that delivers one.
const DRAW_BUDGET: u64 = 5_000_000;

/// The most links of one observation, and the most contacts and known mixes drawn for it.
const MOST_ENTRIES: u64 = 200_000_000;

/// A network with its users and their traffic. It needs no file, so it can travel to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scenario {
    pub(super) mixnet: Mixnet,
    pub(super) population: Population,
    source: Source,
    ignores: Vec<Ignored>,
    warm_up: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Source {
    /// A trace, and the position of each of its receivers in the population.
    Trace(Box<Trace>, Vec<u32>),
    Simulated(Schedule),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Schedule {
    /// A log, from time 0. With `redraw` it gives only senders and times, because a calibration
    /// needs receivers who really follow the model.
    Log { sends: Vec<Send>, redraw: bool },
    /// Up to `count` messages before `end`, cover included. Without a clock, times only give an order.
    Poisson { rate: f64, count: u64, end: f64, has_clock: bool },
}

/// One run of the simulator.
pub(super) struct Simulation {
    pub trace: Trace,
    /// The link that each continues, or [`NO_LINK`].
    pub previous: Vec<LinkId>,
    pub itinerary: Itinerary,
    pub behaviour: Behaviour,
    /// The position of each of the trace's receivers in the population.
    pub receivers: Vec<u32>,
    pub draws: u64,
}

/// The observation that an inference on `experiment` analyses.
pub fn observe(experiment: &Experiment) -> Result<Observation> {
    let (mut scenario, seed) = (Scenario::load(experiment)?, Scenario::seed_of(experiment));
    // A trace may be large, so it is moved and not copied.
    let Source::Trace(trace, receivers) = &mut scenario.source else { return scenario.observe(seed) };
    let (trace, receivers) = (std::mem::take(&mut **trace), std::mem::take(receivers));
    scenario.observe_trace(trace, &receivers, seed)
}

impl Scenario {
    /// Reads and checks the files of `experiment`.
    pub fn load(experiment: &Experiment) -> Result<Self> {
        if experiment.kind == Kind::Disclose {
            return Err(Error::setting(
                "kind",
                "only infer and calibrate have a network to send traffic through",
            ));
        }
        experiment.validate()?;
        let traffic = &experiment.traffic;
        let mixnet = Mixnet::new(experiment)?;
        let dossiers = Dossiers::read(experiment, &mixnet)?;
        let (population, source) = if let Some(file) = &traffic.trace {
            let trace = trace::read(file, &traffic.columns.clone().unwrap_or_default(), &mixnet)?;
            let (population, receivers) =
                Population::recorded(traffic, &trace.senders, &trace.receivers, dossiers)?;
            (population, Source::Trace(Box::new(trace), receivers))
        } else if let Some(file) = &traffic.log {
            load_log(experiment, file, dossiers)?
        } else {
            let population = Population::synthetic(traffic, dossiers)?;
            let schedule = poisson(experiment, 1.0 + population.overhead());
            (population, Source::Simulated(schedule))
        };
        population.check_names(&mixnet.names)?;
        if let Some(count) = traffic.known_mixes {
            // Whether a route can be built depends only on how many mixes are known.
            draw_routes(&mixnet, &mixnet.common_routes()?, count, &mut Seed::new(0).rng())?;
        }
        let (ignores, warm_up) = (experiment.adversary.ignores.clone(), traffic.warm_up.map(|time| time.0));
        let scenario = Self { mixnet, population, source, ignores, warm_up };
        if traffic.trace.is_none() {
            scenario.check_size()?;
        }
        Ok(scenario)
    }

    fn check_size(&self) -> Result<()> {
        let Self { mixnet, population, .. } = self;
        let messages = self.messages() as f64;
        let senders = population.senders.as_ref().map_or(messages, |all| messages.min(all.len().into()));
        let known = population
            .known_mixes
            .map_or(0, |count| mixnet.names.len().min(count as usize * mixnet.groups.len()));
        let drawn = senders * (known as f64 + f64::from(population.contacts.unwrap_or(0)));
        let sizes = [
            (messages, MAX_MESSAGES, "messages, cover included"),
            (messages * (mixnet.mean_length() + 1.0), MOST_ENTRIES, "links"),
            (drawn, MOST_ENTRIES, "contacts and known mixes of all senders"),
        ];
        match sizes.into_iter().find(|&(size, most, _)| size > most as f64) {
            None => Ok(()),
            Some((size, most, what)) => Err(Error::setting(
                "traffic",
                format!("this is {size:.0} {what}; at most {most} can be simulated"),
            )),
        }
    }

    /// The seed of the one observation that an experiment's `infer` and `simulate` both work on.
    pub(super) fn seed_of(experiment: &Experiment) -> Seed {
        Seed::new(experiment.seed).child("observation", 0)
    }

    /// About how many messages an observation has.
    pub fn messages(&self) -> u64 {
        match &self.source {
            Source::Trace(trace, _) => trace.inputs().count() as u64,
            Source::Simulated(Schedule::Log { sends, .. }) => {
                (sends.len() as f64 * (1.0 + self.population.overhead())) as u64
            }
            Source::Simulated(Schedule::Poisson { rate, count, end, .. }) => {
                (*count).min((rate * end) as u64)
            }
        }
    }

    /// The trace that was read, or a new simulated one in which some message is delivered.
    pub fn observe(&self, seed: Seed) -> Result<Observation> {
        if let Source::Trace(trace, receivers) = &self.source {
            return self.observe_trace(Trace::clone(trace), receivers, seed);
        }
        let simulation = self.simulate(seed)?;
        let truth = simulation.truth();
        let Simulation { mut trace, behaviour, receivers, draws, itinerary, previous } = simulation;
        drop((itinerary, previous));
        trace.find_rounds(&self.mixnet).map_err(|fault| {
            let cause = "the simulated times are too large to be told apart at this period or latency";
            Error::setting("network.mix", format!("{cause} ({})", fault.problem))
        })?;
        let (facts, measured) = self.facts(&trace, Some(&truth), draws);
        let model = behaviour.model(&self.mixnet, &self.population, &receivers, &self.ignores);
        Ok(Observation { trace, model, truth: Some(truth), measured, facts })
    }

    fn observe_trace(&self, trace: Trace, receivers: &[u32], seed: Seed) -> Result<Observation> {
        let members = (0..trace.senders.len() as u32).collect();
        let behaviour = Behaviour::draw(&self.mixnet, &self.population, members, seed.rng())?;
        let (facts, measured) = self.facts(&trace, None, 0);
        let model = behaviour.model(&self.mixnet, &self.population, receivers, &self.ignores);
        Ok(Observation { trace, model, truth: None, measured, facts })
    }

    pub(super) fn facts(
        &self,
        trace: &Trace,
        truth: Option<&Truth>,
        draws: u64,
    ) -> (TrafficSummary, Vec<bool>) {
        let (mut facts, measured) = TrafficSummary::new(trace, truth, &self.mixnet.corrupt, self.warm_up);
        facts.draws = draws;
        facts.note_absent(&self.population.strangers);
        (facts, measured)
    }

    /// Draws until a message is delivered. The adversary sees whether one was, so this biases nothing.
    pub(super) fn simulate(&self, seed: Seed) -> Result<Simulation> {
        let Source::Simulated(schedule) = &self.source else {
            return Err(Error::setting(
                "traffic.trace",
                "there is nothing to simulate; give messages or log",
            ));
        };
        let most = (DRAW_BUDGET / (self.messages() + self.mixnet.names.len() as u64).max(50)).max(2);
        for draw in 0..most {
            let mut simulation = self.draw(schedule, seed.child("draw", draw))?;
            if simulation.trace.outputs().next().is_some() {
                simulation.draws = draw + 1;
                self.name_users(&mut simulation);
                return Ok(simulation);
            }
        }
        let cure = "send more messages, observe for longer, or let the mixes hold fewer";
        Err(Error::setting("traffic", format!("no message was delivered in {most} simulated traces; {cure}")))
    }

    /// Each step has its own stream, so points of a sweep share whatever the swept key leaves alone.
    fn draw(&self, schedule: &Schedule, seed: Seed) -> Result<Simulation> {
        let Self { mixnet, population, .. } = self;
        let rng = |purpose| seed.child(purpose, 0).rng();
        let (mut sends, end, has_clock) = match *schedule {
            Schedule::Poisson { rate, count, end, has_clock } => {
                (traffic::poisson(population, rate, count, end, &mut rng("times")), end, has_clock)
            }
            Schedule::Log { ref sends, redraw } => {
                let mut sends = traffic::replay(population, sends, &mut rng("times"));
                sends.iter_mut().filter(|_| redraw).for_each(|send| send.purpose = None);
                (sends, f64::INFINITY, true)
            }
        };
        let senders = population.senders.as_ref().map_or(sends.len(), |all| all.len() as usize);
        let members = renumber(sends.iter_mut().map(|send| &mut send.sender), senders);
        let behaviour = Behaviour::draw(mixnet, population, members, rng("habits"))?;
        traffic::address(&mut sends, population, &behaviour, &mut rng("receivers"));
        let itinerary = Itinerary::draw(sends, mixnet, &behaviour, &mut rng("routes"));
        let (mut trace, previous) = mixing::run(mixnet, &itinerary, end, rng("mixing"));
        trace.has_times = has_clock;
        Ok(Simulation { trace, previous, itinerary, behaviour, receivers: Vec::new(), draws: 0 })
    }

    fn name_users(&self, simulation: &mut Simulation) {
        let Population { senders, receivers, .. } = &self.population;
        let trace = &mut simulation.trace;
        let bound = receivers.as_ref().map_or(simulation.itinerary.sends.len(), |all| all.len() as usize);
        simulation.receivers = renumber(trace.links.iter_mut().filter_map(|link| link.to.user_mut()), bound);
        // Users of one message are numbered as they appear, so a name says nothing of who wrote to whom.
        let names = |roll: &Option<Roll>, prefix: char, members: &[u32]| match roll {
            Some(roll) => members.iter().map(|&member| roll.name(member)).collect(),
            None => (0..members.len()).map(|user| format!("{prefix}{user}")).collect(),
        };
        trace.mixes.clone_from(&self.mixnet.names);
        trace.senders = names(senders, 'S', &simulation.behaviour.members);
        trace.receivers = names(receivers, 'R', &simulation.receivers);
    }
}

impl Simulation {
    pub(super) fn truth(&self) -> Truth {
        let Self { trace, itinerary, .. } = self;
        let mut messages = Vec::with_capacity(itinerary.sends.len());
        let mut origins = Vec::new();
        let mut carried = Vec::with_capacity(self.previous.len());
        for ((id, link), &previous) in (0..).zip(&trace.links).zip(&self.previous) {
            let message =
                if previous == NO_LINK { messages.len() } else { carried[previous as usize] as usize };
            carried.push(message as u32);
            if previous == NO_LINK {
                let purpose = itinerary.sends[message].purpose.unwrap_or(Purpose::Real);
                messages.push(Message {
                    input: id,
                    fate: Fate::Inside,
                    purpose,
                    noncompliant: itinerary.noncompliant[message],
                });
            } else if link.to.user().is_some() {
                messages[message].fate = Fate::Delivered(id);
                origins.push(Origin::Input(messages[message].input));
            }
        }
        Truth { messages, origins }
    }
}

/// The schedule of synthetic traffic in which `inflation` messages are sent for each real one.
fn poisson(experiment: &Experiment, inflation: f64) -> Schedule {
    let Experiment { traffic, network, .. } = experiment;
    let rate = traffic.rate.unwrap_or(1.0) * inflation;
    // The total is fixed and each message's purpose drawn: a known number of real ones would be
    // knowledge that the model lacks.
    let count = traffic.messages.map(|real| (real as f64 * inflation).round());
    let end = traffic.duration.map_or(f64::INFINITY, |time| time.0);
    let waits = matches!(network.mix, Mix::Timed { .. } | Mix::Poisson { .. }) || network.latency.is_some();
    let count = count.map_or(u64::MAX, |count| count as u64);
    Schedule::Poisson { rate, count, end, has_clock: waits || traffic.rate.is_some() }
}

fn load_log(experiment: &Experiment, file: &Path, mut dossiers: Dossiers) -> Result<(Population, Source)> {
    let traffic = &experiment.traffic;
    let log = Log::read(file, &traffic.columns.clone().unwrap_or_default(), traffic.top_senders)?;
    if experiment.knowledge.profiles_from_log {
        dossiers.learn(&log);
    }
    let (mut population, receivers) = Population::recorded(traffic, &log.senders, &log.receivers, dossiers)?;
    let redraw = experiment.kind == Kind::Calibrate;
    let start = log.messages.first().map_or(0.0, |message| message.time);
    let mut counts = vec![0.0; log.senders.len()];
    let mut sends = Vec::with_capacity(log.messages.len());
    for message in &log.messages {
        let (sender, receiver) = (message.sender, receivers[message.receiver as usize]);
        let profile = population.profiles.get(&sender).filter(|_| !redraw);
        if profile.is_some_and(|profile| profile.binary_search_by_key(&receiver, |entry| entry.0).is_err()) {
            let (sender, receiver) =
                (&log.senders[sender as usize], &log.receivers[message.receiver as usize]);
            let problem =
                format!("{sender} writes to {receiver}, whom her profile leaves out. Add {receiver} to it");
            return Err(Error::file(file, None, problem));
        }
        counts[sender as usize] += 1.0;
        sends.push(Send { time: message.time - start, sender, receiver, purpose: Some(Purpose::Real) });
    }
    let mean = sends.len() as f64 / counts.len() as f64;
    population.activity = counts.iter().map(|count| count / mean).collect();
    Ok((population, Source::Simulated(Schedule::Log { sends, redraw })))
}
