//! Summing up link probabilities while they are computed, for traces whose rows are too many to keep.
//!
//! An engine makes [`Questions`] for each task. The task feeds a [`Readout`] with the probabilities of
//! sixteen messages at one output after another, and answers with its [`Readings`], which the engine adds to
//! the posterior.
//!
//! Each message has a lane of its own and lanes never mix, so results do not depend on how wide the CPU's
//! vectors are. The hot methods are inlined, to take on the instructions of the function that calls them.

pub(crate) mod lanes;
mod questions;
mod readings;
mod rows;
mod shares;
mod sums;
pub(crate) mod wide;

pub(crate) use self::questions::{Direction, Questions};
pub(crate) use self::readings::{Band, Readings};
pub(crate) use self::rows::{End, Readout};
pub(crate) use self::shares::Shares;
pub(crate) use self::sums::entropy;
