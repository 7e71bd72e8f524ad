//! Traces that start mid-run, lose packets, have dummies or other delays, or are seen from their edges.

use std::collections::BTreeMap;
use std::path::Path;

use mixtrace_common::inference::Accuracy;

use crate::entropy;
use crate::runs::{number, run, total};
use crate::support::experiment;

#[test]
fn every_timed_vector_is_right_from_both_sides() {
    for folder in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/timed").read_dir().unwrap() {
        let folder = folder.unwrap().path();
        let mut experiment = experiment(&std::fs::read_to_string(folder.join("experiment.toml")).unwrap());
        experiment.traffic.trace = Some(folder.join("trace.csv"));
        let (findings, tables) = run(&experiment);
        let rows = csv::Reader::from_path(folder.join("expected.csv")).unwrap().into_deserialize();
        let expected: Vec<(String, String, f64)> = rows.map(Result::unwrap).collect();
        let mut gaps: BTreeMap<_, f64> = expected.iter().map(|row| ((&row.0, &row.1), row.2)).collect();
        // The density of a sum of delays is read from a table, which is good to five places.
        for row in &tables["links.csv"] {
            let gap = gaps.entry((&row["input"], &row["output"])).or_default();
            *gap -= number(row, "probability");
            assert!(gap.abs() <= number(row, "error") + 1e-5, "{folder:?}: {row:?} is off by {gap}");
            assert_eq!(row["accuracy"], findings.accuracy().code());
        }
        let tolerance = if findings.accuracy() == Accuracy::Exact { 1e-5 } else { 0.025 };
        assert!(gaps.values().all(|gap| gap.abs() < tolerance), "{folder:?}: {gaps:?}");
        for row in &tables["origins.csv"] {
            let column = || expected.iter().filter(|link| link.1 == row["output"]).map(|link| link.2);
            assert!((number(row, "seen") - column().sum::<f64>()).abs() < tolerance, "{folder:?}: {row:?}");
            if column().sum::<f64>() > 1e-3 {
                let margin = number(row, "high") - number(row, "entropy") + 1e-4;
                assert!((number(row, "entropy") - entropy(column())).abs() < margin, "{folder:?}: {row:?}");
            }
        }
    }
}

#[test]
fn the_log_score_agrees_with_the_entropy_on_open_traces() {
    let poisson = "mix = { kind = 'poisson', mean_delay = 0.2 }";
    for (network, rest) in [
        (format!("{poisson}, loss = 0.02"), "traffic.running = true"),
        (format!("{poisson}, dummies = {{ rate = 3, until = 'next' }}"), ""),
        ("mix = { kind = 'uniform', mean_delay = 0.2 }".to_owned(), ""),
        (poisson.to_owned(), "adversary.sees = 'edges'"),
    ] {
        let text = format!(
            "kind = 'infer'\nnetwork = {{ layers = [2, 2], {network} }}\nfocus.rows = 1000\n{rest}
             traffic.rate = 20\ntraffic.duration = 50\ntraffic.senders = 8"
        );
        let (findings, tables) = run(&experiment(&text));
        let score = findings.score.unwrap();
        // The error of an approximation's excess includes its stated bias.
        let most = if findings.approximation.is_some() {
            2.0 * score.excess_error
        } else {
            4.0 * score.excess_error.min(0.06)
        };
        assert!(score.excess.abs() < most, "{text}\n{score:?}");
        // Both sides, and the contacts, count the same deliveries. An approximation may give an output more than
        // one input, which is cut to one.
        let delivered = total(&tables["anonymity.csv"], "delivered");
        let cut = 1.0 - total(&tables["origins.csv"], "seen") / delivered;
        assert!(
            (-1e-8..findings.approximation.map_or(1e-6, |own| own.total_variation)).contains(&cut),
            "{text}"
        );
        assert!((total(&tables["contacts.csv"], "expected_messages") - delivered).abs() < 1e-5, "{text}");
        assert!(tables["contacts.csv"].iter().all(|row| row["accuracy"] == "approximate"));
    }
}
