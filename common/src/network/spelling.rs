//! Names in what is known that may be slips for names in the traffic.
//!
//! A slip keeps knowledge from the user whom it was meant for, and nothing else would show it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::input::plain;
use crate::{Error, Result};

/// The longest name, in bytes, that is searched for a slip.
const LONGEST: usize = 80;

/// Users who are described and never appear.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Absent {
    pub senders: Vec<String>,
    pub receivers: Vec<String>,
    /// Those of them who are one letter away from a user of whom nothing is said, each with that user.
    pub slips: Vec<[String; 2]>,
}

impl Absent {
    /// Both arguments give senders, then receivers.
    pub(super) fn find(described: [&[&str]; 2], seen: [&[String]; 2]) -> Self {
        let mut slips = Vec::new();
        let [senders, receivers] = [0, 1].map(|side| {
            if described[side].is_empty() {
                return Vec::new();
            }
            let mut missing: FxHashSet<&str> = described[side].iter().copied().collect();
            let unknown: Vec<_> = seen[side].iter().filter(|name| !missing.remove(name.as_str())).collect();
            let absent: Vec<_> =
                described[side].iter().copied().filter(|name| missing.contains(name)).collect();
            slips.extend(find_slips(&absent, &unknown));
            absent.into_iter().map(str::to_owned).collect()
        });
        Self { senders, receivers, slips }
    }
}

/// `name` and all that is left of it by dropping one letter. Names one slip apart share one of these.
fn shortenings(name: &str) -> impl Iterator<Item = String> {
    let without = |(at, letter): (usize, char)| [&name[..at], &name[at + letter.len_utf8()..]].concat();
    name.char_indices().filter(|_| name.len() <= LONGEST).map(without).chain([name.to_owned()])
}

fn find_slips(absent: &[&str], unknown: &[&String]) -> Vec<[String; 2]> {
    let index: FxHashMap<String, &str> =
        absent.iter().flat_map(|&name| shortenings(name).map(move |short| (short, name))).collect();
    // Numbered users differ by a digit as a rule.
    let letters = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
    let slip = |seen: &&String| {
        let mut alike = shortenings(seen).filter_map(|short| index.get(&short).copied());
        let meant =
            alike.find(|name| letters(name) != letters(seen) && strsim::osa_distance(name, seen) == 1)?;
        Some([meant.to_owned(), seen.to_string()])
    };
    unknown.iter().filter(|_| !absent.is_empty()).filter_map(slip).collect()
}

/// Refuses two spellings that may be one user, where that would keep knowledge from a user.
pub(super) fn check_case(described: &[&str], seen: &[String]) -> Result<()> {
    if described.is_empty() {
        return Ok(());
    }
    let mut spellings: BTreeMap<String, BTreeMap<&str, bool>> = BTreeMap::new();
    for name in described {
        spellings.entry(plain(name).into_owned()).or_default().insert(name, false);
    }
    for name in seen {
        if let Some(alike) = spellings.get_mut(plain(name).as_ref()) {
            alike.entry(name).and_modify(|matched| *matched = true).or_insert(false);
        }
    }
    match spellings.values().find(|alike| alike.len() > 1 && alike.values().any(|matched| !matched)) {
        None => Ok(()),
        Some(alike) => {
            let names = alike.keys().copied().collect::<Vec<_>>().join(" and ");
            let cure = "Spell one user alike in the traffic and in what is known of her; if they are two, describe both";
            Err(Error::setting(
                "senders",
                format!("{names} differ only in letter case or display name. {cure}"),
            ))
        }
    }
}
