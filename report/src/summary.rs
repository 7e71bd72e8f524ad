//! `summary.json`: all that a run found, short of its tables.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use mixtrace_common::experiment::{Digests, Study};
use mixtrace_common::finding::Status;
use mixtrace_common::kinds::Findings;
use mixtrace_common::{Error, NUMERICS, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::draft::{self, Draft, failure};
use crate::page::{FIGURES, Page, page};

pub(crate) const FILE: &str = "summary.json";
pub(crate) const REPORT: &str = "report.html";
/// How the name of a chosen design's file starts.
pub(crate) const BEST: &str = "best";
const FORMAT: u32 = 1;

/// What a run found. It depends on the experiment alone, not on where or how that was run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The version of this file's layout.
    pub format: u32,
    /// The version of mixtrace that made the results.
    pub version: String,
    /// The version of its numerics.
    pub numerics: u32,
    /// The worst status of any point, or `partial`.
    pub status: Status,
    /// Whether the run stopped before its end.
    pub partial: bool,
    /// The experiment with its defaults, as TOML.
    pub experiment: String,
    /// The BLAKE3 hash of each input file, with the file's name.
    pub inputs: BTreeMap<String, String>,
    /// The tables beside this file.
    pub tables: Vec<String>,
    /// The figures as SVG, relative to this file. Each has a PDF and its data, as CSV, beside it.
    pub figures: Vec<String>,
    /// The experiment files of the designs that searches chose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub designs: Vec<String>,
    /// The swept keys.
    pub swept: Vec<String>,
    /// The number of points in the experiment.
    pub planned: usize,
    /// The points that have results.
    pub points: Vec<Outcome>,
}

/// What one point found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The value of each swept key.
    pub values: Vec<Value>,
    /// How far the findings can be trusted.
    pub status: Status,
    /// The findings.
    pub findings: Findings,
}

impl Summary {
    pub(crate) fn new(study: &Study, inputs: &Digests) -> Result<Self> {
        let file_name = |path: &str| Path::new(path).file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            numerics: NUMERICS,
            status: Status::Partial,
            partial: true,
            experiment: study.to_toml(None)?,
            inputs: inputs.iter().map(|(path, digest)| (digest.clone(), file_name(path))).collect(),
            tables: Vec::new(),
            figures: Vec::new(),
            designs: Vec::new(),
            swept: study.keys.clone(),
            planned: study.points.len(),
            points: Vec::new(),
        })
    }

    /// Settles the status, now that no more points will come.
    pub(crate) fn conclude(&mut self, partial: bool) {
        self.partial = partial;
        if partial {
            self.points.iter_mut().for_each(|point| point.status = Status::Partial);
        } else {
            self.status = self.points.iter().map(|point| point.status).max().unwrap_or(Status::Done);
        }
    }

    /// Reads the summary of the run in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let file = folder.join(FILE);
        let bytes = std::fs::read(&file).map_err(|error| Error::file(&file, None, error.to_string()))?;
        parse_versioned(&bytes, &file, FORMAT)
    }

    /// Draws the report and its figures in `folder` again.
    pub fn redraw(&mut self, folder: &Path) -> Result<()> {
        self.publish(folder, Vec::new())
    }

    /// Drafts the report, and only then replaces the files in `folder`, this summary last.
    pub(crate) fn publish(&mut self, folder: &Path, mut drafts: Vec<Draft>) -> Result<()> {
        let Page { html, files } = page(self);
        let names: Vec<_> = files.iter().map(|(name, _)| name.clone()).collect();
        self.figures = names.iter().filter(|name| name.ends_with(".svg")).cloned().collect();
        std::fs::create_dir_all(folder.join(FIGURES)).map_err(|error| failure(folder, &error))?;
        drafts.push(Draft::holding(folder.join(REPORT), html)?);
        drafts.push(draft_json(folder.join(FILE), self)?);
        // One at a time, since a sweep has more of these than a process may hold open.
        for (name, content) in files {
            Draft::holding(folder.join(name), content)?.publish()?;
        }
        for name in files_listed(folder) {
            if name != REPORT
                && ![&self.tables, &self.designs, &names].iter().any(|kept| kept.contains(&name))
            {
                draft::remove(&folder.join(name))?;
            }
        }
        drafts.into_iter().try_for_each(Draft::publish)
    }
}

/// Whether a run could write a file of this name beside its summary.
pub(crate) fn is_table_or_design(name: &str) -> bool {
    name.ends_with(".csv") || (name.starts_with(BEST) && name.ends_with(".toml"))
}

/// The files that belong to the summary now in `folder`.
pub(crate) fn files_listed(folder: &Path) -> Vec<String> {
    #[derive(Deserialize)]
    struct Listing {
        tables: Vec<String>,
        figures: Vec<String>,
        #[serde(default)]
        designs: Vec<String>,
    }
    let listing = std::fs::read(folder.join(FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let Some(Listing { tables, figures, designs }) = listing else { return Vec::new() };
    // They are about to be removed, and the folder may have come from someone else.
    let is_result = |name: &String| {
        (is_table_or_design(name) || name.ends_with(".svg") || name.ends_with(".pdf"))
            && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
    };
    let stems = figures.iter().filter_map(|name| name.strip_suffix(".svg"));
    let figures = stems.flat_map(|stem| ["svg", "pdf", "csv"].map(|form| format!("{stem}.{form}")));
    tables.into_iter().chain(designs).chain(figures).filter(is_result).chain([REPORT.to_owned()]).collect()
}

/// Reads JSON whose `format` is at most `newest`.
pub(crate) fn parse_versioned<T: DeserializeOwned>(bytes: &[u8], file: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |error: serde_json::Error| {
        let problem = format!("this is not a file that mixtrace wrote, or it is damaged ({error})");
        Error::file(file, None, format!("{problem}: choose another folder with --out"))
    };
    let Versioned { format } = serde_json::from_slice(bytes).map_err(damaged)?;
    if format > newest {
        return Err(Error::file(
            file,
            None,
            format!("a newer mixtrace wrote this, in format {format}: upgrade"),
        ));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

pub(crate) fn draft_json(target: PathBuf, value: &impl Serialize) -> Result<Draft> {
    let text = serde_json::to_string_pretty(value).map_err(|error| failure(&target, &error.into()))?;
    Draft::holding(target, &(text + "\n"))
}
