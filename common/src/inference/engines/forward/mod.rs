//! The forward rule: every message that a mix holds is equally likely to leave next.

mod compile;
mod draws;
mod engine;
mod flow;
mod job;
mod open;
mod program;
mod push;

use std::sync::OnceLock;

pub(super) use self::engine::Forward;
pub(super) use self::job::Job;
pub(super) use self::open::OpenForward;

/// The flows of a closed trace, onward and backward, and the ways of an open one.
#[derive(Default)]
pub(super) struct Groundwork {
    flows: [OnceLock<engine::Sent>; 2],
    ways: OnceLock<open::Ways>,
}
