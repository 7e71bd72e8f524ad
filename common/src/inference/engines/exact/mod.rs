//! An exact sum over all hidden states.

mod engine;
mod lattice;
mod marginals;

pub(super) use self::engine::{Exact, Sum};
pub(super) use self::lattice::search_for_proof;
