//! The result files of a run, gathered point by point and published together.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mixtrace_common::experiment::Study;
use mixtrace_common::kinds::{AnyAnalysis, Findings};
use mixtrace_common::table::{Cell, Tables};
use mixtrace_common::{Error, Result};
use serde_json::Value;

use crate::Status;
use crate::cell::push_text;
use crate::draft::Draft;
use crate::folder::RunFolder;
use crate::page::MOST_POINTS;
use crate::summary::{BEST, Outcome, Summary};
use crate::table::Table;

/// Results on their way to a run's folder. Nothing there changes before [`Results::commit`].
pub struct Results {
    folder: RunFolder,
    summary: Summary,
    /// The swept values of each point.
    values: Vec<Vec<Value>>,
    tables: Vec<Table>,
    /// The inputs that a sweep reads again for each point, as they were at its start.
    inputs: Vec<(PathBuf, Stamp)>,
    /// The study, if it has searches, and the file of each design that they chose.
    searching: Option<Study>,
    designs: Vec<Draft>,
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
        let summary = Summary::new(study, folder.inputs())?;
        let searching =
            study.points.iter().any(|point| point.experiment.search.is_some()).then(|| study.clone());
        let inputs = study.inputs().values().filter(|_| study.points.len() > 1 || searching.is_some());
        let inputs = inputs.map(|file| (file.clone(), stamp(file))).collect();
        let (tables, designs) = Default::default();
        Ok(Self {
            folder: folder.clone(),
            summary,
            values: values.collect(),
            tables,
            inputs,
            searching,
            designs,
        })
    }

    /// Finishes the analysis of the study's `point`. Points come in ascending order.
    pub fn add(&mut self, point: usize, analysis: Box<AnyAnalysis>) -> Result<()> {
        if let Some((file, _)) = self.inputs.iter().find(|(file, then)| stamp(file) != *then) {
            return Err(Error::file(
                file,
                None,
                "it changed while the sweep ran: run the same command again",
            ));
        }
        let values = std::mem::take(&mut self.values[point]);
        let mut ending = Vec::new();
        for value in &values {
            ending.push(b',');
            match value {
                Value::Number(number) => ending.extend_from_slice(number.to_string().as_bytes()),
                Value::String(text) => push_text(&mut ending, text),
                other => push_text(&mut ending, &other.to_string()),
            }
        }
        ending.push(b'\n');
        let mut rows = Rows { results: self, current: None, ending };
        let mut findings = analysis.finish(&mut rows)?;
        if let Some(findings) = findings.as_ref().filter(|_| !values.is_empty()) {
            rows.begin("sweep.csv", &["measure", "value", "name", "caveats"])?;
            let caveats = findings.caveats().join("; ");
            for (measure, value) in findings.known_measures() {
                let [label, name, caveats] = [measure.label(), measure.name(), &caveats].map(Cell::Text);
                rows.row(&[label, Cell::Number(value), name, caveats])?;
            }
        }
        findings.iter().try_for_each(|findings| self.save_design(point, findings))?;
        // What only the report draws would make up most of a large sweep's memory and summary.
        if self.summary.points.len() >= MOST_POINTS {
            findings.iter_mut().for_each(|findings| findings.shed_figures());
        }
        let status = findings.as_ref().map_or(Status::Partial, |findings| findings.status());
        self.tables.iter_mut().for_each(|table| table.end_point(status));
        self.summary.points.extend(findings.map(|findings| Outcome { values, status, findings }));
        Ok(())
    }

    /// Drafts the design that a search chose, as an experiment of its own.
    fn save_design(&mut self, point: usize, findings: &Findings) -> Result<()> {
        let (Findings::Search(search), Some(study)) = (findings, &self.searching) else { return Ok(()) };
        let Some(winner) = search.winner() else { return Ok(()) };
        let name =
            if study.keys.is_empty() { format!("{BEST}.toml") } else { format!("{BEST}-{}.toml", point + 1) };
        let text = study.design_to_toml(point, &winner.values, &self.folder.paths_from(study))?;
        let mut draft = self.folder.draft_table(&name)?;
        draft.append(text.as_bytes())?;
        self.designs.push(draft);
        self.summary.designs.push(name);
        Ok(())
    }

    /// Publishes the tables, the summary and the report, and removes those of an earlier run.
    ///
    /// `partial` says that the run stopped early. Every file is then marked so.
    pub fn commit(mut self, partial: bool) -> Result<Summary> {
        self.summary.conclude(partial);
        let mark = |status| if partial { Status::Partial } else { status };
        let mark = (self.summary.status != Status::Done).then_some(&mark as &dyn Fn(Status) -> Status);
        self.summary.tables = self.tables.iter().map(|table| table.name.to_owned()).collect();
        let tables = self.tables.into_iter().map(|table| table.finish(mark));
        let drafts = tables.chain(self.designs.into_iter().map(Ok)).collect::<Result<_>>()?;
        self.summary.publish(self.folder.path(), drafts)?;
        Ok(self.summary)
    }
}

/// Where the rows of one point go.
struct Rows<'a> {
    results: &'a mut Results,
    current: Option<usize>,
    ending: Vec<u8>,
}

impl Tables for Rows<'_> {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        let Results { folder, summary, tables, .. } = &mut *self.results;
        let position = tables.iter().position(|table| table.name == name).unwrap_or(tables.len());
        if position == tables.len() {
            tables.push(Table::new(folder.draft_table(name)?, name, columns, &summary.swept));
        }
        if tables[position].columns != columns {
            let problem =
                format!("its points give {name} different columns: run them as separate experiments");
            return Err(Error::setting("sweep", problem));
        }
        self.current = Some(position);
        Ok(())
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        match self.current.map(|position| &mut self.results.tables[position]) {
            Some(table) if table.columns.len() == cells.len() => table.row(cells, &self.ending),
            _ => Err(Error::Malformed("a row does not fit its table".to_owned())),
        }
    }
}
