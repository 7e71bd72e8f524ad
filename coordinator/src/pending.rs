//! The content of the tasks that await an answer. The scheduler knows only their keys.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use mixtrace_common::task::{Blob, Digest, Task};
use mixtrace_proto::Bytes;
use mixtrace_proto::v1::Assignment;
use rustc_hash::FxHashMap;

/// The tasks of one wave of one point, with their keys.
pub(crate) struct Wave {
    pub point: usize,
    pub tasks: Vec<Task>,
    pub keys: Vec<Digest>,
}

pub(crate) struct PendingTask {
    wave: Arc<Wave>,
    index: usize,
    /// The points that wait for this task. Dropping a sender wakes one.
    pub waiters: Vec<SyncSender<()>>,
    pub last_crash: Option<Box<str>>,
}

impl PendingTask {
    pub(crate) fn task(&self) -> &Task {
        &self.wave.tasks[self.index]
    }

    pub(crate) fn point(&self) -> usize {
        self.wave.point
    }

    pub(crate) fn assignment(&self) -> Assignment {
        Assignment {
            key: Bytes::copy_from_slice(&self.wave.keys[self.index]),
            work: Bytes::copy_from_slice(&self.task().work),
            inputs: self.task().inputs.iter().map(|input| Bytes::copy_from_slice(&input.digest())).collect(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Pending {
    tasks: FxHashMap<Digest, PendingTask>,
    /// Each input, and how many of the tasks use it.
    inputs: FxHashMap<Digest, (Blob, usize)>,
}

impl Pending {
    pub(crate) fn count(&self) -> usize {
        self.tasks.len()
    }

    /// Adds a task, unless one with its key is there.
    pub(crate) fn insert(&mut self, wave: &Arc<Wave>, index: usize) -> &mut PendingTask {
        self.tasks.entry(wave.keys[index]).or_insert_with(|| {
            for input in &wave.tasks[index].inputs {
                self.inputs.entry(input.digest()).or_insert_with(|| (input.clone(), 0)).1 += 1;
            }
            PendingTask { wave: wave.clone(), index, waiters: Vec::new(), last_crash: None }
        })
    }

    pub(crate) fn remove(&mut self, key: &Digest) -> Option<PendingTask> {
        let removed = self.tasks.remove(key)?;
        for input in &removed.task().inputs {
            if let Entry::Occupied(mut entry) = self.inputs.entry(input.digest()) {
                entry.get_mut().1 -= 1;
                if entry.get().1 == 0 {
                    entry.remove();
                }
            }
        }
        Some(removed)
    }

    pub(crate) fn get(&mut self, key: &Digest) -> Option<&mut PendingTask> {
        self.tasks.get_mut(key)
    }

    pub(crate) fn input(&self, digest: &Digest) -> Option<Blob> {
        self.inputs.get(digest).map(|(input, _)| input.clone())
    }

    pub(crate) fn wake_all(&mut self) {
        self.tasks.values_mut().for_each(|task| task.waiters.clear());
    }
}
