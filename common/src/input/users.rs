//! Which names in a file are one user.

use std::borrow::Cow;
use std::iter::zip;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::addresses::{has_address, is_mailbox, needs_parsing, plain, users_in};
use super::columns::Spelling;
use super::reader::Row;
use super::sample::shown;
use crate::numbering::renumber;
use crate::{Error, Hint, Result};

const CURE: &str = ". If they are one user, add this under [traffic]: columns = { names = \"any_case\" }. If \
                    they are two, put \"exact\" there";

/// The spellings of senders and receivers, numbered from 0 as they are first seen.
#[derive(Default)]
pub(crate) struct Spellings {
    /// Names of up to 15 bytes, packed into a number so that a look-up follows no pointer.
    short: FxHashMap<u128, u32>,
    long: FxHashMap<Box<str>, u32>,
    pub(super) names: Vec<String>,
    /// The line on which each is first seen.
    lines: Vec<u64>,
    /// Once finished, the spelling that names the user of each.
    users: Vec<u32>,
}

fn packed(name: &str) -> u128 {
    name.bytes().fold(1, |packed, byte| packed << 8 | u128::from(byte))
}

impl Spellings {
    /// A number for `name`, which [`Self::number`] turns into that of a user.
    #[inline]
    pub(crate) fn id(&mut self, name: &str, row: &Row<'_>) -> u32 {
        self.find(name).unwrap_or_else(|| {
            row.keep(name);
            self.add(name, row.line())
        })
    }

    #[inline]
    fn find(&self, name: &str) -> Option<u32> {
        if name.len() < 16 { self.short.get(&packed(name)) } else { self.long.get(name) }.copied()
    }

    fn add(&mut self, name: &str, line: u64) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let id = self.names.len() as u32;
            self.short.extend((name.len() < 16).then(|| (packed(name), id)));
            self.long.extend((name.len() >= 16).then(|| (name.into(), id)));
            self.names.push(name.to_owned());
            self.lines.push(line);
            id
        })
    }

    /// For each spelling that is a list or wraps an address, the spellings in it. `sends` marks the senders.
    pub(super) fn lists(&mut self, file: &Path, sends: &[bool], exact: bool) -> Result<Vec<Vec<u32>>> {
        // Only the file's other names tell `ann; bob` and `ann,bob` from `Doe, Jo`.
        let mut signs = if exact { vec![] } else { vec![';', '|', ',', ' '] };
        signs.retain(|&sign| !zip(&self.names, sends).any(|(name, &sends)| sends && name.contains(sign)));
        let list = |id: usize| {
            let (cell, line) = (&self.names[id], self.lines[id]);
            let refuse = |problem| Error::file(file, Some(line), format!("{} {problem}", shown(cell)));
            // A mailbox keeps its display name, which tables of knowledge may use too.
            let users = if needs_parsing(cell) && !is_mailbox(cell) {
                users_in(cell).ok_or_else(|| refuse("is unreadable. Write it as in Jo <j@x.org>, b@x.org"))?
            } else if let Some(id) = cell.strip_suffix(".0").filter(|n| !exact && n.parse::<u64>().is_ok()) {
                // A data frame writes a column of numbers with gaps as 12.0.
                vec![id.to_owned()]
            } else {
                let Some(&sign) = signs.iter().find(|&&sign| cell.contains(sign)) else { return Ok(vec![]) };
                let parts: Vec<_> = cell.split_terminator(sign).map(|part| part.trim().to_owned()).collect();
                let known = parts.iter().filter(|part| self.find(part).is_some()).count();
                let is_list = known == parts.len() || (known > 0 && sign == ';');
                if is_list && !parts.contains(&String::new()) { parts } else { return Ok(vec![]) }
            };
            (!sends[id] || users.len() == 1).then_some(()).ok_or_else(|| refuse("is several senders"))?;
            Ok(users.iter().map(|user| self.add(user, line)).collect())
        };
        (0..sends.len()).map(list).collect()
    }

    /// A user with one spelling keeps it. One with several gets the plain form, whatever the order of rows.
    pub(crate) fn finish(mut self, file: &Path, spelling: Option<Spelling>) -> Result<Self> {
        let spellings = self.lines.len() as u32;
        let plain_form = |id: u32| match plain(&self.names[id as usize]) {
            Cow::Owned(plain) if spelling != Some(Spelling::Exact) => self.add(&plain, 0),
            _ => id,
        };
        let (plain_forms, names): (Vec<_>, _) = ((0..spellings).map(plain_form).collect(), self.names);
        // By plain form, its first spelling and whether it has others.
        let mut seen = vec![None; names.len()];
        for (id, &plain) in (0..spellings).zip(&plain_forms) {
            let (first, has_others) = seen[plain as usize].get_or_insert((id, false));
            *has_others = *first != id;
            if *has_others && spelling.is_none() && !has_address(&names[plain as usize]) {
                let [name, other] = [id, *first].map(|at| shown(&names[at as usize]));
                let [line, at] = [id, *first].map(|id| self.lines[id as usize]);
                let problem = format!("{name} differs only in letter case from {other} on line {at}{CURE}");
                return Err(Error::file(file, Some(line), problem).with_hint(Hint::Columns));
            }
        }
        let user = |plain: u32| seen[plain as usize].filter(|seen| !seen.1).map_or(plain, |seen| seen.0);
        Ok(Self { users: plain_forms.into_iter().map(user).collect(), names, ..Self::default() })
    }

    /// Once finished, numbers the users from 0 in the order of `uses`, and gives their names.
    pub(crate) fn number<'a>(&self, uses: impl Iterator<Item = &'a mut u32>) -> Vec<String> {
        let users = uses.map(|id| {
            *id = self.users[*id as usize];
            id
        });
        renumber(users, self.names.len()).into_iter().map(|user| self.names[user as usize].clone()).collect()
    }
}
