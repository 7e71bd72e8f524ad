//! One draw of the traffic, from its tasks to its results.

use super::schedule::Schedule;
use super::source::{Source, Tally};
use super::work::{Attacked, Work};
use crate::disclosure::algebra::Sparse;
use crate::disclosure::network::Sums;
use crate::disclosure::scoring::{Detail, Estimates};
use crate::disclosure::theory::{among_the_top, steady_senders};
use crate::experiment::{Attack, Disclosure};
use crate::kinds::disclose::findings::Network;
use crate::kinds::disclose::results::{Census, Checkpoint, Results, detail, percentiles, unfit};
use crate::simulate::Packet;
use crate::task::{Blob, decode};
use crate::{Error, Result};

/// The equal periods of a log by which senders are judged steady.
const PERIODS: f64 = 1000.0;

/// What the attacks have given at one checkpoint.
#[derive(Default)]
struct Attacks {
    at: Option<Checkpoint>,
    estimates: Vec<(Attack, Estimates)>,
}

pub(crate) struct Draw {
    source: Source,
    blob: Blob,
    settings: Disclosure,
    /// What is listed at the last checkpoint.
    detail: Detail,
    schedule: Schedule,
    waves: usize,
    /// All windows so far, or all of a whole observation.
    tally: Tally,
    sums: Option<Sums>,
    checkpoints: Vec<Attacks>,
    attacks_due: usize,
    on_sums: bool,
}

impl Draw {
    /// Whole profiles are asked for only if they will be `listed`.
    pub(crate) fn new(source: Source, settings: &Disclosure, listed: bool) -> Result<Self> {
        let schedule = Schedule::new(&source, settings)?;
        let ([senders, _], [count, receivers]) = (source.names(), source.users());
        let settings = Disclosure { receivers_per_task: u32::MAX, ..settings.clone() };
        Ok(Self {
            blob: Blob::of(&source)?,
            detail: if listed { detail(&settings, &senders, receivers)? } else { Detail::brief() },
            waves: 0,
            tally: Tally::new(count),
            sums: schedule.windows.as_ref().map(|_| source.sums(settings.attacks.contains(&Attack::Em))),
            checkpoints: schedule.checkpoints.iter().map(|_| Attacks::default()).collect(),
            attacks_due: 0,
            on_sums: false,
            source,
            settings,
            schedule,
        })
    }

    /// The tasks of the next wave, each with its checkpoint and its inputs. A whole observation has one
    /// wave. Otherwise each wave attacks the sums so far, and counts the windows up to the next checkpoint.
    pub(crate) fn next_wave(&mut self) -> Result<Vec<(usize, Work, Vec<Blob>)>> {
        let (wave, count) = (self.waves, self.checkpoints.len());
        self.waves += 1;
        let mut inputs = vec![self.blob.clone()];
        let mut tasks = Vec::new();
        let attacked = match (&self.schedule.windows, &self.sums) {
            (Some(windows), Some(sums)) if wave <= count => {
                let for_em = self.settings.attacks.contains(&Attack::Em);
                let works = windows
                    .get(wave)
                    .into_iter()
                    .flatten()
                    .map(|window| Work::Window { window: window.clone(), for_em });
                tasks.extend(works.map(|work| (wave, work, inputs.clone())));
                inputs.push(Blob::of(&(&self.tally, sums))?);
                wave.saturating_sub(1)..wave
            }
            (None, _) if wave == 0 => 0..count,
            _ => 0..0,
        };
        let attacks = attacked.rev().flat_map(|at| self.attacks(at).map(move |work| (at, work)));
        let attacks: Vec<_> = attacks.map(|(at, work)| (at, work, inputs.clone())).collect();
        self.attacks_due += attacks.len();
        Ok(attacks.into_iter().chain(tasks).collect())
    }

    /// One task for `em`, which takes longest, and one for the others, which share their equations.
    fn attacks(&self, checkpoint: usize) -> impl Iterator<Item = Work> {
        let is_last = checkpoint + 1 == self.checkpoints.len();
        let mut attacks = self.settings.attacks.clone();
        if is_last && self.has_truth() && !attacks.contains(&Attack::Background) {
            attacks.push(Attack::Background);
        }
        let groups: (Vec<_>, Vec<_>) = attacks.into_iter().partition(|&attack| attack == Attack::Em);
        [groups.0, groups.1].into_iter().filter(|attacks| !attacks.is_empty()).map(move |attacks| {
            Work::Attack {
                until: self.schedule.checkpoints[checkpoint],
                settings: Box::new(Disclosure { attacks, ..self.settings.of_one_draw() }),
                detail: if is_last { self.detail.clone() } else { Detail::brief() },
            }
        })
    }

    fn has_truth(&self) -> bool {
        self.source.scenario.recorded().is_none()
    }

    pub(crate) fn absorb(&mut self, checkpoint: usize, work: &Work, answer: &[u8]) -> Result<()> {
        let senders = self.tally.sent.len();
        match work {
            Work::Window { .. } => {
                let (tally, more): (Tally, Sums) = decode(answer)?;
                let sums =
                    self.sums.as_mut().filter(|sums| more.is_like(sums) && tally.sent.len() == senders);
                sums.ok_or_else(unfit)?.add(&more);
                self.tally.add(&tally);
            }
            Work::Attack { settings, .. } => {
                let Attacked { tally, senders: seen, self_share, on_sums, estimates } = decode(answer)?;
                if tally.sent.len() != senders
                    || seen > senders
                    || ![0, settings.attacks.len()].contains(&estimates.len())
                {
                    return Err(unfit());
                }
                let at =
                    Checkpoint { rounds: tally.outputs as usize, senders: seen, time: tally.end, self_share };
                let attacks = &mut self.checkpoints[checkpoint];
                attacks.at = Some(at).filter(|_| !estimates.is_empty());
                attacks.estimates.extend(settings.attacks.iter().copied().zip(estimates));
                self.on_sums |= on_sums;
                self.attacks_due -= 1;
                if checkpoint + 1 == self.checkpoints.len() {
                    self.tally = tally;
                }
            }
        }
        Ok(())
    }

    /// Adds the approximations of this draw to `network`.
    pub(crate) fn qualify(&self, network: &mut Network) {
        network.em_on_sums |= self.on_sums;
        network.approximate |= self.tally.is_approximate;
        network.simulated = self.schedule.simulated;
    }

    /// None unless every task has been answered.
    pub(crate) fn results(mut self, listed: bool) -> Result<Option<Results>> {
        let waves = self.schedule.windows.as_ref().map_or(1, |windows| windows.len() + 1);
        if self.waves < waves || self.attacks_due > 0 {
            return Ok(None);
        }
        let mut attacked: Vec<_> = std::mem::take(&mut self.checkpoints)
            .into_iter()
            .rev()
            .map_while(|attacks| Some((attacks.at?, attacks.estimates)))
            .collect();
        attacked.dedup_by_key(|(at, _)| at.rounds);
        if attacked.is_empty() {
            let cure = "no message was delivered; send more, observe for longer, or let the mixes hold fewer";
            return Err(Error::setting("traffic", cure));
        }
        let census = self.census(attacked.iter().map(|(at, _)| *at).collect());
        let (mut results, requests) = Results::ask(&self.settings, census, listed)?;
        for request in &requests {
            let (_, estimates) =
                attacked.iter_mut().find(|(at, _)| at.rounds == request.rounds).ok_or_else(unfit)?;
            let place = estimates.iter().position(|(attack, _)| *attack == request.estimator.attack);
            results.add(request, estimates.swap_remove(place.ok_or_else(unfit)?).1)?;
        }
        Ok(Some(results))
    }

    fn census(&self, checkpoints: Vec<Checkpoint>) -> Census {
        let (source, sent) = (&self.source, &self.tally.sent);
        let [senders, receivers] = source.names();
        let mut messages: Vec<f64> = sent.iter().map(|sent| sent.real / f64::from(source.packets)).collect();
        let steady = if let Some(log) = source.scenario.log() {
            let sent = by_period(log, senders.len());
            messages = sent.column_sums(sent.rows());
            steady_senders(&sent)
        } else {
            // Synthetic senders all stay for ever, and chance should not pick among equals.
            let activity = &source.scenario.population().rates.activity;
            Some(among_the_top(if self.has_truth() { activity } else { &messages }))
                .filter(|top| top.contains(&false))
        };
        Census {
            read: source.read.clone(),
            has_truth: self.has_truth(),
            messages,
            dummies: (sent.iter().map(|sent| sent.loops + sent.drops).sum::<f64>()
                / f64::from(source.packets))
            .round() as u64,
            all_steady: steady.is_none(),
            steady: steady.unwrap_or_else(|| vec![true; senders.len()]),
            checkpoints,
            latency: percentiles(self.tally.latencies.clone()),
            all_receivers: receivers.len(),
            senders,
            receivers,
        }
    }
}

/// The messages of each sender in each period of `log` that has any, as in the rounds of a timed mix.
fn by_period(log: &[Packet], senders: usize) -> Sparse {
    let span = log.last().map_or(0.0, |last| last.time);
    let period = |message: &Packet| (PERIODS * message.time / span) as usize;
    let periods: Vec<_> = log.chunk_by(|a, b| period(a) == period(b)).collect();
    let rows = periods.iter().enumerate();
    let cells = rows
        .flat_map(|(row, messages)| messages.iter().map(move |message| (row, message.sender as usize, 1.0)));
    Sparse::sum(periods.len(), senders, cells)
}
