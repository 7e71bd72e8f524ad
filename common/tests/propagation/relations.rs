//! Replies that return to their sender, and packets that share a receiver.

use mixtrace_common::experiment::Method;
use mixtrace_common::simulate::Observation;

use crate::support::{enumerate, experiment, matchings, observe};
use crate::{Coverage, exact_row, posterior, row, total_variation};

/// How often the bounds of `method` cover brute force on small traces of this `traffic`, and its mean error. It is
/// given each observation after `distort`.
fn record(traffic: &[&str], method: Method, distort: impl Fn(&mut Observation)) -> (Coverage, f64) {
    let (mut coverage, mut errors) = (Coverage::default(), 0.0);
    for seed in 0..240 {
        let text = format!(
            "kind = 'infer'\nseed = {seed}\nnetwork = {{ layers = {}, mix = {{ kind = 'poisson', mean_delay = 1 }} }}\n\
             traffic = {{ {} }}",
            ["[1]", "[2, 1]", "[2, 2]"][seed % 3],
            traffic[seed / 3 % traffic.len()]
        );
        let mut observation = observe(&experiment(&text)).unwrap();
        if !(4.0..=5_000.0).contains(&matchings(&observation.trace)) {
            continue;
        }
        let exact = enumerate(&observation.trace, &observation.model).unwrap();
        distort(&mut observation);
        let found = posterior(&observation, method, None);
        for (input, _) in
            observation.trace.inputs().filter(|input| !observation.trace.relations.is_reply(input.0))
        {
            let error = total_variation(&row(&found, input), &exact_row(&exact, input));
            coverage.add(error <= found.bound(found.inputs().of(input)) + 1e-9);
            errors += error;
        }
    }
    assert!(coverage.claims > 400, "{coverage:?}");
    (coverage, errors / f64::from(coverage.claims))
}

#[test]
fn replies_agree_with_brute_force_unless_they_are_left_out() {
    let traffic = [
        "messages = 5, senders = 3, rate = 2, replies.size = 'own'",
        "messages = 4, senders = 4, rate = 1, replies.size = 'same'",
        "messages = 3, senders = 4, rate = 1, cover.loop = 1, replies.size = 'own'",
    ];
    let (coverage, error) = record(&traffic, Method::Propagation, |_| {});
    println!("{coverage:?} {error}");
    assert!(coverage.share() >= 0.95 && error < 0.04, "{coverage:?}, {error}");
    let (coverage, _) =
        record(&traffic, Method::Propagation, |observation| observation.trace.relations.answered.clear());
    assert!(coverage.share() < 0.7, "{coverage:?}");
}

#[test]
fn packets_of_a_message_agree_with_brute_force_unless_they_are_taken_apart() {
    let traffic = [
        "messages = 3, senders = 3, rate = 0.7, packets = { count = 2, gap = 0.5 }",
        "messages = 2, senders = 4, contacts = 2, rate = 0.5, packets = { count = 3, gap = 0.7 }",
        "messages = 3, rate = 0.4, packets = { count = 3, gap = 1 }",
    ];
    let (coverage, error) = record(&traffic, Method::Propagation, |_| {});
    println!("{coverage:?} {error}");
    assert!(coverage.share() >= 0.95 && error < 0.04, "{coverage:?}, {error}");
    let (coverage, _) =
        record(&traffic, Method::Propagation, |observation| observation.trace.relations.messages.clear());
    assert!(coverage.share() < 0.7, "{coverage:?}");
}

/// The share of packets whose likeliest receiver is the true one.
fn top_guess(observation: &Observation) -> f64 {
    let (found, messages) =
        (posterior(observation, Method::Auto, None), &observation.truth.as_ref().unwrap().messages);
    assert!(found.converged());
    let right = messages.iter().filter(|message| {
        let receiver = message.output().and_then(|output| observation.trace.links[output as usize].to.user());
        receiver == Some(found.anonymity(found.inputs().of(message.input)).user.likeliest)
    });
    right.count() as f64 / messages.len() as f64
}

#[test]
fn long_messages_without_cover_give_their_receivers_away() {
    let text = "kind = 'infer'
        network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }
        traffic = { messages = 200, senders = 200, rate = 4, packets = { count = 40, gap = 0.02 } }";
    let mut observation = observe(&experiment(text)).unwrap();
    let found = top_guess(&observation);
    observation.trace.relations.messages.clear();
    let alone = top_guess(&observation);
    println!("{found} {alone}");
    assert!(found >= 0.9 && alone < 0.7, "{found}, and {alone} for packets on their own");
}
