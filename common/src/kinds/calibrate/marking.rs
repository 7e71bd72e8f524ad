//! Marking one posterior against the truth.
//!
//! A noisy estimate that chose its own bin would be pulled toward the middle. So one half of the
//! chains chooses every bin and weight, and the other half gives the probability that is tested.

use rand::RngExt;

use super::residuals::Residuals;
use super::scores::{Pair, PairBin, Scores, Trend, bin_of};
use crate::experiment::Sampler;
use crate::inference::{Accuracy, Estimate, Posterior, forward_rule};
use crate::simulate::{Fate, Observation, Purpose, Truth};
use crate::trace::{LinkId, Trace};
use crate::{Error, Result, Seed};

/// The share of the guess that is mixed into a posterior for its log score, which would be infinite
/// if the chains missed one true link.
const HEDGE: f64 = 0.001;

impl Scores {
    /// Adds the record of `posterior` on the simulated `observation`. `seed` picks the paper's pairs.
    pub fn add(&mut self, observation: &Observation, posterior: &Posterior, seed: Seed) -> Result<()> {
        let Observation { trace, truth: Some(truth), summary, .. } = observation else {
            return Err(Error::setting("traffic.trace", "a calibration needs the truth of a simulation"));
        };
        if truth.messages.is_empty() || truth.origins.is_empty() {
            self.abandon(summary.draws);
            return Ok(());
        }
        let mut sheet = Sheet { scores: Self::new(self.bins[0].len() as u32), trends: Default::default() };
        sheet.mark_links(truth, posterior, &guess(trace, seed)?);

        let mut rng = seed.rng();
        let outputs: Vec<_> = trace.outputs().collect();
        let mut pick = || {
            let message = truth.messages[rng.random_range(0..truth.messages.len())];
            let output = outputs[rng.random_range(0..outputs.len())].0;
            Pair {
                probability: posterior.link(message.input, output).value,
                linked: message.output() == Some(output),
            }
        };
        let link = pick();
        let all_real = trace.relations.replies.is_empty()
            && observation.model.profiles.iter().all(|profile| profile.real.is_none());
        let contact = if all_real
            && trace.senders.len() == truth.messages.len()
            && trace.receivers.len() == outputs.len()
        {
            // Every user has one real message, so contacts are links.
            sheet.scores.bins[1] = sheet.scores.bins[0].clone();
            sheet.trends[Trend::ContactConfidence as usize] = sheet.trends[Trend::LinkConfidence as usize];
            pick()
        } else {
            let mut user = |all: &[String]| rng.random_range(0..all.len() as u32);
            sheet.mark_contacts(trace, truth, posterior, (user(&trace.senders), user(&trace.receivers)))
        };

        let Sheet { mut scores, trends } = sheet;
        for bin in scores.bins.iter_mut().flatten() {
            bin.residuals = Residuals::of(bin.hits as f64 - bin.expected);
        }
        let (gain, messages) = (scores.surprise[1] - scores.surprise[0], truth.messages.len() as f64);
        self.merge(&Self {
            pairs: vec![Some([link, contact])],
            trends: trends.map(Residuals::of),
            gain_moments: [gain * gain, gain * messages, messages * messages],
            messages: truth.messages.len() as u64,
            draws: summary.draws,
            // More work would not mend an approximation, so it is judged as it is.
            unconverged: u64::from(posterior.convergence.as_ref().is_some_and(|chains| !chains.converged)),
            approximate: u64::from(posterior.accuracy == Accuracy::Approximate),
            ..scores
        });
        Ok(())
    }
}

/// The posterior of an adversary who knows nothing of routes or senders.
fn guess(trace: &Trace, seed: Seed) -> Result<Posterior> {
    // With a sender for each message, no contact needs sampling.
    let mut trace = trace.clone();
    trace.relations = Default::default();
    trace.senders = vec![String::new(); trace.inputs().count()];
    (0..)
        .zip(trace.links.iter_mut().filter_map(|link| link.from.user_mut()))
        .for_each(|(new, sender)| *sender = new);
    forward_rule(&trace, &Sampler::default(), seed)
}

/// The probabilities that an input of `class`, which has this `row`, is still inside and that it is lost.
fn undelivered(posterior: &Posterior, class: u32, row: &[(u32, Estimate)]) -> [Estimate; 2] {
    let lost = posterior.lost(class);
    [[posterior.delivered(row), lost].into_iter().sum::<Estimate>().complement(), lost]
}

/// The marks of one observation.
struct Sheet {
    scores: Scores,
    trends: [f64; Trend::ALL.len()],
}

/// Some pairs with one probability, and how many of them are true.
struct Group {
    estimate: Estimate,
    pairs: u64,
    hits: u64,
}

impl Group {
    fn chosen(&self) -> f64 {
        self.estimate.halves()[0].max(0.0)
    }

    fn residual(&self) -> f64 {
        self.hits as f64 - self.pairs as f64 * self.estimate.halves()[1]
    }
}

impl Sheet {
    /// Bins the `pairs` pairs of one sender or class of inputs. Those in no group have probability 0.
    fn mark_row(&mut self, target: usize, trend: Trend, groups: &[Group], pairs: u64) {
        let bins = &mut self.scores.bins[target];
        let likeliest = groups.iter().map(Group::chosen).fold(f64::MIN_POSITIVE, f64::max);
        for group in groups {
            let bin = bin_of(group.chosen(), bins.len());
            let PairBin { count, hits, expected, .. } = &mut bins[bin];
            *count += group.pairs;
            *hits += group.hits;
            *expected += group.pairs as f64 * group.estimate.halves()[1];
            self.trends[trend as usize] += (group.chosen() / likeliest).sqrt() * group.residual();
        }
        bins[0].count += pairs - groups.iter().map(|group| group.pairs).sum::<u64>();
    }

    fn mark_links(&mut self, truth: &Truth, posterior: &Posterior, guess: &Posterior) {
        let (inputs, outputs) = (posterior.inputs(), posterior.outputs());
        let delivered = truth.origins.len() as u64;
        let message = |input: &LinkId| truth.messages[truth.messages.partition_point(|m| m.input < *input)];
        for class in 0..inputs.len() {
            let members = inputs.members(class);
            let size = members.len() as u64;
            let mut row = posterior.row(class);
            let mut reached: Vec<u32> = members
                .iter()
                .filter_map(|input| message(input).output())
                .map(|output| outputs.of(output))
                .collect();
            let [inside, lost] = undelivered(posterior, class, &row);
            let [inside, lost] = [(inside, Fate::Inside), (lost, Fate::Lost)].map(|(estimate, fate)| {
                let hits = members.iter().filter(|input| message(input).fate == fate).count() as u64;
                Group { estimate, pairs: size, hits }
            });
            let hits = align(&mut row, &mut reached);
            let group = |(&(output, estimate), hits)| Group {
                estimate,
                pairs: size * outputs.members(output).len() as u64,
                hits,
            };
            let groups: Vec<_> = row.iter().zip(hits).map(group).collect();
            self.mark_row(0, Trend::LinkConfidence, &groups, size * delivered);
            self.trends[Trend::Delivery as usize] += (inside.chosen() - 0.5) * 2.0 * inside.residual();
            self.trends[Trend::Loss as usize] += (lost.chosen() - 0.5) * 2.0 * lost.residual();

            // The guess knows less, so it cannot tell apart the members of any class of the posterior.
            let guessed_class = guess.inputs().of(members[0]);
            let guessed = guess.row(guessed_class);
            let guess_at = |&(output, _): &(u32, Estimate)| {
                let place = guessed
                    .binary_search_by_key(&guess.outputs().of(outputs.members(output)[0]), |cell| cell.0);
                place.map_or(0.0, |place| guessed[place].1.value)
            };
            let fates = groups.iter().zip(row.iter().map(guess_at));
            let guessed_fates = undelivered(guess, guessed_class, &guessed).map(|estimate| estimate.value);
            for (group, guessed) in fates.chain([&inside, &lost].into_iter().zip(guessed_fates)) {
                let (chosen, guessed) = (group.chosen().max(1e-300), guessed.max(1e-300));
                let departure = (chosen - guessed) / (chosen + guessed) * 3.0;
                self.trends[Trend::Guess as usize] += departure.clamp(-1.0, 1.0) * group.residual();
                if group.hits > 0 {
                    let hedged = (1.0 - HEDGE) * group.estimate.value + HEDGE * guessed;
                    self.scores.surprise[0] -= group.hits as f64 * libm::log2(hedged);
                    self.scores.surprise[1] -= group.hits as f64 * libm::log2(guessed);
                }
            }
        }
    }

    /// Also gives the record of the one sender and receiver that were `picked`.
    fn mark_contacts(
        &mut self,
        trace: &Trace,
        truth: &Truth,
        posterior: &Posterior,
        picked: (u32, u32),
    ) -> Pair {
        let mut written = vec![Vec::new(); trace.senders.len()];
        for ((_, sender), message) in trace.inputs().zip(&truth.messages) {
            let output = message.output().filter(|_| message.purpose == Purpose::Real);
            written[sender as usize].extend(output.and_then(|output| trace.links[output as usize].to.user()));
        }
        let mut pair = Pair { probability: 0.0, linked: written[picked.0 as usize].contains(&picked.1) };
        for (sender, written) in (0..).zip(&mut written) {
            let contacts = posterior.contacts(sender).into_iter();
            let mut row: Vec<_> = contacts.map(|contact| (contact.receiver, contact.probability)).collect();
            if let Some(cell) = row.iter().find(|cell| (sender, cell.0) == picked) {
                pair.probability = cell.1.value;
            }
            let hits = align(&mut row, written);
            let group = |(&(_, estimate), hits): (_, u64)| Group { estimate, pairs: 1, hits: hits.min(1) };
            let groups: Vec<_> = row.iter().zip(hits).map(group).collect();
            self.mark_row(1, Trend::ContactConfidence, &groups, trace.receivers.len() as u64);
        }
        pair
    }
}

/// How often each key of `row` is among `events`. An event that the row lacks is added to it, with
/// probability 0.
fn align(row: &mut Vec<(u32, Estimate)>, events: &mut [u32]) -> Vec<u64> {
    let (mut hits, listed) = (vec![0; row.len()], row.len());
    events.sort_unstable();
    for same in events.chunk_by(|a, b| a == b) {
        match row[..listed].binary_search_by_key(&same[0], |cell| cell.0) {
            Ok(place) => hits[place] = same.len() as u64,
            Err(_) => {
                row.push((same[0], Estimate::exact(0.0)));
                hits.push(same.len() as u64);
            }
        }
    }
    hits
}
