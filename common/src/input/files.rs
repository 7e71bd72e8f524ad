//! Where the files that an experiment names are found.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::task::Blob;

pub(crate) enum Files {
    OnDisk,
    /// Each is a part of a task's input. No task can make a worker read its disk.
    Given(BTreeMap<PathBuf, Content>),
}

/// A range that lies within a blob.
#[derive(Clone)]
pub(crate) struct Content(Blob, Range<usize>);

impl Content {
    pub(crate) fn new(blob: &Blob, range: Range<usize>) -> Option<Self> {
        blob.bytes().get(range.clone()).map(|_| Self(blob.clone(), range))
    }
}

impl AsRef<[u8]> for Content {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes()[self.1.clone()]
    }
}

impl Files {
    pub(crate) fn open(&self, file: &Path) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::OnDisk => Box::new(File::open(file)?),
            Self::Given(given) => {
                Box::new(Cursor::new(given.get(file).ok_or(io::ErrorKind::NotFound)?.clone()))
            }
        })
    }
}
