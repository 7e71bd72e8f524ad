//! Setting what the tasks of a run make of a trace in parts beside the analysis of the whole.

use std::collections::BTreeMap;

use mixtrace_common::Result;
use mixtrace_common::experiment::Study;
use mixtrace_common::finding::Finding;
use mixtrace_common::kinds::{self, AnyAnalysis, Findings};
use mixtrace_common::measure::Measure;
use mixtrace_common::table::{Cell, Speller, Tables};

/// The columns that name the likeliest user, in anonymity.csv and origins.csv.
const LIKELIEST: [(&str, usize); 2] = [("anonymity.csv", 12), ("origins.csv", 11)];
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

pub(crate) fn finish(mut analysis: Box<AnyAnalysis>) -> (kinds::infer::Findings, BTreeMap<String, String>) {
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
        // Which of equally likely users is named depends on the other messages of a task.
        let mut cells = one
            .split(',')
            .zip(other.split(','))
            .enumerate()
            .filter(|cell| !LIKELIEST.contains(&(name, cell.0)));
        assert!(cells.all(is_near), "{name}:\n{one}\n{other}");
    }
}

/// Gives the findings and the tables of the parts, and those of the whole.
pub(crate) fn compare(
    study: &Study,
    tables: &[&str],
) -> [(kinds::infer::Findings, BTreeMap<String, String>); 2] {
    let (parts, of_parts) = finish(kinds::plan_point(study, 0).unwrap());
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
            Measure::TopGuess => {
                whole.score.map_or(0.0, |score| 4.0 * score.top_guess_error / score.top_guess)
            }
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
    [(parts, of_parts), (whole, of_whole)]
}
