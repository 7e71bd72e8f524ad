//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use mixtrace_common::{Error, Result};
use tempfile::NamedTempFile;

const PREFIX: &str = ".draft-";

/// A file on its way to `target`. Dropped unpublished, it leaves nothing behind.
pub(crate) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

/// A failure to write `path`, which the error then names.
pub(crate) fn failure(path: &Path, error: &io::Error) -> Error {
    Error::Write(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

impl Draft {
    pub(crate) fn new(target: PathBuf) -> Result<Self> {
        let folder = target.parent().unwrap_or(Path::new("."));
        // Unlike a temporary file, a result gets the permissions that the user's umask gives.
        let open = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let file = tempfile::Builder::new().prefix(PREFIX).make_in(folder, open);
        let file = file.map_err(|error| failure(&target, &error))?;
        // The lock tells a live draft from one left by a crash, where locks work.
        let _ = file.as_file().try_lock();
        Ok(Self { file, target })
    }

    pub(crate) fn holding(target: PathBuf, content: impl AsRef<[u8]>) -> Result<Self> {
        let mut draft = Self::new(target)?;
        draft.append(content.as_ref())?;
        Ok(draft)
    }

    pub(crate) fn target(&self) -> &Path {
        &self.target
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.as_file().write_all(bytes).map_err(|error| failure(&self.target, &error))
    }

    pub(crate) fn read_back(&self) -> Result<File> {
        self.file.reopen().map_err(|error| failure(&self.target, &error))
    }

    /// Waits until the content would survive a loss of power.
    pub(crate) fn synced(self) -> Result<Self> {
        self.file.as_file().sync_all().map_err(|error| failure(&self.target, &error))?;
        Ok(self)
    }

    pub(crate) fn publish(self) -> Result<()> {
        self.file.persist(&self.target).map(drop).map_err(|refusal| failure(&self.target, &refusal.error))
    }
}

/// Removes the drafts that a killed process left in `folder`.
pub(crate) fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_draft = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if is_draft
            && File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Removes `path` if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failure(path, &error)),
        _ => Ok(()),
    }
}
