//! The forward rule: every message that a mix holds is equally likely to leave next.

mod compile;
mod draws;
mod engine;
mod flow;
mod job;
mod open;
mod program;
mod push;

pub(super) use self::engine::Forward;
pub(super) use self::job::Job;
pub(super) use self::open::OpenForward;
