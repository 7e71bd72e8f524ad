//! The names of input files, apart from where they are. Results are shared, so no name is an absolute path.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use toml::Value;

use super::Study;

impl Study {
    /// Whether the input `name` is where its name leads from the study's folder.
    pub fn is_relative(&self, name: &str) -> bool {
        self.inputs.get(name) == Some(&self.folder.join(name))
    }

    /// Opens the inputs that have these names at these paths, unless they were given an absolute one.
    pub fn relocate(&mut self, locations: &BTreeMap<String, PathBuf>) {
        let moves = locations.iter().filter(|(name, _)| self.is_relative(name));
        let moves: BTreeMap<_, _> = moves.map(|(name, path)| (self.folder.join(name), path)).collect();
        let files = self.points.iter_mut().flat_map(|point| point.experiment.files_mut());
        for path in files.chain(self.inputs.values_mut()) {
            if let Some(&location) = moves.get(path) {
                path.clone_from(location);
            }
        }
        self.digests.take();
    }

    /// Renames each input that has an absolute path, after as little of its end as tells it from the others.
    pub(super) fn shorten_names(&mut self) {
        let mut ends = BTreeMap::new();
        for end in self.inputs.keys().flat_map(|name| ends_of(name)) {
            *ends.entry(end).or_insert(0) += 1;
        }
        let short = |name: &String| {
            let mut own = ends_of(name);
            let whole = own.last().map_or(String::new(), |whole| format!("root/{whole}"));
            own.retain(|end| ends[end] == 1);
            (name.clone(), own.into_iter().next().unwrap_or(whole))
        };
        let names: BTreeMap<_, _> =
            self.inputs.keys().filter(|name| Path::new(name).is_absolute()).map(short).collect();
        if names.is_empty() {
            return;
        }
        let inputs = std::mem::take(&mut self.inputs).into_iter();
        self.inputs = inputs.map(|(name, path)| (names.get(&name).cloned().unwrap_or(name), path)).collect();
        let fixed = self.source.fixed.iter_mut().map(|(_, value)| value);
        let swept = self.source.axes.iter_mut().flat_map(|(_, values)| values);
        let of_points = self.points.iter_mut().flat_map(|point| &mut point.values);
        fixed.chain(swept).chain(of_points).for_each(|value| rename(value, &names));
    }
}

/// The file's name, then that with its folder, and so on.
fn ends_of(name: &str) -> Vec<String> {
    let parts = Path::new(name).components().filter(|part| *part != Component::RootDir);
    let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy()).collect();
    (0..parts.len()).rev().map(|start| parts[start..].join("/")).collect()
}

fn rename(value: &mut Value, names: &BTreeMap<String, String>) {
    match value {
        Value::String(text) => names.get(text).into_iter().for_each(|name| text.clone_from(name)),
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, names)),
        Value::Table(table) => table.iter_mut().for_each(|(_, item)| rename(item, names)),
        _ => {}
    }
}
