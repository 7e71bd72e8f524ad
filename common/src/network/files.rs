//! The files that describe a network: latencies between mixes, and Nym's rewarded set.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::experiment::{Names, Seconds, unknown_mix};
use crate::input::{Columns, Field, Files, Reader};
use crate::{Error, Result};

const LATENCIES: [Field; 3] = [
    Field::name("from", &["from", "source", "src"]),
    Field::name("to", &["to", "destination", "dest", "dst", "target"]),
    Field::name("latency", &["latency", "delay", "seconds"]),
];

/// The lists of a rewarded set, in the order in which a packet passes them.
const LISTS: [&str; 5] = ["entry_gateways", "layer1", "layer2", "layer3", "exit_gateways"];

/// A real rewarded set has a few kilobytes.
const MOST_BYTES: u64 = 16 << 20;

/// The seconds on each listed link between two of `mixes`. A row also gives the way back, unless
/// that has its own.
pub(super) fn read_latencies(
    files: &Files,
    file: &Path,
    mixes: &[String],
) -> Result<BTreeMap<(u32, u32), f64>> {
    let positions: FxHashMap<&str, u32> = mixes.iter().map(String::as_str).zip(0..).collect();
    let mut reader = Reader::open_in(files, file, &LATENCIES, &Columns::default())?;
    let mut table = BTreeMap::new();
    while let Some(row) = reader.next_row()? {
        let mix = |field| {
            let name = row.text(field)?;
            positions.get(name).copied().ok_or_else(|| row.error(unknown_mix(name, mixes)))
        };
        let text = row.text(2)?;
        let seconds = row
            .number(2)
            .or_else(|_| text.parse().map(|Seconds(time)| time).map_err(|problem| row.error(problem)))?;
        if !(0.0..=1e12).contains(&seconds) {
            return Err(row.error(format!("{text} is no latency; give from 0 to 1e12 seconds")));
        }
        if table.insert((mix(0)?, mix(1)?), seconds).is_some() {
            return Err(row.error("this link is in an earlier row too. Keep one row for each"));
        }
    }
    if table.is_empty() {
        return Err(Error::file(file, None, "the table has no rows"));
    }
    for ((from, to), seconds) in table.clone() {
        table.entry((to, from)).or_insert(seconds);
    }
    Ok(table)
}

/// The entry gateways, the three layers and the exit gateways, each node named by its number.
pub(super) fn read_rewarded_set(files: &Files, file: &Path) -> Result<[Names; 5]> {
    let fault = |problem: String| Error::file(file, None, problem);
    let unreadable = |error: std::io::Error| fault(format!("cannot read it: {error}"));
    let source = files.open(file).map_err(unreadable)?.take(MOST_BYTES + 1);
    let mut text = String::new();
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
    decoded.read_to_string(&mut text).map_err(unreadable)?;
    if text.len() as u64 > MOST_BYTES {
        return Err(fault(format!("it has over {} MB, so it is no rewarded set", MOST_BYTES >> 20)));
    }
    let set: Value = serde_json::from_str(&text).map_err(|error| {
        Error::file(file, Some(error.line() as u64), format!("this is not JSON: {error}"))
    })?;
    let list = |key: &str| {
        let cure =
            || fault(format!("{key} must be a list of node numbers, as must each of {}", LISTS.join(", ")));
        let nodes = set[key].as_array().ok_or_else(cure)?;
        if nodes.is_empty() && key.starts_with("layer") {
            return Err(fault(format!("{key} has no nodes")));
        }
        nodes.iter().map(|node| node.as_u64().map(|number| number.to_string()).ok_or_else(cure)).collect()
    };
    let mut lists: [Vec<String>; 5] = Default::default();
    let mut places = FxHashMap::default();
    for (nodes, key) in lists.iter_mut().zip(LISTS) {
        *nodes = list(key)?;
        if let Some((node, other)) =
            nodes.iter().find_map(|node| Some((node, places.insert(node.clone(), key)?)))
        {
            return Err(fault(format!("node {node} is in {other} and again in {key}. A node has one role")));
        }
    }
    Ok(lists.map(Names::List))
}
