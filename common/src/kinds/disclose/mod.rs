//! The `disclose` experiment: what long-term attacks learn of senders' profiles.
//!
//! It gets the traffic, has the attacks of [`crate::disclosure`] run at each checkpoint, and reports.
//! `traffic` counts the rounds of one batch mix, and `network` follows packets through anything else.

mod errors;
mod evaluation;
mod findings;
mod forecast;
mod mix_plan;
mod network;
mod network_plan;
mod on_rounds;
mod plan;
mod repeat;
mod results;
mod tables;
mod traffic;
mod wording;
mod work;

pub use self::findings::*;
pub(super) use self::plan::plan;
pub(super) use self::work::Work;
