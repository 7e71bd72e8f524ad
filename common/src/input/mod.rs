//! Reading delimited text as people and programs save it.
//!
//! A [`Reader`] finds the table in a file and yields the wanted [`Field`]s of each row. Logs,
//! traces and tables of knowledge are all read through it.

mod advice;
mod columns;
mod dates;
mod dialect;
mod log;
mod names;
mod reader;
mod records;
mod times;
mod users;

pub(crate) use self::advice::shown;
pub use self::columns::{Column, Columns, Field};
pub use self::log::{FileSummary, Log, Message};
pub use self::reader::{Reader, Row};
pub use self::times::{TimeFormat, Times};
pub use self::users::Spelling;
pub(crate) use self::users::{Spellings, plain};
