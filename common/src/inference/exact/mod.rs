//! Posteriors that need no Markov chain.

mod flow;
pub(crate) mod forward;
mod lattice;
mod marginals;
mod prefixes;

pub(crate) use self::flow::{Flow, Origins};
pub(crate) use self::lattice::Lattice;
pub(crate) use self::marginals::Marginals;

/// A message is followed until less than this much of its probability is left in the mixes.
pub(crate) const NEGLIGIBLE: f64 = 1e-10;
