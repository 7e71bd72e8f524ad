//! Summing up link probabilities while they are computed, for traces whose rows are too many to keep.
//!
//! An engine makes [`Questions`] for each task. The task feeds a [`Readout`] with the probabilities of
//! sixteen messages at one output after another, and answers with its [`Readings`], which the engine adds to
//! the posterior. An engine that cannot run backward in time feeds the same probabilities to [`Columns`].
//!
//! Each message has a lane of its own and lanes never mix, so results do not depend on how wide the CPU's
//! vectors are. The hot methods are inlined, to take on the instructions of the function that calls them.

pub(crate) mod lanes;
mod questions;
mod readings;
mod rows;
pub(crate) mod wide;

pub(crate) use self::questions::{Direction, Questions};
pub(crate) use self::readings::Readings;
pub(crate) use self::rows::{End, Readout, Shares, entropy};
