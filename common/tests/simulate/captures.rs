//! Simulated networks that lose and add packets, and captures that see only part of them.

use std::collections::BTreeMap;

use mixtrace_common::simulate::{Fate, Observation, Origin};
use mixtrace_common::trace::Node;

use crate::folder::{Folder, assert_refused};
use crate::simulator::{LOOPIX, fits, simulated, written};

const TRAFFIC: &str = "traffic.rate = 100|traffic.duration = 60";

/// Whether a Poisson `count` is within four standard errors of its `mean`.
pub(crate) fn is_near(count: usize, mean: f64) -> bool {
    (count as f64 - mean).abs() <= 4.0 * mean.sqrt()
}

#[test]
fn each_mix_loses_its_share() {
    let messages =
        simulated(&format!("{LOOPIX}|network.loss = 0.1|traffic = {{ messages = 5000, rate = 100 }}"))
            .truth
            .unwrap()
            .messages;
    let lost = messages.iter().filter(|message| message.fate == Fate::Lost).count();
    assert!(fits(lost, 5000, 1.0 - 0.729) && !fits(lost, 5000, 0.1), "{lost}");
    assert!(messages.iter().all(|message| message.fate != Fate::Inside));
}

#[test]
fn a_running_network_delivers_what_it_held() {
    let Observation { trace, truth, model, .. } =
        simulated(&format!("{LOOPIX}|traffic = {{ rate = 500, duration = 8, running = true }}"));
    let unseen = truth.unwrap().origins.iter().filter(|&&origin| origin == Origin::Unseen).count();
    assert!(is_near(unseen, 500.0 * 0.6), "{unseen}");
    assert!(trace.sent[0] >= 0.0 && trace.sent[trace.sent.len() - 1] <= 8.0);
    assert!(trace.weights.is_some() && model.unseen.is_some());
}

#[test]
fn a_window_keeps_what_was_sent_in_it() {
    let log: String =
        (0..200).map(|second| format!("|s{},r{},{}", second % 7, second % 5, 1000 + second)).collect();
    let folder = Folder::with(&[("log.csv", &format!("sender,receiver,time{log}"))]);
    let keys = format!("{LOOPIX}|traffic.log = 'log.csv'");
    let trace =
        folder.observe(&format!("{keys}|traffic.window = {{ start = 50.1, end = 150.1 }}")).unwrap().trace;
    assert!(trace.inputs().count() == 100 && trace.sent.iter().all(|time| (50.1..=150.1).contains(time)));
    assert_refused(folder.observe(&format!("{keys}|traffic.running = true")), &["give a window"]);
}

#[test]
fn an_unseen_sender_is_the_mean_of_all() {
    let senders = "senders = { a = { profile.x = 1, activity = 3 }, b.profile.y = 1 }";
    let Observation { trace, model, .. } =
        simulated(&format!("{LOOPIX}|{TRAFFIC}|traffic.running = true|{senders}"));
    let x = trace.receivers.iter().position(|name| name == "x").unwrap() as u32;
    assert_eq!(model.profiles[model.unseen.unwrap().profile as usize].weight(x), 0.75);
}

#[test]
fn dummies_go_as_far_as_they_are_told() {
    // Six mixes make 600 each. By the layer that a link leaves, the dummies on it in units of 1,800.
    for (until, expected) in [("next", [1, 1, 0]), ("last", [1, 2, 0]), ("loop", [2, 2, 2])] {
        let dummies = format!("network.dummies = {{ rate = 10, until = '{until}' }}");
        let trace = simulated(&format!("{LOOPIX}|{dummies}|traffic = {{ rate = 0.1, duration = 60 }}")).trace;
        let mut found = [0; 3];
        for link in &trace.links {
            if let (Node::Mix(from), Node::Mix(to)) = (link.from, link.to) {
                assert_eq!(to / 3, (from / 3 + 1) % 3);
                found[from as usize / 3] += 1;
            }
        }
        assert!(
            found.iter().zip(expected).all(|(&count, units)| is_near(count, 1800.0 * f64::from(units))),
            "{found:?}"
        );
    }
}

#[test]
fn latency_adds_up_the_layers_the_table_and_the_jitter() {
    let keys = "network = { layers = [1, 1], mix = { kind = 'uniform', mean_delay = 0.03 }, latency = 0.1, jitter = 0.02, \
        latencies = 'l.csv', layer_mix.2 = { kind = 'poisson', mean_delay = 0.04 } }";
    let observe = |table| Folder::with(&[("l.csv", table)]).observe(&format!("{keys}|{TRAFFIC}"));
    let summary = observe("from,to,latency|M1,M0,250ms").unwrap().summary;
    // The standard deviation is 0.045, over 5,500 messages.
    assert!((summary.latency.unwrap().mean - (0.07 + 0.2 + 0.25 + 0.03)).abs() < 0.0025, "{summary:?}");
    assert_refused(observe("from,to,latency|M0,M2,1"), &["l.csv:2", "no mix named M2"]);
    assert_refused(observe("from,to,latency|M0,M1,1|M0,M1,2"), &["l.csv:3", "earlier row"]);
    assert_refused(observe("from,to,latency|M0,M1,-1"), &["l.csv:2", "no latency"]);
}

#[test]
fn the_edges_are_the_users_rows_of_the_whole_trace() {
    let rows = |sees| {
        written(&format!("{LOOPIX}|traffic.messages = 300|adversary.sees = '{sees}'")).tables["trace.csv"]
            .clone()
    };
    let mut all = rows("all");
    all.retain(|row| !(row[1].starts_with('M') && row[2].starts_with('M')));
    assert_eq!(rows("edges"), all);
}

#[test]
fn a_flawed_capture_misses_doubles_and_shifts_rows() {
    let rows = |flaw: &str| written(&format!("{LOOPIX}|{TRAFFIC}|{flaw}")).tables["trace.csv"][1..].to_vec();
    let whole = rows("");
    assert!(fits(whole.len() - rows("traffic.missed = 0.01").len(), whole.len(), 0.01));
    let mut doubled = rows("traffic.doubled = 0.01");
    assert!(fits(doubled.len() - whole.len(), whole.len(), 0.01));
    doubled.dedup();
    assert_eq!(doubled, whole);

    let first_times = |rows: &[Vec<String>]| -> BTreeMap<_, f64> {
        rows.iter().rev().map(|row| (row[1].clone(), row[0].parse().unwrap())).collect()
    };
    let shifted = first_times(&rows("traffic.clock_offset = '5ms'"));
    for (host, time) in first_times(&whole) {
        let offset = (shifted[&host] - time).abs();
        assert!(offset <= 0.005 && (offset > 0.0) == host.starts_with('M'), "{host}: {offset}");
    }
}
