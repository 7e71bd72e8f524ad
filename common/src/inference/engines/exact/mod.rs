//! An exact sum over all hidden states.

mod lattice;
mod marginals;

pub(crate) use self::lattice::{Lattice, search_for_proof};
pub(crate) use self::marginals::Marginals;
