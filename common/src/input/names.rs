//! Numbers for the names in a file.

use rustc_hash::FxHashMap;

/// Numbers names from 0, in the order in which they are first seen.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    /// Names of up to 15 bytes, packed into a number so that a look-up follows no pointer.
    short: FxHashMap<u128, u32>,
    long: FxHashMap<Box<str>, u32>,
    names: Vec<String>,
}

impl Names {
    /// The number of `name`, which is new if the name is.
    pub(super) fn id(&mut self, name: &str) -> u32 {
        let next = self.names.len() as u32;
        let id = if name.len() < 16 {
            let packed = name.bytes().fold(1, |packed, byte| packed << 8 | u128::from(byte));
            *self.short.entry(packed).or_insert(next)
        } else {
            self.long.get(name).copied().unwrap_or_else(|| *self.long.entry(name.into()).or_insert(next))
        };
        if id == next {
            self.names.push(name.to_owned());
        }
        id
    }

    pub(super) fn name(&self, id: u32) -> &str {
        &self.names[id as usize]
    }

    /// The names, by number.
    pub(super) fn into_vec(self) -> Vec<String> {
        self.names
    }
}
