//! The `infer` experiment: who talks to whom in one trace.

mod distribution;
mod figures;
mod findings;
mod plan;
mod results;
mod selection;
mod tables;
mod unlinkability;
mod wording;

pub use self::findings::*;
pub(super) use self::plan::plan;
pub(super) use crate::inference::engines::Work;
