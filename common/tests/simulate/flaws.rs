//! Captures that miss rows, double them or have clocks that are off pass the calibration, and fail it when
//! they are taken as they come.

use mixtrace_common::Seed;
use mixtrace_common::experiment::Sampler;
use mixtrace_common::finding::{Finding, Status};
use mixtrace_common::inference::infer;
use mixtrace_common::kinds::calibrate::Scores;
use mixtrace_common::simulate::{Fate, Observation, Origin, Scenario};
use mixtrace_common::trace::{Link, Node};

use crate::folder::inference;

const OBSERVATIONS: u64 = 50;

/// The calibration of captures with this `flaw`, each analysed as `distort` leaves it. Gives the log score.
#[track_caller]
fn assert_status(status: Status, flaw: &str, distort: impl Fn(&mut Observation)) -> f64 {
    let (scenario, mut scores) = (scenario(flaw), Scores::new(10));
    for seed in (0..OBSERVATIONS).map(Seed::new) {
        let mut observation = scenario.observe(seed).unwrap();
        distort(&mut observation);
        let posterior = infer(&observation.trace, &observation.model, &Sampler::default(), seed).unwrap();
        scores.add(&observation, &posterior, seed).unwrap();
    }
    let findings = scores.findings().unwrap();
    assert_eq!(findings.status(), status, "{flaw}\n{findings}");
    findings.log_score.posterior
}

fn scenario(flaw: &str) -> Scenario {
    let network = "network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 0.1 } }";
    let traffic = "traffic.rate = 20|traffic.duration = 60|traffic.running = true";
    Scenario::load(&inference(&format!("{network}|{traffic}|{flaw}"))).unwrap()
}

/// Replaces each link of a sound capture by a row at each of the `times` that it is given, and keeps the weights.
fn record(observation: &mut Observation, times: impl Fn(&Link, f64) -> Vec<f64>) {
    let (trace, truth) = (&mut observation.trace, observation.truth.as_mut().unwrap());
    let copies =
        |old: usize| times(&trace.links[old], trace.sent[old]).into_iter().map(move |time| (time, old));
    let mut rows: Vec<_> = (0..trace.links.len()).flat_map(copies).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut places = vec![0; trace.links.len()];
    (0..).zip(&rows).for_each(|(new, row)| places[row.1] = new);
    (trace.sent, trace.links) = rows.iter().map(|&(time, old)| (time, trace.links[old])).unzip();
    for round in &mut trace.rounds {
        (round.arrivals, round.departures, round.arrived) = Default::default();
        for (id, link) in (0..).zip(&trace.links) {
            round.arrivals.extend((link.to == Node::Mix(round.mix)).then_some(id));
            if link.from == Node::Mix(round.mix) {
                round.departures.push(id);
                round.arrived.push(round.arrivals.len() as u32);
            }
        }
    }
    for message in &mut truth.messages {
        message.input = places[message.input as usize];
        message.fate =
            message.output().map_or(message.fate, |output| Fate::Delivered(places[output as usize]));
    }
    let origin = |(output, _)| truth.messages.iter().find(|message| message.output() == Some(output));
    truth.origins = trace
        .outputs()
        .map(origin)
        .map(|own| own.map_or(Origin::Unseen, |own| Origin::Input(own.input)))
        .collect();
}

#[test]
fn missed_rows() {
    // Entropies are near 2.5 bits, and one true fate in 300 that was taken for impossible would add 3.
    assert!(assert_status(Status::Done, "traffic.missed = 0.03", |_| {}) < 6.0);
    let complete = scenario("").observe(Seed::new(1)).unwrap().trace.weights;
    assert_status(Status::CalibrationFailed, "traffic.missed = 0.03", |own| {
        own.trace.weights.clone_from(&complete)
    });
}

#[test]
fn doubled_rows() {
    assert_status(Status::Done, "traffic.doubled = 0.05", |_| {});
    let is_doubled =
        |link: &Link| link.from.mix().and(link.to.mix()).is_some() && link.row.is_multiple_of(20);
    assert_status(Status::CalibrationFailed, "", |own| {
        record(own, |link, time| vec![time; 1 + usize::from(is_doubled(link))])
    });
}

#[test]
fn clock_offsets() {
    assert_status(Status::Done, "traffic.clock_offset = 0.05", |_| {});
    let offset = |link: &Link| link.from.mix().map_or(0.0, |mix| [0.04, -0.01, -0.03, 0.02][mix as usize]);
    assert_status(Status::CalibrationFailed, "", |own| record(own, |link, time| vec![time + offset(link)]));
    // It is the flaw that fails, and not the rewriting.
    assert_status(Status::Done, "", |own| record(own, |_, time| vec![time]));
}
