//! A study as the coordinator sees it: points to plan, and results to write.

use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use mixtrace_common::experiment::Study;
use mixtrace_common::kinds::{self, AnyAnalysis};
use mixtrace_common::{Error, Result};
use mixtrace_coordinator::{Sweep, fold_journal};
use mixtrace_report::{Published, Results, RunFolder};

use crate::failure::Failure;
use crate::outcome::announce;

pub(super) struct StudyRun {
    study: Arc<Study>,
    seeds: Option<Seeds>,
    /// None once they are published or discarded.
    results: Mutex<Option<Results>>,
}

/// How a sweep runs through its seeds: it takes the next of `count` after every `stride` points.
#[derive(Clone, Copy)]
struct Seeds {
    stride: usize,
    count: usize,
}

impl Seeds {
    fn of(study: &Study) -> Option<Self> {
        let first = study.points.first()?.experiment.seed;
        let stride = study.points.iter().position(|point| point.experiment.seed != first)?;
        let later = study.points.iter().step_by(stride).skip(1);
        Some(Self { stride, count: 1 + later.take_while(|point| point.experiment.seed != first).count() })
    }
}

impl StudyRun {
    pub(super) fn open(study: &Arc<Study>, folder: &RunFolder) -> Result<Self> {
        let results = Results::create(folder, study)?;
        Ok(Self { study: study.clone(), seeds: Seeds::of(study), results: Mutex::new(Some(results)) })
    }

    pub(super) fn commit(&self, partial: bool) -> Result<Published> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(closed)?.commit(partial)
    }

    /// Removes the unpublished files. If a point is still writing, the next run removes them instead.
    pub(super) fn discard(&self) {
        if let Ok(mut results) = self.results.try_lock() {
            *results = None;
        }
    }
}

impl Sweep for StudyRun {
    fn points(&self) -> usize {
        self.study.points.len()
    }

    fn label(&self, point: usize) -> Option<String> {
        (!self.study.keys.is_empty()).then(|| self.study.describe(point))
    }

    fn group(&self, point: usize) -> usize {
        self.seeds.map_or(point, |Seeds { stride, count }| point - point / stride % count * stride)
    }

    fn explain(&self, point: usize, error: Error) -> Error {
        self.study.explain(point, error)
    }

    fn plan(&self, point: usize) -> Result<Box<AnyAnalysis>> {
        kinds::plan_point(&self.study, point)
    }

    fn record(&self, point: usize, analysis: Box<AnyAnalysis>) -> Result<()> {
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        results.as_mut().ok_or_else(closed)?.add(point, analysis)
    }
}

fn closed() -> Error {
    Error::Write(std::io::Error::other("the run has ended"))
}

/// Writes the results of the run in `folder` from its journal, marked as partial if answers are missing.
pub(crate) fn report(folder: &RunFolder) -> Result<ExitCode, Failure> {
    let study_run = StudyRun::open(&folder.study()?.into(), folder)?;
    let is_complete = fold_journal(folder.path(), &study_run)?;
    Ok(announce(&study_run.commit(!is_complete)?))
}
