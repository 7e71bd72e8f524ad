//! Any bytes, as any of the user's files, are read or refused as bad input. The first byte says which file.
//!
//! `cargo fuzz run --sanitizer none readers` runs it on a stable toolchain.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mixtrace_common::experiment::Study;
use mixtrace_common::input::{Column, Columns, Log};
use mixtrace_common::{Result, kinds, simulate::Scenario};

const NETWORK: &str = "network = { mixes = 2, mix = { kind = 'threshold', threshold = 2 } }";

fuzz_target!(|bytes: &[u8]| {
    let Some((choice, content)) = bytes.split_first() else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let path = file.path();
    let log = |columns: Columns| {
        let log = Log::read(path, &columns, None)?;
        assert!(log.messages.is_sorted_by(|a, b| a.time <= b.time));
        assert!(log.messages.len() as u64 >= log.summary.rows);
        assert!(log.senders.iter().chain(&log.receivers).all(|name| !name.is_empty()));
        Ok(())
    };
    let experiment =
        |keys: String| -> Result<_> { Ok(Study::parse(&keys, path, &[])?.points.remove(0).experiment) };
    let infer =
        |keys: String| Scenario::load(&experiment(format!("kind = 'infer'\n{NETWORK}\n{keys}"))?).map(drop);
    let [sender, receiver, time] = [2, 3, 1].map(|number| Some(Column::Number(number)));
    let outcome = match choice % 8 {
        0 | 1 => log(Columns::default()),
        2 => log(Columns { sender, receiver, time, ..Columns::default() }),
        3 => infer(format!("traffic.trace = {path:?}")),
        4 => infer(format!("traffic.messages = 9\nknowledge.profiles = {path:?}")),
        5 => infer(format!("traffic.messages = 9\nknowledge.mixes = {path:?}")),
        6 => {
            let keys = "kind = 'disclose'\nnetwork.mix = { kind = 'threshold', threshold = 2 }";
            kinds::plan(&experiment(format!("{keys}\ntraffic.observed = {path:?}")).unwrap()).map(drop)
        }
        _ => Study::load(path, &[]).map(drop),
    };
    if let Err(error) = outcome {
        assert!(error.is_bad_input(), "{error}");
    }
});
