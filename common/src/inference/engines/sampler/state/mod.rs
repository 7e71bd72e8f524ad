//! A hidden state, and how the weights of its paths are kept at hand.
//!
//! A swap cuts two paths and joins the *head* of each to the *tail* of the other. A [`Weigher`] sums up
//! heads and tails so that the new paths are weighed without being walked. A path that breaks a rule of the
//! model is a *defect*, and a state without defects is *valid*.

mod by_link;
mod defects;
mod dispatch;
mod masks;
mod matching;
mod paths;
mod walker;
mod weigher;

pub(crate) use self::defects::{Defects, severity};
pub(crate) use self::dispatch::{WithWeigher, cost, with_weigher};
#[cfg(test)]
pub(crate) use self::matching::Path;
pub(crate) use self::matching::{Saved, State};
pub(crate) use self::paths::Paths;
pub(crate) use self::weigher::{WeighedPath, Weigher};
