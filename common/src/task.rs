//! Units of work: pure functions of their own bytes.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A BLAKE3 hash of content.
pub type Digest = [u8; 32];

/// An input that tasks may share. It travels once to each worker, named by its content.
#[derive(Clone)]
pub struct Blob(Arc<Content>);

type Encoded = (Digest, Arc<Vec<u8>>);
type Value = Arc<dyn Any + Send + Sync>;

struct Content {
    encoded: OnceLock<Encoded>,
    /// How to encode the value in `prepared`, for a blob that began as one.
    encoder: fn(&Value) -> Vec<u8>,
    prepared: Mutex<Option<Value>>,
    /// The bytes of what is prepared, where they are far more than those of the content.
    charged: AtomicUsize,
}

impl Blob {
    /// Wraps bytes as they came from a peer.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self::of_encoded((blake3::hash(&bytes).into(), bytes.into()))
    }

    /// One with the very same bytes, but nothing [prepared](Self::prepared) from them.
    pub fn twin(&self) -> Self {
        Self::of_encoded(self.encoded().clone())
    }

    fn of_encoded(encoded: Encoded) -> Self {
        let encoded = encoded.into();
        Self(Arc::new(Content {
            encoded,
            encoder: |_| Vec::new(),
            prepared: Mutex::new(None),
            charged: 0.into(),
        }))
    }

    /// Encodes `value`.
    pub fn of(value: &impl Serialize) -> Result<Self> {
        encode(value).map(Self::new)
    }

    /// Holds `value`, and encodes it only if it has to travel. Tasks that are computed in place are spared that.
    pub fn holding<T: Serialize + Any + Send + Sync>(value: T) -> Self {
        let encoder =
            |value: &Value| value.downcast_ref::<T>().and_then(|own| encode(own).ok()).unwrap_or_default();
        Self(Arc::new(Content {
            encoded: OnceLock::new(),
            encoder,
            prepared: Mutex::new(Some(Arc::new(value))),
            charged: 0.into(),
        }))
    }

    fn encoded(&self) -> &Encoded {
        self.0.encoded.get_or_init(|| {
            let value = self.0.prepared.lock().unwrap_or_else(PoisonError::into_inner).take();
            let bytes = value.as_ref().map(self.0.encoder).unwrap_or_default();
            (blake3::hash(&bytes).into(), bytes.into())
        })
    }

    /// The hash of the content.
    pub fn digest(&self) -> Digest {
        self.encoded().0
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.encoded().1
    }

    /// About the memory that it holds.
    pub fn size(&self) -> usize {
        self.bytes().len().saturating_add(self.0.charged.load(Ordering::Relaxed))
    }

    /// Counts so many `bytes` of what is prepared from it toward its [size](Self::size).
    pub(crate) fn charge(&self, bytes: usize) {
        self.0.charged.store(bytes, Ordering::Relaxed);
    }

    /// What `prepare` makes of the content, computed once for all tasks that share this blob.
    pub fn prepared<T: Any + Send + Sync>(&self, prepare: impl FnOnce(&[u8]) -> Result<T>) -> Result<Arc<T>> {
        let lock = || self.0.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        let ready = |slot: &Option<Value>| slot.clone().and_then(|any| any.downcast().ok());
        if let Some(ready) = ready(&lock()) {
            return Ok(ready);
        }
        // Encoding takes the lock too.
        let (bytes, mut slot) = (self.bytes(), lock());
        if let Some(ready) = ready(&slot) {
            return Ok(ready);
        }
        let ready = Arc::new(prepare(bytes)?);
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

/// The items of one of so many `parts`, which follow each other and have about equal sums of `costs`.
pub(crate) fn fair_part(costs: &[f64], part: usize, parts: usize) -> Range<usize> {
    let each = costs.iter().sum::<f64>() / parts as f64;
    let first = |part: usize| {
        let before = costs.iter().scan(0.0, |sum, cost| Some(std::mem::replace(sum, *sum + cost)));
        before.take_while(|&before| part >= parts || before < each * part as f64).count()
    };
    first(part)..first(part.saturating_add(1))
}

/// Where the answers to tasks are stored.
pub trait Archive: Send + Sync {
    /// Shows `reader` the answer to the task with this `key`.
    fn read(&self, key: &Digest, reader: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

/// The bytes of a task's work, input or answer.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::Malformed(error.to_string()))
}

/// The inverse of [`encode`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::Malformed(error.to_string()))
}
