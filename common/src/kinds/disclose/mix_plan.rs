//! The plan of an attack on one batch mix. It is one wave, and without a truth up to two more for the errors.

use super::errors::Unsure;
use super::findings::Findings;
use super::repeat::{Draw, Repeat};
use super::results::{Results, unfit};
use super::traffic::{self, BatchMix, check_size, synthetic};
use super::work::Work;
use crate::Result;
use crate::analysis::Analysis;
use crate::disclosure::scoring::Estimates;
use crate::experiment::Experiment;
use crate::table::Tables;
use crate::task::{Blob, Task, decode};

/// About the seconds of a task that runs several attacks.
const TASK_SECONDS: f64 = 3.0;

pub(super) struct MixPlan {
    results: Results,
    /// Those of the current wave. Reruns come with their position in `unsure`.
    works: Vec<(Work, usize)>,
    has_begun: bool,
    /// The rounds and any truth, and the input of repeats.
    inputs: Vec<Blob>,
    scenario: Vec<Blob>,
    unsure: Vec<Unsure>,
    draw: Option<Draw>,
}

pub(super) fn plan(experiment: &Experiment) -> Result<MixPlan> {
    let settings = &experiment.disclosure;
    let mix = BatchMix::of(experiment);
    let traffic = traffic::load(experiment, mix)?;
    check_size(&traffic, &settings.attacks)?;
    let (results, requests) = Results::ask(settings, traffic.census(), true)?;
    let mut inputs = vec![Blob::of(&traffic.rounds)?];
    inputs.extend(traffic.truth.as_ref().map(Blob::of).transpose()?);

    let parts = (requests.iter().map(|own| results.census.seconds(own)).sum::<f64>() / TASK_SECONDS).ceil();
    let parts = (parts as usize).clamp(1, requests.len().max(1));
    let last = requests.partition_point(|request| request.rounds == results.census.rounds());
    let mut works: Vec<Work> = requests.into_iter().map(Work::Attack).collect();
    let threshold = mix.threshold();
    let theory =
        traffic.truth.as_ref().map(|_| Work::Theory { threshold, checkpoints: settings.checkpoints });
    works.splice(last..last, theory.into_iter().chain([Work::Behaviour { threshold }]));
    let repeats = 1..settings.repeats.unwrap_or(1);
    let scenario =
        if repeats.is_empty() { Vec::new() } else { vec![Blob::of(&synthetic::scenario(experiment)?)?] };
    for seed in repeats.map(|repeat| traffic::seed(experiment, repeat)) {
        let part = |part| Repeat { mix, settings: settings.of_one_draw(), seed, part, parts };
        works.extend((0..parts).map(|own| Work::Repeat(Box::new(part(own)))));
    }
    let works = works.into_iter().map(|work| (work, 0)).collect();
    Ok(MixPlan { results, works, has_begun: false, inputs, scenario, unsure: Vec::new(), draw: None })
}

impl MixPlan {
    /// The next reruns. Estimates that need no more are added to the results.
    fn reruns(&mut self) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        self.works.clear();
        for mut unsure in std::mem::take(&mut self.unsure) {
            let census = &self.results.census;
            let batch = (TASK_SECONDS / census.seconds(&unsure.request)) as usize;
            let Some((wave, profiles)) = unsure.next_wave(census.rounds(), batch)? else {
                self.results.add(&unsure.request, unsure.estimates)?;
                continue;
            };
            for work in wave.into_iter().map(Work::Reruns) {
                tasks.push(Task::new(&work, vec![self.inputs[0].clone(), profiles.clone()])?);
                self.works.push((work, self.unsure.len()));
            }
            self.unsure.push(unsure);
        }
        Ok(tasks)
    }
}

impl Analysis for MixPlan {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        if std::mem::replace(&mut self.has_begun, true) {
            return self.reruns();
        }
        let task = |(work, _): &(Work, _)| {
            Task::new(
                work,
                if matches!(work, Work::Repeat(_)) { &self.scenario } else { &self.inputs }.clone(),
            )
        };
        self.works.iter().map(task).collect()
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        let (results, (work, unsure)) = (&mut self.results, self.works.get(index).ok_or_else(unfit)?);
        match work {
            Work::Attack(request) if results.census.has_truth => results.add(request, decode(answer)?)?,
            Work::Attack(request) => {
                let (senders, receivers) =
                    (results.census.checkpoints[0].senders, results.census.receivers.len());
                let estimates =
                    Some(decode::<Estimates>(answer)?).filter(|own| own.fits(senders, receivers, false));
                self.unsure.push(Unsure::new(request.clone(), estimates.ok_or_else(unfit)?));
            }
            Work::Reruns(reruns) => self.unsure[*unsure].absorb(reruns, decode(answer)?)?,
            Work::Theory { .. } => results.theory = decode(answer)?,
            Work::Behaviour { .. } => results.behaviour = Some(decode(answer)?),
            Work::Network(_) => return Err(unfit()),
            Work::Repeat(repeat) => {
                results
                    .repeats
                    .extend(repeat.absorb(&mut self.draw, decode(answer)?)?.map(|own| own.curves()));
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        // A run that stops early has estimates without errors.
        self.unsure.into_iter().try_for_each(|own| self.results.add(&own.request, own.estimates))?;
        self.results.finish(tables)
    }
}
