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

#[derive(Default)]
pub(super) struct Groundwork {
    /// For a closed trace: onward and backward.
    flows: [OnceLock<engine::Sent>; 2],
    /// For an open one: how packets come to its links, and by output the bound on its error.
    ways: OnceLock<open::Ways>,
    bounds: OnceLock<Vec<f64>>,
}
