//! Files that appear whole or not at all, and then survive a loss of power.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use io_close::Close;
use tempfile::{NamedTempFile, TempPath};

/// No file of a user's begins and ends so.
const PREFIX: &str = ".mixtrace-";
const SUFFIX: &str = ".draft";

/// Who may read a file.
#[derive(Clone, Copy)]
pub enum Readers {
    /// Its owner alone.
    Owner = 0o600,
    /// Whoever the umask allows.
    Anyone = 0o666,
}

/// A file that is being written. Dropped, it leaves nothing behind.
pub struct Draft {
    file: NamedTempFile,
    hasher: blake3::Hasher,
}

/// A draft that is wholly on disk, and lacks only its name.
pub struct Sealed {
    path: TempPath,
    /// The BLAKE3 hash of its content, in hexadecimal.
    pub digest: String,
}

impl Draft {
    /// Begins a file in `folder`.
    pub fn new(folder: &Path, readers: Readers) -> io::Result<Self> {
        let permissions = Permissions::from_mode(readers as u32);
        let file = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .permissions(permissions)
            .tempfile_in(folder)?;
        // The lock tells a live draft from one left by a crash, where locks work.
        file.as_file().try_lock().ok();
        Ok(Self { file, hasher: blake3::Hasher::new() })
    }

    /// What has been written, from its start.
    pub fn read_back(&self) -> io::Result<File> {
        self.file.reopen()
    }

    /// Syncs and closes it. A network file system may report a full quota only now.
    pub fn seal(self) -> io::Result<Sealed> {
        let (file, path) = self.file.into_parts();
        sync(&file)?;
        file.close()?;
        Ok(Sealed { path, digest: self.hasher.finalize().to_string() })
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.as_file().write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sealed {
    /// Puts it at `target`, in one step. The name lasts once [`sync_folder`] has been called.
    pub fn publish(self, target: &Path) -> io::Result<()> {
        self.path.persist(target).map_err(|refusal| refusal.error)
    }
}

/// Replaces `target` with a file that holds `content`.
pub fn replace(target: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let folder = target.parent().unwrap_or(Path::new("."));
    let mut draft = Draft::new(folder, readers)?;
    draft.write_all(content)?;
    draft.seal()?.publish(target)?;
    sync_folder(folder);
    Ok(())
}

/// Waits until `file` is on disk, or as near to that as its file system goes.
pub fn sync(file: &File) -> io::Result<()> {
    // ENOTTY, and ENOTSUP of macOS, have no kind of their own. SMB there answers with these.
    let refusals: &[i32] = if cfg!(target_os = "macos") { &[25, 45] } else { &[25] };
    let cannot = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
            || error.raw_os_error().is_some_and(|code| refusals.contains(&code))
    };
    file.sync_all().or_else(|error| if cannot(&error) { Ok(()) } else { Err(error) })
}

/// Makes the names in `folder` last. Some network file systems cannot, and have no need to.
pub fn sync_folder(folder: &Path) {
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
}

/// The BLAKE3 hash of the file at `path`, in hexadecimal.
pub fn digest(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}

/// Removes the drafts in `folder` that no process on this machine is writing.
pub fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_draft =
            entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        if is_draft
            && File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}
