//! The coordinator and its workers: as a library with scripted tasks, and as real processes.

mod door;
mod faults;
mod idlers;
mod journal;
mod partition;
mod processes;
mod remote;
mod scripted;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod whole;
