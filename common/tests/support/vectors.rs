//! Small traces with exact posteriors that another program enumerated.

use std::collections::BTreeMap;
use std::path::Path;

use mixtrace_common::experiment::Experiment;
use mixtrace_common::trace::LinkId;

/// One folder of `tests/vectors`.
pub(crate) struct Vector {
    pub name: String,
    pub experiment: Experiment,
    /// The probability of each input and output, `None` being "still inside". Zeros are left out.
    pub expected: BTreeMap<(LinkId, Option<LinkId>), f64>,
}

/// All vectors, by name.
pub(crate) fn vectors() -> Vec<Vector> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors");
    let mut folders: Vec<_> = root.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    folders.iter().map(|folder| read(folder)).collect()
}

fn read(folder: &Path) -> Vector {
    let mut experiment = super::experiment(&std::fs::read_to_string(folder.join("experiment.toml")).unwrap());
    experiment.traffic.trace = Some(folder.join("trace.csv"));
    // The traces are in order of time, so a link's number is its row less one.
    let rows = csv::Reader::from_path(folder.join("expected.csv")).unwrap().into_deserialize().map(|row| {
        let (input, output, probability): (LinkId, String, f64) = row.unwrap();
        ((input - 1, (output != "inside").then(|| output.parse::<LinkId>().unwrap() - 1)), probability)
    });
    let name = folder.file_name().unwrap().to_str().unwrap().to_owned();
    Vector { name, experiment, expected: rows.collect() }
}
