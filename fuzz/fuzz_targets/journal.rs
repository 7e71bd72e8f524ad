//! However a journal's file is damaged, it opens, and gives no answer but the one that was written.
//!
//! Checksums would stop raw bytes at the door, so the input is a list of edits to a sound file.
//! `cargo fuzz run --sanitizer none journal` runs it on a stable toolchain.
#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use mixtrace_coordinator::Journal;

const ANSWERS: u8 = 6;

/// Answers hold the marker of a frame, to mislead the search for the next one.
fn answer(key: u8) -> Vec<u8> {
    [&b"MXJ1"[..], &[key]].concat().repeat(key.into())
}

fuzz_target!(|edits: &[u8]| {
    let dir = tempfile::tempdir().unwrap();
    let answers = (0..ANSWERS).map(|key| ([key; 32], answer(key).into())).collect();
    Journal::open(dir.path()).unwrap().append(answers).unwrap();
    let file = fs::read_dir(dir.path().join("journal")).unwrap().next().unwrap().unwrap().path();
    let sound = fs::read(&file).unwrap();
    let mut bytes = sound.clone();
    for &[kind, high, low, value] in edits.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % (bytes.len() + 1);
        let end = (at + usize::from(kind / 4)).min(bytes.len());
        match kind % 4 {
            0 => bytes[at..end].fill(value),
            1 => drop(bytes.drain(at..end)),
            2 => drop(
                bytes.splice(at..at, sound.iter().copied().skip(2 * usize::from(value)).take(kind.into())),
            ),
            _ => bytes.insert(at, value),
        }
    }
    fs::write(&file, &bytes).unwrap();

    let journal = Journal::open(dir.path()).unwrap();
    for key in 0..ANSWERS {
        match journal.read(&[key; 32]).unwrap() {
            Some(read) => assert_eq!(read, answer(key)),
            None => {
                assert!(!bytes.windows(sound.len()).any(|part| part == sound), "an intact answer is lost")
            }
        }
    }
});
