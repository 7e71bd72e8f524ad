//! The files of the `simulate` command.

use super::scenario::Simulation;
use super::{Purpose, Scenario, TrafficSummary};
use crate::experiment::Experiment;
use crate::table::{Cell, Tables};
use crate::{Result, trace};

/// Simulates the trace that an inference on `experiment` analyses, and writes `trace.csv` and
/// `truth.csv`. Mixes and contacts that senders drew go to `sender_mixes.csv` and
/// `sender_profiles.csv`, in the form that `[knowledge]` reads.
pub fn write(experiment: &Experiment, tables: &mut dyn Tables) -> Result<TrafficSummary> {
    let scenario = Scenario::load(experiment)?;
    let simulation = scenario.simulate(Scenario::seed_of(experiment))?;
    let Simulation { trace, itinerary, .. } = &simulation;
    let truth = simulation.truth();
    trace::write(trace, &scenario.mixnet, tables)?;

    tables
        .begin("truth.csv", &["input", "output", "sender", "receiver", "purpose", "noncompliant", "route"])?;
    for (index, message) in (0..).zip(&truth.messages) {
        let row = |link: u32| Cell::Count(u64::from(link) + 1);
        let route: Vec<_> =
            itinerary.route(index).iter().map(|&mix| trace.mixes[mix as usize].as_str()).collect();
        tables.row(&[
            row(message.input),
            message.output().map_or(Cell::Text("inside"), row),
            Cell::Text(trace.ends(message.input).0),
            message.output().map_or(Cell::Empty, |output| Cell::Text(trace.ends(output).1)),
            Cell::Text(match message.purpose {
                Purpose::Real => "real",
                Purpose::Loop => "loop",
                Purpose::Drop => "drop",
            }),
            Cell::Flag(message.noncompliant),
            Cell::Text(&route.join(" > ")),
        ])?;
    }
    write_drawn(&scenario, &simulation, tables)?;
    Ok(scenario.facts(trace, Some(&truth), simulation.draws).0)
}

fn write_drawn(scenario: &Scenario, simulation: &Simulation, tables: &mut dyn Tables) -> Result<()> {
    let (population, trace, behaviour) = (&scenario.population, &simulation.trace, &simulation.behaviour);
    let senders = || trace.senders.iter().zip(&behaviour.habits);
    if population.known_mixes.is_some() {
        tables.begin("sender_mixes.csv", &["sender", "mix", "weight"])?;
        for (sender, habits) in senders() {
            for &(mix, weight) in &behaviour.routes[habits.routes as usize].mixes {
                tables.row(&[
                    Cell::Text(sender),
                    Cell::Text(&trace.mixes[mix as usize]),
                    Cell::Number(weight),
                ])?;
            }
        }
    }
    if let (Some(_), Some(receivers)) = (population.contacts, &population.receivers) {
        tables.begin("sender_profiles.csv", &["sender", "receiver", "probability"])?;
        for (sender, habits) in senders() {
            for &(receiver, share) in &behaviour.profiles[habits.profile as usize] {
                tables.row(&[
                    Cell::Text(sender),
                    Cell::Text(&receivers.name(receiver)),
                    Cell::Number(share),
                ])?;
            }
        }
    }
    Ok(())
}
