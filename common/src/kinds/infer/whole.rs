//! A point of a sweep in one task: a worker simulates it, analyses it and spells its rows, so that the
//! coordinator has only to join them.
//!
//! Whatever stops that task, be it heavy work, long tables or an error, it declines with an empty answer.
//! The point then goes the way of a single run, which spreads the work or explains the error.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::findings::Findings;
use super::parcel::{pack, unpack};
use super::plan::Infer;
use super::{Planned, plan_portions};
use crate::analysis::{self, Analysis};
use crate::disclosure::learner::NameReceivers;
use crate::experiment::{Experiment, Method, Targets};
use crate::finding::Finding;
use crate::inference::engines;
use crate::simulate::Scenario;
use crate::table::{Spelled, Tables};
use crate::task::{Archive, Blob, Task, Work, decode};
use crate::{Error, Result};

/// The largest point that is tried.
const MOST_LINKS: u64 = 2_000_000;
/// The most targets times the packets under way: by the forward rule, and where senders' choices matter.
const MOST_WORK: [f64; 2] = [1e8, 2e7];
/// The most seconds that its long tasks may expect to take, and what learning profiles takes for each packet of a log.
const MOST_SECONDS: f64 = 7.0;
const LEARNING: f64 = 4e-5;
const MOST_FILE_BYTES: u64 = 256 << 20;
const MOST_INLINE_BYTES: usize = 8 << 10;
const MOST_TABLE_BYTES: usize = 64 << 20;

/// The task.
#[derive(Serialize, Deserialize)]
pub(crate) struct Point {
    /// Empty if it is so long that it is the one input instead.
    parcel: Vec<u8>,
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
    fn read(answer: &[u8], with_figures: bool) -> Result<Findings> {
        let Self { brief, full, length } = Spelled::value(answer)?;
        let json = match with_figures {
            true => lz4_flex::block::decompress(&full, length.min(MOST_TABLE_BYTES)).unwrap_or_default(),
            false => brief.into_bytes(),
        };
        serde_json::from_slice(&json)
            .map_err(|_| Error::Malformed("the results of a point do not parse".into()))
    }
}

/// Plans `experiment`, to be tried in one task if that has a chance.
pub(crate) fn plan_whole(experiment: &Experiment, wants_tables: bool) -> Result<Planned> {
    // The chains' own tasks do nearly all their work.
    let samples = [Method::Sampler, Method::Paper].contains(&experiment.sampler.method);
    let Some(parcel) = (!samples).then(|| pack(experiment, MOST_FILE_BYTES)).flatten() else {
        return plan_portions(experiment, wants_tables, false);
    };
    let task = match parcel.len() <= MOST_INLINE_BYTES {
        true => Task::new(&Point { parcel, wants_tables }, Vec::new()),
        false => Task::new(&Point { parcel: Vec::new(), wants_tables }, vec![Blob::new(parcel)]),
    };
    let experiment = Box::new(experiment.clone());
    Ok(Box::new(Whole::Trying { experiment, wants_tables, task: Some(task?), archive: None }))
}

fn is_small(experiment: &Experiment, scenario: &Scenario) -> bool {
    let size = scenario.size();
    let targets = match experiment.focus.targets {
        Some(Targets::Count(count)) => size.messages.min(count.into()),
        _ => size.messages,
    };
    let work = targets as f64 * size.in_flight;
    size.links <= MOST_LINKS && work <= MOST_WORK[usize::from(scenario.knowledge_matters())]
}

impl Work for Point {
    const TAG: u8 = u8::MAX;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        Ok(self.attempt(inputs).unwrap_or_default())
    }
}

impl Point {
    fn attempt(self, inputs: &[Blob]) -> Option<Vec<u8>> {
        let parcel = inputs.first().cloned().unwrap_or_else(|| Blob::new(self.parcel));
        let (experiment, scenario) = unpack(&parcel).ok()?;
        let learning = scenario.log().map_or(0.0, |_| LEARNING * scenario.messages() as f64);
        let mut analysis =
            is_small(&experiment, &scenario).then(|| Infer::new(&experiment, scenario).ok())??;
        complete_soon(&mut analysis, learning).ok()?;
        let mut spelled = Spelled::new(if self.wants_tables { MOST_TABLE_BYTES } else { 0 });
        let mut found = Box::new(analysis).finish(&mut spelled).ok()??;
        let findings = serde_json::to_string(&found).ok()?;
        // JSON has no infinity.
        let gist = |found: &Findings| (found.status(), found.measures(), found.caveats(), found.to_string());
        serde_json::from_str(&findings).ok().filter(|read| gist(read) == gist(&found))?;
        found.shed_figures();
        let (brief, full) =
            (serde_json::to_string(&found).ok()?, lz4_flex::block::compress(findings.as_bytes()));
        spelled.answer(&Found { brief, full, length: findings.len() }).ok()
    }
}

/// Does all tasks of `analysis` on this thread, unless they are expected to take too long after so many `seconds`.
fn complete_soon(analysis: &mut Infer, mut seconds: f64) -> Result<()> {
    let learns = |task: &Task| task.work.first() == Some(&NameReceivers::TAG);
    analysis::drive(analysis, |wave, analysis| {
        for task in wave.iter().filter(|task| !learns(task)) {
            seconds += decode::<(u8, engines::Work)>(&task.work)?.1.seconds;
        }
        if seconds > MOST_SECONDS {
            return Err(Error::GaveUp("this is too much for one task".to_owned()));
        }
        wave.iter().enumerate().try_for_each(|(index, task)| {
            let answer =
                if learns(task) { task.compute::<NameReceivers>() } else { task.compute::<engines::Work>() };
            analysis.absorb(index, &answer?)
        })
    })
}

enum Whole {
    /// With its task, until a wave has taken that.
    Trying {
        experiment: Box<Experiment>,
        wants_tables: bool,
        task: Option<Task>,
        archive: Option<Arc<dyn Archive>>,
    },
    Answered {
        findings: Box<Findings>,
        answer: Vec<u8>,
    },
    Declined(Planned),
}

impl Analysis for Whole {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        match self {
            Self::Trying { task, .. } => Ok(task.take().into_iter().collect()),
            Self::Answered { .. } => Ok(Vec::new()),
            Self::Declined(analysis) => analysis.next_wave(),
        }
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        *self = match self {
            Self::Declined(analysis) => return analysis.absorb(index, answer),
            Self::Trying { experiment, wants_tables, archive, .. } if answer.is_empty() => {
                let mut analysis = plan_portions(experiment, *wants_tables, false)?;
                archive.take().into_iter().for_each(|archive| analysis.use_archive(archive));
                Self::Declined(analysis)
            }
            _ => Self::Answered { findings: Box::new(Found::read(answer, false)?), answer: answer.to_vec() },
        };
        Ok(())
    }

    fn use_archive(&mut self, given: Arc<dyn Archive>) {
        if let Self::Trying { archive, .. } = self {
            *archive = Some(given);
        }
    }

    fn finish(self: Box<Self>, out: &mut dyn Tables) -> Result<Option<Findings>> {
        match *self {
            Self::Trying { .. } => Ok(None),
            Self::Declined(analysis) => analysis.finish(out),
            Self::Answered { findings, answer } => {
                Spelled::copy(&answer, out)?;
                Ok(Some(if out.wants_figures() { Found::read(&answer, true)? } else { *findings }))
            }
        }
    }
}
