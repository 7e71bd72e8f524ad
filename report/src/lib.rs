//! Writes the tables, summary and report of a mixtrace run.
//!
//! A [`RunFolder`] remembers which experiment it belongs to. [`Results`] streams the tables of each
//! point into it and ends with a [`Summary`], from which the report is drawn.

mod cell;
mod draft;
mod export;
mod figures;
mod folder;
mod page;
mod results;
mod summary;
mod table;
mod text;

pub use export::Export;
pub use folder::RunFolder;
pub use mixtrace_common::finding::Status;
pub use results::Results;
pub use summary::{Outcome, Summary};
