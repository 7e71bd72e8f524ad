//! Clients, gateways, replies and messages of many packets.

use std::collections::BTreeMap;

use mixtrace_common::experiment::Sampler;
use mixtrace_common::network::Model;
use mixtrace_common::simulate::{Observation, Origin, Purpose, Scenario};
use mixtrace_common::table::MemoryTables;
use mixtrace_common::{Seed, inference, kinds};

use crate::captures::is_near;
use crate::folder::{Folder, assert_refused, inference as experiment};
use crate::simulator::{LOOPIX, fits, simulated, written};
use crate::steady::mean_entropy;
use crate::support;

fn nym() -> mixtrace_common::experiment::Experiment {
    support::experiment(include_str!("../../../examples/deployed/nym.toml"))
}

#[test]
fn nym_clients_send_55_packets_a_second_whatever_they_write() {
    for rate in [10.0, 2000.0] {
        let mut nym = nym();
        nym.traffic.rate = Some(rate);
        let Observation { trace, truth, .. } = support::observe(&nym).unwrap();
        let messages = truth.unwrap().messages;
        let early: Vec<_> = messages
            .iter()
            .filter(|m| m.purpose != Purpose::Reply && trace.sent[m.input as usize] < 2.0)
            .collect();
        assert!(is_near(early.len(), 11_000.0), "{}", early.len());
        assert!(is_near(early.iter().filter(|m| m.purpose == Purpose::Real).count(), 2.0 * rate));
        let stays =
            early.iter().map(|m| trace.sent[m.output().unwrap() as usize] - trace.sent[m.input as usize]);
        // Four standard errors of 26 ms.
        assert!((stays.sum::<f64>() / early.len() as f64 - 0.045).abs() < 0.001);
    }
}

#[test]
fn latency_includes_the_wait_for_a_slot() {
    // A queue with Poisson arrivals and slots keeps a message for 1 / (5 − 2) s. Waits in one queue
    // depend on each other, which makes the standard error 0.007.
    let traffic = "traffic = { senders = 50, rate = 100, duration = 200, clients.slots = 5 }";
    let latency = simulated(&format!("{LOOPIX}|{traffic}")).summary.latency.unwrap();
    assert!((latency.mean - 0.6 - 1.0 / 3.0).abs() < 0.03, "{latency:?}");
    assert_refused(
        Folder::with(&[]).observe(&format!("{LOOPIX}|{}", traffic.replace("slots = 5", "slots = 2"))),
        &["clients.slots", "for ever"],
    );

    // Twenty messages at once wait for 10.5 slots on average, give or take 2.7.
    let log = format!("sender,receiver,time{}|b,a,1", "|a,b,0".repeat(20));
    let keys = format!("{LOOPIX}|traffic = {{ log = 'log.csv', clients.slots = 0.1, warm_up = 0 }}");
    let summary = Folder::with(&[("log.csv", &log)]).observe(&keys).unwrap().summary;
    assert!(summary.measured == 21 && (40.0..220.0).contains(&summary.latency.unwrap().mean), "{summary:?}");
}

#[test]
fn a_packet_after_a_long_gap_is_likelier_to_be_real() {
    let traffic = "traffic = { senders = 20, rate = 20, duration = 200, clients = { slots = 4, idle = 'drop', drop = 1 } }";
    let Observation { trace, model, truth, .. } = simulated(&format!("{LOOPIX}|{traffic}"));
    // By the adversary's probability, low or high: the real packets, their expected number, and its variance.
    let mut sides = [[0.0; 3]; 2];
    for ((position, (_, sender)), message) in trace.inputs().enumerate().zip(truth.unwrap().messages) {
        let share = model.profiles[model.choices(position, sender).profile as usize].real_share();
        let parts = [f64::from(u8::from(message.purpose == Purpose::Real)), share, share * (1.0 - share)];
        sides[usize::from(share > 0.2)].iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
    }
    assert!(
        sides.iter().all(|[real, expected, variance]| (real - expected).abs() < 4.0 * variance.sqrt()),
        "{sides:?}"
    );
    // Under half of the packets are above the mean, and they hold nearly two thirds of the real ones.
    assert!(sides[1][0] > 1.75 * sides[0][0], "{sides:?}");
}

#[test]
fn the_adversary_tells_real_packets_by_their_gaps_and_by_loops() {
    let activity = |traffic: &str| {
        let keys = format!(
            "network = {{ layers = [1], mix = {{ kind = 'threshold', threshold = 1 }} }}|focus.rows = 10|{traffic}"
        );
        let mut analysis = kinds::plan(&experiment(&format!(
            "{keys}|traffic.senders = 40|traffic.rate = 2|traffic.duration = 300"
        )))
        .unwrap();
        kinds::complete(&mut *analysis).unwrap();
        let Some(kinds::Findings::Infer(found)) = analysis.finish(&mut MemoryTables::default()).unwrap()
        else {
            panic!("{keys}")
        };
        found.activity.map(|activity| (activity.auc, activity.error.unwrap()))
    };
    assert_eq!((activity(""), activity("traffic.cover.drop = 3")), (None, Some((0.5, 0.0))));
    // A message falls into a gap in proportion to its length, and such a gap exceeds another with probability 3/4.
    let (gaps, error) = activity("traffic.clients = { slots = 1, idle = 'drop' }").unwrap();
    assert!((gaps - 0.75).abs() < 4.0 * error && error < 0.02, "{gaps} ± {error}");
    // This mix hides nothing, so only a message to oneself looks like a loop, and then ties with it.
    let (loops, error) = activity("traffic.cover.loop = 1").unwrap();
    assert!((loops - (1.0 - 0.5 / 40.0)).abs() < 4.0 * error, "{loops} ± {error}");
}

#[test]
fn senders_and_contacts_can_be_unequal() {
    let traffic = "traffic = { messages = 11000, senders = 3, skew = 1, contacts = 2, contact_skew = 2 }";
    let tables = written(&format!("{LOOPIX}|{traffic}")).tables;
    let sent = |name: &str| tables["truth.csv"].iter().filter(|row| row[2] == name).count();
    assert!(fits(sent("S0"), 11_000, 6.0 / 11.0) && fits(sent("S2"), 11_000, 2.0 / 11.0));
    assert!(tables["sender_profiles.csv"][1..].iter().all(|row| ["0.8", "0.2"].contains(&&*row[2])));
}

#[test]
fn each_user_keeps_her_gateways() {
    let set = r#"{"epoch_id": 7, "entry_gateways": [1, 2], "exit_gateways": [3, 4, 5], "layer1": [6], "layer2": [7, 8], "layer3": [9], "standby": []}"#;
    let keys = "network = { rewarded_set = 'set.json', mix = { kind = 'poisson', mean_delay = 1 } }|traffic = { messages = 300, senders = 6 }";
    let observe = |set: &str| Folder::with(&[("set.json", set)]).observe(keys);
    let trace = observe(&format!("\u{feff}{set}")).unwrap().trace;
    assert_eq!(trace.mixes.join(" "), "1 2 6 7 8 9 3 4 5");
    let (mut entries, mut exits) = (BTreeMap::new(), BTreeMap::new());
    for (link, user) in trace.inputs() {
        assert_eq!(*entries.entry(user).or_insert(trace.ends(link).1), trace.ends(link).1);
        assert_eq!(trace.sent[link as usize + 1], trace.sent[link as usize]);
    }
    for (link, user) in trace.outputs() {
        assert_eq!(*exits.entry(user).or_insert(trace.ends(link).0), trace.ends(link).0);
    }
    assert_eq!(exits.values().filter(|&&gateway| gateway == "3").count(), 2);
    assert_refused(observe(&set.replace("[9]", "[6]")), &["set.json", "node 6 is in layer1"]);
    assert_refused(observe(&set.replace("layer2", "second")), &["layer2 must be a list"]);
    assert_refused(observe("<html>"), &["set.json:1", "not JSON"]);
}

#[test]
fn a_reply_returns_to_the_sender_of_what_it_answers() {
    for size in ["own", "same"] {
        let keys = format!(
            "{LOOPIX}|network.gateways.entry = 2|network.latency = 0.01|traffic = {{ messages = 200, rate = 50, senders = 9, replies.size = '{size}' }}"
        );
        let Observation { trace, truth, summary, measured, .. } = simulated(&keys);
        let (truth, relations) = (truth.unwrap(), &trace.relations);
        assert_eq!(
            (summary.messages, summary.delivered, summary.replies, summary.senders),
            (200, 200, 200, 9)
        );
        let origins: BTreeMap<_, _> = trace.outputs().map(|output| output.0).zip(&truth.origins).collect();
        let replies =
            truth.messages.iter().zip(measured).filter(|(message, _)| message.purpose == Purpose::Reply);
        assert_eq!(relations.answered.len(), 200);
        for ((reply, measured), &answered) in replies.zip(&relations.answered) {
            let Origin::Input(input) = *origins[&answered] else { panic!("{answered} has no input") };
            let sender = trace.links[input as usize].from.user().unwrap();
            assert!(!measured && relations.is_reply(reply.input));
            assert!(relations.returns.contains(&(reply.output().unwrap(), sender)));
            assert_eq!(trace.sent[reply.input as usize], trace.arrival(answered));
        }
        let mixed = trace.rounds.iter().any(|round| {
            round.arrivals.iter().any(|&link| relations.is_reply(link))
                && !round.arrivals.iter().all(|&link| relations.is_reply(link))
        });
        assert_eq!(mixed, size == "same");

        let ignoring = simulated(&format!("{keys}|adversary.ignores = ['replies']"));
        assert!(ignoring.trace.relations.answered.is_empty() && ignoring.summary.latency == summary.latency);
        assert_eq!(ignoring.trace.links.len(), if size == "own" { 1000 } else { 1800 });
    }
}

#[test]
fn the_packets_of_a_message_share_a_receiver() {
    let packets = "traffic.packets = { count = 40, gap = 0.02 }";
    let keys = format!("{LOOPIX}|{packets}|traffic.messages = 50|traffic.senders = 8|traffic.rate = 4");
    let Observation { trace, truth, .. } = simulated(&keys);
    let mut messages = BTreeMap::<_, Vec<_>>::new();
    for (packet, first) in truth.unwrap().messages.iter().zip(&trace.relations.messages) {
        messages
            .entry(first)
            .or_default()
            .push((trace.ends(packet.output().unwrap()).1, trace.sent[packet.input as usize]));
    }
    assert!(
        messages.len() == 50
            && messages.values().all(|own| own.len() == 40 && own.iter().all(|packet| packet.0 == own[0].0))
    );
    let gap = messages.values().map(|own| own[39].1 - own[0].1).sum::<f64>() / 1950.0;
    assert!((gap / 0.02 - 1.0).abs() < 4.0 / 1950.0_f64.sqrt(), "{gap}");

    let folder = written(&keys).saved();
    let read = |packets: &str| folder.observe(&format!("{LOOPIX}|traffic.trace = 'trace.csv'|{packets}"));
    assert_eq!(read(packets).unwrap().trace.relations, trace.relations);
    assert_refused(read(&packets.replace("40", "30")), &["trace.csv", "traffic.packets"]);
    assert_refused(
        Folder::with(&[]).observe(&format!("{keys}|traffic.clients.slots = 50")),
        &["where a message begins"],
    );
}

/// By how many standard errors the probabilities of the true outputs exceed what the posterior itself
/// expects of them, over many small traces whose models are `spoilt`.
fn surprise(keys: &str, spoilt: fn(&mut Model)) -> f64 {
    let scenario = Scenario::load(&experiment(keys)).unwrap();
    let excess = |seed| {
        let Observation { trace, mut model, truth, .. } = scenario.observe(Seed::new(seed)).unwrap();
        spoilt(&mut model);
        let posterior = inference::infer(&trace, &model, &Sampler::default(), Seed::new(seed)).unwrap();
        let messages =
            truth.unwrap().messages.into_iter().filter(|message| message.purpose != Purpose::Reply);
        let each = messages.map(|message| {
            let chance = |output| posterior.link(message.input, output).value;
            message.output().map_or(0.0, chance)
                - trace.outputs().map(|(output, _)| chance(output).powi(2)).sum::<f64>()
        });
        each.sum::<f64>()
    };
    let found: Vec<f64> = (0..400).map(excess).collect();
    found.iter().sum::<f64>() / found.iter().map(|excess| excess * excess).sum::<f64>().sqrt()
}

#[test]
fn the_model_of_each_feature_is_calibrated() {
    let network = "network.layers = [2]|network.mix = { kind = 'poisson', mean_delay = 2 }";
    let cases = [
        "network.gateways = { entry = 2, exit = 2, mix = { kind = 'poisson', mean_delay = 1 } }|\
         traffic = { rate = 2, duration = 3, warm_up = 0, senders = 4, contacts = 2, cover.drop = 0.2 }",
        "traffic = { rate = 0.8, duration = 3, warm_up = 0, senders = 3, skew = 1, clients = { slots = 0.6, drop = 0.1 } }",
        "network.layer_mix.1 = { kind = 'timed', period = 3 }|traffic = { messages = 4, rate = 2, senders = 4, skew = 2, cover.loop = 1 }",
        "traffic = { messages = 3, rate = 2, senders = 4, cover.loop = 0.7, replies.size = 'same' }|adversary.ignores = ['replies']",
    ];
    let too_sure: fn(&mut Model) =
        |model| model.profiles.iter_mut().for_each(|profile| profile.floor /= 30.0);
    for keys in cases.map(|case| format!("{network}|{case}")) {
        let (right, wrong) = (surprise(&keys, |_| {}), surprise(&keys, too_sure));
        assert!(right.abs() < 3.5 && wrong < -3.5, "{right} and {wrong}: {keys}");
    }
}

#[test]
fn the_published_entropy_of_mixim_is_reproduced() {
    // The mixes hold 250 packets in all, which moves the mean by about 0.03 bits from run to run.
    let mut experiment = support::experiment(include_str!("../../../examples/deployed/mixim.toml"));
    experiment.network.mix = toml::from_str("kind = 'poisson'\nmean_delay = 0.0167").unwrap();
    experiment.traffic.duration = Some(mixtrace_common::experiment::Seconds(1.0));
    let bits = mean_entropy(&support::observe(&experiment).unwrap());
    assert!((bits - 8.900).abs() < 0.1, "{bits}");
}
