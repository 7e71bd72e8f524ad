//! The run folder. A file there is replaced or removed only if a record shows that mixtrace wrote it and
//! that nobody has changed it, and results go only when new ones stand in their place.

mod export;
mod folder;
mod publish;
mod record;
mod results;
mod table;

use std::io;
use std::path::Path;

use mixtrace_common::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::export::Export;
pub use self::folder::{Claim, RunFolder};
pub use self::publish::Published;
pub use self::results::Results;

/// Turns a failure to write `path` into an error that names it.
fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Write(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Reads the JSON of `file`, whose `format` is at most `newest`.
fn parse_versioned<T: DeserializeOwned>(bytes: &[u8], file: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let foreign = |error: serde_json::Error| {
        let problem = format!("this is not a file that mixtrace wrote, or it is damaged ({error})");
        Error::file(file, None, format!("{problem}: move it, or choose another folder with --out"))
    };
    let Versioned { format } = serde_json::from_slice(bytes).map_err(foreign)?;
    if format > newest {
        return Err(Error::file(
            file,
            None,
            format!("a newer mixtrace wrote this, in format {format}: upgrade"),
        ));
    }
    serde_json::from_slice(bytes).map_err(foreign)
}
