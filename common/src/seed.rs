//! Random streams named by what they are for.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

/// The key of one random stream, and the parent of any number of others.
///
/// A stream depends on the experiment's seed and on its own name, never on when or where it is
/// drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed([u8; 32]);

impl Seed {
    /// The root of an experiment's streams.
    pub fn new(seed: u64) -> Self {
        Self(blake3::derive_key("mixtrace seed", &seed.to_le_bytes()))
    }

    /// The independent stream of the `index`-th `purpose`, such as `("chain", 3)`.
    pub fn child(self, purpose: &str, index: u64) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        hasher.update(&index.to_le_bytes()).update(purpose.as_bytes());
        Self(hasher.finalize().into())
    }

    /// The stream itself.
    pub fn rng(self) -> ChaCha8Rng {
        ChaCha8Rng::from_seed(self.0)
    }
}
