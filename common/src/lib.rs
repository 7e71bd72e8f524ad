//! The science of mixtrace: mix networks, their traces, and what an adversary learns from them.
//!
//! Nothing here has a clock, a thread or a socket, so every result is a pure function of its
//! arguments.

pub mod analysis;
pub mod calibration;
pub mod disclosure;
mod error;
pub mod experiment;
pub mod inference;
pub mod input;
pub mod model;
mod seed;
pub mod simulate;
pub mod statistics;
pub mod table;
pub mod task;
pub mod trace;

pub use error::{Error, Result};
pub use seed::Seed;

/// The version of the numerics. It rises whenever a task could answer with other bytes, so that
/// results of different versions are never mixed.
pub const NUMERICS: u32 = 1;
