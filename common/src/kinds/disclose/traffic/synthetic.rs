//! Synthetic traffic from the generator, counted through one mix.

use super::counter::{BatchMix, bursts};
use super::observation::Traffic;
use crate::disclosure::algebra::Sparse;
use crate::disclosure::truth::Truth;
use crate::experiment::{Experiment, MAX_MESSAGES, OutputModel};
use crate::input::Message;
use crate::network::Users;
use crate::numbering::renumber;
use crate::simulate::Scenario;
use crate::{Error, Result, Seed};

const MOST_SENDERS: u32 = 5_000_000;

/// The scenario of `experiment`, unless it is too large to hold at once.
pub(crate) fn scenario(experiment: &Experiment) -> Result<Scenario> {
    let (scenario, traffic) = (Scenario::load(experiment)?, &experiment.traffic);
    let senders = traffic.senders.unwrap_or(1);
    let limits = [
        ("senders", senders.into(), MOST_SENDERS.into()),
        ("contacts", traffic.contacts.unwrap_or(1).into(), MAX_MESSAGES / u64::from(senders)),
        ("messages", traffic.messages.unwrap_or(0), MAX_MESSAGES),
        (
            "duration",
            traffic.duration.map_or(0, |time| time.0 as u64),
            (MAX_MESSAGES as f64 / traffic.rate.unwrap_or(1.0)) as u64,
        ),
    ];
    match limits.into_iter().find(|(_, value, most)| value > most) {
        Some((key, _, most)) => Err(Error::setting(format!("traffic.{key}"), format!("give at most {most}"))),
        None => Ok(scenario),
    }
}

/// Draws the profiles and the messages, and mixes them.
pub(crate) fn draw(
    scenario: &Scenario,
    model: Option<OutputModel>,
    mix: BatchMix,
    seed: Seed,
) -> Result<Traffic> {
    let (generator, population) = (scenario.stretches(seed)?, scenario.population());
    let packets = generator.all_packets().into_iter();
    let mut messages: Vec<Message> =
        packets.map(|p| Message { time: p.time, sender: p.sender, receiver: p.receiver }).collect();
    let flushes = mix.pass(&mut messages, seed)?;
    let batches = &flushes.batches;
    let count = |users: &Option<Users>| users.as_ref().map_or(0, Users::len) as usize;
    let senders =
        renumber(messages.iter_mut().map(|message| &mut message.sender), count(&population.senders));

    // Every attack gives 0 to a receiver who is nobody's contact, and there may be millions of those.
    let profiles = || senders.iter().map(|&sender| generator.profile(sender));
    let mut receivers: Vec<u32> = profiles().flatten().map(|&(receiver, _)| receiver).collect();
    receivers.sort_unstable();
    receivers.dedup();
    let place = |receiver: u32| receivers.partition_point(|&other| other < receiver);
    let mut weights = Sparse::new(receivers.len());
    profiles().for_each(|profile| {
        weights.push_row(profile.iter().map(|&(receiver, share)| (place(receiver), share)))
    });

    let mut latest = vec![(usize::MAX, 0); senders.len()];
    for (round, batch) in batches.iter().enumerate() {
        for message in &mut messages[batch.clone()] {
            let latest = &mut latest[message.sender as usize];
            if model != Some(OutputModel::MaxVariance) || latest.0 != round {
                *latest = (round, place(message.receiver) as u32);
            }
            message.receiver = latest.1;
        }
    }
    let truth = Truth { stretches: vec![(0, weights)], bursts: bursts(&messages, batches, senders.len()) };
    let names = |users: &Option<Users>, chosen: &[u32]| {
        users.iter().flat_map(|all| chosen.iter().map(|&user| all.name(user))).collect()
    };
    let traffic = mix.count(
        &messages,
        &flushes,
        names(&population.senders, &senders),
        names(&population.receivers, &receivers),
        seed,
    )?;
    Ok(Traffic { truth: Some(truth), all_receivers: count(&population.receivers), ..traffic })
}
