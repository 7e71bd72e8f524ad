//! Whether chains agree, and whether their errors are small enough.

mod errors;
mod monitor;
mod rule;

pub(crate) use self::errors::Errors;
pub(crate) use self::monitor::{Draw, Series};
pub(crate) use self::rule::{Evidence, convergence};
