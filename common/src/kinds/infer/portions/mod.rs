//! The forward rule on a large trace that cannot be made in stretches: one from a file or a log, or through mixes
//! whose packets affect each other.
//!
//! Each worker makes the whole trace once, and each task analyses a portion and spells its rows. The coordinator only
//! adds up totals. The waves are an outline, the entropies, the links and contacts, and the figures.

mod held;
mod plan;
mod portion;

pub(crate) use self::plan::plan_portions;
pub(crate) use self::portion::Portion;
