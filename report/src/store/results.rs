//! The result files of a run, gathered point by point and published together.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mixtrace_common::draft::Sealed;
use mixtrace_common::experiment::Study;
use mixtrace_common::finding::Status;
use mixtrace_common::kinds::{AnyAnalysis, Findings};
use mixtrace_common::table::{Cell, Tables, push_text};
use mixtrace_common::{Error, Result};
use serde_json::Value;

use super::folder::RunFolder;
use super::publish::Published;
use super::record::draft;
use super::table::{Files, Mark};
use crate::page::MOST_POINTS;
use crate::summary::{Outcome, Summary};

/// Results on their way to a run's folder. Nothing there changes before [`Results::commit`].
pub struct Results {
    folder: RunFolder,
    summary: Summary,
    /// The swept values of each point.
    values: Vec<Vec<Value>>,
    files: Files,
    /// The input files, as they were at the start.
    inputs: Vec<(PathBuf, Stamp)>,
    /// The study, if it has searches, and the file of each design that they chose.
    searching: Option<Study>,
    designs: Vec<(String, Sealed)>,
}

type Stamp = Option<(u64, SystemTime)>;

fn stamp(file: &Path) -> Stamp {
    let about = file.metadata().ok()?;
    Some((about.len(), about.modified().ok()?))
}

impl Results {
    /// Starts the results of `study`, with no point in them yet.
    pub fn create(folder: &RunFolder, study: &Study) -> Result<Self> {
        let values = study.points.iter().map(|point| {
            point.values.iter().map(|value| serde_json::to_value(value).unwrap_or_default()).collect()
        });
        Ok(Self {
            folder: folder.clone(),
            summary: Summary::new(study, study.digests()?)?,
            values: values.collect(),
            files: Files::new(folder.path(), &study.keys),
            inputs: study.inputs().values().map(|file| (file.clone(), stamp(file))).collect(),
            searching: study
                .points
                .iter()
                .any(|point| point.experiment.search.is_some())
                .then(|| study.clone()),
            designs: Vec::new(),
        })
    }

    /// Finishes the analysis of the study's `point`. Points come in ascending order.
    pub fn add(&mut self, point: usize, analysis: Box<AnyAnalysis>) -> Result<()> {
        // A sweep or a search reads its inputs again for each point.
        let mut read_again =
            self.inputs.iter().filter(|_| self.summary.planned > 1 || self.searching.is_some());
        if let Some((file, _)) = read_again.find(|(file, then)| stamp(file) != *then) {
            return Err(Error::file(
                file,
                None,
                "it changed while the sweep ran: run the same command again",
            ));
        }
        let values = std::mem::take(&mut self.values[point]);
        self.files.ending = row_ending(&values);
        // What only the report draws would make up most of a large sweep's memory and summary.
        self.files.wants_figures = self.summary.points.len() < MOST_POINTS;
        let mut findings = analysis.finish(&mut self.files)?;
        if let Some(findings) = findings.as_ref().filter(|_| !values.is_empty()) {
            write_measures(findings, &mut self.files)?;
        }
        findings.iter().try_for_each(|findings| self.save_design(point, findings))?;
        if !self.files.wants_figures {
            findings.iter_mut().for_each(|findings| findings.shed_figures());
        }
        let status = findings.as_ref().map_or(Status::Partial, |findings| findings.status());
        self.files.end_point(status);
        self.summary.points.extend(findings.map(|findings| Outcome { values, status, findings }));
        Ok(())
    }

    /// Drafts the design that a search chose, as an experiment of its own.
    fn save_design(&mut self, point: usize, findings: &Findings) -> Result<()> {
        let (Findings::Search(search), Some(study)) = (findings, &self.searching) else { return Ok(()) };
        let Some(winner) = search.winner() else { return Ok(()) };
        let name =
            if study.keys.is_empty() { "best.toml".to_owned() } else { format!("best-{}.toml", point + 1) };
        let text = study.design_to_toml(point, &winner.values, &self.folder.paths_from(study))?;
        self.designs.push(draft(self.folder.path(), &name, |file| file.write_all(text.as_bytes()))?);
        self.summary.designs.push(name);
        Ok(())
    }

    /// Publishes the tables, the summary and the report.
    ///
    /// `partial` says that the run stopped early. Every file is then marked so.
    pub fn commit(mut self, partial: bool) -> Result<Published> {
        self.summary.conclude(partial);
        let mark = |status| if partial { Status::Partial } else { status };
        let mark = (self.summary.status != Status::Done).then_some(&mark as Mark<'_>);
        self.summary.tables = self.files.names();
        let inputs: Vec<_> = self.inputs.into_iter().map(|(file, _)| file).collect();
        self.designs.extend(self.files.finish(mark)?);
        self.folder.publish(self.summary, self.designs, &inputs)
    }
}

fn row_ending(values: &[Value]) -> Vec<u8> {
    let mut ending = Vec::new();
    for value in values {
        ending.push(b',');
        match value {
            Value::Number(number) => ending.extend_from_slice(number.to_string().as_bytes()),
            Value::String(text) => push_text(&mut ending, text),
            other => push_text(&mut ending, &other.to_string()),
        }
    }
    ending.push(b'\n');
    ending
}

fn write_measures(findings: &Findings, tables: &mut dyn Tables) -> Result<()> {
    tables.begin("sweep.csv", &["measure", "value", "name", "caveats"])?;
    let caveats = findings.caveats().join("; ");
    findings.known_measures().try_for_each(|(measure, value)| {
        let [label, name, caveats] = [measure.label(), measure.name(), &caveats].map(Cell::Text);
        tables.row(&[label, Cell::Number(value), name, caveats])
    })
}
