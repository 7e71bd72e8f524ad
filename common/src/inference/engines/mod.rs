//! The methods of inference, behind one trait.
//!
//! An engine is a folder here with an [`engine::Engine`] and the [`work::Job`] of its tasks. `choice` alone
//! knows which there are, and `inference` runs them in its order.

mod choice;
mod engine;
pub(crate) mod exact;
mod forward;
mod inference;
mod paper;
mod propagation;
mod sampler;
mod work;

pub(crate) use self::choice::choose;
pub(crate) use self::engine::Groundwork;
pub(crate) use self::inference::Inference;
pub(crate) use self::work::{Work, input};
