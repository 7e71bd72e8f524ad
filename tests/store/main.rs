//! Whatever happens in a run's folder, no file of the user's and no finished result is lost.

mod released;
#[path = "../support/mod.rs"]
mod support;
