//! Disclosure attacks and the reading of logs, against independent answers.

mod fit;
mod formulas;
mod network;
mod observed;
mod reading;
mod real;
mod reference;
mod settings;
#[path = "../support/mod.rs"]
mod support;

use mixtrace_common::Seed;
use mixtrace_common::experiment::Attack;
use mixtrace_common::kinds::disclose::{Evaluation, Findings};
use rand::RngExt;

use crate::support::{Ran, Sandbox};

fn threshold(size: usize) -> String {
    format!("kind = 'threshold', threshold = {size}")
}

/// Runs an experiment into the folder `out`. The arguments are the insides of its three tables.
fn try_run(sandbox: &Sandbox, out: &str, mix: &str, traffic: &str, disclosure: &str) -> Ran {
    let text = format!(
        "kind = 'disclose'\n[network]\nmix = {{ {mix} }}\n[traffic]\n{traffic}\n[disclosure]\n{disclosure}\n"
    );
    sandbox.write("e.toml", text).run(&["run", "e.toml", "--out", out])
}

#[track_caller]
fn run(sandbox: &Sandbox, out: &str, mix: &str, traffic: &str, disclosure: &str) -> Findings {
    try_run(sandbox, out, mix, traffic, disclosure).exits(0);
    serde_json::from_value(sandbox.findings(out)).unwrap()
}

#[track_caller]
fn evaluate(mix: &str, traffic: &str, disclosure: &str) -> Evaluation {
    run(&Sandbox::new(), "out", mix, traffic, disclosure).evaluation.unwrap()
}

#[track_caller]
fn mse(evaluation: &Evaluation, attack: Attack) -> f64 {
    evaluation.attacks.iter().find(|outcome| outcome.attack == attack).unwrap().mse
}

/// Tables have nine significant digits.
#[track_caller]
fn assert_close(found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() <= 1e-7 * expected.abs() + 1e-10, "{what}: {found}, not {expected}");
}

/// Senders of unequal activity who send in bursts, each mostly to three receivers.
fn bursty_messages(seed: u64, count: usize, senders: usize, receivers: usize) -> Vec<(usize, usize)> {
    let mut rng = Seed::new(seed).rng();
    let mut messages = Vec::new();
    while messages.len() < count {
        let sender = rng.random_range(0..senders).min(rng.random_range(0..2 * senders));
        for _ in 0..rng.random_range(1..=3) {
            let choices = if rng.random_bool(0.9) { 3 } else { receivers };
            messages.push((sender, (7 * sender + rng.random_range(0..choices)) % receivers));
        }
    }
    messages.truncate(count);
    messages
}

/// A log with one message a second.
fn log_of(messages: &[(usize, usize)]) -> String {
    let rows = messages
        .iter()
        .enumerate()
        .map(|(time, (sender, receiver))| format!("s{sender},r{receiver},{time}\n"));
    "sender,receiver,time\n".to_owned() + &rows.collect::<String>()
}
