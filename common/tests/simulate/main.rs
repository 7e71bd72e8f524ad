//! The trace reader, the simulator and the statistics.

#[path = "../support/mod.rs"]
mod support;

mod enumeration;
mod statistics;
