//! The matrices of the attacks. Every result has the same bits on every CPU.

mod gram;
mod inverse;
mod product;
mod sparse;
mod strips;

pub(super) use self::gram::gram;
pub(super) use self::inverse::PseudoInverse;
pub(super) use self::sparse::{Entry, Sparse};
pub(super) use self::strips::{LANES, Lanes, Strips};
