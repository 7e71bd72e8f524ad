//! Every method against brute force, on random combinations of all options.

use std::collections::BTreeMap;

use mixtrace_common::experiment::Method;
use mixtrace_common::inference::{Algorithm, Estimate, Posterior};
use mixtrace_common::simulate::{Fate, Observation};

use crate::support::{Exact, enumerate, experiment, matchings, observe, small_case};
use crate::support::{Fates, Process, enumerate_open, fate_key, open_matchings, random_process};
use crate::{agrees, largest_gap, links, paired, posterior, sampler};

/// The first quantity on which `found` is wrong.
fn disagreement(observation: &Observation, found: &Posterior, exact: &Exact) -> Option<String> {
    let (mut expected, mut contacts) = (BTreeMap::new(), BTreeMap::new());
    for sender in 0..observation.trace.senders.len() as u32 {
        for contact in found.contacts(sender) {
            expected.insert((sender, contact.receiver), contact.expected);
            contacts.insert((sender, contact.receiver), contact.probability);
        }
    }
    let labels: BTreeMap<_, Estimate> = observation
        .trace
        .inputs()
        .filter_map(|(input, _)| Some((input, found.noncompliance(input)?)))
        .collect();
    // Where links are exact, contacts may still be drawn, and a rare one missed.
    let close = |name, (estimate, exact): &(Estimate, f64)| {
        agrees(found, *estimate, *exact) || (name == "contact" && (estimate.value - exact).abs() < 0.002)
    };
    let tables = [
        ("link", paired(&links(found), &exact.links)),
        ("expected messages", paired(&expected, &exact.expected_messages)),
        ("contact", paired(&contacts, &exact.contacts)),
        ("label", paired(&labels, &exact.noncompliant)),
    ];
    tables.iter().find_map(|(name, pairs)| {
        let (estimate, exact) = pairs.iter().find(|pair| !close(*name, pair))?;
        Some(format!("{name}: {} ± {} for {exact}", estimate.value, estimate.error()))
    })
}

#[test]
fn the_default_agrees_with_brute_force() {
    let mut used = Vec::new();
    for seed in 0..400 {
        let case = small_case(seed);
        let found = posterior(&case.observation, &sampler(Method::Auto, 0.005), seed);
        // An approximation has no standard errors. It is kept only if every link meets the stated precision.
        if found.algorithm == Algorithm::Propagation {
            assert!(largest_gap(&links(&found), &case.exact.links) <= 0.005, "{}", case.text);
            continue;
        }
        assert_eq!(
            disagreement(&case.observation, &found, &case.exact),
            None,
            "{:?}\n{}",
            found.algorithm,
            case.text
        );
        assert!(found.converged(), "{}", case.text);
        used.push(found.algorithm);
    }
    for algorithm in [Algorithm::Forward, Algorithm::Exact, Algorithm::Sampler] {
        assert!(used.iter().filter(|&&used| used == algorithm).count() >= 20, "{algorithm:?}");
    }
}

#[test]
fn the_sampler_agrees_with_brute_force() {
    for seed in 300..500 {
        let case = small_case(seed);
        let found = posterior(&case.observation, &sampler(Method::Sampler, 0.005), seed);
        assert_eq!(disagreement(&case.observation, &found, &case.exact), None, "{}", case.text);
        assert!(found.converged(), "{}", case.text);
    }
}

/// Two of the senders write only to their contacts, so that their paths are never in the background.
#[test]
fn the_sampler_agrees_with_brute_force_on_sharp_loops() {
    let mixes =
        ["'poisson', mean_delay = 1.5", "'pool', threshold = 2, leave = 0.6", "'threshold', threshold = 3"];
    let (mut cases, mut caught) = (0, 0);
    for seed in 0..90 {
        let text = format!(
            "kind = 'infer'\nseed = {seed}\n\
             network = {{ layers = [2, 2], corrupt = {}, mix = {{ kind = {} }} }}\n\
             traffic = {{ duration = 11, warm_up = 0, rate = 0.22, senders = 5, cover.loop = 3 }}\n\
             senders = {{ S0.profile = {{ S1 = 1, S2 = 9 }}, S1.profile.S0 = 1 }}",
            ["[]", "['M1']"][seed as usize % 2],
            mixes[seed as usize % 3]
        );
        let mut observation = observe(&experiment(&text)).unwrap();
        if !(8.0..=20_000.0).contains(&matchings(&observation.trace)) {
            continue;
        }
        let found = posterior(&observation, &sampler(Method::Sampler, 0.005), seed);
        let exact = enumerate(&observation.trace, &observation.model).unwrap();
        assert_eq!(disagreement(&observation, &found, &exact), None, "{text}");
        observation.model.profiles.iter_mut().for_each(|profile| profile.floor *= 3.0);
        let wrong = enumerate(&observation.trace, &observation.model).unwrap();
        (cases, caught) =
            (cases + 1, caught + u32::from(disagreement(&observation, &found, &wrong).is_some()));
    }
    assert!(cases >= 40 && caught >= 10, "{caught} of {cases}");
}

#[test]
fn brute_force_exposes_a_wrong_weight_for_messages_still_inside() {
    let caught = (0..60).filter(|&seed| {
        let mut case = small_case(seed);
        for routes in &mut case.observation.model.routes {
            (1..)
                .zip(&mut routes.lengths.at_least)
                .for_each(|(hops, weight)| *weight /= f64::from(hops * hops));
        }
        let found = posterior(&case.observation, &sampler(Method::Sampler, 0.005), seed);
        disagreement(&case.observation, &found, &case.exact).is_some()
    });
    assert!(caught.count() >= 10);
}

/// The largest difference from `right` in the probability of any input's fate.
fn gap_in_fates(found: &Posterior, right: &Fates) -> f64 {
    let mut fates: BTreeMap<_, _> =
        links(found).into_iter().map(|((input, output), p)| ((input, output, false), p)).collect();
    for class in 0..found.inputs().len() {
        fates.extend(
            found
                .inputs()
                .members(class)
                .iter()
                .map(|&input| (fate_key(input, Fate::Lost), found.lost(class))),
        );
    }
    paired(&fates, right).iter().map(|(found, right)| (found.value - right).abs()).fold(0.0, f64::max)
}

/// Sums of delays are read from a table, which is this good.
const TABLE: f64 = 2e-4;

#[test]
fn open_traces_agree_with_brute_force_and_not_with_other_delays() {
    let (mut summed, mut cases, mut caught, mut faults) = (0, 0, 0, Vec::new());
    for seed in 0..500 {
        let (text, process) = random_process(seed);
        let observation = observe(&experiment(&text)).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let Observation { trace, model, .. } = &observation;
        if trace.weights.is_none() || trace.inputs().count() == 0 || open_matchings(trace, &process) > 5e3 {
            continue;
        }
        let found = posterior(&observation, &Default::default(), seed);
        let gap = gap_in_fates(&found, &enumerate_open(trace, model, &process));
        if gap > TABLE {
            faults.push(format!("{:?} is off by {gap}: {process:?}\n{text}", found.algorithm));
        }
        let wrong = Process { mean_delay: 1.6, ..process };
        cases += 1;
        summed += u32::from(found.algorithm == Algorithm::Exact);
        caught += u32::from(gap_in_fates(&found, &enumerate_open(trace, model, &wrong)) > 0.01);
    }
    assert!(faults.is_empty(), "{} of {cases}:\n{}", faults.len(), faults.join("\n"));
    assert!(summed >= 100 && 2 * caught >= cases, "{summed} summed and {caught} caught of {cases}");
}
