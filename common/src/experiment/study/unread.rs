//! Keys that the kind of experiment never reads. Left in silence, a sweep over one would come out
//! flat, and read as "this makes no difference".

use toml::Table;

use super::design::varied;
use super::key::{Key, leaves};
use super::schema;
use super::source::Source;
use crate::experiment::Kind;
use crate::{Error, Result};

/// The keys that none of a study's kinds reads.
#[derive(Clone, Debug)]
pub(super) struct Unread {
    /// Each with the refusal of it.
    keys: Vec<(Key, String)>,
}

impl Unread {
    pub(super) fn of(source: &Source) -> Self {
        let swept = source.axes.iter().find(|(key, _)| key.0 == ["kind"]).map(|(_, values)| &values[..]);
        let names = swept.or(source.fixed.get("kind").map(std::slice::from_ref)).unwrap_or_default();
        let kinds: Vec<Kind> = names.iter().filter_map(|name| name.clone().try_into().ok()).collect();
        let skips =
            |kind: &Kind, key: &Key| kind.unread().iter().any(|own| key.is_within(&Key::parse(own.0)));
        let keys = kinds.iter().flat_map(|kind| {
            let refusal = move |cure| format!("{} does not read this key: {cure}", kind.name());
            kind.unread().iter().map(move |&(key, cure)| (Key::parse(key), refusal(cure)))
        });
        Self { keys: keys.filter(|(key, _)| kinds.iter().all(|kind| skips(kind, key))).collect() }
    }

    /// Refuses the first such key in `written`. One that only spells out its default says nothing.
    pub(super) fn refuse(&self, written: &Table) -> Result<()> {
        for (unread, refusal) in &self.keys {
            if let Some(key) = varied(written).iter().find(|key| key.is_within(unread)) {
                return Err(Error::setting(
                    Key::parse("search.vary").child(&key.to_string()).to_string(),
                    refusal,
                ));
            }
            let Some(value) = unread.get(written) else { continue };
            let inner = value.as_table().map_or(vec![(unread.clone(), value)], |table| leaves(table, unread));
            for (key, _) in inner {
                let mut without = written.clone();
                key.remove(&mut without);
                if schema::experiment(&without).ok() != schema::experiment(written).ok() {
                    return Err(Error::setting(key.to_string(), refusal));
                }
            }
        }
        Ok(())
    }

    pub(super) fn remove(&self, table: &mut Table) {
        self.keys.iter().for_each(|(key, _)| drop(key.remove(table)));
    }
}
