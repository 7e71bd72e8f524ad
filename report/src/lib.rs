//! Writes the tables, summary and report of a mixtrace run.
//!
//! A [`RunFolder`] remembers which experiment it belongs to. [`Results`] streams the tables of each
//! point into it and ends with a [`Summary`], from which the report is drawn.

mod figures;
mod page;
mod store;
mod summary;
mod text;

pub use mixtrace_common::finding::Status;
pub use store::{Claim, Export, Published, Results, RunFolder};
pub use summary::{Outcome, Summary};
