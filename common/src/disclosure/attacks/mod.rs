//! The attacks. Each is given what holds no links, and yields profiles a receiver at a time.

mod constrained;
mod descents;
mod em;
mod em_packets;
mod em_sums;
mod estimator;
mod lsda;
mod network;
mod own;
mod sda;
mod shares;

pub(crate) use self::em_packets::Fit as PacketFit;
pub(crate) use self::estimator::{Diagnostics, Estimator};
pub(crate) use self::lsda::{Noise, Solution};
pub(crate) use self::network::Evidence;
