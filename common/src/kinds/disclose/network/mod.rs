//! Attacks through a whole network.
//!
//! An observation of up to a million packets is one trace, which each task attacks up to its checkpoint.
//! A longer one is simulated in stretches of time, of which only sums are kept.

mod draw;
mod load;
mod schedule;
mod source;
mod work;

pub(super) use self::draw::Draw;
pub(super) use self::load::load;
pub(super) use self::source::Source;
pub(super) use self::work::Work;
