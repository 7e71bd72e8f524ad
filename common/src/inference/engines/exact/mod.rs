//! An exact sum over all hidden states, of a closed trace or of an open one.

mod draws;
mod engine;
mod lattice;
mod marginals;
mod packets;
mod timeline;

pub(super) use self::engine::{Exact, Sum};
pub(super) use self::lattice::search_for_proof;
