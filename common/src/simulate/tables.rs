//! The files of the `simulate` command.

use super::simulation::Simulation;
use super::{Fate, Message, Purpose, Scenario, TrafficSummary, Truth};
use crate::experiment::Experiment;
use crate::network::Senders;
use crate::table::{Cell, Tables};
use crate::{Result, trace};

/// Simulates the trace that an inference on `experiment` analyses, and writes `trace.csv` and
/// `truth.csv`. Mixes and contacts that senders drew go to `sender_mixes.csv` and
/// `sender_profiles.csv`, in the form that `[knowledge]` reads.
pub fn write(experiment: &Experiment, tables: &mut dyn Tables) -> Result<TrafficSummary> {
    let (loaded, seed) = (Scenario::load(experiment)?, Scenario::seed_of(experiment));
    let scenario = loaded.with_known_end(seed)?;
    let (mut simulation, senders, draws) = scenario.simulate(seed, true)?;
    let (generator, mixnet) = (scenario.generator()?, &scenario.mixnet);
    // A column of arrivals would be taken as exact, which it is not under jitter or on clocks that are off.
    let inexact = mixnet.jitter > 0.0 || generator.flaws.clock_offset > 0.0;
    let withheld = inexact.then(|| std::mem::take(&mut simulation.trace.arrived));
    trace::write(&simulation.trace, mixnet, tables)?;
    withheld.into_iter().for_each(|arrived| simulation.trace.arrived = arrived);
    // Flaws stay in, as they are for the reader of the file to find.
    if !generator.flaws.any() {
        simulation.settle(generator, mixnet, &[])?;
    }
    let truth = simulation.truth();
    write_truth(&simulation, &truth, tables)?;
    write_drawn(&scenario, &simulation, &senders, tables)?;
    Ok(scenario.summarise_simulation(&simulation, &truth, draws)?.0)
}

fn write_truth(simulation: &Simulation, truth: &Truth, tables: &mut dyn Tables) -> Result<()> {
    let trace = &simulation.trace;
    let row = |link: u32| Cell::Count(trace.links[link as usize].row.into());
    tables
        .begin("truth.csv", &["input", "output", "sender", "receiver", "purpose", "noncompliant", "route"])?;
    let is_doubled = |a: &Message, b: &Message| simulation.number(a.input) == simulation.number(b.input);
    for message in truth.messages.chunk_by(is_doubled).map(|copies| &copies[0]) {
        let route = simulation.itinerary.route(simulation.number(message.input));
        let route: Vec<_> = route.iter().map(|&mix| trace.mixes[mix as usize].as_str()).collect();
        tables.row(&[
            row(message.input),
            match message.fate {
                Fate::Delivered(output) => row(output),
                Fate::Inside => Cell::Text("inside"),
                Fate::Lost => Cell::Text("lost"),
            },
            Cell::Text(trace.ends(message.input).0),
            message.output().map_or(Cell::Empty, |output| Cell::Text(trace.ends(output).1)),
            Cell::Text(match message.purpose {
                Purpose::Real => "real",
                Purpose::Loop => "loop",
                Purpose::Drop => "drop",
                Purpose::Reply => "reply",
            }),
            Cell::Flag(message.noncompliant),
            Cell::Text(&route.join(" > ")),
        ])?;
    }
    Ok(())
}

fn write_drawn(
    scenario: &Scenario,
    simulation: &Simulation,
    senders: &Senders,
    tables: &mut dyn Tables,
) -> Result<()> {
    let (population, trace) = (&scenario.population, &simulation.trace);
    let positions = simulation.participants().senders;
    let seen =
        || trace.senders.iter().zip(&positions).filter_map(|(name, position)| Some((name, (*position)?)));
    if population.known_mixes.is_some() {
        tables.begin("sender_mixes.csv", &["sender", "mix", "weight"])?;
        for (name, sender) in seen() {
            for &(mix, weight) in &senders.routes[senders.choices[sender as usize].routes as usize].mixes {
                tables.row(&[
                    Cell::Text(name),
                    Cell::Text(&trace.mixes[mix as usize]),
                    Cell::Number(weight),
                ])?;
            }
        }
    }
    if let (Some(_), Some(receivers)) = (population.contacts, &population.receivers) {
        tables.begin("sender_profiles.csv", &["sender", "receiver", "probability"])?;
        for (name, sender) in seen() {
            for &(receiver, share) in senders.profile(sender) {
                tables.row(&[
                    Cell::Text(name),
                    Cell::Text(&receivers.name(receiver)),
                    Cell::Number(share),
                ])?;
            }
        }
    }
    Ok(())
}
