//! `run` and `report`: an experiment file, and the folder that its results go to.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use mixtrace_common::Hint;
use mixtrace_common::experiment::Study;
use mixtrace_coordinator::Folder;
use mixtrace_report::RunFolder;

use crate::check::first_waves;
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
        Study::load(&self.file, &self.settings.set).map_err(|error| Failure::from(error).advising(advice))
    }
}

/// Where and how a study is run.
#[derive(Args)]
pub(crate) struct Launch {
    /// The folder for the results [default: runs/NAME, after the file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Discards the results of another experiment in that folder. Tasks that both share are not computed again
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Launch {
    /// Runs `study`, by default in a folder named after `file`.
    pub(crate) fn run(&self, study: &Study, file: &Path) -> Result<ExitCode, Failure> {
        let folder = self.out.clone().unwrap_or_else(|| default_folder(file));
        self.options.check()?;
        if !self.replace {
            RunFolder::check(&folder, study)?;
        }
        let locked = Folder::lock(&folder)?;
        if self.replace && RunFolder::check(&folder, study).is_err() {
            // A mistaken input must not cost the earlier results.
            first_waves(study)?;
            RunFolder::release(&folder)?;
        }
        RunFolder::check(&folder, study)?;
        let outcome = cluster::run(study, &locked, &self.options);
        // Nothing came of this experiment, so its corrected form is welcome here.
        if outcome.as_ref().is_err_and(Failure::is_bad_input) && !RunFolder::has_results(&folder) {
            RunFolder::release(&folder)?;
        }
        outcome
    }
}

/// Draws a finished run again from its summary, which needs no input. Any other is folded from its journal.
pub(crate) fn report(folder: &Path) -> Result<ExitCode, Failure> {
    match RunFolder::finished(folder)? {
        Some(mut summary) if summary.tables.iter().all(|table| folder.join(table).exists()) => {
            summary.redraw(folder)?;
            Ok(announce(&summary, folder))
        }
        _ => cluster::report(&RunFolder::study(folder)?, folder),
    }
}

fn default_folder(file: &Path) -> PathBuf {
    if let Some(folder) = RunFolder::of_saved(file) {
        return folder.to_owned();
    }
    let unzipped =
        if file.extension().is_some_and(|end| end == "gz") { file.with_extension("") } else { file.into() };
    let parent = file.parent().and_then(Path::file_name).filter(|_| file.ends_with("experiment.toml"));
    Path::new("runs").join(parent.or(unzipped.file_stem()).unwrap_or("experiment".as_ref()))
}
