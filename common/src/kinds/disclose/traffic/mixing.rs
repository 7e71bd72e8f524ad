//! Sending messages through one mix.

use std::ops::Range;

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::{Traffic, namesakes};
use crate::disclosure::algebra::Sparse;
use crate::disclosure::rounds::Rounds;
use crate::disclosure::truth::Truth;
use crate::experiment::{Dummies, Experiment, MAX_MESSAGES, Mix, Seconds};
use crate::input::{Log, Message};
use crate::{Error, Result, Seed};

/// What ends a round.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Trigger {
    Threshold(u32),
    Period(f64),
}

/// The mix, and the dummies that senders add.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct BatchMix {
    pub(super) trigger: Trigger,
    pub(super) leave: f64,
    dummies: Dummies,
}

/// A draw from the exponential distribution with mean 1.
pub(super) fn exponential(rng: &mut impl Rng) -> f64 {
    -libm::log(1.0 - rng.random::<f64>())
}

/// The whole periods from `start` to `time`. A time that rounding put just before the end of a
/// period, as 0.3 is before 3 × 0.1, counts as at its end.
pub(super) fn periods(start: f64, time: f64, period: f64) -> f64 {
    let rounding = 4.0 * f64::EPSILON * time.abs().max(start.abs());
    ((time - start + rounding) / period).floor()
}

impl BatchMix {
    pub(crate) fn of(experiment: &Experiment) -> Result<Self> {
        let (trigger, leave) = match experiment.network.mix {
            Mix::Threshold { threshold } => (Trigger::Threshold(threshold), 1.0),
            Mix::Pool { threshold, leave } => (Trigger::Threshold(threshold), leave),
            Mix::Timed { period } => (Trigger::Period(period.0), 1.0),
            Mix::Poisson { .. } | Mix::Uniform { .. } => {
                let cure = "a disclosure attack needs rounds; give a threshold, timed or pool mix";
                return Err(Error::setting("network.mix", cure));
            }
        };
        Ok(Self { trigger, leave, dummies: experiment.disclosure.dummies })
    }

    /// The messages in a round, if their number ends it.
    pub(crate) fn threshold(self) -> Option<u32> {
        match self.trigger {
            Trigger::Threshold(threshold) => Some(threshold),
            Trigger::Period(_) => None,
        }
    }

    pub(super) fn mix_log(self, mut log: Log, seed: Seed) -> Result<Traffic> {
        let batches = self.batch(&mut log.messages)?;
        log.renumber();
        let Log { senders, receivers, messages, summary } = log;
        let rounds = self.mix(&messages, &batches, &senders, &receivers, seed)?;

        let mut stretches = Vec::new();
        let mut start = 0;
        for checkpoint in rounds.checkpoints().into_iter().rev() {
            let end = batches[checkpoint - 1].end;
            let links = messages[start..end].iter().map(|m| (m.sender as usize, m.receiver as usize, 1.0));
            stretches.push((checkpoint, Sparse::sum(senders.len(), receivers.len(), links)));
            start = end;
        }
        let truth = Truth { stretches, bursts: bursts(&messages, &batches, senders.len()) };
        Ok(Traffic { senders, receivers, rounds, truth: Some(truth), read: Some(summary) })
    }

    /// The messages of each round. Those that fill no round are dropped, and so are empty rounds.
    pub(super) fn batch(self, messages: &mut Vec<Message>) -> Result<Vec<Range<usize>>> {
        let count = messages.len();
        match self.trigger {
            Trigger::Threshold(threshold) if count < threshold as usize => Err(Error::setting(
                "network.mix.threshold",
                format!("there are only {count} messages, too few for one round; give a lower threshold"),
            )),
            Trigger::Threshold(threshold) => {
                let size = threshold as usize;
                messages.truncate(count - count % size);
                Ok((0..count / size).map(|round| round * size..(round + 1) * size).collect())
            }
            Trigger::Period(period) => {
                let start = messages.first().map_or(0.0, |first| first.time);
                let round = |message: &Message| periods(start, message.time, period);
                let mut end = 0;
                let batch = |batch: &[Message]| {
                    end += batch.len();
                    end - batch.len()..end
                };
                let batches: Vec<_> = messages.chunk_by(|a, b| round(a) == round(b)).map(batch).collect();
                if batches.len() < 2 {
                    let span = Seconds(messages.last().map_or(0.0, |last| last.time) - start);
                    let problem = format!(
                        "the {count} messages span {span}, which is one round; give a shorter period"
                    );
                    return Err(Error::setting("network.mix.period", problem));
                }
                Ok(batches)
            }
        }
    }

    /// Counts what enters and leaves in each of the `batches`.
    pub(super) fn mix(
        self,
        messages: &[Message],
        batches: &[Range<usize>],
        senders: &[String],
        receivers: &[String],
        seed: Seed,
    ) -> Result<Rounds> {
        let count = batches.len();
        let entries = batches.iter().enumerate();
        let entries =
            entries.flat_map(|(round, batch)| messages[batch.clone()].iter().map(move |m| (round, m)));
        let sent = Sparse::sum(
            count,
            senders.len(),
            entries.clone().map(|(round, m)| (round, m.sender as usize, 1.0)),
        );

        let mut rng = seed.child("pool", 0).rng();
        let mut delay =
            || if self.leave < 1.0 { exponential(&mut rng) / -libm::log1p(-self.leave) } else { 0.0 };
        let exits: Vec<u32> =
            entries.map(|(round, _)| (round as u32).saturating_add(delay() as u32)).collect();
        let exits = exits.iter().zip(messages).map(|(&round, m)| (round as usize, m.receiver as usize, 1.0));
        let received = Sparse::sum(count, receivers.len(), exits.filter(|&(round, ..)| round < count));

        let padded = self.dummies.any().then(|| self.pad(&sent, seed)).transpose()?;
        Ok(Rounds { sent, padded, received, leave: self.leave, namesakes: namesakes(senders, receivers) })
    }

    /// Adds each sender's dummies, as a Poisson process over the rounds.
    fn pad(self, sent: &Sparse, seed: Seed) -> Result<Sparse> {
        let rounds = sent.rows() as f64;
        let rate = |real: &f64| self.dummies.per_round + self.dummies.per_message * real / rounds;
        let rates: Vec<f64> = sent.column_sums(sent.rows()).iter().map(rate).collect();
        let expected = rates.iter().sum::<f64>() * rounds;
        if expected > MAX_MESSAGES as f64 {
            let problem =
                format!("this makes {expected:.0} dummies; give rates that make at most {MAX_MESSAGES}");
            return Err(Error::setting("disclosure.dummies", problem));
        }
        let mut rng = seed.child("dummies", 0).rng();
        let mut dummies = Vec::new();
        for (sender, rate) in (0_u32..).zip(rates) {
            let mut time = exponential(&mut rng) / rate;
            while time < rounds {
                dummies.push((time as u32, sender));
                time += exponential(&mut rng) / rate;
            }
        }
        let dummies = dummies.iter().map(|&(round, sender)| (round as usize, sender as usize, 1.0));
        Ok(Sparse::sum(sent.rows(), sent.columns(), sent.cells().chain(dummies)))
    }
}

/// For each sender, the messages and distinct receivers of each round in which she sent several.
pub(super) fn bursts(messages: &[Message], batches: &[Range<usize>], senders: usize) -> Vec<Vec<(u32, u32)>> {
    let mut bursts = vec![Vec::new(); senders];
    let mut links = Vec::new();
    for batch in batches {
        links.clear();
        links.extend(
            messages[batch.clone()].iter().map(|m| u64::from(m.sender) << 32 | u64::from(m.receiver)),
        );
        links.sort_unstable();
        for own in links.chunk_by(|a, b| a >> 32 == b >> 32).filter(|own| own.len() > 1) {
            bursts[(own[0] >> 32) as usize].push((own.len() as u32, own.chunk_by(u64::eq).count() as u32));
        }
    }
    bursts
}
