//! Lists of users by name.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::numbering::numbered;
use crate::{Error, Result};

/// A list of users. Those with numbered names, such as S0, come first and take no room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Users {
    prefix: char,
    numbered: u32,
    named: Vec<String>,
    /// Receivers who are only counted, because a trace shows nothing sent to them.
    pub(super) unnamed: u32,
}

impl Users {
    pub(crate) fn len(&self) -> u32 {
        self.numbered + self.named.len() as u32 + self.unnamed
    }

    pub(crate) fn name(&self, user: u32) -> String {
        match user.checked_sub(self.numbered) {
            Some(index) => self.named[index as usize].clone(),
            None => numbered(self.prefix, user.into()),
        }
    }

    /// The position of the user with this `name`.
    pub(crate) fn position(&self, name: &str) -> Option<u32> {
        let named = || Some(self.numbered + self.named.iter().position(|own| own == name)? as u32);
        self.number(name).or_else(named)
    }

    /// The position of `name` among the numbered users.
    fn number(&self, name: &str) -> Option<u32> {
        let digits = name.strip_prefix(self.prefix)?;
        digits.parse().ok().filter(|&user: &u32| user < self.numbered && user.to_string() == digits)
    }

    /// The first of `names` that one of these users has.
    pub(super) fn first_among<'a>(&'a self, names: &FxHashSet<&'a str>) -> Option<&'a str> {
        let named = self.named.iter().map(String::as_str).filter(|name| names.contains(name));
        named.chain(names.iter().copied().filter(|name| self.number(name).is_some())).min()
    }
}

/// A list of users that can be searched and extended by name.
#[derive(Clone)]
pub(super) struct UserIndex {
    pub users: Users,
    positions: FxHashMap<String, u32>,
}

impl UserIndex {
    pub(super) fn numbered(prefix: char, numbered: u32) -> Self {
        Self {
            users: Users { prefix, numbered, named: Vec::new(), unnamed: 0 },
            positions: FxHashMap::default(),
        }
    }

    /// `names`, which differ. An index of a million names is costly, so it is left out unless they
    /// will be `searched`.
    pub(super) fn listed(names: &[String], searched: bool) -> Self {
        let mut index = Self::numbered('S', 0);
        index.users.named = names.to_vec();
        if searched {
            index.positions = names.iter().cloned().zip(0..).collect();
        }
        index
    }

    /// `names`, which differ, and as many numbered users as make `size` in all.
    pub(super) fn filled(prefix: char, size: u32, names: &[&str], key: &str) -> Result<Self> {
        if names.len() > size as usize {
            return Err(Error::setting(
                key,
                format!("{} are named, so give at least that many", names.len()),
            ));
        }
        let mut index = Self::numbered(prefix, size);
        loop {
            let others = names.iter().filter(|name| index.users.number(name).is_none()).count() as u32;
            if index.users.numbered + others == size {
                break;
            }
            index.users.numbered = size - others;
        }
        names.iter().for_each(|name| _ = index.enter(name));
        Ok(index)
    }

    pub(super) fn find(&self, name: &str) -> Option<u32> {
        self.users.number(name).or_else(|| self.positions.get(name).copied())
    }

    pub(super) fn enter(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let user = self.users.len();
            self.positions.insert(name.to_owned(), user);
            self.users.named.push(name.to_owned());
            user
        })
    }
}
