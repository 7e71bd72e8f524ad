//! Whole experiments, run in memory.

use std::collections::BTreeMap;

use mixtrace_common::experiment::Experiment;
use mixtrace_common::kinds::infer::Findings;
use mixtrace_common::kinds::{self, complete, plan};
use mixtrace_common::table::{MemoryTables, Value};

pub(crate) type Row = BTreeMap<String, String>;
pub(crate) type Tables = BTreeMap<String, Vec<Row>>;

/// The findings, as they come back from a summary, and the tables.
#[track_caller]
pub(crate) fn run(experiment: &Experiment) -> (Findings, Tables) {
    let (mut analysis, mut memory) = (plan(experiment).unwrap(), MemoryTables::default());
    complete(&mut *analysis).unwrap();
    let Some(kinds::Findings::Infer(findings)) = analysis.finish(&mut memory).unwrap() else { panic!() };
    let text = |value: &Value| match value {
        Value::Text(text) => text.clone(),
        Value::Count(count) => count.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Flag(flag) => flag.to_string(),
        Value::Empty => String::new(),
    };
    let tables = memory.iter().map(|(name, table)| {
        let row = |values: &Vec<Value>| {
            assert_eq!(values.len(), table.columns.len(), "{name}");
            table.columns.iter().cloned().zip(values.iter().map(text)).collect()
        };
        (name.to_owned(), table.rows.iter().map(row).collect())
    });
    (serde_json::from_str(&serde_json::to_string(&findings).unwrap()).unwrap(), tables.collect())
}

#[track_caller]
pub(crate) fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

pub(crate) fn total(rows: &[Row], column: &str) -> f64 {
    rows.iter().map(|row| number(row, column)).sum()
}
