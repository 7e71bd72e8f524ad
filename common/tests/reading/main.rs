//! Logs as people and programs save them.

mod exports;
mod forms;
mod properties;

use mixtrace_common::Result;
use mixtrace_common::input::{Columns, Log};

/// 2024-01-31T14:30:00Z.
const THEN: f64 = 1_706_711_400.0;

/// Reads `content` under `columns`, which are the inside of a JSON object with single quotes.
fn read(content: impl AsRef<[u8]>, columns: &str) -> Result<Log> {
    let columns: Columns = serde_json::from_str(&format!("{{{}}}", columns.replace('\'', "\""))).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    Log::read(file.path(), &columns, None)
}

fn triples(log: &Log) -> Vec<(&str, &str, f64)> {
    let names =
        |sender: u32, receiver: u32| (&*log.senders[sender as usize], &*log.receivers[receiver as usize]);
    log.messages
        .iter()
        .map(|m| (names(m.sender, m.receiver), m.time))
        .map(|((a, b), time)| (a, b, time))
        .collect()
}

#[track_caller]
fn refused(content: impl AsRef<[u8]>, columns: &str, cause: &str) {
    let text = String::from_utf8_lossy(content.as_ref()).into_owned();
    let error = read(content, columns).expect_err(&text);
    assert!(error.is_bad_input() && error.to_string().contains(cause), "{text:?}: {error}");
}
