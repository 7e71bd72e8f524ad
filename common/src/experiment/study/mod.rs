//! An experiment file with its sweep laid out.

mod design;
mod growth;
mod key;
mod locations;
mod schema;
mod source;
mod unread;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use toml::{Table, Value};

pub(crate) use self::design::{Domain, number};
pub use self::growth::Digests;
use self::key::{Key, leaves};
pub use self::schema::schema;
use self::source::{PATHS_FROM, Source};
use self::unread::Unread;
use super::Experiment;
use crate::{Error, Result};

const MAX_POINTS: usize = 100_000;

/// The most values in all points together, since each point has its own copy.
const MAX_VALUES: usize = 10_000_000;

/// Everything that one experiment file asks for.
#[derive(Clone, Debug)]
pub struct Study {
    /// The swept keys. Empty without a sweep.
    pub keys: Vec<String>,
    /// Every combination of their values, the last key changing fastest; one point without a sweep.
    pub points: Vec<Point>,
    source: Source,
    unread: Unread,
    /// The folder that paths are relative to.
    folder: PathBuf,
    /// Each input file as the experiment names it, with the path that opens it.
    inputs: BTreeMap<String, PathBuf>,
    digests: OnceLock<Digests>,
}

/// One combination of swept values.
#[derive(Clone, Debug)]
pub struct Point {
    /// The value of each swept key.
    pub values: Vec<Value>,
    /// The experiment with those values, its paths ready to open.
    pub experiment: Experiment,
}

impl Study {
    /// Reads and checks `file`, after applying each `KEY=VALUE` of `settings`.
    pub fn load(file: &Path, settings: &[String]) -> Result<Self> {
        Self::parse(&source::read(file)?, file, settings)
    }

    /// Does as [`Study::load`] would if `file` held `text`. It opens no file.
    pub fn parse(text: &str, file: &Path, settings: &[String]) -> Result<Self> {
        Self::lay_out(text, file, settings, true)
    }

    /// Reads the experiment of a stored run. Earlier releases ran with keys that the kind does not
    /// read, so these are let through.
    pub fn parse_saved(text: &str, file: &Path) -> Result<Self> {
        Self::lay_out(text, file, &[], false)
    }

    fn lay_out(text: &str, file: &Path, settings: &[String], refuses_unread: bool) -> Result<Self> {
        let mut source = Source::parse(text, file)?;
        for setting in settings {
            design::apply(&mut source, setting)?;
        }
        let mut folder = file.parent().unwrap_or(Path::new("")).to_owned();
        match source.fixed.remove(PATHS_FROM) {
            Some(Value::String(path)) => folder.push(path),
            Some(_) => return Err(source.locate(Error::setting(PATHS_FROM, "give a folder, in quotes"))),
            None => {}
        }
        let count = source.axes.iter().fold(1usize, |count, (_, values)| count.saturating_mul(values.len()));
        if count > MAX_POINTS {
            let problem = format!("it has more than {MAX_POINTS} combinations: split it into several runs");
            return Err(source.locate(Error::setting("sweep", problem)));
        }
        if count * leaves(&source.fixed, &Key::default()).len() > MAX_VALUES {
            let problem = format!(
                "its points have over {MAX_VALUES} values in all: move [senders] to CSV files, under [knowledge]"
            );
            return Err(source.locate(Error::setting("sweep", problem)));
        }
        let keys = source.axes.iter().map(|(key, _)| key.to_string()).collect();
        let mut study = Self {
            keys,
            points: Vec::new(),
            unread: Unread::of(&source),
            source,
            folder,
            inputs: BTreeMap::new(),
            digests: OnceLock::new(),
        };
        for point in 0..count {
            let checked = |point| {
                let written = study.written(point)?;
                if refuses_unread {
                    study.unread.refuse(&written)?;
                }
                experiment(&written)
            };
            let mut experiment = checked(point).map_err(|error| {
                let is_general = |other| checked(other).is_err_and(|e| e.to_string() == error.to_string());
                // A fault that the first and the last point share is not the sweep's.
                if [0, count - 1].into_iter().all(is_general) {
                    study.source.locate(error)
                } else {
                    study.explain(point, error)
                }
            })?;
            for path in experiment.files_mut() {
                let name = path.to_string_lossy().into_owned();
                *path = study.folder.join(&*path);
                study.inputs.insert(name, path.clone());
            }
            study.points.push(Point { values: study.values(point), experiment });
        }
        study.shorten_names();
        Ok(study)
    }

    fn values(&self, mut point: usize) -> Vec<Value> {
        let mut values = Vec::new();
        for (_, choices) in self.source.axes.iter().rev() {
            values.push(choices[point % choices.len()].clone());
            point /= choices.len();
        }
        values.reverse();
        values
    }

    /// The keys of `point`, as they were given.
    fn written(&self, point: usize) -> Result<Table> {
        let mut table = self.source.fixed.clone();
        let mut swept: Vec<_> = self.source.axes.iter().map(|(key, _)| key).zip(self.values(point)).collect();
        // A swept table goes in before a swept key inside it.
        swept.sort_by_key(|(key, _)| key.0.len());
        for (key, value) in &swept {
            key.set(&mut table, value.clone())?;
        }
        design::fill(&mut table, &swept.iter().map(|&(key, _)| key).collect::<Vec<_>>())?;
        Ok(table)
    }

    /// The experiment at `point` as a table, with each input file called what `rename` says.
    fn table(&self, point: usize, rename: impl Fn(&Path) -> PathBuf) -> Result<Table> {
        let mut experiment = experiment(&self.written(point)?)?;
        experiment.files_mut().into_iter().for_each(|path| *path = rename(path));
        self.saved(&experiment)
    }

    /// The keys of `experiment` that say something.
    fn saved(&self, experiment: &Experiment) -> Result<Table> {
        let unwritable = |error: toml::ser::Error| Error::file(&self.source.file, None, error.to_string());
        let mut table = Table::try_from(experiment).map_err(unwritable)?;
        self.unread.remove(&mut table);
        design::varied(&table).iter().for_each(|key| drop(key.remove(&mut table)));
        Ok(table)
    }

    /// An experiment file for one design of the search at `point`, whose varied keys have `values`.
    /// Its paths are relative to `paths_from`.
    pub fn design_to_toml(
        &self,
        point: usize,
        values: &[serde_json::Value],
        paths_from: &Path,
    ) -> Result<String> {
        let mut design = self.points[point].experiment.design(values)?;
        for path in design.files_mut() {
            let named = self.inputs.iter().find(|(_, opened)| *opened == path);
            *path = named.map_or(path.clone(), |(name, _)| name.into());
        }
        let mut table = self.saved(&design)?;
        if !self.inputs.is_empty() {
            table.insert(PATHS_FROM.to_owned(), paths_from.to_string_lossy().as_ref().into());
        }
        Ok(sections(&table))
    }

    /// The file that this was read from.
    pub fn file(&self) -> &Path {
        &self.source.file
    }

    /// The folder that paths are relative to.
    pub fn folder(&self) -> &Path {
        if self.folder.as_os_str().is_empty() { Path::new(".") } else { &self.folder }
    }

    /// Each input file as the experiment names it, with the path that opens it.
    pub fn inputs(&self) -> &BTreeMap<String, PathBuf> {
        &self.inputs
    }

    /// The swept values at `point`, as in `seed = 2, traffic.rate = 10`. Empty without a sweep.
    pub fn describe(&self, point: usize) -> String {
        let pairs = self.keys.iter().zip(self.values(point));
        pairs.map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
    }

    /// Adds to an error that arose at `point` the line of the key at fault, and the swept values.
    pub fn explain(&self, point: usize, error: Error) -> Error {
        let mut error = self.source.locate(error);
        if !self.keys.is_empty()
            && let Error::File { problem, .. }
            | Error::Setting { problem, .. }
            | Error::Impossible(problem)
            | Error::GaveUp(problem) = &mut error
        {
            let _ = write!(problem, "\n    in the sweep, at {}", self.describe(point));
        }
        error
    }

    /// An experiment file that gives this study again, with the defaults filled in.
    ///
    /// With `paths_from`, its paths are relative to that folder. Without, it names inputs by their
    /// file names alone, so that it tells nothing of the machine.
    pub fn to_toml(&self, paths_from: Option<&Path>) -> Result<String> {
        let rename = |path: &Path| match path.file_name() {
            Some(name) if paths_from.is_none() => name.into(),
            _ => path.to_owned(),
        };
        let mut shared = self.table(0, rename)?;
        for (key, _) in &self.source.axes {
            key.remove(&mut shared);
        }
        // A default that differs between points must stay a default. None depends on the seed.
        let seed = self.points[0].experiment.seed;
        for point in (1..self.points.len()).filter(|&point| self.points[point].experiment.seed == seed) {
            keep_equal(&mut shared, &self.table(point, rename)?);
        }
        if let Some(folder) = paths_from.filter(|_| !self.inputs.is_empty()) {
            shared.insert(PATHS_FROM.to_owned(), folder.to_string_lossy().as_ref().into());
        }
        let mut text = sections(&shared);
        if !self.keys.is_empty() {
            text.push_str("\n[sweep]\n");
        }
        for (key, (_, values)) in self.keys.iter().zip(&self.source.axes) {
            let _ = writeln!(text, "{} = {}", Value::from(key.as_str()), Value::from(values.clone()));
        }
        Ok(text)
    }
}

/// The experiment with the keys of `written`, checked and with its defaults.
fn experiment(written: &Table) -> Result<Experiment> {
    let mut experiment = schema::experiment(written)?;
    experiment.validate()?;
    match experiment.search {
        // Each design has defaults of its own.
        Some(_) => drop(experiment.domains()?),
        None => experiment.fill_defaults(),
    }
    Ok(experiment)
}

fn keep_equal(shared: &mut Table, other: &Table) {
    shared.retain(|name, value| match (value, other.get(name)) {
        (Value::Table(inner), Some(Value::Table(other))) => {
            keep_equal(inner, other);
            true
        }
        (value, other) => Some(&*value) == other,
    });
}

/// Writes one section for each table at the top, and deeper tables on one line, as people do.
fn sections(table: &Table) -> String {
    let line = |(name, value): (&String, &Value)| format!("{} = {value}\n", Key::default().child(name));
    let mut text: String = table.iter().filter(|(_, value)| !value.is_table()).map(line).collect();
    let mut tables: Vec<_> =
        table.iter().filter_map(|(name, value)| Some((name, value.as_table()?))).collect();
    let order = ["network", "routing", "traffic", "senders", "knowledge", "adversary", "sampler", "focus"];
    tables.sort_by_key(|(name, _)| order.iter().position(|known| known == name).unwrap_or(order.len()));
    for (name, section) in tables {
        let (vary, keys): (Vec<_>, Vec<_>) =
            section.iter().partition(|(key, _)| name == "search" && *key == "vary");
        if !keys.is_empty() {
            let _ = write!(text, "\n[{name}]\n{}", keys.into_iter().map(line).collect::<String>());
        }
        for keys in vary.into_iter().filter_map(|(_, keys)| keys.as_table()) {
            let _ = write!(text, "\n[search.vary]\n{}", keys.iter().map(line).collect::<String>());
        }
    }
    text
}
