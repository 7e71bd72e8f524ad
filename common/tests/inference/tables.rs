//! The tables and findings of an `infer` experiment.

use std::collections::BTreeMap;

use mixtrace_common::experiment::{Experiment, Method};
use mixtrace_common::inference::Algorithm;
use mixtrace_common::kinds::plan;
use mixtrace_common::network::Profile;
use mixtrace_common::simulate::Observation;
use mixtrace_common::table::MemoryTables;
use mixtrace_common::trace::LinkId;
use mixtrace_common::{Result, Seed};
use rand::RngExt;

use crate::entropy;
use crate::runs::{Row, number, run, total};
use crate::support::{Case, experiment, small_case};

/// The probability that `input` is `output` and is a real message.
fn real_link(case: &Case, input: LinkId, output: LinkId) -> f64 {
    let receiver = case.observation.trace.links[output as usize].to.user().unwrap();
    case.exact.link(input, Some(output)) * profile(case, input).real_given(receiver)
}

fn profile(case: &Case, input: LinkId) -> &Profile {
    let Observation { trace, model, .. } = &case.observation;
    let (position, (_, sender)) = trace.inputs().enumerate().find(|own| own.1.0 == input).unwrap();
    &model.profiles[model.choices(position, sender).profile as usize]
}

/// The entropy of `cells`, and of their sums by user.
fn entropies(cells: &[(&str, f64)]) -> [f64; 2] {
    let mut users: BTreeMap<&str, f64> = BTreeMap::new();
    cells.iter().for_each(|&(user, p)| *users.entry(user).or_default() += p);
    [entropy(cells.iter().map(|cell| cell.1)), entropy(users.values().copied())]
}

#[test]
fn entropies_from_both_sides_agree_with_brute_force() {
    for seed in 0..120 {
        let mut case = small_case(seed);
        let (mut findings, mut tables) = run(&case.experiment);
        // The bounds of an approximation have tests of their own.
        if findings.approximation.is_some() {
            case.experiment.sampler.method = Method::Sampler;
            (findings, tables) = run(&case.experiment);
        }
        let trace = &case.observation.trace;
        let slack = if findings.method == Algorithm::Sampler { 0.003 } else { 1e-7 };
        let check = |row: &Row, prefix: &str, exact: f64| {
            let [bits, high] = ["entropy", "high"].map(|column| number(row, &format!("{prefix}{column}")));
            assert!(
                (bits - exact).abs() <= 3.0 * (high - bits) + slack,
                "{prefix}: {exact} {row:?}\n{}",
                case.text
            );
        };
        for ((input, _), row) in trace.inputs().zip(&tables["anonymity.csv"]) {
            let cells: Vec<_> =
                trace.outputs().map(|(o, _)| (trace.ends(o).1, real_link(&case, input, o))).collect();
            assert_eq!(
                row["entropy"].is_empty(),
                cells.iter().all(|cell| cell.1 == 0.0),
                "{row:?}\n{}",
                case.text
            );
            let inside = case.exact.link(input, None) * profile(&case, input).real_share();
            let real = cells.iter().map(|cell| cell.1).sum::<f64>() + inside;
            assert!((number(row, "real") - real).abs() < 10.0 * slack, "{row:?}\n{}", case.text);
            if !row["entropy"].is_empty() {
                ["", "receiver_"]
                    .into_iter()
                    .zip(entropies(&cells))
                    .for_each(|(prefix, exact)| check(row, prefix, exact));
                let likeliest = real_link(&case, input, number(row, "likeliest_output") as u32 - 1);
                assert!(
                    cells.iter().all(|cell| cell.1 <= likeliest + 10.0 * slack),
                    "{row:?}\n{}",
                    case.text
                );
            }
        }
        for ((output, _), row) in trace.outputs().zip(&tables["origins.csv"]) {
            let cells: Vec<_> =
                trace.inputs().map(|(i, _)| (trace.ends(i).0, real_link(&case, i, output))).collect();
            let real: f64 = cells.iter().map(|cell| cell.1).sum();
            assert!((number(row, "real") - real).abs() < 10.0 * slack, "{row:?}\n{}", case.text);
            ["", "sender_"]
                .into_iter()
                .zip(entropies(&cells))
                .filter(|_| real > 0.0)
                .for_each(|(prefix, exact)| check(row, prefix, exact));
        }
        assert!((total(&tables["links.csv"], "probability") - findings.messages as f64).abs() < 1e-6);
        let real = total(&tables["origins.csv"], "real");
        assert!((total(&tables["contacts.csv"], "expected_messages") - real).abs() < 1e-6, "{}", case.text);
    }
}

#[test]
fn likelihood_ratios_agree_with_brute_force() {
    let mut compared = 0;
    for seed in 0..80 {
        let mut case = small_case(seed);
        let trace = &case.observation.trace;
        let Some([first, second]) = trace.senders.first_chunk() else { continue };
        case.experiment.focus.unlinkability = Some([first.clone(), second.clone()]);
        let (findings, tables) = run(&case.experiment);
        let summary = findings.unlinkability.unwrap();
        let shares = summary.certain + summary.histogram.shares.iter().sum::<f64>();
        assert!(tables["unlinkability.csv"].is_empty() || (shares - 1.0).abs() < 1e-9, "{}", case.text);
        for row in &tables["unlinkability.csv"] {
            let output = number(row, "output") as u32 - 1;
            let [a, b] = [0, 1].map(|sender| {
                let own: Vec<_> = trace.inputs().filter(|input| input.1 == sender).collect();
                own.iter().map(|input| real_link(&case, input.0, output)).sum::<f64>()
                    / own.iter().map(|input| profile(&case, input.0).real_share()).sum::<f64>()
            });
            if a.min(b) > 0.005 {
                let gap = number(row, "log_ratio") - libm::log(a / b);
                assert!(gap.abs() <= 6.0 * number(row, "error") + 1e-7, "{row:?}\n{}", case.text);
                compared += 1;
            }
        }
    }
    assert!(compared > 100);
}

#[test]
fn a_timed_mix_gives_the_logarithm_of_its_batch() {
    let text = "kind = \"infer\"\nnetwork = { mixes = 1, mix = { kind = \"timed\", period = 10 } }\ntraffic.messages = 300";
    let (findings, tables) = run(&experiment(text));
    assert_eq!(findings.method, Algorithm::Forward);
    for row in &tables["anonymity.csv"] {
        let batch = tables["links.csv"].iter().filter(|link| link["input"] == row["input"]).count();
        assert!((number(row, "entropy") - libm::log2(batch as f64)).abs() < 1e-12);
    }
}

const POISSON: &str =
    "kind = \"infer\"\nnetwork = { layers = [3, 3, 3], mix = { kind = \"poisson\", mean_delay = 0.267 } }\n";

#[test]
fn three_layers_of_poisson_mixes_give_about_7_3_bits() {
    let mean = |more: &str| {
        let text = format!("{POISSON}focus.targets = 200\ntraffic = {{ messages = 3000, {more} }}");
        let means: Vec<_> = (0..12)
            .map(|seed| run(&Experiment { seed, ..experiment(&text) }).0.anonymity.unwrap().mean)
            .collect();
        let mean = means.iter().sum::<f64>() / 12.0;
        (mean, (means.iter().map(|m| (m - mean) * (m - mean)).sum::<f64>() / 132.0).sqrt())
    };
    // The published figure has one decimal.
    let is_close = |(mean, error): (f64, f64)| (mean - 7.3).abs() < 0.05 + 4.0 * error;
    assert!(is_close(mean("rate = 100")));
    assert!(!is_close(mean("rate = 70")));
}

#[test]
fn targets_get_the_rows_that_they_have_among_all() {
    let text = format!("{POISSON}traffic = {{ messages = 150, rate = 10, senders = 12 }}\n");
    let (_, all) = run(&experiment(&text));
    let (findings, some) = run(&experiment(&format!("{text}focus.targets = [\"S3\", \"1\"]")));
    assert!(findings.analysed < 30 && findings.notes.iter().any(|note| note.contains("contacts.csv")));
    assert!(some["anonymity.csv"].iter().all(|row| row["sender"] == "S3" || row["input"] == "1"));
    for (table, keys, value) in [
        ("links.csv", ["input", "output"], "probability"),
        ("contacts.csv", ["sender", "receiver"], "expected_messages"),
        ("anonymity.csv", ["input", "sender"], "entropy"),
    ] {
        let all: BTreeMap<_, _> =
            all[table].iter().map(|row| (keys.map(|key| &row[key]), number(row, value))).collect();
        assert!(!some[table].is_empty());
        assert!(
            some[table].iter().all(|row| (all[&keys.map(|key| &row[key])] - number(row, value)).abs() < 1e-7)
        );
    }
    let unknown = plan(&experiment(&format!("{text}focus.targets = [\"nobody\"]")));
    assert!(unknown.err().unwrap().to_string().contains("nobody"));
}

#[test]
fn only_the_papers_bound_gives_bits_to_a_message_that_has_none() {
    let text = "kind = \"infer\"\nnetwork = { mixes = 1, mix = { kind = \"threshold\", threshold = 1 } }\ntraffic.messages = 1000\n";
    let bits = |method: &str| {
        run(&experiment(&format!("{text}sampler.method = \"{method}\""))).0.anonymity.unwrap().mean
    };
    assert_eq!([bits("auto"), bits("sampler")], [0.0, 0.0]);
    assert!((6.9..7.4).contains(&bits("paper")));
}

#[test]
fn damaged_answers_never_panic() {
    let mut rng = Seed::new(1).rng();
    let mut refused = 0;
    for seed in 0..400 {
        let mut experiment = small_case(seed % 40).experiment;
        experiment.sampler.max_sweeps = Some(40);
        let mut analysis = plan(&experiment).unwrap();
        let mut attempt = || -> Result<()> {
            loop {
                let wave = analysis.next_wave()?;
                if wave.is_empty() {
                    return Ok(());
                }
                for (index, task) in wave.iter().enumerate() {
                    let mut answer = mixtrace_common::kinds::compute(task)?;
                    if rng.random_ratio(1, 2 * wave.len() as u32) {
                        let at = rng.random_range(0..answer.len());
                        answer[at] = rng.random();
                    }
                    analysis.absorb(index, &answer)?;
                }
            }
        };
        match attempt() {
            Ok(()) => drop(analysis.finish(&mut MemoryTables::default())),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 40);
}

#[test]
fn the_errors_of_approximate_contacts_cover() {
    let (mut contacts, mut covered, mut without_errors) = (0, 0, 0);
    for seed in 0..120 {
        let mut case = small_case(seed);
        case.experiment.sampler.method = Method::Propagation;
        let (trace, (_, tables)) = (&case.observation.trace, run(&case.experiment));
        for row in &tables["contacts.csv"] {
            let user = |names: &[String], column: &str| {
                names.iter().position(|name| *name == row[column]).unwrap() as u32
            };
            let pair = (user(&trace.senders, "sender"), user(&trace.receivers, "receiver"));
            assert_eq!(row["accuracy"], "approximate");
            for (exact, value, error) in [
                (&case.exact.expected_messages, "expected_messages", "expected_error"),
                (&case.exact.contacts, "probability", "error"),
            ] {
                let gap = (number(row, value) - exact.get(&pair).unwrap_or(&0.0)).abs() - 1e-4;
                contacts += 1;
                covered += u32::from(gap <= number(row, error));
                without_errors += u32::from(gap <= 0.0);
            }
        }
    }
    let share = |count: u32| f64::from(count) / f64::from(contacts);
    assert!(
        share(covered) >= 0.95 && share(without_errors) < 0.9,
        "{covered} and {without_errors} of {contacts}"
    );
}
