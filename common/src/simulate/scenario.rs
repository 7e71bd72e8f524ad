//! An experiment with its files read, ready to be observed any number of times.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::generator::Generator;
use super::simulation::{Setting, Simulation};
use super::steady::{Steady, has_memoryless_tail};
use super::workload::Workload;
use super::{Latency, Observation, Packet, Size, TrafficSummary, Truth};
use crate::experiment::{Experiment, Ignored, Kind, Mix, ReplySize, Traffic};
use crate::input::{FileSummary, Files, Log, TimeFormat};
use crate::network::{Clue, Descriptions, Mixnet, Model, Participants, Population, Queue, Senders};
use crate::trace::{self, Conditions, LinkId, Trace};
use crate::{Error, Result, Seed};

/// The messages to simulate, over all draws, in search of a trace that delivers one.
const DRAW_BUDGET: u64 = 5_000_000;

/// A network with its users and their traffic. It needs no file, so it can travel to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scenario {
    pub(super) mixnet: Mixnet,
    pub(super) population: Population,
    source: Source,
    pub(super) ignores: Vec<Ignored>,
    pub(super) warm_up: Option<f64>,
    /// What its log or trace held.
    read: Option<FileSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Source {
    /// A trace, and the position of each of its receivers in the population.
    Trace(Box<Trace>, Vec<u32>),
    Simulated(Box<Generator>),
}

/// The observation that an inference on `experiment` analyses.
pub fn observe(experiment: &Experiment) -> Result<Observation> {
    Scenario::load(experiment)?.into_observation(Scenario::seed_of(experiment))
}

/// `[traffic]` with the defaults of long-term attacks, which need senders with contacts to find.
fn with_contacts(Experiment { traffic, disclosure, .. }: &Experiment) -> Traffic {
    if traffic.messages.is_none() && traffic.duration.is_none() {
        return traffic.clone();
    }
    let senders = traffic.senders.unwrap_or(100);
    Traffic {
        senders: Some(senders),
        receivers: traffic.receivers.or((!traffic.has_loops()).then_some(senders)),
        contacts: traffic.contacts.or(Some(traffic.receivers.unwrap_or(senders).min(10))),
        contact_skew: traffic.contact_skew.or(Some(1.0)),
        skew: traffic.skew.or(disclosure.skew),
        ..traffic.clone()
    }
}

impl Scenario {
    /// Reads and checks the files of `experiment`, and refuses one that is too large. It simulates nothing.
    pub fn load(experiment: &Experiment) -> Result<Self> {
        Self::load_from(experiment, &Files::OnDisk)
    }

    pub(crate) fn load_from(experiment: &Experiment, files: &Files) -> Result<Self> {
        Self::load_with(experiment, files, None)
    }

    /// The same for an experiment whose traffic has been made into `trace` already.
    pub(crate) fn of_trace(experiment: &Experiment, trace: Trace) -> Result<Self> {
        Self::load_with(experiment, &Files::OnDisk, Some(trace))
    }

    fn load_with(experiment: &Experiment, files: &Files, trace: Option<Trace>) -> Result<Self> {
        experiment.validate()?;
        // Only an inference takes averages, and attacks work in stretches of any length.
        let (traffic, averages, whole) = match experiment.kind {
            Kind::Infer => (experiment.traffic.clone(), true, true),
            Kind::Calibrate => (experiment.traffic.clone(), false, true),
            Kind::Disclose => (with_contacts(experiment), false, false),
        };
        let mixnet = Mixnet::new(experiment, files)?;
        let known = Descriptions::read(&experiment.senders, &experiment.knowledge, files, &mixnet)?;
        let ignores = experiment.adversary.ignores.clone();
        let read = traffic.trace.as_ref().map(|file| load_trace(files, file, &traffic, &mixnet, &ignores));
        let (population, source, read) = if let Some(trace) = read.transpose()?.or(trace) {
            let span = [trace.sent.first(), trace.sent.last()].map(|time| time.copied().unwrap_or_default());
            let read = FileSummary::new(
                trace.links.len(),
                trace.senders.len(),
                trace.receivers.len(),
                span,
                TimeFormat::Seconds,
            );
            let (population, receivers) =
                Population::recorded(&traffic, &trace.senders, &trace.receivers, known)?;
            (population, Source::Trace(Box::new(trace), receivers), Some(read))
        } else {
            let (population, workload, read) = load_workload(experiment, files, &traffic, known)?;
            let generator = Generator::new(&traffic, workload, &mixnet, &population, averages)?;
            (population, Source::Simulated(Box::new(generator)), read)
        };
        if whole || !experiment.network.groups().is_empty() {
            population.check_names(&mixnet.names)?;
        }
        traffic.known_mixes.map(|count| Senders::check_known_mixes(&mixnet, count)).transpose()?;
        let mut scenario =
            Self { mixnet, population, source, ignores, read, warm_up: traffic.warm_up.map(|time| time.0) };
        // A trace in blocks need not be held whole.
        if whole && !(averages && scenario.cut_into_blocks()) {
            scenario.check_size()?;
        }
        Ok(scenario)
    }

    /// Refuses a simulation that is too large to be held whole.
    pub(crate) fn check_size(&self) -> Result<()> {
        self.generator().map_or(Ok(()), |generator| self.size().check(generator.schedule.lead))
    }

    /// The seed of the one observation that an experiment's `infer` and `simulate` both work on.
    pub(crate) fn seed_of(experiment: &Experiment) -> Seed {
        Seed::new(experiment.seed).child("observation", 0)
    }

    /// Its users.
    pub(crate) fn population(&self) -> &Population {
        &self.population
    }

    /// What its log or trace held.
    pub(crate) fn read(&self) -> Option<&FileSummary> {
        self.read.as_ref()
    }

    /// The trace that was read, and the position of each of its receivers in the population.
    pub(crate) fn recorded(&self) -> Option<(&Trace, &[u32])> {
        match &self.source {
            Source::Trace(trace, receivers) => Some((trace, receivers)),
            Source::Simulated(_) => None,
        }
    }

    /// The messages of its log, from time 0.
    pub(crate) fn log(&self) -> Option<&[Packet]> {
        match &self.generator().ok()?.workload {
            Workload::Log { messages, .. } => Some(messages),
            Workload::Poisson { .. } => None,
        }
    }

    /// How large an observation is.
    pub fn size(&self) -> Size {
        match &self.source {
            Source::Trace(trace, _) => Size::of_trace(trace, &self.mixnet),
            Source::Simulated(generator) => Size::of_simulation(generator, &self.mixnet, &self.population),
        }
    }

    /// Whether what the adversary knows of senders can make one hidden state likelier than another.
    pub fn knowledge_matters(&self) -> bool {
        let Self { mixnet, population, .. } = self;
        let generator = self.generator().ok();
        let grouped = match &self.source {
            Source::Trace(trace, _) => !trace.relations.messages.is_empty(),
            Source::Simulated(generator) => generator.packets > 1,
        };
        let replies = generator.and_then(|generator| generator.replies);
        let known = [
            (Ignored::Profiles, population.profiles_differ()),
            (Ignored::MixKnowledge, population.known_mixes.is_some() || !population.routes.is_empty()),
            (Ignored::Routing, !mixnet.layered && mixnet.mean_length() > 1.0),
            (Ignored::Replies, replies.is_some()),
            (Ignored::Packets, grouped),
        ];
        replies == Some(ReplySize::Same)
            || known.iter().any(|(what, matters)| *matters && !self.ignores.contains(what))
    }

    /// Whether times matter, so that a trace has [`weights`](Trace::weights).
    pub fn is_open(&self) -> bool {
        let mixnet = &self.mixnet;
        let generator = match &self.source {
            Source::Trace(trace, _) => return trace.weights.is_some(),
            Source::Simulated(generator) => generator,
        };
        let uniform =
            mixnet.groups.iter().any(|group| matches!(mixnet.mix_of(group.start), Mix::Uniform { .. }));
        let rates =
            [mixnet.loss.unwrap_or(0.0), mixnet.jitter, mixnet.dummies.map_or(0.0, |dummies| dummies.rate)];
        uniform
            || rates != [0.0; 3]
            || generator.schedule.running
            || generator.flaws.any()
            || (mixnet.edges && mixnet.groups.len() > 1)
    }

    /// About how many messages an observation has.
    pub fn messages(&self) -> u64 {
        self.size().messages
    }

    /// The trace that was read, or a new simulated one in which some message is delivered.
    pub fn observe(&self, seed: Seed) -> Result<Observation> {
        if let Source::Trace(trace, receivers) = &self.source {
            return self.observe_trace(Trace::clone(trace), receivers);
        }
        let (scenario, ignores) = (self.with_known_end(seed)?, &self.ignores);
        let generator = scenario.generator()?;
        let (mut simulation, senders, draws) =
            scenario.simulate(seed, !ignores.contains(&Ignored::Replies))?;
        simulation.settle(generator, &self.mixnet, ignores)?;
        if !ignores.contains(&Ignored::Packets) {
            simulation.trace.group_packets(generator.packets);
        }
        let truth = simulation.truth();
        let (summary, Steady { measured, links: steady, .. }) =
            scenario.summarise_simulation(&simulation, &truth, draws)?;
        let model = self.model_of(&simulation, &senders, &mut simulation.participants())?;
        let (trace, truth) = (simulation.trace, Some(truth));
        Ok(Observation { trace, model, truth, measured, steady, is_censored: false, summary })
    }

    /// The same, but a trace that was read is moved and not copied, since it may be large.
    pub(crate) fn into_observation(mut self, seed: Seed) -> Result<Observation> {
        let Source::Trace(trace, receivers) = &mut self.source else { return self.observe(seed) };
        let (trace, receivers) = (std::mem::take(&mut **trace), std::mem::take(receivers));
        self.observe_trace(trace, &receivers)
    }

    /// What the adversary knows of the `participants` of a simulation.
    pub(super) fn model_of(
        &self,
        simulation: &Simulation,
        senders: &Senders,
        participants: &mut Participants,
    ) -> Result<Model> {
        let Self { mixnet, population, ignores, .. } = self;
        if population.learned.is_some() && !ignores.contains(&Ignored::Profiles) {
            participants.clues = simulation.folds();
        } else if self.generator()?.shows_queues() {
            let is_rounded = population.profiles_differ() && !ignores.contains(&Ignored::Profiles);
            participants.clues = busy_clues(&simulation.trace, participants, population, is_rounded);
        }
        Ok(senders.model(mixnet, population, participants, ignores))
    }

    fn observe_trace(&self, trace: Trace, receivers: &[u32]) -> Result<Observation> {
        let Self { mixnet, population, ignores, .. } = self;
        let participants = Participants::recorded(trace.senders.len(), receivers, trace.weights.is_some());
        let model = Model::of_recorded(mixnet, population, &participants, ignores)?;
        let steady = Steady::of(&trace, None, mixnet, self.warm_up, None);
        let summary = TrafficSummary::new(&trace, None, &steady, mixnet, &population.absent);
        let is_censored = steady.short && has_memoryless_tail(&trace, mixnet);
        let Steady { measured, links: steady, .. } = steady;
        Ok(Observation { trace, model, truth: None, measured, steady, is_censored, summary })
    }

    pub(super) fn summarise_simulation(
        &self,
        simulation: &Simulation,
        truth: &Truth,
        draws: u64,
    ) -> Result<(TrafficSummary, Steady)> {
        let (trace, schedule) = (&simulation.trace, &self.generator()?.schedule);
        let steady = Steady::of(trace, Some(truth), &self.mixnet, self.warm_up, schedule.steady.clone());
        let mut summary =
            TrafficSummary::new(trace, Some(truth), &steady, &self.mixnet, &self.population.absent);
        (summary.draws, summary.lead) = (draws, schedule.lead);
        if trace.has_times {
            let latencies = simulation.latencies(&steady.measured);
            summary.never_delivered = latencies.iter().filter(|time| time.is_infinite()).count() as u64;
            summary.latency = Latency::of(latencies);
        }
        Ok((summary, steady))
    }

    pub(super) fn generator(&self) -> Result<&Generator> {
        match &self.source {
            Source::Simulated(generator) => Ok(generator),
            Source::Trace(..) => {
                Err(Error::setting("traffic.trace", "there is nothing to simulate; give messages or log"))
            }
        }
    }

    pub(super) fn generator_mut(&mut self) -> Option<&mut Generator> {
        match &mut self.source {
            Source::Simulated(generator) => Some(generator),
            Source::Trace(..) => None,
        }
    }

    /// Draws until a message is sent and one is delivered, and gives the number of draws too. The
    /// adversary sees whether they were, so this biases nothing.
    pub(super) fn simulate(&self, seed: Seed, own_size_replies: bool) -> Result<(Simulation, Senders, u64)> {
        let (Self { mixnet, population, .. }, generator) = (self, self.generator()?);
        let size = self.size();
        size.check(generator.schedule.lead)?;
        let most =
            (DRAW_BUDGET / (size.messages.max(size.links / 4) + mixnet.names.len() as u64).max(50)).max(2);
        for draw in 0..most {
            let seed = seed.child("draw", draw);
            let (writing, counted) = (generator.schedule.writing.clone(), generator.schedule.origin);
            let (packets, senders) = generator.send_during(writing, counted, mixnet, population, seed)?;
            let setting = Setting { mixnet, population, senders: &senders, packets_before: 0 };
            let time = (0.0, generator.schedule.watching.clone());
            let simulation = Simulation::run(generator, setting, packets, time, own_size_replies, seed);
            if !simulation.trace.senders.is_empty() && !simulation.trace.receivers.is_empty() {
                return Ok((simulation, senders, draw + 1));
            }
        }
        let cure = "send more messages, observe for longer, or let the mixes hold fewer";
        Err(Error::setting("traffic", format!("no message was delivered in {most} simulated traces; {cure}")))
    }
}

/// What the times of inputs tell of clients with slots.
fn busy_clues(
    trace: &Trace,
    participants: &Participants,
    population: &Population,
    is_rounded: bool,
) -> Vec<(u32, Clue)> {
    if population.rates.clients.is_none_or(|clients| clients.slots.is_none()) {
        return Vec::new();
    }
    let queue = |sender: &Option<u32>| Queue::new(&population.rates, (*sender)?);
    let mut queues: Vec<_> = participants.senders.iter().map(queue).collect();
    let clue = |(link, sender): (LinkId, u32)| {
        let busy = queues[sender as usize].as_mut().map(|queue| queue.sends(trace.sent[link as usize]));
        (sender, busy.map_or(Clue::None, |busy| Clue::Busy(if is_rounded { busy.rounded() } else { busy })))
    };
    trace.inputs().map(clue).collect()
}

fn load_trace(
    files: &Files,
    file: &Path,
    traffic: &Traffic,
    mixnet: &Mixnet,
    ignores: &[Ignored],
) -> Result<Trace> {
    // The key counts real messages. What clients add depends on their number, so it is estimated.
    let cover = traffic.cover.unwrap_or_default();
    let packets = f64::from(traffic.packets_per_message()) * (1.0 + cover.loops + cover.drops);
    let rate = traffic.rate.filter(|_| traffic.clients.is_none()).map(|rate| rate * packets);
    let conditions = Conditions { rate, ..Conditions::of(traffic) };
    let mut trace =
        trace::read(files, file, &traffic.columns.clone().unwrap_or_default(), mixnet, &conditions)?;
    if let Some(packets) = traffic.packets.filter(|_| !ignores.contains(&Ignored::Packets)) {
        trace.group_packets(packets.count);
        trace.check_gaps(packets.gap.0).map_err(|problem| Error::file(file, None, problem))?;
    }
    Ok(trace)
}

fn load_workload(
    experiment: &Experiment,
    files: &Files,
    traffic: &Traffic,
    mut known: Descriptions,
) -> Result<(Population, Workload, Option<FileSummary>)> {
    let Some(file) = &traffic.log else {
        let population = Population::synthetic(traffic, known)?;
        let workload = Workload::poisson(traffic, &population);
        return Ok((population, workload, None));
    };
    let log = Log::read_in(files, file, &traffic.columns.clone().unwrap_or_default(), traffic.top_senders)?;
    let (learns, redraw) = (experiment.knowledge.profiles_from_log, experiment.kind == Kind::Calibrate);
    // Receivers who are drawn anew follow the log's frequencies, and inform nothing.
    if learns && redraw {
        known.add_frequencies(&log);
    }
    let (mut population, receivers) = Population::recorded(traffic, &log.senders, &log.receivers, known)?;
    let mut workload = Workload::replay(file, &log, &receivers, redraw, &mut population)?;
    if learns && !redraw {
        workload.learn(&mut population, &mut Seed::new(experiment.seed).child("folds", 0).rng());
    }
    Ok((population, workload, Some(log.summary)))
}
