//! The plan of an attack on one batch mix: one wave of tasks, and the fold of their answers.

use super::findings::Findings;
use super::results::{Results, unfit};
use super::traffic::{self, BatchMix, check_size, synthetic};
use super::work::Work;
use crate::Result;
use crate::analysis::Analysis;
use crate::experiment::Experiment;
use crate::table::Tables;
use crate::task::{Blob, Task, decode};

pub(super) struct MixPlan {
    results: Results,
    works: Vec<Work>,
    /// The tasks' inputs, until the one wave has taken them.
    inputs: Option<Vec<Blob>>,
    /// The input of repeats.
    scenario: Vec<Blob>,
}

pub(super) fn plan(experiment: &Experiment) -> Result<MixPlan> {
    let settings = &experiment.disclosure;
    let mix = BatchMix::of(experiment)?;
    let traffic = traffic::load(experiment, mix)?;
    check_size(&traffic, &settings.attacks)?;
    let (results, requests) = Results::ask(settings, traffic.census(), true)?;
    let mut inputs = vec![Blob::of(&traffic.rounds)?];
    inputs.extend(traffic.truth.as_ref().map(Blob::of).transpose()?);

    let last = requests.partition_point(|request| request.rounds == results.census.rounds());
    let mut works: Vec<Work> = requests.into_iter().map(Work::Attack).collect();
    let threshold = mix.threshold();
    let theory =
        traffic.truth.as_ref().map(|_| Work::Theory { threshold, checkpoints: settings.checkpoints });
    works.splice(last..last, theory.into_iter().chain([Work::Behaviour { threshold }]));
    let repeats = 1..settings.repeats.unwrap_or(1);
    let scenario =
        if repeats.is_empty() { Vec::new() } else { vec![Blob::of(&synthetic::scenario(experiment)?)?] };
    let repeat = |repeat| Work::Repeat {
        mix,
        settings: Box::new(settings.of_one_draw()),
        seed: traffic::seed(experiment, repeat),
    };
    works.extend(repeats.map(repeat));
    Ok(MixPlan { results, works, inputs: Some(inputs), scenario })
}

impl Analysis for MixPlan {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        let Some(inputs) = self.inputs.take() else { return Ok(Vec::new()) };
        let task = |work: &Work| {
            Task::new(
                work,
                if matches!(work, Work::Repeat { .. }) { self.scenario.clone() } else { inputs.clone() },
            )
        };
        self.works.iter().map(task).collect()
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        let results = &mut self.results;
        match self.works.get(index).ok_or_else(unfit)? {
            Work::Attack(request) => results.add(request, decode(answer)?)?,
            Work::Theory { .. } => results.theory = decode(answer)?,
            Work::Behaviour { .. } => results.behaviour = Some(decode(answer)?),
            Work::Network(_) => return Err(unfit()),
            Work::Repeat { .. } => results.repeats.push(decode(answer)?),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        self.results.finish(tables)
    }
}
