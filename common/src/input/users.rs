//! Which names in a file are one user.

use std::borrow::Cow;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::Names;
use super::{Row, shown};
use crate::numbering::renumber;
use crate::{Error, Hint, Result};

/// Whether names that differ only in letter case are one user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Spelling {
    /// They are one user.
    AnyCase,
    /// Every spelling is a user of its own, even of a mail address.
    Exact,
}

/// The spellings of senders and receivers, as they are read.
#[derive(Default)]
pub(crate) struct Spellings {
    names: Names,
    /// The line on which each is first seen.
    lines: Vec<u64>,
}

/// The users that the spellings stand for.
pub(crate) struct Users {
    /// By spelling, a position in `names`.
    users: Vec<u32>,
    names: Vec<String>,
}

impl Spellings {
    /// A number for `name`, which [`Users::number`] turns into that of a user.
    #[inline]
    pub(crate) fn id(&mut self, name: &str, row: &Row<'_>) -> u32 {
        let id = self.names.id(name);
        if id as usize == self.lines.len() {
            self.lines.push(row.line());
        }
        id
    }

    /// A user with one spelling keeps it. One with several gets the plain form, whatever the order of rows.
    pub(crate) fn finish(mut self, file: &Path, spelling: Option<Spelling>) -> Result<Users> {
        let spellings = self.lines.len() as u32;
        if spelling == Some(Spelling::Exact) {
            return Ok(Users { users: (0..spellings).collect(), names: self.names.into_vec() });
        }
        let mut plain_forms = Vec::with_capacity(spellings as usize);
        for id in 0..spellings {
            plain_forms.push(match plain(self.names.name(id)) {
                Cow::Borrowed(_) => id,
                Cow::Owned(plain) => self.names.id(&plain),
            });
        }
        let names = self.names.into_vec();
        // By plain form, its first spelling and whether it has others.
        let mut seen = vec![None; names.len()];
        for (id, &plain) in (0..spellings).zip(&plain_forms) {
            let (first, has_others) = seen[plain as usize].get_or_insert((id, false));
            *has_others = *first != id;
            if *has_others && spelling.is_none() && address(&names[plain as usize]).is_none() {
                let problem = format!(
                    "{} differs only in letter case from {} on line {}. If they are one user, add this under \
                     [traffic]: columns = {{ names = \"any_case\" }}. If they are two, put \"exact\" there",
                    shown(&names[id as usize]),
                    shown(&names[*first as usize]),
                    self.lines[*first as usize]
                );
                return Err(
                    Error::file(file, Some(self.lines[id as usize]), problem).with_hint(Hint::Columns)
                );
            }
        }
        let user = |plain: u32| seen[plain as usize].filter(|seen| !seen.1).map_or(plain, |seen| seen.0);
        Ok(Users { users: plain_forms.into_iter().map(user).collect(), names })
    }
}

impl Users {
    /// Numbers the users from 0 in the order of `uses`, which hold spellings, and gives their names.
    pub(crate) fn number<'a>(&self, uses: impl Iterator<Item = &'a mut u32>) -> Vec<String> {
        let users = uses.map(|id| {
            *id = self.users[*id as usize];
            id
        });
        renumber(users, self.names.len()).into_iter().map(|user| self.names[user as usize].clone()).collect()
    }
}

/// The mail address in `jo@example.org` or `Jo <jo@example.org>`.
fn address(name: &str) -> Option<&str> {
    let bare =
        name.strip_suffix('>').and_then(|name| name.rsplit_once('<')).map_or(name, |parts| parts.1.trim());
    let (mailbox, host) = bare.split_once('@')?;
    (!mailbox.is_empty() && !host.is_empty() && !bare.contains(char::is_whitespace)).then_some(bare)
}

/// `name` in lower case, and without what surrounds a mail address. Borrowed if that changes nothing.
pub(crate) fn plain(name: &str) -> Cow<'_, str> {
    Some(address(name).unwrap_or(name).to_lowercase())
        .filter(|plain| plain != name)
        .map_or(name.into(), Cow::Owned)
}
