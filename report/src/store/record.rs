//! What a folder remembers: its experiment, and the hash of each file that mixtrace wrote there.
//!
//! Every change to a user's folder goes through [`Record::apply`].

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use mixtrace_common::draft::{self, Draft, Readers, Sealed};
use mixtrace_common::experiment::Digests;
use mixtrace_common::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{cannot_write, parse_versioned};

/// Format 1 had no hashes of files.
const FORMAT: u32 = 2;

/// How every record begins.
const OPENING: &[u8] = b"{\n  \"format\": ";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    /// A copy of the saved experiment, which users may edit. None once the run was given up.
    pub experiment: Option<String>,
    pub inputs: Digests,
    /// The hash of each file. One that is being replaced has two, and one that the user took over has none.
    #[serde(default)]
    pub files: BTreeMap<String, Vec<String>>,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    name: &'static str,
    /// Whether its file was cut short, so that it says nothing.
    #[serde(skip)]
    pub is_lost: bool,
}

/// What is to happen to a folder's files, by name.
#[derive(Default)]
pub(super) struct Change {
    /// They appear in this order.
    pub new: Vec<(String, Sealed)>,
    /// These go, unless they are among the new ones or have been changed.
    pub obsolete: Vec<String>,
    /// These move to a folder of their own, as nothing shows that they may be removed.
    pub earlier: Vec<String>,
}

/// Keeps other processes from changing the record in `folder` until it is dropped, where locks work.
pub(super) fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

/// Drafts the file `name` of `folder` with what `write` writes.
pub(super) fn draft(
    folder: &Path,
    name: &str,
    write: impl FnOnce(&mut BufWriter<Draft>) -> io::Result<()>,
) -> Result<(String, Sealed)> {
    let seal = || {
        let mut writer = BufWriter::with_capacity(1 << 16, Draft::new(folder, Readers::Anyone)?);
        write(&mut writer)?;
        writer.into_inner()?.seal()
    };
    Ok((name.to_owned(), seal().map_err(cannot_write(&folder.join(name)))?))
}

pub(super) fn write_json(writer: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *writer, value)?;
    writer.write_all(b"\n")
}

impl Record {
    /// The record in the file `name` of `folder`, or an empty one.
    pub(super) fn read(folder: &Path, name: &'static str) -> Result<Self> {
        let file = folder.join(name);
        let mut record = match fs::read(&file) {
            Ok(bytes) if is_cut_short(&bytes) => Self { is_lost: true, ..Self::default() },
            Ok(bytes) => parse_versioned(&bytes, &file, FORMAT)?,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Self::default()
            }
            Err(error) => return Err(Error::file(&file, None, format!("cannot read it: {error}"))),
        };
        // The folder may have come from someone else.
        record.files.retain(|name, _| is_inside(name));
        Ok(Self { folder: folder.to_owned(), name, ..record })
    }

    /// Whether mixtrace has used the folder before.
    pub(super) fn was_stored(&self) -> bool {
        self.format > 0 || self.is_lost
    }

    /// Whether anything, be it a broken link, is called `name`.
    pub(super) fn exists(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    /// Whether the file is as mixtrace wrote it.
    pub(super) fn owns(&self, name: &str) -> bool {
        self.files.get(name).is_some_and(|ours| self.digest(name).is_some_and(|found| ours.contains(&found)))
    }

    /// Takes the file, as it is now, for one that mixtrace wrote.
    pub(super) fn adopt(&mut self, name: &str) {
        self.files.insert(name.to_owned(), Vec::from_iter(self.digest(name)));
    }

    /// The refusal to replace the file.
    pub(super) fn in_the_way(&self, name: &str) -> Error {
        let which =
            if self.files.contains_key(name) { "which has been edited" } else { "which is not theirs" };
        let cure = "move it, or choose another folder with --out";
        Error::file(
            &self.folder.join(name),
            None,
            format!("the results would replace this file, {which}: {cure}"),
        )
    }

    /// Makes `change` and saves the record, or refuses and touches nothing. Gives the folder of the earlier files.
    pub(super) fn apply(&mut self, Change { new, mut obsolete, earlier }: Change) -> Result<Option<PathBuf>> {
        for (name, file) in new.iter().filter(|(name, _)| self.exists(name) && !earlier.contains(name)) {
            let is_known = |found| {
                found == file.digest || self.files.get(name).is_some_and(|ours| ours.contains(&found))
            };
            if !self.digest(name).is_some_and(is_known) {
                return Err(self.in_the_way(name));
            }
        }
        // A crash from here on leaves each file either old or new, and the record knows both.
        let mut settled = self.files.clone();
        for (name, file) in &new {
            self.files.entry(name.clone()).or_default().push(file.digest.clone());
        }
        self.save()?;
        let moved_to = self.set_aside(&earlier)?;
        settled.retain(|name, _| !earlier.contains(name) && !obsolete.contains(name));
        let mut folders = BTreeSet::new();
        for (name, file) in new {
            obsolete.retain(|old| *old != name);
            settled.insert(name.clone(), vec![file.digest.clone()]);
            let target = self.folder.join(name);
            make_parent(&target, &mut folders)
                .and_then(|()| file.publish(&target))
                .map_err(cannot_write(&target))?;
        }
        folders.iter().for_each(|folder| draft::sync_folder(folder));
        obsolete.iter().filter(|name| self.owns(name)).try_for_each(|name| self.remove(name))?;
        if std::mem::replace(&mut self.files, settled) != self.files {
            self.save()?;
        }
        Ok(moved_to)
    }

    fn digest(&self, name: &str) -> Option<String> {
        let path = self.folder.join(name);
        path.symlink_metadata().ok().filter(fs::Metadata::is_file).and_then(|_| draft::digest(&path).ok())
    }

    fn save(&mut self) -> Result<()> {
        (self.format, self.is_lost) = (FORMAT, false);
        let (file, mut json) = (self.folder.join(self.name), Vec::new());
        write_json(&mut json, self)
            .and_then(|()| draft::replace(&file, &json, Readers::Anyone))
            .map_err(cannot_write(&file))
    }

    /// Moves files to `earlier-N`, with the first number that is free.
    fn set_aside(&self, names: &[String]) -> Result<Option<PathBuf>> {
        let free = (1..).map(|number: u64| format!("earlier-{number}")).find(|name| !self.exists(name));
        let Some(place) = free.filter(|_| !names.is_empty()).map(|name| self.folder.join(name)) else {
            return Ok(None);
        };
        let mut folders = BTreeSet::new();
        for name in names {
            let target = place.join(name);
            let moved =
                make_parent(&target, &mut folders).and_then(|()| fs::rename(self.folder.join(name), &target));
            moved.map_err(cannot_write(&target))?;
        }
        folders.iter().for_each(|folder| draft::sync_folder(folder));
        Ok(Some(place))
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove(&self, name: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::remove_file(&path).map_err(cannot_write(&path))?;
        let mut parents = path.ancestors().skip(1).take_while(|parent| *parent != self.folder);
        parents.try_for_each(fs::remove_dir).ok();
        Ok(())
    }
}

/// Makes the folder of `target`, unless it is one of `made`.
fn make_parent(target: &Path, made: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    target.parent().filter(|&parent| made.insert(parent.to_owned())).map_or(Ok(()), fs::create_dir_all)
}

pub(super) fn is_inside(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

/// Whether this is what a power cut or a full disk leaves of a record: its beginning, and zeros.
fn is_cut_short(bytes: &[u8]) -> bool {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    OPENING.starts_with(text)
        || text.starts_with(OPENING)
            && serde_json::from_slice::<serde::de::IgnoredAny>(text).is_err_and(|error| error.is_eof())
}
