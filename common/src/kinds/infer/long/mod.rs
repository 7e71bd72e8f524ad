//! The forward rule on a long simulated trace, in stretches of time.
//!
//! Each task simulates its stretch, analyses it and spells its rows. The coordinator never holds the trace, and
//! only adds up totals. There are three waves: a census, the entropies, and the links that there is room for.

mod layout;
mod part;
mod plan;
mod scope;

pub(crate) use self::part::Part;
pub(crate) use self::plan::plan_long;
