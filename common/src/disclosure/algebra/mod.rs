//! The matrices of the attacks. Every result has the same bits on every CPU.

mod inverse;
mod product;
mod sparse;

pub(super) use self::inverse::PseudoInverse;
pub(super) use self::sparse::{Entry, Sparse};
