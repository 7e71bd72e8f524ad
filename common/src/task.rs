//! Units of work: pure functions of their own bytes.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A BLAKE3 hash of content.
pub type Digest = [u8; 32];

/// An input that tasks may share. It travels once to each worker, named by its content.
#[derive(Clone)]
pub struct Blob(Arc<Content>);

struct Content {
    digest: Digest,
    bytes: Vec<u8>,
    prepared: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Blob {
    /// Wraps bytes as they came from a peer.
    pub fn new(bytes: Vec<u8>) -> Self {
        let digest = blake3::hash(&bytes).into();
        Self(Arc::new(Content { digest, bytes, prepared: Mutex::new(None) }))
    }

    /// Encodes `value`.
    pub fn of(value: &impl Serialize) -> Result<Self> {
        encode(value).map(Self::new)
    }

    /// The hash of the content.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// What `prepare` makes of the content, computed once for all tasks that share this blob.
    pub fn prepared<T: Any + Send + Sync>(&self, prepare: impl FnOnce(&[u8]) -> Result<T>) -> Result<Arc<T>> {
        let mut slot = self.0.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ready) = slot.clone().and_then(|any| any.downcast().ok()) {
            return Ok(ready);
        }
        let ready = Arc::new(prepare(self.bytes())?);
        *slot = Some(ready.clone());
        Ok(ready)
    }
}

/// What the tasks of one kind of experiment do.
pub trait Work: Serialize + DeserializeOwned {
    /// The first byte of each such task. The registry does not compile if two kinds share one.
    const TAG: u8;

    /// The answer, computed on this thread.
    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>>;
}

/// Answers with these bytes. It measures and tests the cluster alone.
#[derive(Serialize, Deserialize)]
pub struct Echo(pub Vec<u8>);

impl Work for Echo {
    const TAG: u8 = 0;

    fn compute(self, _: &[Blob]) -> Result<Vec<u8>> {
        Ok(self.0)
    }
}

/// A unit of work. Its answer depends on nothing else.
#[derive(Clone)]
pub struct Task {
    /// An encoded [`Work`], of a few kilobytes at most. Anything larger is an input.
    pub work: Vec<u8>,
    /// The inputs, in the order that the work expects.
    pub inputs: Vec<Blob>,
}

impl Task {
    /// A task that does `work` on `inputs`.
    pub fn new<W: Work>(work: &W, inputs: Vec<Blob>) -> Result<Self> {
        Ok(Self { work: encode(&(W::TAG, work))?, inputs })
    }

    /// The hash of everything that the answer depends on.
    pub fn key(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&crate::NUMERICS.to_le_bytes());
        hasher.update(&(self.work.len() as u64).to_le_bytes()).update(&self.work);
        for input in &self.inputs {
            hasher.update(&input.digest());
        }
        hasher.finalize().into()
    }

    /// The answer to a task whose work is a `W`.
    pub(crate) fn compute<W: Work>(&self) -> Result<Vec<u8>> {
        decode::<(u8, W)>(&self.work)?.1.compute(&self.inputs)
    }
}

/// The bytes of a task's work, input or answer.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::Malformed(error.to_string()))
}

/// The inverse of [`encode`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::Malformed(error.to_string()))
}
