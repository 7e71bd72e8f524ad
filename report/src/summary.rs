//! `summary.json`: all that a run found, short of its tables.

use std::collections::BTreeMap;
use std::path::Path;

use mixtrace_common::experiment::{Digests, Study};
use mixtrace_common::finding::Status;
use mixtrace_common::kinds::Findings;
use mixtrace_common::{NUMERICS, Result};
use serde::ser::{Error, SerializeSeq};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::to_raw_value;

pub(crate) const FORMAT: u32 = 1;

/// The points that summary.json lays out for people to read.
const LAID_OUT: usize = 30;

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
    #[serde(serialize_with = "compactly")]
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
}

/// Writes each point after the first few on one line, which halves the summary of a large sweep.
fn compactly<S: Serializer>(points: &[Outcome], serializer: S) -> Result<S::Ok, S::Error> {
    let mut sequence = serializer.serialize_seq(Some(points.len()))?;
    for (position, point) in points.iter().enumerate() {
        match position {
            ..LAID_OUT => sequence.serialize_element(point)?,
            _ => sequence.serialize_element(&to_raw_value(point).map_err(S::Error::custom)?)?,
        }
    }
    sequence.end()
}
