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
use crate::simulate::{Batch, exponential, periods};
use crate::{Error, Result, Seed};

/// The most messages whose latencies make the percentiles.
const LATENCY_SAMPLE: usize = 50_000;

/// The mix, and the dummies that senders add.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct BatchMix {
    #[serde(with = "crate::network::Compact")]
    pub(super) mix: Mix,
    dummies: Dummies,
    checkpoints: u32,
}

/// How messages passed the mix.
pub(super) struct Flushes {
    /// The messages that enter in each round.
    pub(super) batches: Vec<Range<usize>>,
    /// By message, the round in which it leaves, or [`HELD`].
    exits: Vec<u32>,
    /// By round, the seconds from the first message to its flush.
    times: Vec<f64>,
}

/// The exit of a message that a pool still holds at the end.
const HELD: u32 = u32::MAX;

impl Flushes {
    /// Passes `messages` through `mix`, whose periods count from `origin`. A round has at least one arrival.
    fn new(mix: Mix, messages: &[Message], origin: f64, seed: Seed) -> Self {
        let mut flushes = Self { batches: Vec::new(), exits: vec![HELD; messages.len()], times: Vec::new() };
        let (mut batch, mut rng) = (Batch::new(), seed.child("pool", 0).rng());
        let (mut start, mut due) = (0, None);
        for (index, message) in messages.iter().enumerate() {
            due = batch.admit(mix, origin, message.time, index as u32).or(due);
            let Some(time) = due else { continue };
            if let (Mix::Timed { period }, Some(next)) = (mix, messages.get(index + 1))
                && periods(origin, next.time, period.0) == periods(origin, message.time, period.0)
            {
                continue;
            }
            let round = flushes.batches.len() as u32;
            batch.flush(mix, &mut rng).into_iter().for_each(|left| flushes.exits[left as usize] = round);
            flushes.batches.push(start..index + 1);
            flushes.times.push(time - origin);
            (start, due) = (index + 1, None);
        }
        flushes.exits.truncate(start);
        flushes
    }
}

impl BatchMix {
    /// For an `experiment` that [has rounds](Experiment::has_rounds).
    pub(crate) fn of(Experiment { network, disclosure, .. }: &Experiment) -> Self {
        Self { mix: network.mix, dummies: disclosure.dummies, checkpoints: disclosure.checkpoints }
    }

    /// The messages in a round, if their number ends it.
    pub(crate) fn threshold(self) -> Option<u32> {
        match self.mix {
            Mix::Threshold { threshold } | Mix::Pool { threshold, .. } => Some(threshold),
            _ => None,
        }
    }

    /// The probability that a message held leaves in a round.
    pub(super) fn leave(self) -> f64 {
        if let Mix::Pool { leave, .. } = self.mix { leave } else { 1.0 }
    }

    pub(super) fn mix_log(self, mut log: Log, seed: Seed) -> Result<Traffic> {
        let flushes = self.pass(&mut log.messages, seed)?;
        let batches = &flushes.batches;
        log.renumber();
        let Log { senders, receivers, messages, summary } = log;
        let traffic = self.count(&messages, &flushes, senders, receivers, seed)?;
        let Traffic { senders, receivers, .. } = &traffic;

        let mut stretches = Vec::new();
        let mut start = 0;
        for &Checkpoint { rounds: checkpoint, .. } in traffic.checkpoints.iter().rev() {
            let end = batches[checkpoint - 1].end;
            let links = messages[start..end].iter().map(|m| (m.sender as usize, m.receiver as usize, 1.0));
            stretches.push((checkpoint, Sparse::sum(senders.len(), receivers.len(), links)));
            start = end;
        }
        let truth = Truth { stretches, bursts: bursts(&messages, batches, senders.len()) };
        Ok(Traffic { truth: Some(truth), read: Some(summary), ..traffic })
    }

    /// Passes `messages` through the mix. Those that fill no round are dropped, and so are empty rounds.
    pub(super) fn pass(self, messages: &mut Vec<Message>, seed: Seed) -> Result<Flushes> {
        let (count, first) = (messages.len(), messages.first().map_or(0.0, |first| first.time));
        let flushes = Flushes::new(self.mix, messages, first, seed);
        if self.threshold().is_some() && flushes.batches.is_empty() {
            let problem =
                format!("there are only {count} messages, too few for one round; give a lower threshold");
            return Err(Error::setting("network.mix.threshold", problem));
        }
        if self.threshold().is_none() && flushes.batches.len() < 2 {
            let span = Seconds(messages.last().map_or(0.0, |last| last.time) - first);
            let problem =
                format!("the {count} messages span {span}, which is one round; give a shorter period");
            return Err(Error::setting("network.mix.period", problem));
        }
        messages.truncate(flushes.exits.len());
        Ok(flushes)
    }

    /// Counts what enters and leaves in each round.
    pub(super) fn count(
        self,
        messages: &[Message],
        Flushes { batches, exits, times }: &Flushes,
        senders: Vec<String>,
        receivers: Vec<String>,
        seed: Seed,
    ) -> Result<Traffic> {
        let count = batches.len();
        let entries = batches.iter().enumerate();
        let entries =
            entries.flat_map(|(round, batch)| messages[batch.clone()].iter().map(move |m| (round, m)));
        let sent =
            Sparse::sum(count, senders.len(), entries.map(|(round, m)| (round, m.sender as usize, 1.0)));

        let padded = self.dummies.any().then(|| self.pad(&sent, seed)).transpose()?;
        let namesakes = namesakes(&senders, &receivers);
        let exits =
            exits.iter().zip(messages).filter(|exit| *exit.0 != HELD).map(|(&round, m)| (round as usize, m));
        let received = Sparse::sum(
            count,
            receivers.len(),
            exits.clone().map(|(round, m)| (round, m.receiver as usize, 1.0)),
        );
        let rounds = Rounds { sent, padded, received, leave: self.leave(), namesakes };

        let sample = exits.step_by(messages.len() / LATENCY_SAMPLE + 1);
        let latency =
            percentiles(sample.map(|(round, m)| times[round] - (m.time - messages[0].time)).collect());
        let is_own = |m: &&Message| rounds.namesakes[m.receiver as usize] == Some(m.sender);
        let (mut checkpoints, mut start, mut own) = (Vec::new(), 0, 0);
        for count in rounds.checkpoints(self.checkpoints as usize).into_iter().rev() {
            let end = batches[count - 1].end;
            own += messages[std::mem::replace(&mut start, end)..end].iter().filter(is_own).count();
            let (senders, time) = (rounds.senders_seen(count), Some(times[count - 1]));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulate::Scenario;

    /// The seconds that each message spends in one mix, by the generator with `simulated` and here with `counted`.
    fn stays(simulated: &str, counted: &str) -> [Vec<Option<f64>>; 2] {
        let [simulated, counted] = [simulated, counted].map(|mix| {
            let text = format!(
                "kind = 'disclose'\nnetwork = {{ layers = [1], mix = {{ kind = {mix} }} }}\n\
                 traffic = {{ senders = 20, messages = 20003, rate = 10 }}"
            );
            toml::from_str::<Experiment>(&text).unwrap()
        });
        let scenario = Scenario::load(&simulated).unwrap();
        let stretch = scenario.stretches(Seed::new(1)).unwrap().stretch(0.0..f64::INFINITY).unwrap();
        let (sent, truth) = (|link: u32| stretch.trace.sent[link as usize], &stretch.truth.messages);
        let messages: Vec<_> =
            truth.iter().map(|own| Message { time: sent(own.input), sender: 0, receiver: 0 }).collect();
        let flushes = Flushes::new(counted.network.mix, &messages, 0.0, Seed::new(2));
        let left = |index: usize| flushes.times.get(*flushes.exits.get(index)? as usize);
        [
            truth.iter().map(|own| Some(sent(own.output()?) - sent(own.input))).collect(),
            messages.iter().enumerate().map(|(index, own)| Some(left(index)? - own.time)).collect(),
        ]
    }

    #[test]
    fn each_message_leaves_a_threshold_or_timed_mix_when_the_generator_lets_it() {
        for mix in
            ["'threshold', threshold = 12", "'timed', period = 0.3", "'pool', threshold = 7, leave = 1"]
        {
            let [simulated, counted] = stays(mix, mix);
            assert!(simulated.iter().flatten().count() > 19_990 && simulated == counted, "{mix}");
        }
    }

    #[test]
    fn messages_stay_in_a_pool_as_long_as_in_the_generator() {
        let pool = |leave: f64| format!("'pool', threshold = 10, leave = {leave}");
        // The largest gap between the two distributions, in units in which 1.95 is passed once in a thousand.
        let gap = |counted: f64| {
            let [a, b] = stays(&pool(0.25), &pool(counted));
            let below = |stays: &[Option<f64>], bound| stays.iter().flatten().filter(|&&s| s < bound).count();
            let gaps =
                (1..40).map(|half| f64::from(half) / 2.0).map(|at| below(&a, at).abs_diff(below(&b, at)));
            gaps.max().unwrap() as f64 / (2.0 * a.len() as f64).sqrt()
        };
        assert!(gap(0.25) < 1.95 && gap(0.28) > 1.95, "{} {}", gap(0.25), gap(0.28));
    }
}
