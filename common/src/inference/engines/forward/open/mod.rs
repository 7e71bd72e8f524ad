//! The forward rule on an open trace, whose classes are single links.
//!
//! Its passages are a Markov `chain`. For each task, `record` makes a program of just the steps that its packets
//! can take, so that none is held or sent for the whole trace.

mod chain;
mod engine;
mod reading;
mod record;

pub(in crate::inference::engines) use self::engine::OpenForward;
pub(crate) use self::reading::Reading;
