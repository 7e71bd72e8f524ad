//! A mix network, its users, and what the adversary knows of them.

mod adversary;
mod builder;
mod files;
mod gateways;
mod knowledge;
mod learning;
mod mean;
mod mixnet;
mod model;
mod population;
mod rates;
mod senders;
mod slots;
mod spelling;
mod users;

pub(crate) use self::adversary::{Clue, Participants};
pub use self::builder::ModelBuilder;
pub(crate) use self::knowledge::Descriptions;
pub(crate) use self::learning::{FOLDS, LearnedProfiles};
pub(crate) use self::mixnet::{Compact, Mixnet, within};
pub use self::model::*;
pub(crate) use self::population::Population;
pub(crate) use self::senders::Senders;
pub(crate) use self::slots::Queue;
pub(crate) use self::spelling::Absent;
pub(crate) use self::users::Users;
