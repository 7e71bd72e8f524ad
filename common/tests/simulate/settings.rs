//! Settings that no run could use are refused by their key.

use crate::folder::{Folder, assert_refused};

#[test]
fn each_fault_names_its_key() {
    let usual =
        ["network.mixes = 3", "network.mix = { kind = 'threshold', threshold = 3 }", "traffic.messages = 20"];
    let cases = [
        ("network.mixes = 0", "network.mixes"),
        ("network.mixes = 4000000000", "at most 100000"),
        ("network.mixes = ['a', 'a']", "listed twice"),
        ("network.mixes = ['S1', 'b']", "S1 names both"),
        ("network.layers = [2, 2]", "either mixes or layers"),
        ("network.mix = { kind = 'threshold', threshold = 0 }", "network.mix.threshold"),
        ("network.mix = { kind = 'timed', period = 0 }", "network.mix.period"),
        ("network.mix = { kind = 'pool', threshold = 2, leave = nan }", "network.mix.leave"),
        ("network.weights = { M3 = 1 }", "no mix named M3"),
        ("network.weights = { M0 = -1 }", "network.weights.M0"),
        ("network.weights = { M0 = 0, M1 = 0, M2 = 0 }", "no mix to use"),
        ("network.corrupt = 2", "network.corrupt"),
        ("network.corrupt = ['m0']", "no mix named m0"),
        ("routing.length = { min = 3, max = 2 }", "routing.length"),
        ("routing.length = { min = 4, max = 5 }", "no mix twice"),
        ("routing.length = { weights = { 0 = 1 } }", "routing.length.weights.0"),
        ("routing.length = { max = 2, weights = { 1 = 1 } }", "either min and max"),
        ("routing.noncompliant.probability = 1.5", "routing.noncompliant.probability"),
        ("routing.length = { min = 2, max = 3 }|senders.a.mixes = { M0 = 1 }", "senders.a.mixes"),
        ("routing.length = { min = 2, max = 3 }|traffic.known_mixes = 1", "traffic.known_mixes"),
        ("senders.a.mixes = { M9 = 1 }", "no mix named M9"),
        ("senders.a.profile = { x = 0 }", "senders.a.profile"),
        ("senders.a = {}|senders.b = {}|traffic.senders = 1", "traffic.senders"),
        ("traffic.messages = 0", "traffic.messages"),
        ("traffic.messages = 9000000000000", "GB can be simulated"),
        ("traffic.messages = 30000000|routing.noncompliant.probability = 1", "GB can be simulated"),
        ("traffic.messages = 9000000|traffic.receivers = 99|traffic.contacts = 99", "contacts and known"),
        ("traffic.duration = 5", "only one of messages and duration"),
        ("traffic.rate = inf", "traffic.rate"),
        ("traffic.contacts = 2", "traffic.contacts"),
        ("traffic.senders = 2|traffic.contacts = 3", "there are 2 receivers"),
        ("traffic.cover.loop = 1", "traffic.cover.loop"),
        ("network.layer_mix.1 = { kind = 'timed', period = 1 }", "no layers"),
        ("network.loss = 1", "network.loss"),
        ("network.dummies.rate = 1", "two layers"),
        ("network.gateways.entry = 2", "give network.layers"),
        ("traffic.window = { start = 2, end = 1 }", "traffic.window"),
        ("traffic.clients.slots = 1", "number of clients"),
        ("traffic.senders = 2|traffic.clients.idle = 'drop'", "no slots"),
        ("traffic.senders = 2|traffic.clients.loop = 1|traffic.cover.drop = 1", "either cover or clients"),
        ("traffic.skew = 1", "traffic.skew"),
        ("traffic.senders = 2|traffic.contact_skew = 1", "give contacts"),
        ("traffic.replies.size = 'own'", "poisson mixes only"),
        ("traffic.replies.size = 'own'|network.loss = 0.1", "together with network.loss"),
        ("traffic.top_senders = 1", "only a log"),
        ("knowledge.profiles_from_log = true", "no traffic.log"),
        (
            "network.mix = { kind = 'threshold', threshold = 30 }|traffic.messages = 20000|network.mixes = 9000",
            "no message was delivered",
        ),
    ];
    for (keys, words) in cases {
        let kept = usual.iter().filter(|line| !keys.contains(&line[..=line.find('=').unwrap()]));
        let keys = kept.fold(keys.to_owned(), |keys, line| keys + "|" + line);
        assert_refused(Folder::with(&[]).observe(&keys), &[words]);
    }
}

#[test]
fn layers_take_no_routing_and_need_a_known_mix_in_each() {
    let layers = "network.layers = [2, 2]|network.mix = { kind = 'timed', period = 1 }|traffic.messages = 9";
    let folder = Folder::with(&[]);
    assert_refused(folder.observe(&format!("{layers}|routing.length.max = 2")), &["remove [routing]"]);
    assert_refused(folder.observe(&format!("{layers}|senders.a.mixes = {{ M0 = 1 }}")), &["in layer 2"]);
}
