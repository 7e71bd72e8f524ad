//! The forward rule: every message that a mix holds is equally likely to leave next.

mod engine;
mod flow;
mod job;
mod push;

pub(super) use self::engine::Forward;
pub(super) use self::job::Job;
