//! What an inference says of real messages and of people, and how the adversary scores.

use mixtrace_common::experiment::{Experiment, Sampler};
use mixtrace_common::finding::Finding;
use mixtrace_common::inference::{Accuracy, Algorithm};
use mixtrace_common::kinds::infer::Findings;
use mixtrace_common::measure::Measure;
use mixtrace_common::simulate::Observation;
use mixtrace_common::trace::Node;
use mixtrace_common::{Seed, inference};
use rand::RngExt;

use crate::runs::{Tables, number, run, total};
use crate::support::{experiment, small_case};

fn infer(network: &str, rest: &str) -> (Findings, Tables) {
    run(&experiment(&format!("kind = 'infer'\nnetwork = {{ {network} }}\n{rest}")))
}

fn measure(findings: &Findings, wanted: Measure) -> Option<f64> {
    findings.measures().into_iter().find(|measure| measure.0 == wanted).unwrap().1
}

fn headline(findings: &Findings) -> String {
    findings.to_string().lines().next().unwrap().to_owned()
}

const LAYERS: &str = "layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 }";

#[test]
fn three_packets_among_cover_give_the_real_posterior() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.csv");
    std::fs::write(&trace, "time,from,to\n1,ann,M0\n2,bob,M0\n3,cy,M0\n4,M0,ann\n4,M0,bob\n4,M0,cy\n")
        .unwrap();
    let mut experiment: Experiment = experiment(
        "kind = 'infer'
         network = { layers = [1], mix = { kind = 'threshold', threshold = 3 } }
         senders = { ann.profile.bob = 1, bob.profile.cy = 1, cy.profile.ann = 1 }
         traffic.cover = { loop = 4, drop = 4 }",
    );
    experiment.traffic.trace = Some(trace);
    let (findings, tables) = run(&experiment);
    let ann: Vec<_> = tables["contacts.csv"].iter().filter(|row| row["sender"] == "ann").collect();
    assert_eq!((ann.len(), &*ann[0]["receiver"]), (1, "bob"));
    assert!((number(ann[0], "probability") - 0.05798).abs() < 1e-5);
    assert!((number(&tables["anonymity.csv"][0], "real") - 0.05798).abs() < 1e-5);
    assert!(findings.anonymity.unwrap().max < 1e-9 && findings.sender_anonymity.unwrap().max < 1e-9);
    // Links stay those of packets.
    assert!((number(&tables["links.csv"][0], "probability") - 0.777).abs() < 1e-3);
}

#[test]
fn drop_cover_hides_no_receiver_of_a_sender_with_one_contact() {
    let (findings, tables) = infer(
        "layers = [1], mix = { kind = 'threshold', threshold = 20 }",
        "traffic = { senders = 100, contacts = 1, messages = 100, cover.drop = 9 }\nsampler.precision = 0.05",
    );
    // A real message is one of the outputs of its round to her contact: 1.19 or so, and now and then more.
    assert!((0.1..0.4).contains(&findings.anonymity.as_ref().unwrap().mean), "{findings}");
    assert!(headline(&findings).contains("every receiver is certain"), "{findings}");
    assert_eq!(measure(&findings, Measure::TopGuess), Some(1.0));
    // The real ones among 1,000 packets are binomial, with a standard deviation of 9.5.
    assert!((total(&tables["contacts.csv"], "expected_messages") - 100.0).abs() < 4.0 * 9.5);
}

#[test]
fn loops_do_not_harm() {
    let bits = |cover: &str| {
        let traffic = format!("traffic = {{ senders = 10, rate = 3, duration = 15, warm_up = 2{cover} }}");
        let network = "layers = [1], mix = { kind = 'poisson', mean_delay = 0.5 }";
        let (findings, _) = infer(network, &format!("{traffic}\nsampler.method = 'propagation'"));
        measure(&findings, Measure::ReceiverEntropyMean).unwrap()
    };
    assert!(bits(", cover.loop = 20") > bits("") + 0.3);
}

#[test]
fn a_named_senders_cover_is_not_measured() {
    let text = format!(
        "kind = 'infer'\nnetwork = {{ {LAYERS} }}\nfocus.targets = ['S0']
         traffic = {{ senders = 20, rate = 10, duration = 20, cover.drop = 9 }}"
    );
    let (findings, tables) = run(&experiment(&text));
    let seen = crate::support::observe(&experiment(&text)).unwrap();
    let messages = seen.trace.inputs().zip(&seen.truth.as_ref().unwrap().messages);
    let hers = messages.filter(|(input, _)| seen.trace.senders[input.1 as usize] == "S0");
    let real =
        hers.filter(|(_, message)| message.purpose == mixtrace_common::simulate::Purpose::Real).count();
    assert!(real > 0 && findings.traffic.measured == real as u64 && findings.analysed > 4 * real as u64);
    assert!(tables["anonymity.csv"].iter().all(|row| (number(row, "real") - 0.1).abs() < 1e-9));
}

#[test]
fn the_headline_gives_people_beside_packets() {
    let (findings, _) = infer(
        "layers = [1, 1, 1], mix = { kind = 'poisson', mean_delay = 0.3 }",
        "traffic = { senders = 2, rate = 10, duration = 10, cover.drop = 19 }\nfocus.rows = 1000",
    );
    assert!(measure(&findings, Measure::EntropyMean).unwrap() > 8.0);
    assert!(headline(&findings).contains("Over people it has 1.00 bits"), "{findings}");
    assert!(findings.heat_map.senders.is_empty());

    let (findings, _) = infer(
        "layers = [1], mix = { kind = 'threshold', threshold = 20 }",
        "traffic = { senders = 10, contacts = 1, messages = 100 }\nsampler.precision = 0.05",
    );
    assert!(measure(&findings, Measure::EntropyMean).unwrap() > 1.0);
    assert!(
        headline(&findings).contains("every receiver is certain") && !findings.heat_map.senders.is_empty()
    );
}

#[test]
fn the_log_score_is_the_entropy_unless_the_model_is_wrong() {
    let traffic = "traffic = { senders = 30, rate = 40, messages = 2000, cover.drop = 1 }\nfocus.rows = 1";
    let (findings, _) = infer(LAYERS, traffic);
    let (score, bits) = (findings.score.unwrap(), findings.anonymity.as_ref().unwrap());
    assert!(score.excess.abs() < 4.0 * score.excess_error && score.excess_error < 0.05, "{score:?}");
    assert!((score.log_score - score.excess - bits.mean).abs() < 1e-3 && findings.caveats().is_empty());
    let expected = libm::exp2(-findings.receiver_anonymity.as_ref().unwrap().mean_min_entropy);
    assert!((score.top_guess - expected).abs() < 4.0 * score.top_guess_error + 0.01, "{score:?} {expected}");
    assert_eq!(findings.exposed[0].entropy, bits.min);
    assert_eq!([bits.quantiles[0], bits.quantiles[10], bits.quantiles[200]], [bits.min, bits.p5, bits.max]);

    // Rows or none, the measures are the same.
    let (with_rows, _) = infer(LAYERS, &traffic.replace("rows = 1", "rows = 30000"));
    assert_eq!(with_rows.measures(), findings.measures());

    // Every route has three mixes. An adversary who ignores that spreads her belief over outputs that cannot be.
    let (findings, _) = infer(
        "mixes = 6, mix = { kind = 'poisson', mean_delay = 1 }",
        "routing.length = { min = 3, max = 3 }\ntraffic = { messages = 1500, rate = 2 }\nadversary.ignores = ['routing']
         focus.rows = 1",
    );
    assert!(findings.caveats().contains(&"log score disagrees".to_owned()), "{findings}");
}

#[test]
fn a_fixed_first_mix_keeps_the_exact_method() {
    let senders = |mixes: &dyn Fn(u32) -> String| -> String {
        (0..6).map(|sender| format!("senders.S{sender}.mixes = {{ {} }}\n", mixes(sender))).collect()
    };
    let run = |known: String, method: &str| {
        let network = "layers = [2, 2], mix = { kind = 'poisson', mean_delay = 1 }";
        infer(
            network,
            &format!(
                "traffic = {{ senders = 6, messages = 14, rate = 1.5 }}\nsampler.method = '{method}'\n{known}"
            ),
        )
    };
    let gateways = senders(&|sender| format!("M{} = 1, M2 = 1, M3 = 2", sender % 2));
    let cascades = senders(&|sender| format!("M{} = 1, M{} = 1", sender % 2, 2 + sender % 2));
    for known in [gateways, cascades] {
        let ((exact, rows), (_, sampled)) = (run(known.clone(), "auto"), run(known, "sampler"));
        assert_eq!((exact.accuracy(), exact.forward_rule_entropy), (Accuracy::Exact, None));
        for row in &sampled["links.csv"] {
            let same = rows["links.csv"]
                .iter()
                .find(|other| ["input", "output"].iter().all(|&end| other[end] == row[end]));
            let gap = number(same.unwrap(), "probability") - number(row, "probability");
            assert!(gap.abs() < 6.0 * number(row, "error") + 1e-3, "{row:?}");
        }
    }
    // Here senders who share a first mix differ in the second.
    let (findings, _) = run(senders(&|sender| format!("M0 = 1, M2 = 1, M3 = {}", 1 + sender)), "auto");
    assert!(findings.forward_rule_entropy.is_some());
}

#[test]
fn epsilon_and_delta_of_one_threshold_mix_have_their_closed_form() {
    // Of the 4 packets of a round, k are from the first of two senders. Given one of hers, k - 1 is binomial.
    let (findings, _) = infer(
        "layers = [1], mix = { kind = 'threshold', threshold = 4 }",
        "traffic = { senders = 2, messages = 16000 }\nfocus.rows = 1",
    );
    let (epsilon, delta) = ((3.0 * libm::log(3.0) - libm::log(3.0)) / 7.0, 1.0 / 8.0);
    // Among 4,000 rounds, both have a standard error under 0.006.
    assert!((measure(&findings, Measure::Delta).unwrap() - delta).abs() < 0.024, "{findings}");
    assert!((measure(&findings, Measure::Epsilon).unwrap() - epsilon).abs() < 0.024, "{findings}");

    let (findings, _) = infer(LAYERS, "traffic.messages = 50");
    assert_eq!(measure(&findings, Measure::Epsilon), None);
}

#[test]
fn a_damaged_trace_or_question_never_panics() {
    let mut rng = Seed::new(1).rng();
    let mut refused = 0;
    for seed in 0..300 {
        let Observation { mut trace, model, .. } = small_case(seed % 20).observation;
        let (value, link) = (rng.random_range(0..12), rng.random_range(0..trace.links.len()));
        let round = rng.random_range(0..trace.rounds.len());
        let round = &mut trace.rounds[round];
        match seed % 7 {
            0 => trace.links[link].to = Node::User(value),
            1 => trace.links[link].from = Node::User(value),
            2 => round.arrivals.iter_mut().take(1).for_each(|arrival| *arrival = value),
            3 => round.departures.reverse(),
            4 => round.arrived.iter_mut().take(1).for_each(|arrived| *arrived = value),
            5 => round.arrivals.reverse(),
            _ => trace.links[link].to = Node::Mix(value),
        }
        let sampler = Sampler { precision: Some(0.2), max_sweeps: Some(20), ..Sampler::default() };
        let Ok(posterior) = inference::infer(&trace, &model, &sampler, Seed::new(seed)) else {
            refused += 1;
            continue;
        };
        for any in [value, 1_000, u32::MAX] {
            let known = [
                posterior.link(any, value),
                posterior.link(value, any),
                posterior.inside(any),
                posterior.lost(any),
            ];
            assert!(known.iter().all(|p| (0.0..1.001).contains(&p.value)) && posterior.real(any) <= 1.0);
            assert!(
                posterior.anonymity(any).link.bits >= 0.0
                    && posterior.contacts(any).len() <= trace.receivers.len()
            );
            assert!(any == value || posterior.noncompliance(any).is_none());
        }
    }
    assert!(refused > 100);
}

#[test]
fn a_number_of_targets_beyond_the_steady_state_is_made_up_of_real_messages() {
    let traffic = "traffic = { senders = 20, rate = 4, duration = 10, cover.drop = 50 }\nfocus.targets = 35";
    let (findings, tables) = infer(LAYERS, traffic);
    let (rows, real) = (&tables["anonymity.csv"], findings.traffic.real.unwrap());
    assert_eq!(rows.len() as u64, real.min(35));
    // Three fifths of the time are steady, and one packet in 51 is real.
    assert!((12..35).contains(&findings.anonymity.as_ref().unwrap().messages), "{findings}");
    assert!(findings.to_string().contains(&format!(", {real} of them real;")), "{findings}");
}

#[test]
fn propagation_settles_on_a_few_clients_whose_acknowledgements_leave_no_doubt() {
    for (seed, senders, rate, duration) in [(1, 15, 75, 2), (3, 15, 75, 2), (4, 15, 75, 2), (1, 40, 20, 3)] {
        let (findings, _) = infer(
            "layers = [20, 20, 20], mix = { kind = 'poisson', mean_delay = 0.015 }",
            &format!(
                "seed = {seed}
                 focus.rows = 100
                 traffic = {{ senders = {senders}, rate = {rate}, duration = {duration}, clients = {{ slots = 50, loop = 5 }}, replies.size = 'own' }}"
            ),
        );
        assert!(findings.converged && findings.score.unwrap().top_guess > 0.85, "{findings}");
    }
}

#[test]
fn the_forward_rule_ignores_replies_and_relations_that_name_no_link_are_refused() {
    let text = "kind = 'infer'\nnetwork = { layers = [2], mix = { kind = 'poisson', mean_delay = 1 } }\n\
                traffic = { messages = 20, senders = 3, replies.size = 'same' }";
    let mut seen = crate::support::observe(&crate::support::experiment(text)).unwrap();
    let (sampler, seed) = (Default::default(), Seed::new(1));
    assert_eq!(inference::forward_rule(&seen.trace, &sampler, seed).unwrap().algorithm, Algorithm::Forward);
    seen.trace.relations.answered[0] = 9_999;
    assert!(
        inference::infer(&seen.trace, &seen.model, &sampler, seed).is_err_and(|error| error.is_bad_input())
    );
}
