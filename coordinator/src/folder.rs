//! The coordinator's hold on a run's folder, and the small files that it keeps there.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mixtrace_common::draft::{self, Readers};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::{Error, Result};

/// Keeps the coordinator's files apart from the user's and from the results.
const OWN_FOLDER: &str = "coordinator";
const LOCK_FILE: &str = "lock";
pub(crate) const STATUS_FILE: &str = "status.json";
/// Kept until the run is over, so that a copy of join.json outlasts a restart.
pub(crate) const SECRETS_FILE: &str = "secrets.json";

/// A run's folder, locked until this is dropped or the process ends in any way.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Creates the folder if need be, and locks it.
    pub fn lock(path: &Path) -> Result<Self> {
        let lock_path = own_file(path, LOCK_FILE);
        // These are the user's if no run has been here.
        let is_new = !lock_path.exists() && !path.join("run.json").exists();
        let taken = [STATUS_FILE, SECRETS_FILE, "inputs.json"].map(|name| own_file(path, name));
        if let Some(file) = taken.iter().find(|file| is_new && file.exists()) {
            return Err(Error::in_the_way(file));
        }
        fs::create_dir_all(path.join(OWN_FOLDER)).map_err(Error::storage("create", path))?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&lock_path);
        let file = file.map_err(Error::storage("create", &lock_path))?;
        // `status` holds the lock for an instant, and a coordinator that is being replaced takes a moment to go.
        for _ in 0..150 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(Duration::from_millis(20));
                    continue;
                }
                Err(TryLockError::Error(error)) => {
                    warn!(%error, "this file system has no locks, so a second run in this folder would go unnoticed");
                }
                Ok(()) => {}
            }
            return Ok(Self { path: path.to_owned(), _lock: file });
        }
        Err(Error::Busy(path.to_owned()))
    }

    /// Ends the certificate and the token of the folder's run, so that its workers cannot join the next.
    pub fn revoke_credentials(&self) -> Result<()> {
        let secrets = own_file(&self.path, SECRETS_FILE);
        match fs::remove_file(&secrets) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(Error::storage("remove", &secrets)),
        }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

pub(crate) fn own_file(dir: &Path, name: &str) -> PathBuf {
    dir.join(OWN_FOLDER).join(name)
}

/// Whether a coordinator holds the folder, or `None` if its file system cannot tell.
pub(crate) fn is_locked(dir: &Path) -> Option<bool> {
    match File::open(own_file(dir, LOCK_FILE)).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

/// Replaces `path` in one step, so that nobody sees half of it.
pub(crate) fn replace(path: &Path, content: &[u8], readers: Readers) -> Result<()> {
    draft::replace(path, content, readers).map_err(Error::storage("write", path))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize, readers: Readers) -> Result<()> {
    let mut json =
        serde_json::to_vec_pretty(value).map_err(|error| Error::storage("write", path)(error.into()))?;
    json.push(b'\n');
    replace(path, &json, readers)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().map_err(Error::storage("read", path))
}
