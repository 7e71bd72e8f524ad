//! The forward rule: every message that a mix holds is equally likely to leave next.

mod flow;
pub(crate) mod lanes;
mod sources;

pub(crate) use self::flow::{Flow, Origins};
pub(crate) use self::sources::Sources;
