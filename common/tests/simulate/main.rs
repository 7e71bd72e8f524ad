//! The trace reader, the simulator, the statistics and the calibration.

#[path = "../support/mod.rs"]
mod support;

mod calibration;
mod enumeration;
mod folder;
mod knowledge;
mod settings;
mod simulator;
mod statistics;
mod traces;
