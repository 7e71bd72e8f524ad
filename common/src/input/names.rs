//! Numbers for the names in a file.

use rustc_hash::FxHashMap;

/// Numbers names from 0, in the order in which they are first seen.
#[derive(Clone, Debug, Default)]
pub struct Names(FxHashMap<Box<str>, u32>);

impl Names {
    /// The number of `name`, which is new if the name is.
    pub fn id(&mut self, name: &str) -> u32 {
        if let Some(&id) = self.0.get(name) {
            return id;
        }
        let id = self.0.len() as u32;
        self.0.insert(name.into(), id);
        id
    }

    /// The names, by number.
    pub fn into_vec(self) -> Vec<String> {
        let mut names = vec![String::new(); self.0.len()];
        for (name, id) in self.0 {
            names[id as usize] = name.into();
        }
        names
    }
}
