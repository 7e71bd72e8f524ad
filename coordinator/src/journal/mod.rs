//! Every answer of a run, on disk and found by its task's key.
//!
//! Each coordinator appends to a file of its own, so two in one folder cannot harm each other and a
//! torn end is never written over. The format's version is in the file's name, where damage to the
//! content cannot reach it.

mod frame;

use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use mixtrace_common::task::Digest;
use mixtrace_common::{NUMERICS, draft};
use mixtrace_proto::Bytes;
use mixtrace_proto::v1::Record;
use rustc_hash::{FxHashMap, FxHashSet};
use tracing::{error, info, warn};

use self::frame::Extent;
use crate::{Error, Result, lock};

const FOLDER: &str = "journal";
const FORMAT: u32 = 1;
/// A run restarted many times has more files than a process may keep open.
const OPEN_FILES: usize = 32;

/// Half of a key: as good as unique, and it halves the index.
type ShortKey = [u8; 16];

#[derive(Clone, Copy)]
struct Place {
    segment: u32,
    extent: Extent,
}

/// The answers in one run's folder.
pub struct Journal {
    folder: PathBuf,
    /// The files of earlier coordinators, oldest first.
    earlier: Vec<PathBuf>,
    readers: Mutex<FxHashMap<u32, Arc<File>>>,
    index: Mutex<FxHashMap<ShortKey, Place>>,
    /// The file of this coordinator, made at the first answer.
    own: OnceLock<(PathBuf, File)>,
    own_number: u64,
    /// The end of that file. Held throughout a write.
    end: Mutex<u64>,
    unsynced: AtomicBool,
    name_synced: AtomicBool,
    /// The answers of this release's numerics that it had when it was opened.
    pub(crate) inherited: u64,
}

/// What [`Journal::append`] made of its answers.
#[derive(Debug, Default, PartialEq)]
pub struct Appended {
    /// How many were new.
    pub new: usize,
    /// A task that already had another answer. It now has none.
    pub disputed: Option<Digest>,
}

impl Journal {
    /// Reads the journal of the run in `dir`, passing over damage. It writes nothing.
    pub fn open(dir: &Path) -> Result<Self> {
        let folder = dir.join(FOLDER);
        let segments = segments(&folder)?;
        let mut index = FxHashMap::default();
        let mut disputed = FxHashSet::default();
        let mut foreign = 0u64;
        for (segment, (_, path)) in (0..).zip(&segments) {
            let visit = |record: Record, extent: Extent| {
                let Some(&key) = record.key.first_chunk() else { return };
                // A key hashes the version of the numerics, so no task will ask for these.
                foreign += u64::from(record.numerics != NUMERICS);
                if record.retracted {
                    index.remove(&key);
                } else {
                    match index.entry(key) {
                        Entry::Vacant(entry) => {
                            disputed.remove(&key);
                            entry.insert(Place { segment, extent });
                        }
                        Entry::Occupied(entry) if entry.get().extent.checksum == extent.checksum => {}
                        Entry::Occupied(entry) => {
                            disputed.insert(key);
                            entry.remove();
                        }
                    }
                }
            };
            let damaged = File::open(path)
                .and_then(|file| frame::scan(&file, file.metadata()?.len(), visit))
                .map_err(Error::storage("read", path))?;
            if damaged > 0 {
                warn!(file = %path.display(), bytes = damaged, "passing over a damaged stretch of the journal");
            }
        }
        if foreign > 0 {
            info!(
                answers = foreign,
                "the journal holds answers of other numerics, which are kept but not used"
            );
        }
        if !disputed.is_empty() {
            error!(
                tasks = disputed.len(),
                "the journal holds two different answers to one task; using neither"
            );
        }
        Ok(Self {
            folder,
            own_number: segments.last().map_or(1, |(number, _)| number.saturating_add(1)),
            earlier: segments.into_iter().map(|(_, path)| path).collect(),
            readers: Mutex::default(),
            inherited: (index.len() as u64).saturating_sub(foreign),
            index: Mutex::new(index),
            own: OnceLock::new(),
            end: Mutex::new(0),
            unsynced: AtomicBool::new(false),
            name_synced: AtomicBool::new(false),
        })
    }

    /// How many tasks have an answer.
    pub fn answers(&self) -> usize {
        lock(&self.index).len()
    }

    /// Whether the task has an answer.
    pub fn contains(&self, key: &Digest) -> bool {
        self.place(key).is_some()
    }

    /// About the size of the task's answer.
    pub(crate) fn size(&self, key: &Digest) -> Option<usize> {
        self.place(key).map(|place| place.extent.length as usize)
    }

    /// The task's answer. One that was damaged since the journal was opened is forgotten.
    pub fn read(&self, key: &Digest) -> Result<Option<Bytes>> {
        let Some(Place { segment, extent }) = self.place(key) else { return Ok(None) };
        let mut payload = vec![0; extent.length as usize];
        let (path, outcome) = match self.earlier.get(segment as usize) {
            Some(path) => (
                path,
                self.reader(segment, path).and_then(|file| file.read_exact_at(&mut payload, extent.offset)),
            ),
            None => {
                let (path, file) = self.own_file()?;
                (path, file.read_exact_at(&mut payload, extent.offset))
            }
        };
        let record = match outcome {
            Ok(()) => frame::decode(payload, extent.checksum).filter(|record| record.key == key[..]),
            Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::NotFound) => None,
            Err(error) => return Err(Error::storage("read", path)(error)),
        };
        if record.is_none() {
            warn!(file = %path.display(), "an answer in the journal was damaged during the run");
            lock(&self.index).remove(&short(key));
        }
        Ok(record.map(|record| record.answer))
    }

    /// Writes the answers that are new, which then survive this process.
    pub fn append(&self, answers: Vec<(Digest, Bytes)>) -> Result<Appended> {
        let mut end = lock(&self.end);
        let (mut buffer, mut fresh) = (Vec::new(), FxHashMap::default());
        let mut disputed = None;
        for (key, answer) in answers {
            let start = buffer.len();
            let extent = frame::encode(&Record { answer, ..record(&key) }, *end, &mut buffer);
            let known = fresh.get(&key).copied().or_else(|| self.place(&key).map(|place| place.extent));
            let Some(known) = known else {
                fresh.insert(key, extent);
                continue;
            };
            buffer.truncate(start);
            if known.checksum != extent.checksum {
                disputed = Some(key);
                frame::encode(&Record { retracted: true, ..record(&key) }, *end, &mut buffer);
                fresh.remove(&key);
                lock(&self.index).remove(&short(&key));
            }
        }
        self.write(&buffer, &mut end)?;
        let segment = self.earlier.len() as u32;
        lock(&self.index).extend(fresh.iter().map(|(key, &extent)| (short(key), Place { segment, extent })));
        Ok(Appended { new: fresh.len(), disputed })
    }

    /// Withdraws the task's answer, so that the next run computes it again.
    pub fn retract(&self, key: &Digest) -> Result<()> {
        let (mut end, mut buffer) = (lock(&self.end), Vec::new());
        frame::encode(&Record { retracted: true, ..record(key) }, *end, &mut buffer);
        lock(&self.index).remove(&short(key));
        self.write(&buffer, &mut end)
    }

    /// Makes what was written survive the machine.
    pub fn sync(&self) -> Result<()> {
        let Some((path, file)) = self.own.get() else { return Ok(()) };
        if self.unsynced.swap(false, Ordering::AcqRel) {
            draft::sync(file).map_err(Error::storage("write", path))?;
        }
        if !self.name_synced.swap(true, Ordering::AcqRel) {
            self.folder.ancestors().take(2).for_each(draft::sync_folder);
        }
        Ok(())
    }

    fn place(&self, key: &Digest) -> Option<Place> {
        lock(&self.index).get(&short(key)).copied()
    }

    fn write(&self, buffer: &[u8], end: &mut u64) -> Result<()> {
        if !buffer.is_empty() {
            let (path, file) = self.own_file()?;
            file.write_all_at(buffer, *end).map_err(Error::storage("write", path))?;
            *end += buffer.len() as u64;
            self.unsynced.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn own_file(&self) -> Result<&(PathBuf, File)> {
        if let Some(own) = self.own.get() {
            return Ok(own);
        }
        let tag = getrandom::u32().map_err(|error| Error::system("draw a random name", error))?;
        let path = self.folder.join(format!("{:06}-{tag:08x}.v{FORMAT}", self.own_number));
        let file = fs::create_dir_all(&self.folder).and_then(|()| File::create_new(&path));
        let file = file.map_err(Error::storage("create", &path))?;
        Ok(self.own.get_or_init(|| (path, file)))
    }

    fn reader(&self, segment: u32, path: &Path) -> io::Result<Arc<File>> {
        let mut readers = lock(&self.readers);
        if let Some(file) = readers.get(&segment) {
            return Ok(file.clone());
        }
        if readers.len() >= OPEN_FILES {
            readers.clear();
        }
        let file = Arc::new(File::open(path)?);
        readers.insert(segment, file.clone());
        Ok(file)
    }
}

fn record(key: &Digest) -> Record {
    Record { key: Bytes::copy_from_slice(key), numerics: NUMERICS, ..Record::default() }
}

fn short(key: &Digest) -> ShortKey {
    key.as_chunks().0[0]
}

/// The files named `NUMBER-TAG.vFORMAT` in `folder`, by number.
fn segments(folder: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::storage("read", folder))?,
    };
    let parse = |path: &Path| -> Option<(u64, u32)> {
        let (number, rest) = path.file_name()?.to_str()?.split_once('-')?;
        Some((number.parse().ok()?, rest.split_once(".v")?.1.parse().ok()?))
    };
    let mut segments = Vec::new();
    for entry in entries {
        let path = entry.map_err(Error::storage("read", folder))?.path();
        match parse(&path) {
            Some((number, FORMAT)) => segments.push((number, path)),
            Some(_) => return Err(Error::LaterFormat(path)),
            None => {}
        }
    }
    segments.sort();
    Ok(segments)
}
