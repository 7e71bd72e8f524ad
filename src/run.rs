//! `run` and `report`: an experiment file, and the folder that its results go to.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use mixtrace_common::Hint;
use mixtrace_common::experiment::Study;
use mixtrace_coordinator::{Folder, Status};
use mixtrace_report::RunFolder;

use crate::cluster::{self, RunOptions};
use crate::failure::Failure;
use crate::outcome::announce;

const REMOVING: &str = "On the command line, --set KEY= removes a key.";
const NO_EXPERIMENT: &str = "For a trace, use `mixtrace infer`. For a message log, use `mixtrace disclose`.";

/// Keys set on the command line.
#[derive(Args)]
pub(crate) struct Settings {
    /// Sets a key of the experiment, as in --set network.mix.threshold=10 or --set 'sweep.seed=[1,2,3]'.
    /// KEY= removes it
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
}

/// An experiment file and changes to it.
#[derive(Args)]
pub(crate) struct ExperimentArgs {
    /// The experiment file. `mixtrace init` prints one to start from
    #[arg(value_name = "EXPERIMENT.toml")]
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

impl ExperimentArgs {
    pub(crate) fn load(&self) -> Result<Study, Failure> {
        let is_toml = self.file.extension().is_none_or(|end| end == "toml");
        let advice = [(Hint::RemoveKey, REMOVING), (Hint::NotAnExperiment, NO_EXPERIMENT)];
        let advice = if is_toml { &advice[..1] } else { &advice };
        let study = Study::load(&self.file, &self.settings.set);
        let mut study = study.map_err(|error| Failure::from(error).advising(advice))?;
        RunFolder::locate_inputs(&mut study);
        Ok(study)
    }
}

/// Where and how a study is run.
#[derive(Args)]
pub(crate) struct Launch {
    /// The folder for the results [default: runs/NAME, after the file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replaces the results of another experiment in that folder, once the new ones are ready. Tasks that both share are not computed again
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Launch {
    /// Runs `study`, by default in a folder named after `file`.
    pub(crate) fn run(&self, study: &Arc<Study>, file: &Path) -> Result<ExitCode, Failure> {
        let folder = RunFolder::at(&self.out.clone().unwrap_or_else(|| default_folder(file)));
        self.options.check()?;
        // Asked before the lock too, which leaves a trace in the folder.
        self.replaces(&folder, study)?;
        let locked = Folder::lock(folder.path())?;
        if self.replaces(&folder, study)? {
            locked.revoke_credentials()?;
        }
        if !Status::has_rival(folder.path()) {
            folder.remove_drafts();
        }
        let earlier = folder.claim(study)?;
        let outcome = cluster::run(study, &locked, &self.options);
        if outcome.as_ref().is_err_and(Failure::is_bad_input) {
            // The user needs to hear of the first failure, whatever becomes of this.
            folder.restore(earlier).ok();
        }
        outcome
    }

    /// Whether `study` takes the place of another experiment in `folder`.
    fn replaces(&self, folder: &RunFolder, study: &Study) -> Result<bool, Failure> {
        match folder.conflict(study)? {
            Some(refusal) if !self.replace => Err(refusal.into()),
            conflict => Ok(conflict.is_some()),
        }
    }
}

/// Draws a finished run again from its summary, which needs no input. Any other is folded from its journal.
pub(crate) fn report(folder: &Path) -> Result<ExitCode, Failure> {
    let folder = RunFolder::at(folder);
    match folder.finished()? {
        Some(summary) => Ok(announce(&folder.redraw(summary)?)),
        None => cluster::report(&folder),
    }
}

fn default_folder(file: &Path) -> PathBuf {
    if let Some(folder) = RunFolder::of_saved(file) {
        return folder.path().to_owned();
    }
    let unzipped =
        if file.extension().is_some_and(|end| end == "gz") { file.with_extension("") } else { file.into() };
    let parent = file.parent().and_then(Path::file_name).filter(|_| file.ends_with("experiment.toml"));
    Path::new("runs").join(parent.or(unzipped.file_stem()).unwrap_or("experiment".as_ref()))
}
