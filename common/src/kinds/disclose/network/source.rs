//! The traffic of one draw: what the adversary sees of any part of it, and what is true of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::disclosure::algebra::Sparse;
use crate::disclosure::network::{Channel, Cover, Pace, Shares, Sums};
use crate::disclosure::rounds::namesakes;
use crate::experiment::{Experiment, Idle};
use crate::input::FileSummary;
use crate::network::Users;
use crate::simulate::{Packet, Purpose, Scenario, Stretch};
use crate::trace::Trace;
use crate::{Result, Seed};

/// Below this share of loops, weights under which they cancel gain nothing.
const MANY_LOOPS: f64 = 0.5;

/// The latencies that one stretch adds to the sample.
const LATENCIES: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    pub(super) scenario: Scenario,
    pub(crate) seed: Seed,
    pub(super) read: Option<FileSummary>,
    /// The packets of a message.
    pub(super) packets: u32,
    pub(super) namesakes: Vec<Option<u32>>,
}

/// The traffic of some time, in numbers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// The packets that each sender sent.
    pub(super) sent: Vec<Shares>,
    pub(super) outputs: u64,
    /// When it ended, in seconds since the start, if there is a clock.
    pub(super) end: Option<f64>,
    /// A sample of the latencies of real messages.
    pub(super) latencies: Vec<f64>,
    /// Whether any of its K was approximated.
    pub(super) is_approximate: bool,
}

/// One trace, ready to be attacked.
pub(super) struct Observation {
    pub(super) channel: Channel,
    /// The times of the inputs, each with its purpose if that is known, and those of the outputs.
    inputs: Vec<(f64, Option<Purpose>)>,
    outputs: Vec<f64>,
    has_times: bool,
    latencies: Vec<f64>,
}

impl Tally {
    pub(super) fn new(senders: usize) -> Self {
        Self {
            sent: vec![Shares::default(); senders],
            outputs: 0,
            end: None,
            latencies: Vec::new(),
            is_approximate: false,
        }
    }

    /// Takes in that of a later time.
    pub(super) fn add(&mut self, later: &Self) {
        self.sent.iter_mut().zip(&later.sent).for_each(|(sent, &more)| sent.add(1.0, more));
        self.outputs = self.outputs.saturating_add(later.outputs);
        self.end = later.end;
        self.is_approximate |= later.is_approximate;
        self.latencies.extend(&later.latencies);
        if self.latencies.len() > 100 * LATENCIES {
            self.latencies = self.latencies.iter().copied().step_by(2).collect();
        }
    }
}

impl Source {
    pub(super) fn new(scenario: Scenario, experiment: &Experiment, read: Option<FileSummary>) -> Self {
        let (seed, packets) = (Seed::new(experiment.seed), experiment.traffic.packets_per_message());
        let mut source = Self { scenario, seed, read, packets, namesakes: Vec::new() };
        let [senders, receivers] = source.names();
        source.namesakes = namesakes(&senders, &receivers);
        source
    }

    fn sides(&self) -> [Option<&Users>; 2] {
        let population = self.scenario.population();
        [population.senders.as_ref(), population.receivers.as_ref()]
    }

    /// The numbers of senders and of receivers.
    pub(super) fn users(&self) -> [usize; 2] {
        self.sides().map(|users| users.map_or(0, |all| all.len() as usize))
    }

    pub(super) fn names(&self) -> [Vec<String>; 2] {
        self.sides()
            .map(|users| users.iter().flat_map(|all| (0..all.len()).map(|user| all.name(user))).collect())
    }

    /// The shares of each sender's packets in the long run.
    pub(super) fn stated_shares(&self) -> Vec<Shares> {
        let shares = |sender| self.scenario.population().rates.shares(sender as u32);
        (0..self.users()[0]).map(shares).map(|[real, loops, drops]| Shares { real, loops, drops }).collect()
    }

    pub(super) fn loop_share(&self) -> f64 {
        self.stated_shares().iter().map(|shares| shares.loops).sum::<f64>() / self.users()[0] as f64
    }

    /// What fills idle slots, if there are slots.
    pub(super) fn idle(&self) -> Option<Idle> {
        let clients = self.scenario.population().rates.clients?;
        clients.slots.map(|_| clients.idle.unwrap_or_default())
    }

    /// What the adversary knows of the cover in `tally`.
    pub(super) fn cover(&self, tally: &Tally) -> Cover {
        Cover::new(&tally.sent, &self.namesakes, self.idle())
    }

    /// Empty sums. Only `em` has a use for smoothed ones.
    pub(super) fn sums(&self, for_em: bool) -> Sums {
        Sums::new(self.users(), self.idle().is_some(), for_em && self.loop_share() > MANY_LOOPS)
    }

    /// The messages of the log that were written during `time`, if there is a log.
    pub(super) fn written(&self, time: &Range<f64>) -> Option<&[Packet]> {
        let log = self.scenario.log()?;
        let before = |time: f64| log.partition_point(|message| message.time < time);
        Some(&log[before(time.start)..before(time.end)])
    }

    /// The true profiles during `time`, in proportion.
    pub(super) fn profiles(&self, time: &Range<f64>) -> Result<Sparse> {
        let [senders, receivers] = self.users();
        if let Some(messages) = self.written(time) {
            return Ok(Sparse::sum(
                senders,
                receivers,
                messages.iter().map(|m| (m.sender as usize, m.receiver as usize, 1.0)),
            ));
        }
        let (stretches, mut profiles) = (self.scenario.stretches(self.seed)?, Sparse::new(receivers));
        for sender in 0..senders as u32 {
            profiles.push_row(
                stretches.profile(sender).iter().map(|&(receiver, share)| (receiver as usize, share)),
            );
        }
        Ok(profiles)
    }

    /// The share of the real messages in `tally` that senders with these `profiles` address to themselves.
    pub(super) fn self_share(&self, tally: &Tally, profiles: &Sparse) -> f64 {
        let totals = profiles.row_sums();
        let own =
            profiles.cells().filter(|&(sender, receiver, _)| self.namesakes[receiver] == Some(sender as u32));
        let own =
            own.fold(0.0, |sum, (sender, _, weight)| sum + tally.sent[sender].real * weight / totals[sender]);
        own / tally.sent.iter().map(|sent| sent.real).sum::<f64>().max(1.0)
    }

    /// The trace that was read, or else one that is simulated from empty mixes for `time`.
    pub(super) fn observe(&self, time: Range<f64>) -> Result<Observation> {
        if let Some((trace, receivers)) = self.scenario.recorded() {
            let mut observation =
                self.prepare(trace, &(0..trace.senders.len() as u32).collect::<Vec<_>>(), receivers);
            let first = trace.sent.first().copied().unwrap_or_default();
            observation.outputs.iter_mut().for_each(|time| *time -= first);
            return Ok(observation);
        }
        let Stretch { trace, truth, senders, receivers, mut latencies } =
            self.scenario.stretches(self.seed)?.stretch(time)?;
        let mut observation = self.prepare(&trace, &senders, &receivers);
        observation
            .inputs
            .iter_mut()
            .zip(&truth.messages)
            .for_each(|(input, packet)| input.1 = Some(packet.purpose));
        // What a batch mix still holds at the end would have left later.
        latencies.retain(|latency| latency.is_finite());
        observation.latencies = latencies.iter().copied().step_by(latencies.len() / LATENCIES + 1).collect();
        observation.has_times = true;
        Ok(observation)
    }

    fn prepare(&self, trace: &Trace, senders: &[u32], receivers: &[u32]) -> Observation {
        let mut channel = Channel::new(trace, senders, receivers, self.users());
        let clients = self.scenario.population().rates.clients.filter(|_| trace.has_times);
        if let Some(pace) =
            clients.and_then(|clients| Pace::new(clients, &self.stated_shares(), self.packets))
        {
            channel.follow_slots(trace, &pace);
        }
        Observation {
            channel,
            inputs: trace.inputs().map(|(link, _)| (trace.sent[link as usize], None)).collect(),
            outputs: trace.outputs().map(|(link, _)| trace.sent[link as usize]).collect(),
            has_times: trace.has_times,
            latencies: Vec::new(),
        }
    }
}

impl Observation {
    pub(super) fn outputs_during(&self, time: &Range<f64>) -> Range<usize> {
        let before = |time: f64| self.outputs.partition_point(|&sent| sent < time);
        before(time.start)..before(time.end)
    }

    /// A packet whose purpose is not known counts as its sender's `stated` shares.
    pub(super) fn tally(&self, time: &Range<f64>, stated: &[Shares]) -> Tally {
        let mut sent = vec![Shares::default(); stated.len()];
        for (input, &(when, purpose)) in self.channel.inputs.iter().zip(&self.inputs) {
            let sent = &mut sent[input.user as usize];
            match purpose {
                None => sent.add(1.0, stated[input.user as usize]),
                _ if !time.contains(&when) => {}
                Some(Purpose::Real) => sent.real += 1.0,
                Some(Purpose::Loop) => sent.loops += 1.0,
                Some(Purpose::Drop | Purpose::Reply) => sent.drops += 1.0,
            }
        }
        let end = if time.end.is_finite() { Some(time.end) } else { self.outputs.last().copied() };
        let outputs = self.outputs_during(time).len() as u64;
        Tally {
            sent,
            outputs,
            end: end.filter(|_| self.has_times),
            latencies: self.latencies.clone(),
            is_approximate: self.channel.is_approximate,
        }
    }
}
