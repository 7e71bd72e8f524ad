//! A long trace, any part of which can be simulated alone.
//!
//! Packets do not affect each other in Poisson mixes. So where each block of time has random streams of its own,
//! a simulation that starts early enough gives the very links of the whole trace. A census of the blocks tells
//! which rows those are.

mod census;
mod timeline;
mod totals;
mod window;

pub(crate) use self::census::{Census, Eligible};
pub(crate) use self::timeline::Timeline;
pub(crate) use self::totals::TrafficTotals;
pub(crate) use self::window::{View, Window};
