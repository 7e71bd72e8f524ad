//! A long trace in stretches gives what the whole trace gives.

use std::collections::BTreeMap;

use mixtrace_common::kinds;

use crate::parts::{self, finish, study};

/// Gives the tables of the stretches and of the whole.
fn compare(text: &str, tables: &[&str]) -> [BTreeMap<String, String>; 2] {
    let study = study(text);
    assert!(kinds::check(&study.points[0].experiment).unwrap().contains("in stretches"));
    parts::compare(&study, tables).map(|found| found.1)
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
