//! Reading delimited text as people and programs save it.
//!
//! A [`Reader`] finds the table in a file and yields the wanted [`Field`]s of each row. Logs,
//! traces and tables of knowledge are all read through it.

mod addresses;

mod columns;
mod dates;
mod dialect;
mod files;

mod log;
mod reader;
mod records;
mod sample;
mod times;
mod users;

pub use self::columns::{Column, Columns, Field, Spelling, TimeFormat};
pub(crate) use self::files::{Content, Files};
pub use self::log::{FileSummary, Log, Message};
pub use self::reader::{Reader, Row};
pub use self::times::Times;
pub(crate) use self::{addresses::plain, sample::shown, users::Spellings};
