//! The inputs of tasks: downloaded once, checked against their hash, and kept while they are of use.

use std::collections::VecDeque;

use mixtrace_common::task::{Blob, Digest, Task};
use mixtrace_proto::v1::Input;
use mixtrace_proto::{Bytes, MAX_CONTENT_BYTES};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::task::JoinSet;
use tonic::{Code, Status};

use crate::dial::Link;

/// Limits on the inputs kept for tasks that may yet come. What is prepared from an input can be many
/// times its size, so they are low.
const SPARE_INPUTS: usize = 32;
const SPARE_BYTES: usize = 16 << 20;
const MAX_DOWNLOADS: usize = 16;

/// A task that names its inputs.
pub(crate) struct Order {
    pub key: Digest,
    pub work: Vec<u8>,
    pub inputs: Vec<Digest>,
}

#[derive(Default)]
struct Slot {
    blob: Option<Blob>,
    /// The unfinished tasks that need it.
    users: usize,
    last_use: u64,
    /// The trims since its last task ended.
    idle: usize,
}

#[derive(Default)]
pub(crate) struct Inputs {
    slots: FxHashMap<Digest, Slot>,
    /// The inputs of each unfinished task that has any.
    needs: FxHashMap<Digest, Vec<Digest>>,
    /// Tasks that lack an input, in the order that they came.
    waiting: VecDeque<Order>,
    /// Inputs to download next.
    missing: VecDeque<Digest>,
    downloads: JoinSet<(Digest, Result<Blob, Status>)>,
    uses: u64,
}

impl Inputs {
    pub(crate) fn add(&mut self, order: Order) {
        self.uses += 1;
        for &digest in &order.inputs {
            let slot = self.slots.entry(digest).or_insert_with(|| {
                self.missing.push_back(digest);
                Slot::default()
            });
            slot.users += 1;
            (slot.last_use, slot.idle) = (self.uses, 0);
        }
        if !order.inputs.is_empty() {
            self.needs.insert(order.key, order.inputs.clone());
        }
        self.waiting.push_back(order);
    }

    /// The first waiting tasks that have their inputs. It starts downloads for the others.
    pub(crate) fn take_ready(&mut self, link: &Link) -> Vec<(Digest, Task)> {
        while self.downloads.len() < MAX_DOWNLOADS {
            let Some(digest) = self.missing.pop_front() else { break };
            let link = link.clone();
            self.downloads.spawn(async move { (digest, download(link, digest).await) });
        }
        let mut ready = Vec::new();
        while let Some(order) = self.waiting.pop_front() {
            match order.inputs.iter().map(|digest| self.slots.get(digest)?.blob.clone()).collect() {
                Some(inputs) => ready.push((order.key, Task { work: order.work, inputs })),
                None => {
                    self.waiting.push_front(order);
                    break;
                }
            }
        }
        ready
    }

    /// Waits for a download to end. Gives the tasks that cannot be done because their input is gone.
    pub(crate) async fn downloaded(&mut self) -> Result<Vec<Digest>, Status> {
        let Some(joined) = self.downloads.join_next().await else { return std::future::pending().await };
        match joined.map_err(|error| Status::internal(error.to_string()))? {
            (digest, Ok(blob)) => {
                self.slots.entry(digest).or_default().blob = Some(blob);
                Ok(Vec::new())
            }
            (digest, Err(status)) if status.code() == Code::NotFound => {
                let dropped = self.drop_waiting(|order| order.inputs.contains(&digest));
                self.slots.remove(&digest);
                Ok(dropped)
            }
            (_, Err(status)) => Err(status),
        }
    }

    /// Takes back those of `keys` that still wait.
    pub(crate) fn withdraw(&mut self, keys: &FxHashSet<Digest>) -> Vec<Digest> {
        self.drop_waiting(|order| keys.contains(&order.key))
    }

    /// Ends all downloads, and takes back the tasks that waited for them.
    pub(crate) fn disconnect(&mut self) -> Vec<Digest> {
        let dropped = self.drop_waiting(|_| true);
        self.downloads = JoinSet::new();
        self.missing.clear();
        self.slots.retain(|_, slot| slot.blob.is_some());
        dropped
    }

    /// Notes that a task needs its inputs no more.
    pub(crate) fn release(&mut self, key: &Digest) {
        for digest in self.needs.remove(key).unwrap_or_default() {
            self.slots.entry(digest).and_modify(|slot| slot.users -= 1);
        }
    }

    /// Drops the least recently used spare inputs. Called only when new tasks have claimed theirs, so
    /// that even a large input lasts from one wave to the next. In a sweep, other threads get tasks of other points
    /// in between, so it outlasts a `grace` of so many calls.
    pub(crate) fn trim(&mut self, grace: usize) {
        self.slots.values_mut().for_each(|slot| slot.idle += usize::from(slot.users == 0));
        let spare = self.slots.iter().filter(|(_, slot)| slot.idle > grace);
        let mut spare: Vec<_> = spare
            .filter_map(|(&digest, slot)| Some((slot.last_use, slot.blob.as_ref()?.size(), digest)))
            .collect();
        spare.sort_unstable();
        let mut bytes = 0;
        for (position, (_, size, digest)) in spare.into_iter().rev().enumerate() {
            bytes = size.saturating_add(bytes);
            if position >= SPARE_INPUTS || bytes > SPARE_BYTES {
                self.slots.remove(&digest);
            }
        }
    }

    fn drop_waiting(&mut self, is_dropped: impl Fn(&Order) -> bool) -> Vec<Digest> {
        let dropped: Vec<_> =
            self.waiting.iter().filter(|order| is_dropped(order)).map(|order| order.key).collect();
        self.waiting.retain(|order| !is_dropped(order));
        dropped.iter().for_each(|key| self.release(key));
        dropped
    }
}

async fn download(mut link: Link, digest: Digest) -> Result<Blob, Status> {
    let mut response = link.fetch(Input { digest: Bytes::copy_from_slice(&digest) }).await?;
    if let Some(shared) = response.extensions_mut().remove() {
        return Ok(shared);
    }
    let mut chunks = response.into_inner();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.message().await? {
        if bytes.len() + chunk.data.len() > MAX_CONTENT_BYTES {
            return Err(Status::data_loss("an input is too large"));
        }
        bytes.extend_from_slice(&chunk.data);
    }
    let blob = Blob::new(bytes);
    if blob.digest() == digest {
        Ok(blob)
    } else {
        Err(Status::data_loss("an input does not match its hash"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_input_lasts_while_a_task_needs_it_and_then_for_its_grace() {
        for grace in [0, 2] {
            let (mut inputs, blob) = (Inputs::default(), Blob::new(vec![0; SPARE_BYTES + 1]));
            let digest = blob.digest();
            inputs.add(Order { key: [1; 32], work: Vec::new(), inputs: vec![digest] });
            inputs.slots.entry(digest).or_default().blob = Some(blob);
            (0..5).for_each(|_| inputs.trim(grace));
            inputs.release(&[1; 32]);
            let outlasts = |_: &usize| {
                inputs.trim(grace);
                inputs.slots.contains_key(&digest)
            };
            assert_eq!((0..10).take_while(outlasts).count(), grace);
        }
    }
}
