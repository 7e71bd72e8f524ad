//! Traffic that meets the assumptions of the formulas.

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use serde::{Deserialize, Serialize};

use super::counter::{BatchMix, bursts, exponential};
use super::observation::Traffic;
use crate::disclosure::algebra::Sparse;
use crate::disclosure::truth::Truth;
use crate::experiment::{Experiment, MAX_MESSAGES, OutputModel};
use crate::input::Message;
use crate::numbering::renumber_names;
use crate::{Error, Result, Seed};

const MOST_USERS: u32 = 5_000_000;

/// Independent Poisson senders, each with a fixed profile: the k-th of her contacts has weight 1/k.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Synthetic {
    senders: u32,
    receivers: u32,
    contacts: u32,
    skew: f64,
    output_model: OutputModel,
    rate: f64,
    /// Sending stops at whichever of these two comes first.
    messages: u64,
    duration: f64,
}

fn zipf(count: u32, exponent: f64) -> Result<WeightedIndex<f64>> {
    WeightedIndex::new((1..=count).map(|rank| libm::pow(rank.into(), -exponent)))
        .map_err(|error| Error::setting("traffic", error.to_string()))
}

impl Synthetic {
    pub(crate) fn of(experiment: &Experiment) -> Result<Self> {
        let Experiment { traffic, disclosure, .. } = experiment;
        let senders = traffic.senders.unwrap_or(100);
        let receivers = traffic.receivers.unwrap_or(senders);
        let synthetic = Self {
            senders,
            receivers,
            contacts: traffic.contacts.unwrap_or(receivers.min(10)),
            skew: disclosure.skew.unwrap_or(0.0),
            output_model: disclosure.output_model.unwrap_or(OutputModel::Multinomial),
            rate: traffic.rate.unwrap_or(1.0),
            messages: traffic.messages.unwrap_or(u64::MAX),
            duration: traffic.duration.map_or(f64::MAX, |duration| duration.0),
        };
        synthetic.validate().map(|()| synthetic)
    }

    fn validate(self) -> Result<()> {
        let most = |key: &str, most: u64| {
            Err(Error::setting(format!("traffic.{key}"), format!("give at most {most}")))
        };
        let most_contacts = u64::from(self.receivers).min(MAX_MESSAGES / u64::from(self.senders.max(1)));
        if self.senders > MOST_USERS {
            most("senders", MOST_USERS.into())
        } else if self.receivers > MOST_USERS {
            most("receivers", MOST_USERS.into())
        } else if u64::from(self.contacts) > most_contacts {
            most("contacts", most_contacts)
        } else if (self.messages as f64).min(self.duration * self.rate) <= MAX_MESSAGES as f64 {
            Ok(())
        } else if self.messages == u64::MAX {
            most("duration", (MAX_MESSAGES as f64 / self.rate) as u64)
        } else {
            most("messages", MAX_MESSAGES)
        }
    }

    /// Draws the profiles and the messages, and mixes them.
    pub(crate) fn draw(self, mix: BatchMix, seed: Seed) -> Result<Traffic> {
        self.validate()?;
        let mut rng = seed.child("sending", 0).rng();
        let activity = zipf(self.senders, self.skew)?;
        let mut time = 0.0;
        let next = |_| {
            time += exponential(&mut rng) / self.rate;
            (time <= self.duration).then(|| Message {
                time,
                sender: activity.sample(&mut rng) as u32,
                receiver: 0,
            })
        };
        let mut messages: Vec<Message> = (0..self.messages).map_while(next).collect();
        let batches = mix.batch(&mut messages)?;
        let names = |letter, count| (0..count).map(|index| format!("{letter}{index}")).collect::<Vec<_>>();
        let (mut senders, receivers) = (names('S', self.senders), names('R', self.receivers));
        renumber_names(&mut senders, messages.iter_mut().map(|message| &mut message.sender));

        let mut rng = seed.child("receivers", 0).rng();
        let draw_contacts =
            |_| rand::seq::index::sample(&mut rng, receivers.len(), self.contacts as usize).into_vec();
        let contacts: Vec<Vec<usize>> = senders.iter().map(draw_contacts).collect();
        let rank = zipf(self.contacts, 1.0)?;
        let mut latest = vec![(usize::MAX, 0); senders.len()];
        for (round, batch) in batches.iter().enumerate() {
            for message in &mut messages[batch.clone()] {
                let sender = message.sender as usize;
                if self.output_model == OutputModel::Multinomial || latest[sender].0 != round {
                    latest[sender] = (round, contacts[sender][rank.sample(&mut rng)] as u32);
                }
                message.receiver = latest[sender].1;
            }
        }

        let weights = contacts.iter().enumerate().flat_map(|(sender, contacts)| {
            contacts.iter().zip(1..).map(move |(&receiver, rank)| (sender, receiver, 1.0 / f64::from(rank)))
        });
        let truth = Truth {
            stretches: vec![(0, Sparse::sum(senders.len(), receivers.len(), weights))],
            bursts: bursts(&messages, &batches, senders.len()),
        };
        Ok(Traffic { truth: Some(truth), ..mix.mix(&messages, &batches, senders, receivers, seed)? })
    }
}
