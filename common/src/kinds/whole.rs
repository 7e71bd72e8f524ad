//! A small point in one task: a worker simulates it, analyses it and spells its rows, so that the
//! coordinator has only to join them.
//!
//! Whatever stops that task, be it heavy work, long tables or an error, it declines with an empty answer.
//! The point then goes the usual way, which gives the same results or explains the error.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::analysis::{self, Analysis};
use crate::experiment::{Experiment, Kind, Method, Targets};
use crate::finding::Finding;
use crate::simulate::Scenario;
use crate::table::{Spelled, Tables};
use crate::task::Task;
use crate::{Error, Result};

/// The largest point that is tried, which takes a few seconds. These limits affect only speed and memory.
const MOST_LINKS: u64 = 2_000_000;
/// The most targets times the packets under way: by the forward rule, and by any method that does not sample.
const MOST_WORK: [f64; 2] = [1e8, 5e6];
/// How much longer free routes take than layers, where the adversary tells them apart.
const FREE_ROUTES: f64 = 20.0;
const MOST_EXPERIMENT_BYTES: usize = 64 << 10;
const MOST_TABLE_BYTES: usize = 64 << 20;

/// What the registry does with a point and its tasks.
pub(super) trait Registry: 'static {
    type Findings: std::ops::DerefMut<Target = dyn Finding> + Serialize + DeserializeOwned + Send;

    fn plan(experiment: &Experiment) -> Result<Box<dyn Analysis<Findings = Self::Findings>>>;

    /// The answer to `task`, unless it could take long on a point that `is_tiny` or not.
    fn compute_light(task: &Task, is_tiny: bool) -> Option<Vec<u8>>;

    fn task(request: Request) -> Result<Task>;
}

/// A point to do whole.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// As JSON, since its keys take several forms.
    experiment: String,
    wants_tables: bool,
}

/// A point's findings as JSON.
#[derive(Serialize, Deserialize)]
struct Found {
    /// Without figures, which most points of a large sweep do not need.
    brief: String,
    /// With them, compressed from this length.
    full: Vec<u8>,
    length: usize,
}

impl Found {
    fn read<F: DeserializeOwned>(answer: &[u8], with_figures: bool) -> Result<F> {
        let Self { brief, full, length } = Spelled::value(answer)?;
        let json = match with_figures {
            true => lz4_flex::block::decompress(&full, length.min(MOST_TABLE_BYTES)).unwrap_or_default(),
            false => brief.into_bytes(),
        };
        serde_json::from_slice(&json)
            .map_err(|_| Error::Malformed("the results of a point do not parse".into()))
    }
}

/// Plans `experiment`, to be tried in one task if it is small and needs no file.
pub(super) fn plan<R: Registry>(
    experiment: &Experiment,
    wants_tables: bool,
) -> Result<Box<dyn Analysis<Findings = R::Findings>>> {
    match portable(experiment) {
        Some(json) => {
            let stage = Stage::Unasked(R::task(Request { experiment: json, wants_tables })?);
            Ok(Box::new(Whole::<R> { experiment: experiment.clone(), stage }))
        }
        None => R::plan(experiment),
    }
}

/// The experiment as JSON, if a worker can do it alone and has a chance to do so quickly.
fn portable(experiment: &Experiment) -> Option<String> {
    let may_be_light = match experiment.kind {
        Kind::Infer => ![Method::Sampler, Method::Paper].contains(&experiment.sampler.method),
        // Their tasks already do nearly all the work.
        Kind::Calibrate | Kind::Disclose => false,
    };
    if !may_be_light || experiment.search.is_some() || !experiment.clone().files_mut().is_empty() {
        return None;
    }
    let json = serde_json::to_string(experiment).ok().filter(|json| json.len() <= MOST_EXPERIMENT_BYTES)?;
    serde_json::from_str(&json).is_ok_and(|read: Experiment| read == *experiment).then_some(json)
}

impl Request {
    pub(super) fn answer<R: Registry>(self) -> Vec<u8> {
        self.attempt::<R>().unwrap_or_default()
    }

    fn attempt<R: Registry>(self) -> Option<Vec<u8>> {
        // Checked again, so that no task can make a worker read a file.
        let experiment =
            serde_json::from_str(&self.experiment).ok().filter(|read| portable(read).is_some())?;
        let size = Scenario::load(&experiment).ok().map(|scenario| scenario.size())?;
        let targets = match experiment.focus.targets {
            Some(Targets::Count(count)) => size.messages.min(count.into()),
            _ => size.messages,
        };
        if size.links > MOST_LINKS || targets as f64 * size.in_flight > MOST_WORK[0] {
            return None;
        }
        let cost = if experiment.network.layers.is_some() { 1.0 } else { FREE_ROUTES };
        let is_tiny = cost * size.links as f64 / 4.0 * size.in_flight.max(100.0) <= MOST_WORK[1];
        let mut analysis = R::plan(&experiment).ok()?;
        analysis::complete(analysis.as_mut(), |task| R::compute_light(task, is_tiny).ok_or_else(declined))
            .ok()?;
        let mut spelled = Spelled::new(if self.wants_tables { MOST_TABLE_BYTES } else { 0 });
        let mut found = analysis.finish(&mut spelled).ok()??;
        let findings = serde_json::to_string(&found).ok()?;
        // JSON has no infinity.
        let gist =
            |found: &R::Findings| (found.status(), found.measures(), found.caveats(), found.to_string());
        serde_json::from_str(&findings).ok().filter(|read| gist(read) == gist(&found))?;
        found.shed_figures();
        let (brief, full) =
            (serde_json::to_string(&found).ok()?, lz4_flex::block::compress(findings.as_bytes()));
        spelled.answer(&Found { brief, full, length: findings.len() }).ok()
    }
}

fn declined() -> Error {
    Error::GaveUp("this is too much for one task".to_owned())
}

struct Whole<R: Registry> {
    experiment: Experiment,
    stage: Stage<R::Findings>,
}

enum Stage<F> {
    Unasked(Task),
    Asked,
    Answered { findings: F, answer: Vec<u8> },
    Declined(Box<dyn Analysis<Findings = F>>),
}

impl<R: Registry> Analysis for Whole<R> {
    type Findings = R::Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        match &mut self.stage {
            Stage::Unasked(task) => {
                let wave = vec![task.clone()];
                self.stage = Stage::Asked;
                Ok(wave)
            }
            Stage::Asked | Stage::Answered { .. } => Ok(Vec::new()),
            Stage::Declined(analysis) => analysis.next_wave(),
        }
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        match &mut self.stage {
            Stage::Declined(analysis) => return analysis.absorb(index, answer),
            _ if answer.is_empty() => self.stage = Stage::Declined(R::plan(&self.experiment)?),
            _ => {
                self.stage =
                    Stage::Answered { findings: Found::read(answer, false)?, answer: answer.to_vec() };
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut dyn Tables) -> Result<Option<R::Findings>> {
        match self.stage {
            Stage::Unasked(_) | Stage::Asked => Ok(None),
            Stage::Declined(analysis) => analysis.finish(out),
            Stage::Answered { findings, answer } => {
                Spelled::copy(&answer, out)?;
                Ok(Some(if out.wants_figures() { Found::read(&answer, true)? } else { findings }))
            }
        }
    }
}
