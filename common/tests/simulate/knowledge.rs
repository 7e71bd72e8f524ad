//! From what the experiment says of senders to the adversary's model.

use mixtrace_common::Seed;
use mixtrace_common::experiment::{Mix, Network};
use mixtrace_common::network::{Model, ModelBuilder, Profile, Topology};
use mixtrace_common::simulate::Observation;
use rand::RngExt;

use crate::folder::{Folder, assert_refused};

const NETWORK: &str = "network.mixes = 3|network.mix = { kind = 'threshold', threshold = 3 }";
const TRACE: (&str, &str) = ("t.csv", "from,to|ann,M0|bob,M0|cy,M0|M0,x|M0,y|M0,ann");
const KNOWN: &str = "senders.ann = { mixes = { M0 = 3, M2 = 1 }, profile = { x = 3, z = 1 } }";

fn model(folder: &Folder, keys: &str) -> Model {
    folder.observe(&format!("{NETWORK}|traffic.trace = 't.csv'|{keys}")).unwrap().model
}

fn profile(model: &Model, sender: usize) -> &Profile {
    &model.profiles[model.senders[sender].profile as usize]
}

#[test]
fn weights_are_normalised_and_lengths_cut_to_the_mixes_known() {
    let model = model(&Folder::with(&[TRACE]), KNOWN);
    let routes = &model.routes[model.senders[0].routes as usize];
    assert_eq!(routes.mixes, [(0, 0.75), (2, 0.25)]);
    assert_eq!(
        (&routes.lengths.exactly, &routes.lengths.at_least),
        (&vec![0.0, 0.5, 0.5], &vec![1.0, 1.0, 0.5])
    );
    assert_eq!(profile(&model, 0), &Profile { floor: 0.0, contacts: vec![(0, 0.75)], real: None });
    // The receivers are x, y and ann, who are seen, and z, who is only in a profile.
    assert_eq!(profile(&model, 1), &Profile { floor: 0.25, contacts: vec![], real: None });
    assert_eq!(model.senders[1], model.senders[2]);
}

#[test]
fn cover_is_part_of_each_profile() {
    let keys = format!("{KNOWN}|traffic.cover = {{ loop = 2, drop = 1 }}|traffic.receivers = 8");
    let model = model(&Folder::with(&[TRACE]), &keys);
    let (ann, bob) = (profile(&model, 0), profile(&model, 1));
    assert_eq!((ann.floor, &ann.contacts), (0.25 / 8.0, &vec![(0, 0.25 * 0.75), (2, 0.5)]));
    assert_eq!((bob.floor, bob.contacts.len()), (0.5 / 8.0, 0));
    assert_eq!([0, 1, 2].map(|receiver| ann.real_given(receiver)), [6.0 / 7.0, 0.0, 0.0]);
    assert_eq!((ann.real_share(), bob.real_given(2)), (0.25, 0.5));
    let ignoring = self::model(&Folder::with(&[TRACE]), &format!("{keys}|adversary.ignores = ['profiles']"));
    assert_eq!([0, 1, 2].map(|receiver| profile(&ignoring, 0).real_given(receiver)), [0.25; 3]);
}

#[test]
fn ignoring_changes_the_model_and_not_the_traffic() {
    let folder = Folder::with(&[]);
    let keys = format!("{NETWORK}|traffic = {{ messages = 60, senders = 5, contacts = 2, known_mixes = 2 }}");
    let full = folder.observe(&keys).unwrap();
    let ignoring = |what: &str| {
        let observation = folder.observe(&format!("{keys}|adversary.ignores = ['{what}']")).unwrap();
        assert_eq!((&observation.trace, &observation.truth), (&full.trace, &full.truth));
        observation.model
    };
    assert!(full.model.routes.len() > 1 && full.model.profiles.len() > 1);
    assert_eq!(ignoring("routing"), Model { topology: Topology::Memoryless, ..full.model.clone() });
    let model = ignoring("mix_knowledge");
    assert_eq!(
        (model.routes.len(), model.routes[0].mixes.len(), &model.profiles),
        (1, 3, &full.model.profiles)
    );
    let model = ignoring("profiles");
    assert_eq!(
        (model.profiles, model.routes),
        (vec![Profile { floor: 0.2, contacts: vec![], real: None }], full.model.routes)
    );
}

#[test]
fn tables_in_files_say_the_same_as_the_experiment() {
    let mixes = ("m.csv", "Sender;Mix;Weight|ann;M2;0,5|ann;M0;1,5");
    let profiles = ("p.csv", "Contacts, 2024||receiver,sender,count|z,ann,1|x,ann,3");
    let folder = Folder::with(&[TRACE, mixes, profiles]);
    assert_eq!(model(&folder, "knowledge = { mixes = 'm.csv', profiles = 'p.csv' }"), model(&folder, KNOWN));
}

#[test]
fn faults_in_tables_name_the_line() {
    let cases = [
        ("sender,mix|ann,M0|ann,M7", "k.csv:3", "no mix named M7"),
        ("sender,mix|ann,M0|ann,M0", "k.csv:3", "earlier row"),
        ("sender,mix,weight|ann,M0,-1", "k.csv:2", "no weight"),
        ("sender,mix,weight|ann,M0,1|bob,M0,0", "k.csv:3", "all weights of bob"),
        ("sender,mix,liking|ann,M0,3", "k.csv", "must be sender,mix,weight"),
        ("sender,mix|Bob,M0", "Bob and bob", "letter case"),
        ("sender,mix|ann,M0|ANN,M1", "ANN and ann", "letter case"),
        ("sender,mix|cy,M0", "senders.cy.mixes", "keep one"),
    ];
    for (table, place, cause) in cases {
        let keys =
            format!("{NETWORK}|traffic.trace = 't.csv'|knowledge.mixes = 'k.csv'|senders.cy.mixes.M0 = 1");
        assert_refused(Folder::with(&[TRACE, ("k.csv", table)]).observe(&keys), &[place, cause]);
    }
}

#[test]
fn a_misspelt_sender_is_reported() {
    let keys = format!("{NETWORK}|traffic.trace = 't.csv'|senders.anne.profile.x = 1");
    let summary = Folder::with(&[TRACE]).observe(&keys).unwrap().summary;
    assert!(summary.to_string().contains("1 sent nothing (anne)"), "{summary}");
    let keys = format!("{NETWORK}|traffic.trace = 't.csv'|senders.ann.profile.X = 1");
    assert_refused(Folder::with(&[TRACE]).observe(&keys), &["X and x"]);
}

#[test]
fn a_log_is_replayed() {
    let folder = Folder::with(&[("log.csv", "sender,receiver,time|a,x,100|b,y,101|a,y,102|a,x,104|a,x,115")]);
    let keys = "network.mixes = 1|network.mix = { kind = 'timed', period = 10 }|traffic.log = 'log.csv'";
    let observation = folder.observe(keys).unwrap();
    let (trace, truth) = (&observation.trace, observation.truth.as_ref().unwrap());
    let ends =
        truth.messages.iter().map(|m| [trace.ends(m.input).0, trace.ends(m.output().unwrap()).1].concat());
    assert_eq!(ends.collect::<Vec<_>>(), ["ax", "by", "ay", "ax", "ax"]);
    assert_eq!(trace.rounds.iter().map(|round| round.arrivals.len()).collect::<Vec<_>>(), [4, 1]);
    assert_eq!(observation.summary.latency.unwrap().mean, (10.0 + 9.0 + 8.0 + 6.0 + 5.0) / 5.0);
    assert_eq!(observation.model.profiles.len(), 1);
    assert_refused(folder.observe(&format!("{keys}|senders.a.profile.x = 1")), &["log.csv", "a writes to y"]);
}

#[test]
fn a_misspelt_receiver_is_named_before_the_numbers() {
    let summary = |name: &str| {
        let trace = ("t.csv", "from,to|ann,M0|bob,M0|cy,M0|M0,vic|M0,r1|M0,ann");
        let keys =
            format!("{NETWORK}|traffic.trace = 't.csv'|senders.ann.profile = {{ {name} = 1, ann = 1 }}");
        Folder::with(&[trace]).observe(&keys).unwrap().summary
    };
    for slip in ["vik", "vci", "vick", "vc"] {
        assert!(summary(slip).warning().unwrap().contains(&format!("{slip} (for vic?)")));
        assert!(summary(slip).caveats().contains(&format!("{slip} may be misspelt")));
    }
    assert!(summary("r2").slips.is_empty() && summary("r2").to_string().contains("1 received nothing (r2)"));
    assert_eq!(summary("vic").absent_receivers, 0);
}

/// 1,000 messages of 50 senders to 200 receivers, some of whom are popular with all. A share of them
/// go to the one contact of their sender.
fn learned_from_log(loyalty: f64) -> Observation {
    let mut rng = Seed::new(5).rng();
    let row = |time| {
        let (sender, anyone) = (rng.random_range(0..50), (200.0 * rng.random::<f64>().powi(3)) as u32);
        format!("|s{sender},r{},{time}", if rng.random_bool(loyalty) { 4 * sender } else { anyone })
    };
    let log = format!("sender,receiver,time{}", (0..1000).map(row).collect::<String>());
    let keys =
        "network = { layers = [1], mix = { kind = 'threshold', threshold = 20 } }|traffic.log = 'log.csv'";
    Folder::with(&[("log.csv", &log)]).observe(&format!("{keys}|knowledge.profiles_from_log = true")).unwrap()
}

#[test]
fn a_log_with_nothing_to_know_teaches_nothing() {
    assert!((crate::steady::mean_entropy(&learned_from_log(0.0)) - libm::log2(20.0)).abs() < 1e-9);
}

#[test]
fn no_message_informs_its_own_profile() {
    let Observation { trace, model, truth, .. } = learned_from_log(0.5);
    let receiver = |output: Option<u32>| trace.links[output.unwrap() as usize].to.user().unwrap();
    let pairs: Vec<_> = trace
        .inputs()
        .zip(truth.unwrap().messages)
        .map(|((_, sender), m)| (sender, receiver(m.output())))
        .collect();
    let (mut alone, mut repeated) = (0, 0);
    for (position, &(sender, receiver)) in pairs.iter().enumerate() {
        let profile = &model.profiles[model.choices(position, sender).profile as usize];
        let listed = profile.weight(receiver) > profile.floor;
        if pairs.iter().filter(|&&pair| pair == (sender, receiver)).count() == 1 {
            assert!(!listed && profile.floor > 0.0);
            alone += 1;
        }
        repeated += usize::from(listed);
    }
    assert!(alone > 300 && repeated > 500, "{alone} {repeated}");
}

#[test]
fn a_model_in_memory_is_that_of_the_experiment() {
    let Observation { trace, model, .. } =
        Folder::with(&[TRACE]).observe(&format!("{NETWORK}|traffic.trace = 't.csv'|{KNOWN}")).unwrap();
    let builder = ModelBuilder::new(&Network::free(3, Mix::Threshold { threshold: 3 }));
    let stated =
        builder.clone().mixes("ann", [("M0", 3.0), ("M2", 1.0)]).profile("ann", [("x", 3.0), ("z", 1.0)]);
    assert_eq!(stated.build(&trace.senders, &trace.receivers).unwrap(), model);
    let faults = [
        (builder.clone().profile("ann", [("x", f64::NAN)]), "senders.ann.profile.x"),
        (builder.clone().mixes("ann", [("M9", 1.0)]), "no mix named M9"),
        (builder.clone().profile("anne", [("x", 1.0)]), "no sender of this name"),
        (builder.receivers(2), "at least that many"),
    ];
    for (builder, words) in faults {
        assert_refused(builder.build(&trace.senders, &trace.receivers), &[words]);
    }
    assert!(model.validate(3, 3, 3, 3).is_ok());
    assert_refused(model.validate(2, 3, 3, 3), &["model.routes"]);
    assert_refused(model.validate(3, 4, 3, 3), &["model.senders"]);
    assert_refused(model.validate(3, 3, 0, 3), &["model.profiles"]);
}
