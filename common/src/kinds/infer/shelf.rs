//! Answers with rows that tasks have spelled, until the tables are written.

use std::sync::Arc;

use crate::table::{Spelled, Tables};
use crate::task::{Archive, Digest};
use crate::{Error, Result};

/// The tables that an answer has, in the order in which they are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    Links,
    Contacts,
    Entropies,
    Unlinkability,
}

#[derive(Default)]
pub(super) struct Shelf {
    /// With one, answers are read from it again and not held.
    pub(super) archive: Option<Arc<dyn Archive>>,
    answers: Vec<(Rows, Digest, Vec<u8>)>,
}

impl Shelf {
    /// Keeps the `answer` to the task with this `key`.
    pub(super) fn keep(&mut self, rows: Rows, key: Digest, answer: &[u8]) {
        self.answers.push((rows, key, if self.archive.is_some() { Vec::new() } else { answer.to_vec() }));
    }

    pub(super) fn copy(&self, rows: Rows, tables: &mut dyn Tables) -> Result<()> {
        self.answers.iter().filter(|own| own.0 == rows).try_for_each(|(_, key, held)| match &self.archive {
            Some(archive) => archive.read(key, &mut |answer| Spelled::copy(answer, tables)),
            None => Spelled::copy(held, tables),
        })
    }
}

pub(super) fn misfit() -> Error {
    Error::Malformed("the results of a part do not fit their trace".into())
}
