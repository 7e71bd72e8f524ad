//! The matrices of the attacks. Every result has the same bits on every CPU.

mod gram;
mod inverse;
mod product;
mod sparse;
mod strips;

pub(crate) use self::gram::gram;
pub(crate) use self::inverse::PseudoInverse;
pub(crate) use self::product::product;
pub(crate) use self::sparse::{Entry, Sparse};
pub(crate) use self::strips::{LANES, Lanes, Strips};
