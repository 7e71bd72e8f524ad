//! A study as the coordinator sees it: points to plan, and results to write.

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use mixtrace_common::experiment::Study;
use mixtrace_common::kinds::{self, AnyAnalysis};
use mixtrace_common::{Error, Result};
use mixtrace_coordinator::{Sweep, fold_journal};
use mixtrace_report::{Results, RunFolder, Summary};

use crate::failure::Failure;
use crate::outcome::announce;

pub(super) struct StudyRun {
    study: Study,
    /// None once they are published or discarded.
    results: Mutex<Option<Results>>,
}

impl StudyRun {
    pub(super) fn open(study: &Study, dir: &Path) -> Result<Self> {
        let results = Results::create(&RunFolder::open(dir, study)?, study)?;
        Ok(Self { study: study.clone(), results: Mutex::new(Some(results)) })
    }

    pub(super) fn commit(&self, partial: bool) -> Result<Summary> {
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

    fn explain(&self, point: usize, error: Error) -> Error {
        self.study.explain(point, error)
    }

    fn plan(&self, point: usize) -> Result<Box<AnyAnalysis>> {
        kinds::plan(&self.study.points[point].experiment)
    }

    fn record(&self, point: usize, analysis: Box<AnyAnalysis>) -> Result<()> {
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        results.as_mut().ok_or_else(closed)?.add(point, analysis)
    }
}

fn closed() -> Error {
    Error::Write(std::io::Error::other("the run has ended"))
}

/// Writes the results of `study` from the journal in `dir`, marked as partial if answers are missing.
pub(crate) fn report(study: &Study, dir: &Path) -> Result<ExitCode, Failure> {
    let study_run = StudyRun::open(study, dir)?;
    let is_complete = fold_journal(dir, &study_run)?;
    // A live run may have finished meanwhile, and its whole results must not give way to a part.
    let summary = match RunFolder::finished(dir)? {
        Some(whole) if !is_complete => whole,
        _ => study_run.commit(!is_complete)?,
    };
    Ok(announce(&summary, dir))
}
