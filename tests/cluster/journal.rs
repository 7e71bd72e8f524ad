//! The journal under damage, rivalry and age.

use std::path::{Path, PathBuf};

use mixtrace_common::Seed;
use mixtrace_common::task::Digest;
use mixtrace_coordinator::{Appended, Error, Journal};
use rand::RngExt;

use crate::support::{Sandbox, repository};

pub(crate) fn files(run: &Path) -> Vec<PathBuf> {
    let entries = run.join("journal").read_dir().into_iter().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The size of the largest payload in an undamaged journal of one file.
pub(crate) fn largest_record(run: &Path) -> usize {
    let bytes = std::fs::read(&files(run)[0]).unwrap();
    let (mut rest, mut largest) = (&bytes[..], 0);
    while !rest.is_empty() {
        let length = u32::from_le_bytes(rest[4..8].try_into().unwrap()) as usize;
        (rest, largest) = (&rest[16 + length..], largest.max(length));
    }
    largest
}

fn key(number: u8) -> Digest {
    [number; 32]
}

fn append(journal: &Journal, number: u8, answer: &[u8]) -> Appended {
    journal.append(vec![(key(number), answer.to_vec().into())]).unwrap()
}

fn answer(journal: &Journal, number: u8) -> Option<Vec<u8>> {
    journal.read(&key(number)).unwrap().map(Vec::from)
}

#[test]
fn damage_anywhere_costs_exactly_the_records_that_it_touches() {
    let sandbox = Sandbox::new();
    let (run, mut rng) = (sandbox.path("run"), Seed::new(1).rng());
    let journal = Journal::open(&run).unwrap();
    let (mut answers, mut ends) = (Vec::new(), vec![0]);
    for number in 1..=60 {
        // Answers full of the frames' marker are the hardest to find a way back from.
        let size = if number == 30 { 100_000 } else { rng.random_range(0..200) };
        answers.push(Vec::from_iter(b"MXJ1M".iter().copied().cycle().take(size)));
        append(&journal, number, answers.last().unwrap());
        ends.push(files(&run)[0].metadata().unwrap().len() as usize);
    }
    let file = &files(&run)[0];
    let whole = std::fs::read(file).unwrap();
    for trial in 0..400 {
        let record = if trial < 4 { 0 } else { rng.random_range(0..60) };
        let start = if trial < 4 { 0 } else { rng.random_range(ends[record]..ends[record + 1]) };
        let end = whole.len().min(start + rng.random_range(1..1000));
        let mut damaged = whole.clone();
        match trial % 4 {
            0 => damaged[start..end].fill(0),
            1 => rng.fill(&mut damaged[start..end]),
            2 => damaged.truncate(start),
            _ => drop(damaged.drain(start..end)),
        }
        std::fs::write(file, &damaged).unwrap();
        let journal = Journal::open(&run).unwrap();
        for (number, (expected, frame)) in (1..).zip(answers.iter().zip(ends.windows(2))) {
            let survives_at = |at: usize| {
                damaged.get(at..).is_some_and(|rest| rest.starts_with(&whole[frame[0]..frame[1]]))
            };
            let is_intact = survives_at(frame[0]) || survives_at(frame[0].saturating_sub(end - start));
            assert!(
                answer(&journal, number).as_ref() == is_intact.then_some(expected),
                "trial {trial}, record {number}"
            );
        }
    }
}

#[test]
fn an_answer_damaged_during_a_run_is_forgotten_and_can_be_given_again() {
    let sandbox = Sandbox::new();
    let journal = Journal::open(&sandbox.path("run")).unwrap();
    append(&journal, 1, b"one");
    std::fs::write(&files(&sandbox.path("run"))[0], [0; 100]).unwrap();
    assert_eq!(answer(&journal, 1), None);
    assert_eq!(append(&journal, 1, b"one").new, 1);
    assert_eq!(answer(&journal, 1).unwrap(), b"one");
}

#[test]
fn two_coordinators_with_no_lock_between_them_lose_and_mix_nothing() {
    let sandbox = Sandbox::new();
    let open = || Journal::open(&sandbox.path("run")).unwrap();
    let (first, second) = (open(), open());
    for (journal, number, text) in [
        (&first, 1, "a"),
        (&second, 2, "b"),
        (&first, 3, "c"),
        (&second, 3, "c"),
        (&first, 4, "d"),
        (&second, 4, "e"),
    ] {
        append(journal, number, text.as_bytes());
    }
    let third = open();
    assert_eq!([1, 2, 3].map(|number| answer(&third, number).unwrap()), [b"a", b"b", b"c"]);
    assert_eq!(answer(&third, 4), None);
    append(&third, 4, b"d");
    assert_eq!(answer(&open(), 4).unwrap(), b"d");
}

#[test]
fn the_same_answer_twice_is_stored_once_and_a_different_one_withdraws_it() {
    let sandbox = Sandbox::new();
    let journal = Journal::open(&sandbox.path("run")).unwrap();
    assert_eq!(append(&journal, 1, b"a"), Appended { new: 1, disputed: None });
    assert_eq!(append(&journal, 1, b"a"), Appended { new: 0, disputed: None });
    assert_eq!(append(&journal, 1, b"b"), Appended { new: 0, disputed: Some(key(1)) });
    assert_eq!(answer(&journal, 1), None);
    assert_eq!(Journal::open(&sandbox.path("run")).unwrap().answers(), 0);
}

#[test]
fn a_run_restarted_very_often_keeps_every_answer() {
    let sandbox = Sandbox::new();
    let open = || Journal::open(&sandbox.path("run")).unwrap();
    (0..100).for_each(|number| assert_eq!(append(&open(), number, &[number]).new, 1));
    let journal = open();
    (0..100).for_each(|number| assert_eq!(answer(&journal, number), Some(vec![number])));
}

/// The committed file must open in every later release. Its records are: answers to tasks 1, 2 and 3,
/// the retraction of 2, an answer to 4 from numerics 1,000,000, and a torn answer to 5.
#[test]
fn a_journal_of_format_1_opens() {
    let journal = Journal::open(&repository("tests/cluster/format-1")).unwrap();
    let expected = [Some(b"first".to_vec()), None, Some(Vec::new()), Some(b"other".to_vec()), None];
    assert_eq!([1, 2, 3, 4, 5].map(|number| answer(&journal, number)), expected);
}

#[test]
fn a_journal_of_a_later_format_is_refused_and_other_files_are_ignored() {
    let sandbox = Sandbox::new();
    sandbox.write("run/journal/.DS_Store", "x").write("run/journal/notes.txt", "x");
    assert_eq!(Journal::open(&sandbox.path("run")).unwrap().answers(), 0);
    sandbox.write("run/journal/000002-00000000.v2", "x");
    assert!(matches!(Journal::open(&sandbox.path("run")), Err(Error::LaterFormat(_))));
}
