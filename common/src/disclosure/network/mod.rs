//! What a whole network shows of profiles.
//!
//! K[i, o] is the probability that input i is output o, for an adversary who knows no profiles. Each output
//! is then a round of its own, whose expected inputs Û[o, s] add up K over the inputs of sender s.

mod candidates;
mod channel;
mod cover;
mod equations;
mod sums;

pub(crate) use self::candidates::Candidates;
pub(crate) use self::channel::{Channel, End};
pub(crate) use self::cover::{Cover, Pace, Shares};
pub(crate) use self::equations::Equations;
pub(crate) use self::sums::Sums;
