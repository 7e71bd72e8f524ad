//! A long trace in stretches gives what the whole trace gives.

use std::collections::BTreeMap;

use mixtrace_common::Result;
use mixtrace_common::experiment::Study;
use mixtrace_common::finding::Finding;
use mixtrace_common::kinds::{self, AnyAnalysis, Findings};
use mixtrace_common::measure::Measure;
use mixtrace_common::table::{Cell, Speller, Tables};

const LIKELIEST_RECEIVER: usize = 12;
const REAL: usize = 17;

/// The text of each table.
#[derive(Default)]
struct Files {
    current: String,
    speller: Speller,
    tables: BTreeMap<String, Vec<u8>>,
}

impl Tables for Files {
    fn begin(&mut self, name: &'static str, columns: &[&str]) -> Result<()> {
        self.current = name.to_owned();
        self.spelled_rows(name, columns, b"")
    }

    fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        let table = self.tables.get_mut(&self.current).unwrap();
        self.speller.push_cells(table, cells);
        table.push(b'\n');
        Ok(())
    }

    fn spelled_rows(&mut self, name: &str, _: &[&str], csv: &[u8]) -> Result<()> {
        self.tables.entry(name.to_owned()).or_default().extend(csv);
        Ok(())
    }
}

fn finish(mut analysis: Box<AnyAnalysis>) -> (kinds::infer::Findings, BTreeMap<String, String>) {
    let mut files = Files::default();
    kinds::complete(&mut *analysis).unwrap();
    let Some(Findings::Infer(findings)) = analysis.finish(&mut files).unwrap() else { panic!() };
    (*findings, files.tables.into_iter().map(|(name, csv)| (name, String::from_utf8(csv).unwrap())).collect())
}

pub(crate) fn study(text: &str) -> Study {
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, format!("kind = 'infer'\n{text}")).unwrap();
    Study::load(file.path(), &[]).unwrap()
}

/// Names must be equal, and numbers equal but for what is left of a packet that is followed no further.
fn assert_same_rows(name: &str, parts: &str, whole: &str) {
    assert_eq!(parts.lines().count(), whole.lines().count(), "{name}");
    for (one, other) in parts.lines().zip(whole.lines()).filter(|rows| rows.0 != rows.1) {
        let is_near = |(column, (one, other)): (usize, (&str, &str))| {
            // The odds that a slot is real are kept in steps of 0.14%, and may fall on either side of one.
            let most = if column == REAL { 4e-4 } else { 1e-6 };
            one == other
                || one.parse::<f64>().is_ok_and(|one| (one - other.parse::<f64>().unwrap()).abs() < most)
        };
        // Which of equally likely receivers is named depends on the other messages of a task.
        let mut cells =
            one.split(',').zip(other.split(',')).enumerate().filter(|cell| cell.0 != LIKELIEST_RECEIVER);
        assert!(cells.all(is_near), "{name}:\n{one}\n{other}");
    }
}

/// Gives the tables of the parts and of the whole.
fn compare(text: &str, tables: &[&str]) -> [BTreeMap<String, String>; 2] {
    let study = study(text);
    assert!(kinds::check(&study.points[0].experiment).unwrap().contains("in stretches"));
    let (parts, of_parts) = finish(kinds::plan_point(&study, 0).unwrap());
    let (whole, of_whole) = finish(kinds::plan(&study.points[0].experiment).unwrap());
    assert!(of_parts.keys().eq(of_whole.keys()));
    for name in tables {
        assert!(!of_whole[*name].is_empty(), "{name}");
        assert_same_rows(name, &of_parts[*name], &of_whole[*name]);
    }
    for ((measure, one), (_, other)) in parts.measures().into_iter().zip(whole.measures()) {
        let share = match measure {
            // Other senders are drawn, and packets are compared within a stretch.
            Measure::Epsilon | Measure::Delta | Measure::ActivityAuc => continue,
            Measure::TopGuess => 4.0 * whole.score.unwrap().top_guess_error / other.unwrap(),
            Measure::LatencyP50 | Measure::LatencyP99 => 1e-3,
            Measure::EntropyP5 | Measure::ReceiverEntropyP5 | Measure::SenderEntropyP5 => 2.5e-4,
            _ => 1e-7,
        };
        assert_eq!(one.is_some(), other.is_some(), "{measure:?}");
        assert!(
            one.zip(other).is_none_or(|(one, other)| (one - other).abs() <= share * other),
            "{measure:?}: {one:?} {other:?}"
        );
    }
    let counts = |found: &kinds::infer::Findings| {
        let own = &found.traffic;
        [found.messages, found.delivered, found.analysed, own.links, own.senders, own.receivers, own.measured]
    };
    assert_eq!(counts(&parts), counts(&whole));
    assert_eq!((parts.traffic.real, parts.traffic.duration), (whole.traffic.real, whole.traffic.duration));
    assert_eq!(parts.notes, whole.notes);
    [of_parts, of_whole]
}

#[test]
fn every_message_has_the_row_and_the_entropies_of_the_whole_trace() {
    compare(
        "network = { layers = [2, 3, 2], corrupt = ['M0', 'M3', 'M6'], latency = 0.01, mix = { kind = 'poisson', mean_delay = 0.05 } }
         traffic = { rate = 50, messages = 140000 }
         focus.rows = 200000",
        &["anonymity.csv", "origins.csv", "links.csv", "contacts.csv"],
    );
}

#[test]
fn targets_among_clients_with_queues_and_acknowledgements_are_those_of_the_whole_trace() {
    compare(
        "network = { layers = [2, 2], gateways = { entry = 3, exit = 2 }, mix = { kind = 'poisson', mean_delay = 0.02 } }
         adversary.ignores = ['profiles', 'replies']
         focus = { targets = 20000, rows = 100000 }
         [traffic]
         senders = 10
         rate = 60
         duration = 600
         clients = { slots = 20, idle = 'drop', loop = 3 }
         replies.size = 'own'",
        &["anonymity.csv", "links.csv"],
    );
}

#[test]
fn the_contacts_of_a_named_sender_are_the_sums_of_her_links() {
    let [parts, whole] = compare(
        "network = { layers = [2], mix = { kind = 'poisson', mean_delay = 0.1 } }
         traffic = { senders = 300, rate = 50, duration = 1500, cover.drop = 1 }
         focus.targets = ['S7']",
        &["anonymity.csv", "links.csv"],
    );
    // By receiver: the expected messages, the probability of one, and the error of that.
    let contacts = |tables: &BTreeMap<String, String>| -> BTreeMap<String, [f64; 3]> {
        let rows = tables["contacts.csv"].lines().map(|row| row.split(',').collect::<Vec<_>>());
        rows.map(|row| (row[1].to_owned(), [2, 3, 5].map(|column| row[column].parse().unwrap()))).collect()
    };
    let (summed, drawn) = (contacts(&parts), contacts(&whole));
    assert_eq!(summed.len(), 300);
    for (receiver, [expected, p, bound]) in summed {
        let [exact, sampled, error] = drawn[&receiver];
        assert!((expected - exact).abs() < 1e-6 && (p - sampled).abs() <= bound + 4.0 * error, "{receiver}");
    }
}

#[test]
fn two_senders_are_as_unlinkable_in_stretches_as_in_the_whole_trace() {
    let study = study(
        "network = { layers = [2], mix = { kind = 'poisson', mean_delay = 0.1 } }
         traffic = { senders = 2, skew = 1, rate = 20, duration = 7000 }
         focus.rows = 1000",
    );
    let [parts, whole] = [kinds::plan_point(&study, 0), kinds::plan(&study.points[0].experiment)]
        .map(|analysis| finish(analysis.unwrap()).0.leakage.unwrap());
    assert!((parts.epsilon.unwrap() - whole.epsilon.unwrap()).abs() < 1e-9, "{parts:?} {whole:?}");
    assert!((parts.delta - whole.delta).abs() < 1e-9 && whole.delta > 0.1, "{parts:?} {whole:?}");
}

#[test]
fn a_trace_too_long_even_for_stretches_is_refused_at_once() {
    let network = "network = { layers = [2], mix = { kind = 'poisson', mean_delay = 0.1 } }";
    let refusal =
        kinds::plan_point(&study(&format!("{network}\ntraffic = {{ rate = 1000, duration = 1e8 }}")), 0)
            .err()
            .unwrap();
    assert!(refusal.to_string().contains("at most 10,000,000,000"), "{refusal}");
}
