//! A mix network, its users, and what the adversary knows of them.

mod mixnet;
mod model;

pub(crate) use self::mixnet::{Mixnet, within};
pub use self::model::*;
