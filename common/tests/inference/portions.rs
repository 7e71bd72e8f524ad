//! A large trace that workers hold gives in portions what it gives whole.

use std::fmt::Write;

use mixtrace_common::analysis::drive;
use mixtrace_common::experiment::Study;
use mixtrace_common::kinds::{self, infer::Findings};
use mixtrace_common::task::{Blob, Task};
use mixtrace_common::{Error, Result};
use serde_json::{Value, to_value};

use crate::parts::{self, finish, study};

/// The tasks of each wave, as long as they are on what the first was given.
fn waves(study: &Study) -> Result<Vec<usize>> {
    let (mut analysis, mut waves, mut first) = (kinds::plan_point(study, 0)?, Vec::new(), None);
    drive(&mut *analysis, |wave: Vec<Task>, analysis| {
        let input = wave[0].inputs[0].digest();
        waves.extend((*first.get_or_insert(input) == input).then_some(wave.len()));
        (0..).zip(&wave).try_for_each(|(index, task)| analysis.absorb(index, &kinds::compute(task)?))
    })?;
    Ok(waves)
}

/// All but the sums that portions round, and the receivers that only they list.
fn rest(findings: &Findings) -> Value {
    let Findings { heat_map, unlinkability, leakage, traffic, accuracy, exposed, score, .. } = findings;
    let exposed: Vec<_> = exposed.iter().map(|own| &own.input).collect();
    let learned = score.map(|own| own.learned_top_guess);
    to_value((heat_map, unlinkability, leakage, traffic, accuracy, exposed, learned)).unwrap()
}

/// Gives the tasks of each wave.
fn compare(study: &Study, tables: &[&str]) -> Vec<usize> {
    let [(parts, _), (whole, _)] = parts::compare(study, tables);
    assert_eq!(rest(&parts), rest(&whole));
    let waves = waves(study).unwrap();
    assert_eq!(waves.len(), 4);
    waves
}

#[test]
fn every_message_through_batch_mixes_has_the_rows_of_the_whole_trace() {
    let study = study(
        "network = { layers = [3], mix = { kind = 'threshold', threshold = 7 } }
         traffic.messages = 300000",
    );
    let waves = compare(&study, &["anonymity.csv", "origins.csv", "links.csv", "contacts.csv"]);
    assert!(waves[1] > 1 && waves[2] > 4, "{waves:?}");
}

#[test]
fn contacts_in_shares_and_two_named_senders_are_those_of_the_whole_trace() {
    let study = study(
        "network = { layers = [2], mix = { kind = 'threshold', threshold = 3 } }
         traffic = { messages = 520000, senders = 40, contacts = 2 }
         adversary.ignores = ['profiles']
         focus = { unlinkability = ['S1', 'S2'], rows = 100000 }",
    );
    let [(parts, _), (whole, _)] =
        parts::compare(&study, &["contacts.csv", "unlinkability.csv", "links.csv"]);
    assert_eq!(rest(&parts), rest(&whole));
    assert!(!parts.heat_map.senders.is_empty() && parts.exposed.iter().all(|own| !own.receivers.is_empty()));
}

#[test]
fn workers_read_a_log_and_the_other_files_that_they_are_given() {
    let folder = tempfile::tempdir().unwrap();
    let [log, latencies] = ["log.csv", "latencies.csv"].map(|name| folder.path().join(name));
    let mut rows = String::from("sender,receiver,time\n");
    (0..3000).for_each(|row| writeln!(rows, "u{},u{},{row}", row % 23, row * row % 17).unwrap());
    std::fs::write(&log, rows).unwrap();
    std::fs::write(&latencies, "from,to,latency\nM0,M1,0.5\n").unwrap();
    let study = study(&format!(
        "network = {{ layers = [1, 1], latencies = {latencies:?}, mix = {{ kind = 'timed', period = 0.05 }} }}
         traffic = {{ log = {log:?}, cover.drop = 60 }}
         focus.targets = 500"
    ));
    compare(&study, &["anonymity.csv", "links.csv"]);
    let task = kinds::plan_point(&study, 0).unwrap().next_wave().unwrap().remove(0);
    let answer = kinds::compute(&task).unwrap();
    drop(folder);
    let inputs = task.inputs.iter().map(Blob::twin).collect();
    assert_eq!(kinds::compute(&Task { inputs, ..task }).unwrap(), answer);
}

#[test]
fn a_capture_with_loss_has_the_entropies_and_the_bounds_of_the_whole_trace() {
    let study = study(
        "network = { layers = [2], loss = 0.01, mix = { kind = 'poisson', mean_delay = 0.1 } }
         traffic = { rate = 100, duration = 2700, senders = 10, running = true }
         focus.rows = 1000",
    );
    let [parts, whole] = [kinds::plan_point(&study, 0), kinds::plan(&study.points[0].experiment)]
        .map(|own| finish(own.unwrap()));
    let numbers = |found: &Findings| {
        let (sent, received) = (found.anonymity.as_ref().unwrap(), found.sender_anonymity.as_ref().unwrap());
        let bound = found.approximation.map_or(0.0, |own| own.total_variation);
        [sent.mean, sent.error, received.mean, received.error, bound, found.score.unwrap().log_score]
    };
    let [one, other] = [&parts.0, &whole.0].map(numbers);
    assert!(one.iter().zip(other).all(|(one, other)| (one - other).abs() < 1e-5), "{one:?} {other:?}");
    assert_eq!((parts.0.accuracy, &parts.0.notes), (whole.0.accuracy, &whole.0.notes));
    for name in ["anonymity.csv", "origins.csv", "contacts.csv"] {
        assert_eq!(parts.1[name].lines().count(), whole.1[name].lines().count(), "{name}");
    }
}

#[test]
fn a_fault_that_only_a_worker_finds_is_explained_by_the_coordinator() {
    let study = study(
        "network = { layers = [3], mix = { kind = 'threshold', threshold = 7 } }
         traffic.messages = 300000
         focus.targets = ['nobody']",
    );
    assert!(
        matches!(waves(&study), Err(error @ Error::Setting { .. }) if error.to_string().contains("nobody"))
    );
}

#[test]
fn a_large_file_that_holds_a_small_trace_is_analysed_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace.csv");
    let mut rows = String::from("from,to,note\n");
    let note = "x".repeat(1100);
    (0..3000).for_each(|n| {
        writeln!(rows, "a{n},M0,{note}\nb{n},M0,{note}\nM0,c{n},{note}\nM0,d{n},{note}").unwrap()
    });
    std::fs::write(&file, rows).unwrap();
    let study = study(&format!(
        "network = {{ layers = [1], mix = {{ kind = 'threshold', threshold = 2 }} }}\ntraffic.trace = {file:?}"
    ));
    parts::compare(&study, &["anonymity.csv", "links.csv"]);
    assert_eq!(waves(&study).unwrap().len(), 1);
}
