//! Propagation: an approximate posterior whose cost is a few dozen times the forward rule's.
//!
//! A hidden state uses every link exactly once. Asking for that only on average makes packets independent: each
//! takes its paths by their weight, the forward rule and a price on every link. Prices move until demand meets
//! supply, and each packet corrects them for its own bid. See `docs/propagation.md`.

mod corrections;
mod cuts;
mod engine;
mod factors;
mod gates;
mod job;
mod labels;
mod lanes;
mod loops;
mod messages;
mod origins;
mod passes;
mod program;
mod rounding;
mod rows;
mod siblings;
mod solve;
mod stretch;
mod tolls;
mod tuning;
mod typical;

pub(super) use self::engine::Propagation;
pub(super) use self::job::Job;
pub(super) use self::rounding::{Guess, round};
