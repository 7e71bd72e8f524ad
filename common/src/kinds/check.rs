//! What can be known of an experiment short of running it. Inputs are read, and no traffic is made up.

use crate::Result;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Kind, Method};
use crate::inference::Algorithm;
use crate::inference::engines::choose;
use crate::inference::problem::{Problem, feasibility};
use crate::simulate::{self, Scenario, Size};
use crate::wording::{counted, grouped};

use super::{calibrate, disclose, infer};

/// Checks `experiment`, leaving any search aside, and describes its run.
pub(super) fn outline(experiment: &Experiment) -> Result<String> {
    let traffic = &experiment.traffic;
    match experiment.kind {
        Kind::Infer if traffic.trace.is_some() => of_trace(experiment),
        Kind::Infer => {
            let scenario = Scenario::load(experiment)?;
            // The designs of a search write no tables.
            let design = Experiment { search: None, ..experiment.clone() };
            if infer::plan_long(&design, experiment.search.is_none())?.is_some() {
                let packets = counted(scenario.messages(), "packet");
                return Ok(format!("about {packets} in stretches, by {}", Algorithm::Forward));
            }
            scenario.check_size()?;
            let Size { messages, bytes, .. } = scenario.size();
            let (megabytes, method) = (grouped(bytes.div_ceil(1_000_000)), foreseen(&scenario, experiment));
            Ok(format!("about {} in {megabytes} MB, by {method}", counted(messages, "packet")))
        }
        Kind::Calibrate => {
            let tasks = calibrate::plan(experiment)?.next_wave()?.len() as u64;
            let observations = counted(experiment.calibration.observations.into(), "observation");
            Ok(format!("{observations}, beginning with {}", counted(tasks, "task")))
        }
        Kind::Disclose if traffic.log.is_none() && traffic.trace.is_none() && traffic.observed.is_none() => {
            Ok(format!("attacks on about {}", counted(Scenario::load(experiment)?.messages(), "packet")))
        }
        Kind::Disclose => {
            let tasks = disclose::plan(experiment)?.next_wave()?.len() as u64;
            Ok(format!("attacks that begin with {}", counted(tasks, "task")))
        }
    }
}

fn of_trace(experiment: &Experiment) -> Result<String> {
    if experiment.focus != Default::default() {
        infer::plan(experiment)?;
    }
    let seen = simulate::observe(experiment)?;
    let problem = Problem::new(&seen.trace, &seen.model, experiment.sampler.method != Method::Paper);
    feasibility::check(&problem).map_err(|failure| failure.explain(&seen.trace))?;
    let packets = counted(problem.graph.inputs.len() as u64, "packet");
    Ok(format!("{packets}, by {}", in_turn(&choose(&problem, &experiment.sampler))))
}

/// The methods that may be chosen for any trace of `scenario`.
fn foreseen(scenario: &Scenario, experiment: &Experiment) -> String {
    match (experiment.sampler.method, scenario.knowledge_matters(), scenario.is_open()) {
        (Method::Paper, ..) => in_turn(&[Algorithm::Paper]),
        (Method::Sampler, ..) => in_turn(&[Algorithm::Sampler]),
        (Method::Propagation, ..) => in_turn(&[Algorithm::Propagation]),
        (Method::Auto, false, _) => in_turn(&[Algorithm::Forward]),
        (Method::Auto, true, true) => "an exact method if one applies, else propagation".into(),
        (Method::Auto, true, false) => {
            "an exact method if one applies, else propagation, then the sampler if it is needed and quick"
                .into()
        }
    }
}

fn in_turn(algorithms: &[Algorithm]) -> String {
    algorithms.iter().map(ToString::to_string).collect::<Vec<_>>().join(", else ")
}
