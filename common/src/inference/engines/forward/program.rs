//! A flow as a list of steps that all do the same, so that following it needs no guessing at branches.
//!
//! Only the nodes that something waits for hold any probability, and those are about as many as the mixes. Each is
//! given a slot, as a compiler gives registers.

use serde::{Deserialize, Serialize};

use crate::inference::readout::End;

/// The slots of what a mix loses, of what never leaves, and of the exits of one leg.
pub(super) const LOST: u32 = 0;
pub(super) const STUCK: u32 = 1;
pub(super) const FIRST_EXIT: u32 = 2;
/// The exits between two looks at the results. It affects only speed.
pub(super) const LEG: usize = 32;

/// Adds a `share` of one slot to another, and leaves it what it `keeps`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Step {
    pub from: u32,
    pub to: u32,
    pub share: f64,
    pub keeps: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// By node, its first step, which takes from its slot.
    pub starts: Vec<u32>,
    /// By node, the probability with which a message that starts there enters at all. Empty if all do.
    pub enters: Vec<f64>,
    /// In order. Each [`LEG`] of them fills the slots from [`FIRST_EXIT`] on.
    pub exits: Vec<End>,
    /// The step after each leg.
    pub legs: Vec<u32>,
    pub slots: u32,
}
