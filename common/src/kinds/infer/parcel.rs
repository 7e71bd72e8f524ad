//! An experiment and its files as one input, from which a worker makes the trace itself.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::experiment::Experiment;
use crate::input::{Content, Files};
use crate::simulate::Scenario;
use crate::task::{Blob, encode};
use crate::{Error, Result};

const MOST_EXPERIMENT_BYTES: usize = 64 << 10;

/// Its files follow it, one after another.
#[derive(Serialize, Deserialize)]
struct Head {
    /// As JSON, since its keys take several forms. Files are named by their positions.
    experiment: String,
    lengths: Vec<usize>,
}

/// The bytes of all files of `experiment`. One that cannot be read has none.
pub(super) fn file_bytes(experiment: &Experiment) -> u64 {
    experiment.clone().files_mut().iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum()
}

/// None if the files have more than the `most` bytes or cannot be read, or the experiment would not come back the same.
pub(super) fn pack(experiment: &Experiment, most: u64) -> Option<Vec<u8>> {
    let mut portable = experiment.clone();
    let files =
        (0..).zip(portable.files_mut()).map(|(position, file)| std::mem::replace(file, name(position)));
    let files: Vec<_> = files.map(File::open).collect::<Result<_, _>>().ok()?;
    let lengths: Vec<u64> =
        files.iter().map(|file| Some(file.metadata().ok()?.len())).collect::<Option<_>>()?;
    let total = Some(lengths.iter().sum::<u64>()).filter(|&total| total <= most)?;
    let is_faithful = |json: &String| {
        json.len() <= MOST_EXPERIMENT_BYTES
            && serde_json::from_str(json).is_ok_and(|read: Experiment| read == portable)
    };
    let experiment = serde_json::to_string(&portable).ok().filter(is_faithful)?;
    let mut parcel =
        encode(&Head { experiment, lengths: lengths.iter().map(|&own| own as usize).collect() }).ok()?;
    parcel.reserve_exact(total as usize);
    for (file, length) in files.into_iter().zip(lengths) {
        file.take(length + 1).read_to_end(&mut parcel).ok().filter(|&read| read as u64 == length)?;
    }
    Some(parcel)
}

/// The experiment in a `parcel`, and its files read.
pub(super) fn unpack(parcel: &Blob) -> Result<(Experiment, Scenario)> {
    let malformed = || Error::Malformed("an experiment and its files do not parse".into());
    let (head, rest): (Head, _) = postcard::take_from_bytes(parcel.bytes()).map_err(|_| malformed())?;
    let (mut files, mut end) = (BTreeMap::new(), parcel.bytes().len() - rest.len());
    for (position, length) in (0..).zip(head.lengths) {
        let start = end;
        end = start.saturating_add(length);
        files.insert(name(position), Content::new(parcel, start..end).ok_or_else(malformed)?);
    }
    let experiment = serde_json::from_str(&head.experiment).map_err(|_| malformed())?;
    let scenario = Scenario::load_from(&experiment, &Files::Given(files))?;
    Ok((experiment, scenario))
}

fn name(position: usize) -> PathBuf {
    position.to_string().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parcel_that_is_cut_short_or_names_a_file_on_disk_is_refused() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/mail.csv");
        let text = format!(
            "kind = 'infer'\nnetwork.mixes = 3\nnetwork.mix = {{ kind = 'threshold', threshold = 3 }}\ntraffic.log = {file:?}"
        );
        let experiment: Experiment = toml::from_str(&text).unwrap();
        let parcel = pack(&experiment, u64::MAX).unwrap();
        assert!(unpack(&Blob::new(parcel.clone())).is_ok() && pack(&experiment, 10).is_none());
        for length in (0..parcel.len()).step_by(parcel.len() / 100) {
            assert!(matches!(unpack(&Blob::new(parcel[..length].to_vec())), Err(Error::Malformed(_))));
        }
        let head = Head { experiment: serde_json::to_string(&experiment).unwrap(), lengths: Vec::new() };
        assert!(matches!(unpack(&Blob::of(&head).unwrap()), Err(Error::File { .. })));
    }
}
