//! The folder of a run, and which experiment it belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use mixtrace_common::draft::{self, Readers};
use mixtrace_common::experiment::{Digests, Study};
use mixtrace_common::{Error, Result};

use super::cannot_write;
use super::record::{self, Change, Record, write_json};
use crate::summary::Summary;

const RECORD: &str = "run.json";

/// The saved experiment, which gives the run again.
pub(super) const EXPERIMENT: &str = "experiment.toml";
pub(super) const SUMMARY: &str = "summary.json";
pub(super) const REPORT: &str = "report.html";

/// Where the inputs are that no relative path reaches. It is among the files that users do not share.
const LOCATIONS: &str = "coordinator/inputs.json";

/// A folder that holds, or is about to hold, the results of one study.
#[derive(Clone, Debug)]
pub struct RunFolder {
    path: PathBuf,
}

/// A study as a folder remembers it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    experiment: Option<String>,
    inputs: Digests,
    locations: BTreeMap<String, PathBuf>,
}

impl RunFolder {
    /// The folder at `path`, which need not exist yet.
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    /// The folder of the run whose saved experiment is `file`, if it is one.
    pub fn of_saved(file: &Path) -> Option<Self> {
        let folder =
            file.parent().filter(|folder| file.ends_with(EXPERIMENT) && folder.join(RECORD).exists())?;
        Some(Self::at(if folder.as_os_str().is_empty() { Path::new(".") } else { folder }))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Refuses a folder that no run could use. Gives the refusal that `--replace` overrides, if there is one:
    /// the folder has an earlier run, and `study` does not ask for all that it did.
    pub fn conflict(&self, study: &Study) -> Result<Option<Error>> {
        let inputs = study.digests()?;
        if self.path.exists() && !self.path.is_dir() {
            return Err(Error::file(&self.path, None, "this is a file: name a folder with --out"));
        }
        let record = self.record()?;
        if let Some(name) = [SUMMARY, REPORT].iter().find(|name| !record.was_stored() && record.exists(name))
        {
            return Err(record.in_the_way(name));
        }
        if record.is_lost {
            return Ok(Some(self.lost()));
        }
        let Some(text) = &record.experiment else { return Ok(None) };
        if record.inputs == *inputs && self.claim_of(study)?.experiment.as_ref() == Some(text) {
            return Ok(None);
        }
        let changes = self
            .parse(text)
            .and_then(|before| study.changes_from(inputs, &before, &digests(&record, &before)));
        let changes = changes.unwrap_or_else(|error| vec![format!("this release cannot read it: {error}")]);
        let mut problem = "this folder holds a run of another experiment:".to_owned();
        problem.extend(changes.iter().take(10).map(|change| format!("\n    {change}")));
        problem.push_str(
            "\nChoose another folder with --out, or add --replace to discard its results. \
             Tasks that both experiments share are then not computed again.",
        );
        Ok((!changes.is_empty()).then(|| Error::file(&self.path, None, problem)))
    }

    /// Makes this the folder of `study`, and saves the experiment. Any results stay until new ones are
    /// published. Gives the claim to [`restore`](Self::restore) if nothing comes of this one.
    pub fn claim(&self, study: &Study) -> Result<Claim> {
        fs::create_dir_all(&self.path).map_err(cannot_write(&self.path))?;
        let _lock = record::lock(&self.path);
        let (record, claim) = (self.record()?, self.claim_of(study)?);
        let earlier = Claim {
            experiment: record.experiment.clone(),
            inputs: record.inputs.clone(),
            locations: self.locations(),
        };
        // With no results to protect, a run that fails frees the folder for its corrected form.
        let frees = earlier.experiment == claim.experiment && !record.exists(SUMMARY);
        self.save(record, claim)?;
        Ok(if frees { Claim::default() } else { earlier })
    }

    /// Gives the folder back to the experiment that it had.
    pub fn restore(&self, claim: Claim) -> Result<()> {
        let _lock = record::lock(&self.path);
        self.save(self.record()?, claim)
    }

    /// Removes the unpublished files of runs that were killed. No other run may be alive.
    pub fn remove_drafts(&self) {
        draft::remove_abandoned(&self.path);
    }

    /// The study that the folder belongs to, once its inputs are seen to be what they were.
    pub fn study(&self) -> Result<Study> {
        let record = self.record()?;
        let no_run = || Error::file(&self.path, None, "no run is here: name the folder that a run wrote to");
        let text =
            record.experiment.as_ref().ok_or_else(|| if record.is_lost { self.lost() } else { no_run() })?;
        let mut study = self.parse(text)?;
        let then = digests(&record, &study);
        Self::locate_inputs(&mut study);
        match study.digests()?.iter().find(|(name, digest)| then.get(*name) != Some(digest)) {
            Some((name, _)) => Err(Error::file(
                &study.inputs()[name],
                None,
                "it has changed since the run began: put it back",
            )),
            None => Ok(study),
        }
    }

    /// If a run saved the file of `study`, points it at the inputs that the file names without their folders.
    pub fn locate_inputs(study: &mut Study) {
        let (Some(folder), Some(name)) = (study.file().parent(), study.file().file_name()) else { return };
        let folder = Self::at(folder);
        let is_saved = |record: Record| record.files.keys().any(|saved| name == saved.as_str());
        if folder.record().is_ok_and(is_saved) {
            let mut locations = folder.locations();
            locations.retain(|_, path| path.exists());
            study.relocate(&locations);
        }
    }

    /// The stored summary, unless a table is missing or the journal may have something newer to say.
    pub fn finished(&self) -> Result<Option<Summary>> {
        let record = self.record()?;
        let Some(text) = &record.experiment else { return Ok(None) };
        let is_current = |summary: &Summary| {
            // Each release spells out its own defaults.
            let spelled = |text| self.parse(text).and_then(|study| study.to_toml(None)).ok();
            let claimed = spelled(text);
            summary.inputs.keys().eq(BTreeSet::from_iter(record.inputs.values()))
                && (claimed.as_ref() == Some(&summary.experiment) || claimed == spelled(&summary.experiment))
        };
        let is_whole =
            |summary: &Summary| !summary.partial && summary.tables.iter().all(|table| record.exists(table));
        Ok(self.summary().ok().filter(is_whole).filter(is_current))
    }

    pub(super) fn record(&self) -> Result<Record> {
        Record::read(&self.path, RECORD)
    }

    pub(super) fn summary(&self) -> Result<Summary> {
        let file = self.path.join(SUMMARY);
        let bytes = fs::read(&file).map_err(|error| Error::file(&file, None, error.to_string()))?;
        super::parse_versioned(&bytes, &file, crate::summary::FORMAT)
    }

    fn parse(&self, text: &str) -> Result<Study> {
        Study::parse_saved(text, &self.path.join(EXPERIMENT))
    }

    fn lost(&self) -> Error {
        let cure = "run the experiment again with --replace, which keeps the results and the journal";
        Error::file(
            &self.path.join(RECORD),
            None,
            format!("it is empty or cut short, so the folder's experiment is unknown: {cure}"),
        )
    }

    fn locations(&self) -> BTreeMap<String, PathBuf> {
        let stored = fs::read(self.path.join(LOCATIONS)).ok();
        stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// What the paths of an experiment that is saved here are relative to.
    pub(super) fn paths_from(&self, study: &Study) -> PathBuf {
        let has_relative = study.inputs().keys().any(|name| study.is_relative(name));
        route(&self.path, study.folder()).filter(|_| has_relative).unwrap_or(".".into())
    }

    /// Users share the saved experiment, so its only paths are relative ones within the folder's own tree.
    fn claim_of(&self, study: &Study) -> Result<Claim> {
        let has_route = route(&self.path, study.folder()).is_some();
        let elsewhere = study.inputs().iter().filter(|(name, _)| !(has_route && study.is_relative(name)));
        let locations =
            elsewhere.filter_map(|(name, path)| Some((name.clone(), std::path::absolute(path).ok()?)));
        let experiment = Some(study.to_toml(Some(&self.paths_from(study)))?);
        Ok(Claim { experiment, inputs: study.digests()?.clone(), locations: locations.collect() })
    }

    fn save(&self, mut record: Record, claim: Claim) -> Result<()> {
        let mut change = Change::default();
        if let Some(text) = &claim.experiment {
            self.plan_saving(text, &mut record, &mut change)?;
        }
        (record.experiment, record.inputs) = (claim.experiment, claim.inputs);
        record.apply(change)?;
        if claim.locations == self.locations() {
            return Ok(());
        }
        let (file, mut json) = (self.path.join(LOCATIONS), Vec::new());
        let mut write = || {
            fs::create_dir_all(file.parent().unwrap_or(&self.path))?;
            write_json(&mut json, &claim.locations)?;
            draft::replace(&file, &json, Readers::Anyone)
        };
        write().map_err(cannot_write(&file))
    }

    /// Adds the saved experiment to `change`, unless the user has edited it and it still tells the truth.
    fn plan_saving(&self, text: &str, record: &mut Record, change: &mut Change) -> Result<()> {
        if let Ok(found) = fs::read_to_string(self.path.join(EXPERIMENT)) {
            let spelled = |text| self.parse(text).and_then(|study| study.to_toml(None)).ok();
            let is_recorded = record.files.contains_key(EXPERIMENT);
            if !is_recorded && (record.experiment.as_ref() == Some(&found) || found == text) {
                record.adopt(EXPERIMENT);
            }
            if record.owns(EXPERIMENT) {
                if found == text {
                    return Ok(());
                }
            } else if record.experiment.as_deref() == Some(text) || spelled(&found) == spelled(text) {
                record.files.entry(EXPERIMENT.to_owned()).or_default();
                return Ok(());
            } else if !is_recorded && record.was_stored() {
                change.earlier.push(EXPERIMENT.to_owned());
            }
        }
        change.new.push(record::draft(&self.path, EXPERIMENT, |file| file.write_all(text.as_bytes()))?);
        Ok(())
    }
}

impl Summary {
    /// Reads the summary of the run in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        RunFolder::at(folder).summary()
    }
}

/// The recorded digests, under the names that `study` gives its inputs. The first release kept absolute paths.
fn digests(record: &Record, study: &Study) -> Digests {
    let recorded =
        |name: &String, path: &Path| record.inputs.get(name).or(record.inputs.get(path.to_str()?)).cloned();
    study.inputs().iter().filter_map(|(name, path)| Some((name.clone(), recorded(name, path)?))).collect()
}

/// The way from one folder to another, if they are in one tree, which may then be moved.
fn route(from: &Path, to: &Path) -> Option<PathBuf> {
    let (from, to) = (from.canonicalize().ok()?, to.canonicalize().ok()?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let route: PathBuf = up.chain(to.components().skip(shared)).collect();
    (shared > 1).then(|| if route.as_os_str().is_empty() { ".".into() } else { route })
}
