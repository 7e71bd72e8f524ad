//! The trace reader, the simulator, the statistics and the calibration.

#[path = "../support/mod.rs"]
mod support;

mod calibration;
mod captures;
mod deployed;
mod enumeration;
mod flaws;
mod folder;
mod knowledge;
mod settings;
mod simulator;
mod statistics;
mod steady;
mod traces;
