//! Whether inferred probabilities are right: many traces are simulated, and what was predicted of
//! each is compared with what happened.

mod findings;
mod marking;
mod residuals;
mod scores;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::findings::{Bin, Check, FALSE_ALARM_RATE, Findings, LogScore, Reliability};
pub use self::scores::Scores;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Sampler};
use crate::inference::posterior;
use crate::simulate::Scenario;
use crate::table::{Cell, Tables};
use crate::task::{self, Blob, Task, decode, encode};
use crate::{Error, Result, Seed};

/// The most messages in one observation. All their pairs are marked, so the work is quadratic.
const MOST_MESSAGES: u64 = 20_000;

/// The most tasks in one wave.
const WAVE: usize = 20_000;

/// Some observations to simulate, analyse and mark. The one input is the [`Scenario`].
#[derive(Serialize, Deserialize)]
pub(super) struct Work {
    seed: u64,
    observations: Range<u32>,
    bins: u32,
    sampler: Sampler,
}

impl task::Work for Work {
    const TAG: u8 = 2;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let [scenario] = inputs else { return Err(Error::Malformed("a calibration takes one input".into())) };
        let scenario = scenario.prepared(decode::<Scenario>)?;
        let mut scores = Scores::new(self.bins);
        for index in self.observations {
            let seed = Seed::new(self.seed).child("observation", index.into());
            let observation = scenario.observe(seed)?;
            let (trace, model) = (&observation.trace, &observation.model);
            match posterior(trace, model, &self.sampler, seed.child("inference", 0), true) {
                Ok(posterior) => scores.add(&observation, &posterior, seed.child("pairs", 0))?,
                Err(Error::GaveUp(_)) => scores.abandon(observation.summary.draws),
                Err(error) => return Err(error),
            }
        }
        encode(&scores)
    }
}

struct Calibration {
    scenario: Blob,
    seed: u64,
    sampler: Sampler,
    bins: u32,
    /// The observations that no task has yet.
    unplanned: Range<u32>,
    /// The observations in one task.
    batch: u32,
    scores: Scores,
}

pub(super) fn plan(experiment: &Experiment) -> Result<impl Analysis<Findings = Findings> + use<>> {
    let scenario = Scenario::load(experiment)?;
    if scenario.messages() > MOST_MESSAGES {
        let cure = format!(
            "a calibration marks all pairs of messages; give at most {MOST_MESSAGES}, cover included"
        );
        return Err(Error::setting("traffic", cure));
    }
    let mut experiment = experiment.clone();
    experiment.fill_defaults();
    Ok(Calibration {
        // Round numbers of observations fill whole batches, which a longer run then reuses.
        batch: if scenario.messages() <= most_batched(&scenario) { 10 } else { 1 },
        scenario: Blob::of(&scenario)?,
        seed: experiment.seed,
        sampler: experiment.sampler,
        bins: experiment.calibration.bins,
        unplanned: 0..experiment.calibration.observations,
        scores: Scores::new(experiment.calibration.bins),
    })
}

/// The most messages with which ten observations take a few seconds at most. Known contacts cost most.
fn most_batched(scenario: &Scenario) -> u64 {
    match (scenario.knowledge_matters(), scenario.population().profiles_differ()) {
        (true, true) => 30,
        _ => 200,
    }
}

impl Analysis for Calibration {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        while !self.unplanned.is_empty() && tasks.len() < WAVE {
            let observations =
                self.unplanned.start..self.unplanned.end.min(self.unplanned.start + self.batch);
            self.unplanned.start = observations.end;
            let work = Work { seed: self.seed, observations, bins: self.bins, sampler: self.sampler.clone() };
            tasks.push(Task::new(&work, vec![self.scenario.clone()])?);
        }
        Ok(tasks)
    }

    fn alike_tasks(&self) -> Option<u64> {
        Some(self.unplanned.end.div_ceil(self.batch).into())
    }

    fn absorb(&mut self, _index: usize, answer: &[u8]) -> Result<()> {
        let scores: Scores = decode(answer)?;
        if scores.bins.iter().any(|bins| bins.len() != self.bins as usize) {
            return Err(Error::Malformed("an answer has the wrong number of bins".into()));
        }
        self.scores.merge(&scores);
        Ok(())
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        let Some(findings) = self.scores.findings() else { return Ok(None) };
        tables.begin(
            "pairs.csv",
            &["observation", "probability", "linked", "contact_probability", "contact_linked"],
        )?;
        for (observation, pairs) in (1..).zip(&self.scores.pairs) {
            let Some([link, contact]) = pairs else { continue };
            tables.row(&[
                Cell::Count(observation),
                Cell::Number(link.probability),
                Cell::Count(link.linked.into()),
                Cell::Number(contact.probability),
                Cell::Count(contact.linked.into()),
            ])?;
        }
        let Findings { link, contact, .. } = &findings;
        write_bins("bins.csv", [&link.one_pair, &contact.one_pair], tables)?;
        write_bins("all_pairs.csv", [&link.all_pairs, &contact.all_pairs], tables)?;
        Ok(Some(findings))
    }
}

fn write_bins(name: &'static str, targets: [&[Bin]; 2], tables: &mut dyn Tables) -> Result<()> {
    tables.begin(name, &["target", "low", "high", "count", "hits", "sampled", "ci_low", "ci_high"])?;
    for (target, bins) in ["link", "contact"].into_iter().zip(targets) {
        for bin in bins {
            tables.row(&[
                Cell::Text(target),
                Cell::Number(bin.low),
                Cell::Number(bin.high),
                Cell::Count(bin.count),
                Cell::Count(bin.hits),
                bin.sampled.map_or(Cell::Empty, Cell::Number),
                Cell::Number(bin.ci_low),
                Cell::Number(bin.ci_high),
            ])?;
        }
    }
    Ok(())
}
