//! Counting messages through one batch mix: a fast path that makes rounds, and no trace of links.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::observation::Traffic;
use crate::disclosure::algebra::Sparse;
use crate::disclosure::rounds::{Rounds, namesakes};
use crate::disclosure::truth::Truth;
use crate::experiment::{Dummies, Experiment, MAX_MESSAGES, Mix, Seconds};
use crate::input::{Log, Message};
use crate::kinds::disclose::results::{Checkpoint, percentiles};
use crate::simulate::exponential;
use crate::{Error, Result, Seed};

/// The most messages whose latencies make the percentiles.
const LATENCY_SAMPLE: usize = 50_000;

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
    checkpoints: u32,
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
                return Err(Error::setting("network.mix", "this mix has no rounds"));
            }
        };
        Ok(Self {
            trigger,
            leave,
            dummies: experiment.disclosure.dummies,
            checkpoints: experiment.disclosure.checkpoints,
        })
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
        let traffic = self.mix(&messages, &batches, senders, receivers, seed)?;
        let Traffic { senders, receivers, .. } = &traffic;

        let mut stretches = Vec::new();
        let mut start = 0;
        for &Checkpoint { rounds: checkpoint, .. } in traffic.checkpoints.iter().rev() {
            let end = batches[checkpoint - 1].end;
            let links = messages[start..end].iter().map(|m| (m.sender as usize, m.receiver as usize, 1.0));
            stretches.push((checkpoint, Sparse::sum(senders.len(), receivers.len(), links)));
            start = end;
        }
        let truth = Truth { stretches, bursts: bursts(&messages, &batches, senders.len()) };
        Ok(Traffic { truth: Some(truth), read: Some(summary), ..traffic })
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
        senders: Vec<String>,
        receivers: Vec<String>,
        seed: Seed,
    ) -> Result<Traffic> {
        let count = batches.len();
        let entries = batches.iter().enumerate();
        let entries =
            entries.flat_map(|(round, batch)| messages[batch.clone()].iter().map(move |m| (round, m)));
        let sent = Sparse::sum(
            count,
            senders.len(),
            entries.clone().map(|(round, m)| (round, m.sender as usize, 1.0)),
        );

        let padded = self.dummies.any().then(|| self.pad(&sent, seed)).transpose()?;
        let namesakes = namesakes(&senders, &receivers);
        let mut rounds = Rounds { sent, padded, received: Sparse::new(0), leave: self.leave, namesakes };

        let mut rng = seed.child("pool", 0).rng();
        let exit = |(round, _): (usize, _)| round.saturating_add(rounds.stay(&mut rng)).min(count) as u32;
        let exits: Vec<u32> = entries.map(exit).collect();
        let exits =
            exits.iter().map(|&round| round as usize).zip(messages).filter(|&(round, _)| round < count);
        rounds.received = Sparse::sum(
            count,
            receivers.len(),
            exits.clone().map(|(round, m)| (round, m.receiver as usize, 1.0)),
        );

        let flush = |round: usize| self.flush_time(messages[0].time, messages[batches[round].end - 1].time);
        let sample = exits.step_by(messages.len() / LATENCY_SAMPLE + 1);
        let latency =
            percentiles(sample.map(|(round, m)| flush(round) - (m.time - messages[0].time)).collect());
        let is_own = |m: &&Message| rounds.namesakes[m.receiver as usize] == Some(m.sender);
        let (mut checkpoints, mut start, mut own) = (Vec::new(), 0, 0);
        for count in rounds.checkpoints(self.checkpoints as usize).into_iter().rev() {
            let end = batches[count - 1].end;
            own += messages[std::mem::replace(&mut start, end)..end].iter().filter(is_own).count();
            let (senders, time) = (rounds.senders_seen(count), Some(flush(count - 1)));
            checkpoints
                .insert(0, Checkpoint { rounds: count, senders, time, self_share: own as f64 / end as f64 });
        }
        Ok(Traffic {
            all_receivers: receivers.len(),
            senders,
            receivers,
            rounds,
            truth: None,
            read: None,
            checkpoints,
            latency,
        })
    }

    /// The seconds from the `first` message of all to the flush of a round whose `last` is given.
    fn flush_time(self, first: f64, last: f64) -> f64 {
        match self.trigger {
            Trigger::Threshold(_) => last - first,
            Trigger::Period(period) => (periods(first, last, period) + 1.0) * period,
        }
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
