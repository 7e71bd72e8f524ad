//! The folder of a run, and its memory of which experiment it belongs to.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use mixtrace_common::experiment::{Digests, Study};
use mixtrace_common::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::draft::{self, Draft, failure};
use crate::page::FIGURES;
use crate::summary::{self, Summary};

const RECORD: &str = "run.json";
const FORMAT: u32 = 1;

/// The saved experiment, which gives the run again.
const EXPERIMENT: &str = "experiment.toml";

/// A folder that holds, or is about to hold, the results of one study.
#[derive(Clone, Debug)]
pub struct RunFolder {
    path: PathBuf,
    record: Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    format: u32,
    /// A copy of the saved experiment, which users may edit. None once the run was given up.
    experiment: Option<String>,
    inputs: Digests,
    /// The tables that were here before the first run. They are the user's, and are never replaced.
    foreign: BTreeSet<String>,
}

impl RunFolder {
    /// Makes `path` the folder of `study`, and saves the experiment there.
    ///
    /// Refuses a folder with an earlier run, unless `study` asks for all that the earlier one did.
    pub fn open(path: &Path, study: &Study) -> Result<Self> {
        let earlier = Record::read(path)?;
        let (inputs, foreign) = examine(path, study, earlier.as_ref())?;
        std::fs::create_dir_all(path).map_err(|error| failure(path, &error))?;
        draft::remove_abandoned(path);
        draft::remove_abandoned(&path.join(FIGURES));
        let experiment = study.to_toml(Some(&route(path, study.folder())))?;
        let record = Record { format: FORMAT, experiment: Some(experiment.clone()), inputs, foreign };
        if earlier.as_ref() != Some(&record) {
            record.write(path)?;
        }
        let saved = path.join(EXPERIMENT);
        if !std::fs::read_to_string(&saved).is_ok_and(|text| text == experiment) {
            Draft::holding(saved, &experiment)?.publish()?;
        }
        Ok(Self { path: path.to_owned(), record })
    }

    /// Refuses what [`RunFolder::open`] would, and writes nothing.
    pub fn check(path: &Path, study: &Study) -> Result<()> {
        examine(path, study, Record::read(path)?.as_ref()).map(drop)
    }

    /// The study that the run in `path` belongs to.
    pub fn study(path: &Path) -> Result<Study> {
        match Record::read(path)?.and_then(|record| record.experiment) {
            Some(text) => Study::parse_saved(&text, &path.join(EXPERIMENT)),
            None => Err(Error::file(path, None, "no run is here: name the folder that a run wrote to")),
        }
    }

    /// The folder of the run whose saved experiment is `file`, if it is one.
    pub fn of_saved(file: &Path) -> Option<&Path> {
        let folder =
            file.parent().filter(|folder| file.ends_with(EXPERIMENT) && folder.join(RECORD).exists())?;
        Some(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
    }

    /// Removes the results in `path` and frees it for any experiment. Computed tasks are kept.
    pub fn release(path: &Path) -> Result<()> {
        let Some(record) = Record::read(path)? else { return Ok(()) };
        for name in summary::files_listed(path).iter().map(String::as_str).chain([summary::FILE]) {
            draft::remove(&path.join(name))?;
        }
        Record { experiment: None, ..record }.write(path)
    }

    /// Whether `path` holds results, whole or partial.
    pub fn has_results(path: &Path) -> bool {
        path.join(summary::FILE).exists()
    }

    /// The summary in `path`, if it is whole and of the experiment that the folder now belongs to.
    pub fn finished(path: &Path) -> Result<Option<Summary>> {
        let experiment = Self::study(path)?.to_toml(None)?;
        Ok(Summary::read(path).ok().filter(|summary| !summary.partial && summary.experiment == experiment))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn inputs(&self) -> &Digests {
        &self.record.inputs
    }

    /// What the paths in an experiment file in this folder are relative to.
    pub(crate) fn paths_from(&self, study: &Study) -> PathBuf {
        route(&self.path, study.folder())
    }

    /// Starts the table `name`, unless that would replace a file of the user's.
    pub(crate) fn draft_table(&self, name: &str) -> Result<Draft> {
        let target = self.path.join(name);
        if self.record.foreign.contains(name) {
            return Err(in_the_way(&target));
        }
        Draft::new(target)
    }
}

pub(crate) fn in_the_way(file: &Path) -> Error {
    Error::file(
        file,
        None,
        "the results would replace this file: move it, or choose another folder with --out",
    )
}

/// The digests of the inputs and the user's own tables, if `study` may use the folder.
fn examine(path: &Path, study: &Study, earlier: Option<&Record>) -> Result<(Digests, BTreeSet<String>)> {
    let inputs = study.digests()?.clone();
    if path.exists() && !path.is_dir() {
        return Err(Error::file(path, None, "this is a file: name a folder with --out"));
    }
    let Some(earlier) = earlier else {
        let ours = [EXPERIMENT, summary::FILE, summary::REPORT, FIGURES].map(|name| path.join(name));
        if let Some(file) = ours.iter().find(|file| file.exists()) {
            return Err(in_the_way(file));
        }
        let names = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let tables =
            names.filter_map(|name| name.into_string().ok()).filter(|name| summary::is_table_or_design(name));
        return Ok((inputs, tables.collect()));
    };
    let experiment = study.to_toml(Some(&route(path, study.folder())))?;
    if let Some(text) =
        earlier.experiment.as_ref().filter(|text| **text != experiment || earlier.inputs != inputs)
    {
        let before = Study::parse_saved(text, &path.join(EXPERIMENT))?;
        let changes = study.changes_from(&inputs, &before, &earlier.inputs)?;
        if !changes.is_empty() {
            let mut problem = "this folder holds a run of another experiment:".to_owned();
            problem.extend(changes.iter().take(10).map(|change| format!("\n    {change}")));
            problem.push_str(
                "\nChoose another folder with --out, or add --replace to discard its results. \
                 Tasks that both experiments share are then not computed again.",
            );
            return Err(Error::file(path, None, problem));
        }
    }
    Ok((inputs, earlier.foreign.iter().filter(|name| path.join(name).exists()).cloned().collect()))
}

impl Record {
    fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join(RECORD);
        match std::fs::read(&file) {
            Ok(bytes) => summary::parse_versioned(&bytes, &file, FORMAT).map(Some),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(Error::file(&file, None, format!("cannot read it: {error}"))),
        }
    }

    fn write(&self, folder: &Path) -> Result<()> {
        summary::draft_json(folder.join(RECORD), self)?.synced()?.publish()
    }
}

/// The way from one folder to another: relative if they are in one tree, which may then be moved.
fn route(from: &Path, to: &Path) -> PathBuf {
    let (Ok(from), Ok(to)) = (from.canonicalize(), to.canonicalize()) else { return to.to_owned() };
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    if shared <= 1 {
        return to;
    }
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let route: PathBuf = up.chain(to.components().skip(shared)).collect();
    if route.as_os_str().is_empty() { ".".into() } else { route }
}
