//! Whether a study asks for all that an earlier one did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use toml::Value;

use super::Study;
use super::key::{Key, leaves};
use crate::experiment::Sampler;
use crate::{Error, Result};

/// The BLAKE3 hash, in hexadecimal, of each input file as the experiment names it.
pub type Digests = BTreeMap<String, String>;

/// A point's settings by key, with each input file named by its content.
type Settings = BTreeMap<Key, String>;

impl Study {
    /// The digests of the inputs, which are read through the first time that this is asked.
    pub fn digests(&self) -> Result<&Digests> {
        if let Some(digests) = self.digests.get() {
            return Ok(digests);
        }
        let digest = |(name, path): (&String, &PathBuf)| {
            let hint = if Path::new(name).is_relative() && Path::new(name).exists() {
                ". Paths in an experiment are relative to the experiment's file"
            } else {
                ""
            };
            let unreadable = |error| Error::file(path, None, format!("cannot read it: {error}{hint}"));
            if !std::fs::metadata(path).map_err(unreadable)?.is_file() {
                return Err(Error::file(path, None, "give a file: a folder or a pipe cannot be read twice"));
            }
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(std::fs::File::open(path).map_err(unreadable)?).map_err(unreadable)?;
            Ok((name.clone(), hasher.finalize().to_string()))
        };
        let digests = self.inputs.iter().map(digest).collect::<Result<_>>()?;
        Ok(self.digests.get_or_init(|| digests))
    }

    /// What `earlier` asked for and this study does not, in words. There is nothing if this one only
    /// adds sweep values, seeds or observations, or finds the same inputs in another place.
    pub fn changes_from(&self, digests: &Digests, earlier: &Self, then: &Digests) -> Result<Vec<String>> {
        let mut offered: BTreeMap<Settings, i64> = BTreeMap::new();
        for point in 0..self.points.len() {
            let (settings, observations) = self.settings(point, digests)?;
            let most = offered.entry(settings).or_insert(observations);
            *most = observations.max(*most);
        }
        for point in 0..earlier.points.len() {
            let (old, observations) = earlier.settings(point, then)?;
            match offered.get(&old) {
                Some(&now) if now >= observations => continue,
                Some(&now) => {
                    return Ok(vec![format!(
                        "{} was {observations} and is now only {now}",
                        earlier.observations_key(point).unwrap_or_default()
                    )]);
                }
                None => {}
            }
            let Some(new) = offered.keys().min_by_key(|new| differing(&old, new).len()) else { break };
            let words = |key: &Key| {
                let (was, is) = (old.get(key), new.get(key));
                let shown = |value: Option<&String>| value.map_or("not set".to_owned(), String::clone);
                let input = |digests: &Digests, value: Option<&String>| {
                    let named = |(_, digest): &(&String, &String)| value.is_some_and(|v| v.contains(*digest));
                    digests.iter().find(named).map(|(name, _)| name.clone())
                };
                match (input(then, was), input(digests, is)) {
                    (Some(was), Some(is)) if was == is => format!("the content of {is} ({key}) changed"),
                    (None, None) if self.source.axes.iter().any(|(axis, _)| key.is_within(axis)) => {
                        format!("the sweep no longer has {key} = {}", shown(was))
                    }
                    (old, new) => {
                        let (was, is) = (old.unwrap_or(shown(was)), new.unwrap_or(shown(is)));
                        format!("{key} was {was} and is now {is}")
                    }
                }
            };
            return Ok(differing(&old, new).into_iter().map(words).collect());
        }
        Ok(Vec::new())
    }

    fn observations_key(&self, point: usize) -> Option<&'static str> {
        self.points[point].experiment.kind.observations_key()
    }

    /// The settings at `point` but for the number of observations, and that number.
    fn settings(&self, point: usize, digests: &Digests) -> Result<(Settings, i64)> {
        let by_content =
            |path: &Path| digests.get(&*path.to_string_lossy()).map_or(path.into(), PathBuf::from);
        let mut table = self.table(point, by_content)?;
        let observations = self.observations_key(point).and_then(|key| Key::parse(key).remove(&mut table));
        // Stating the default precision asks for the same numbers, and saved experiments may spell it out.
        if self.points[point].experiment.sampler.precision == Some(Sampler::default().precision()) {
            Key::parse("sampler.precision").remove(&mut table);
        }
        let settings =
            leaves(&table, &Key::default()).into_iter().map(|(key, value)| (key, value.to_string()));
        Ok((settings.collect(), observations.as_ref().and_then(Value::as_integer).unwrap_or(1)))
    }
}

fn differing<'a>(old: &'a Settings, new: &'a Settings) -> BTreeSet<&'a Key> {
    old.keys().chain(new.keys()).filter(|key| old.get(key) != new.get(key)).collect()
}
