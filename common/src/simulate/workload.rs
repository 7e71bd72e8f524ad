//! Who writes when, and to whom.

use std::ops::Range;
use std::path::Path;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::Purpose;
use super::blocks::Streams;
use super::draws::Urn;
use crate::experiment::Traffic;
use crate::input::Log;
use crate::network::{FOLDS, LearnedProfiles, Population, Senders};
use crate::{Error, Result};

/// One packet as its sender sends it. Until her client has split it, it is a whole message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Packet {
    /// When it is sent.
    pub time: f64,
    /// When its message was written, which is earlier if it had to wait.
    pub written: f64,
    pub sender: u32,
    /// A position in the population.
    pub receiver: u32,
    /// The number of its message, if it is real.
    pub message: u32,
    pub purpose: Purpose,
    /// Its fold, where profiles are learned from a log.
    pub fold: u8,
}

impl Packet {
    pub(super) fn new(time: f64, sender: u32, receiver: u32, purpose: Purpose) -> Self {
        Self { time, written: time, sender, receiver, message: 0, purpose, fold: 0 }
    }
}

/// Where messages come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Workload {
    /// A log, from time 0. With `redraw` it gives only senders and times, because a calibration
    /// needs receivers who really follow the model.
    Log { messages: Vec<Packet>, redraw: bool },
    /// Independent Poisson senders with `rate` messages a second in all, and perhaps `count` of them.
    /// Both include `traffic.cover`.
    Poisson { rate: f64, count: Option<u64> },
}

impl Workload {
    pub(super) fn poisson(traffic: &Traffic, population: &Population) -> Self {
        let inflation = 1.0 + population.rates.overhead();
        // The total is fixed and each message's purpose drawn: a known number of real ones would be
        // knowledge that the model lacks.
        let count = traffic.messages.map(|real| (real as f64 * inflation).round() as u64);
        Self::Poisson { rate: traffic.rate.unwrap_or(1.0) * inflation, count }
    }

    /// The messages of `log`, whose `receivers` have these positions in the population. Its senders
    /// get their rates from it.
    pub(super) fn replay(
        file: &Path,
        log: &Log,
        receivers: &[u32],
        redraw: bool,
        population: &mut Population,
    ) -> Result<Self> {
        let start = log.messages.first().map_or(0.0, |message| message.time);
        let mut counts = vec![0.0; log.senders.len()];
        let mut messages = Vec::with_capacity(log.messages.len());
        for message in &log.messages {
            let (sender, receiver) = (message.sender, receivers[message.receiver as usize]);
            let profile = population.profiles.get(&sender).filter(|_| !redraw);
            if profile
                .is_some_and(|profile| profile.binary_search_by_key(&receiver, |entry| entry.0).is_err())
            {
                let (sender, receiver) =
                    (&log.senders[sender as usize], &log.receivers[message.receiver as usize]);
                let problem = format!(
                    "{sender} writes to {receiver}, whom her profile leaves out. Add {receiver} to it"
                );
                return Err(Error::file(file, None, problem));
            }
            counts[sender as usize] += 1.0;
            messages.push(Packet::new(message.time - start, sender, receiver, Purpose::Real));
        }
        // The rates were made for one message a second.
        let span = messages.last().map_or(0.0, |last| last.time);
        population.rates.mean *= messages.len() as f64 / if span > 0.0 { span } else { 1.0 };
        population.rates.set_activity(counts);
        Ok(Self::Log { messages, redraw })
    }

    /// Deals the messages of a log into folds, and learns profiles from them.
    pub(super) fn learn(&mut self, population: &mut Population, rng: &mut ChaCha8Rng) {
        let (Self::Log { messages, .. }, Some(senders), Some(receivers)) =
            (self, &population.senders, &population.receivers)
        else {
            return;
        };
        messages.iter_mut().for_each(|message| message.fold = rng.random_range(0..FOLDS));
        let folded =
            messages.iter().map(|message| (message.sender, message.receiver, message.fold)).collect();
        population.learned =
            LearnedProfiles::new(folded, senders.len(), receivers.len(), population.rates.has_drops());
    }

    /// About how long messages are written, unless a duration sets that.
    pub(super) fn span(&self) -> Option<f64> {
        match *self {
            Self::Log { ref messages, .. } => messages.last().map(|last| last.time),
            Self::Poisson { rate, count } => count.map(|count| count as f64 / rate),
        }
    }

    /// The messages of a stretch of `time`, in order, from senders by their positions in the
    /// population. Those from `counted` on go toward a fixed number of messages.
    pub(super) fn write(
        &self,
        population: &Population,
        time: Range<f64>,
        counted: f64,
        streams: &mut Streams,
    ) -> Vec<Packet> {
        let mut messages = match *self {
            Self::Log { ref messages, .. } => replay(population, messages, time, streams.at(0.0)),
            Self::Poisson { rate, count } => {
                poisson(population, rate, time, (counted, count.unwrap_or(u64::MAX)), streams)
            }
        };
        (0..).zip(&mut messages).for_each(|(number, message)| message.message = number);
        messages
    }

    /// Gives each message that lacks them a purpose and a receiver. Its sender is one of `senders`.
    pub(super) fn address(
        &self,
        messages: &mut [Packet],
        population: &Population,
        senders: &Senders,
        streams: &mut Streams,
    ) {
        if let Self::Log { redraw: false, .. } = self {
            return;
        }
        let urns: Vec<_> = senders.profiles.iter().map(|profile| Urn::of(profile)).collect();
        for message in messages {
            let rng = streams.at(message.time);
            let member = senders.members[message.sender as usize];
            let profile = senders.choices[message.sender as usize].profile as usize;
            // Clients add their own cover later.
            let [_, loops, drops] = if population.rates.clients.is_some() {
                [1.0, 0.0, 0.0]
            } else {
                population.rates.shares(member)
            };
            message.purpose = match rng.random::<f64>() {
                point if point < loops => Purpose::Loop,
                point if point < loops + drops => Purpose::Drop,
                _ => Purpose::Real,
            };
            message.receiver = match (message.purpose, &population.receivers) {
                (Purpose::Loop, _) => member,
                (Purpose::Real, _) if !senders.profiles[profile].is_empty() => {
                    senders.profiles[profile][urns[profile].draw(rng)].0
                }
                (_, Some(all)) => rng.random_range(0..all.len()),
                (_, None) => message.message,
            };
        }
    }
}

fn poisson(
    population: &Population,
    rate: f64,
    span: Range<f64>,
    (counted, mut left): (f64, u64),
    streams: &mut Streams,
) -> Vec<Packet> {
    let rates = &population.rates;
    let urn = Urn::new(rates.activity.iter().map(|activity| activity + rates.overhead()));
    let (mut messages, mut time) = (Vec::new(), span.start);
    while left > 0
        && let Some(next) = streams.next_event(time, rate, span.end)
    {
        time = next;
        let sender = match &population.senders {
            None => messages.len() as u32,
            Some(all) if rates.activity.is_empty() => streams.at(time).random_range(0..all.len()),
            Some(_) => urn.draw(streams.at(time)) as u32,
        };
        messages.push(Packet::new(time, sender, 0, Purpose::Real));
        left -= u64::from(time >= counted);
    }
    messages
}

/// A stretch of `log`, among cover that all its senders send at one rate for as long as it lasts.
fn replay(population: &Population, log: &[Packet], span: Range<f64>, rng: &mut ChaCha8Rng) -> Vec<Packet> {
    let before = |time: f64| log.partition_point(|message| message.time < time);
    let mut messages = log[before(span.start)..before(span.end)].to_vec();
    let (Some(senders), Some(receivers), Some(last)) =
        (&population.senders, &population.receivers, log.last())
    else {
        return messages;
    };
    let rates = &population.rates;
    let length = (span.end.min(last.time) - span.start).max(0.0);
    // Rounding the running total keeps short stretches from losing their share.
    let sent_by = |time: f64| {
        (rates.overhead()
            * log.len() as f64
            * if time > last.time {
                1.0
            } else if time > 0.0 {
                time / last.time
            } else {
                0.0
            })
        .round() as u64
    };
    for _ in sent_by(span.start)..sent_by(span.end) {
        let (time, sender) = (span.start + rng.random::<f64>() * length, rng.random_range(0..senders.len()));
        messages.push(if rng.random_bool(rates.cover.loops / rates.overhead()) {
            Packet::new(time, sender, sender, Purpose::Loop)
        } else {
            Packet::new(time, sender, rng.random_range(0..receivers.len()), Purpose::Drop)
        });
    }
    messages.sort_by(|a, b| a.time.total_cmp(&b.time));
    messages
}
