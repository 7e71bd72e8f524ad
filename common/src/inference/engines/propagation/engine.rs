//! Propagation as an engine: one task for each stretch, and further waves for those that pause.

use std::ops::Range;

use super::cuts::Cuts;
use super::gates::Role;
use super::job::{Answer, Assignment, Job, Reply};
use super::origins::{Contributors, Origins};
use super::stretch::{BEFORE_CORE, IN_CORE, Packet, Stretch};
use super::tuning::{CORES, TASK_STEPS};
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::Job as _;
use crate::inference::posterior::{Algorithm, Posterior};
use crate::inference::problem::Problem;
use crate::inference::readout::{Direction, End, Questions};
use crate::task::{Blob, Task, decode};
use crate::trace::LinkId;
use crate::{Error, Result};

pub(crate) struct Propagation {
    /// The steps of one task.
    steps: u64,
    /// The inputs of each task of the next wave, and of the current one until it answers.
    waiting: Vec<Vec<Blob>>,
    running: Vec<Vec<Blob>>,
    /// What all stretches are expected to take, until the first wave has said so.
    seconds: f64,
    posterior: Posterior,
    unexplained: Option<LinkId>,
}

impl Propagation {
    pub(crate) fn new(context: &Context<'_>) -> Result<Self> {
        Self::in_cores(context, &CORES)
    }

    fn in_cores(context: &Context<'_>, sizes: &[(usize, f64)]) -> Result<Self> {
        let Context { trace, problem, request, .. } = *context;
        let cuts = Cuts::new(trace, problem, context.passages());
        let (cores, tabled) = (cuts.cores(sizes)?, context.tabled(context.forward_rule));
        let is_wanted = |core: &&Range<usize>| request.origins || is_asked(problem, cuts.packets_of(core));
        let cover = Blob::of(&problem.cover)?;
        let tasks = cores.iter().filter(is_wanted).map(|core| {
            let stretch = cuts.stretch(core);
            let asked: Vec<_> =
                stretch.blocks().map(|own| own.part == IN_CORE && is_asked(problem, own.packets)).collect();
            let classes = classes(
                stretch.blocks().zip(&asked).filter(|block| *block.1).flat_map(|block| block.0.packets),
            );
            let questions = Questions::new(problem, Direction::Onward, &classes).roughly();
            let questions = questions.with_rows(&tabled).with_probes(request).with_senders(problem, request);
            let origins = request.origins.then(|| origins(problem, &stretch));
            let assignment = Assignment { stretch, is_cut: cores.len() > 1, asked, questions, origins };
            Ok(vec![Blob::of(&assignment)?, cover.clone()])
        });
        let mut posterior = Posterior::empty(problem, Algorithm::Propagation);
        if problem.weights.noncompliance.is_some() {
            posterior.kept.noncompliance = vec![0.0; problem.inputs.len() as usize];
        }
        let waiting = tasks.collect::<Result<_>>()?;
        let seconds = cores.iter().filter(is_wanted).map(|core| cuts.seconds(core)).sum();
        Ok(Self { steps: TASK_STEPS, seconds, waiting, running: Vec::new(), posterior, unexplained: None })
    }
}

fn classes<'a>(packets: impl Iterator<Item = &'a Packet>) -> Vec<u32> {
    packets.filter_map(|packet| Some(packet.sender?.class)).collect()
}

fn is_asked(problem: &Problem, packets: &[Packet]) -> bool {
    packets
        .iter()
        .filter_map(|packet| packet.sender)
        .any(|sender| problem.scope.analysed[sender.class as usize])
}

fn origins(problem: &Problem, stretch: &Stretch) -> Origins {
    let outputs = stretch.core.clone().filter_map(|gate| match stretch.gates[gate as usize].role {
        Role::Output { link, class, receiver } if problem.outputs.members(class)[0] == link => {
            Some((gate, End { class, user: receiver }))
        }
        _ => None,
    });
    let (gates, ends) = outputs.unzip();
    let contributors =
        Contributors::new(problem, &classes(stretch.packets[BEFORE_CORE..=IN_CORE].iter().flatten()));
    Origins { contributors, gates, ends }
}

impl Engine for Propagation {
    fn next_wave(&mut self, _: &Context<'_>) -> Result<Vec<Task>> {
        self.running = std::mem::take(&mut self.waiting);
        let seconds = std::mem::take(&mut self.seconds) / self.running.len() as f64;
        self.running
            .iter()
            .map(|inputs| {
                Job { steps: self.steps, is_alone: self.running.len() == 1 }
                    .long_task(seconds, inputs.clone())
            })
            .collect()
    }

    fn absorb(&mut self, context: &Context<'_>, index: usize, answer: &[u8]) -> Result<()> {
        let inputs = self.running.get_mut(index).map(std::mem::take).unwrap_or_default();
        let Answer { sent, received, noncompliance, unexplained } = match decode(answer)? {
            Reply::Done(answer) => *answer,
            Reply::Paused(solution) => {
                self.waiting.push(inputs.into_iter().take(2).chain([Blob::new(solution)]).collect());
                return Ok(());
            }
        };
        let is_link = |link: LinkId| (link as usize) < context.trace.links.len();
        if !unexplained.is_none_or(is_link) || !noncompliance.iter().all(|p| (0.0..1.001).contains(p)) {
            return Err(Error::Malformed("a stretch's answer does not fit its trace".into()));
        }
        for (&(class, _), chance) in sent.summaries.iter().zip(noncompliance) {
            if let Some(kept) = self.posterior.kept.noncompliance.get_mut(class as usize) {
                *kept = f64::from(chance).min(1.0);
            }
        }
        self.unexplained = self.unexplained.or(unexplained);
        [sent]
            .into_iter()
            .chain(received)
            .try_for_each(|own| own.add_to(&mut self.posterior, context.request))
    }

    fn finish(mut self: Box<Self>, context: &Context<'_>, between_waves: bool) -> Option<Posterior> {
        if !between_waves || !self.waiting.is_empty() {
            return None;
        }
        let unexplained = self.unexplained.map(|link| context.trace.links[link as usize].row);
        self.posterior.admit(context.request, context.sampler);
        self.posterior.approximation.iter_mut().for_each(|own| own.unexplained = unexplained);
        Some(self.posterior)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Seed;
    use crate::experiment::{Experiment, Sampler};
    use crate::inference::engines::Work;
    use crate::inference::posterior::estimate::merged;
    use crate::inference::request::Request;

    /// The posterior of `experiment` in cores of this `size` and tasks of so many `steps`, and the number of tasks.
    fn in_tasks(experiment: &str, size: (usize, f64), steps: u64) -> (Posterior, usize) {
        let experiment: Experiment = toml::from_str(&format!("kind = 'infer'\n{experiment}")).unwrap();
        let observation = crate::simulate::observe(&experiment).unwrap();
        let problem = Arc::new(Problem::new(&observation.trace, &observation.model, true));
        let context = Context {
            trace: &observation.trace,
            groundwork: &Default::default(),
            request: &Request::all_rows(&problem),
            problem: &problem,
            sampler: &Sampler::default(),
            seed: Seed::new(1),
            forward_rule: &Default::default(),
            earlier: None,
            is_in_place: true,
        };
        let (mut engine, mut tasks) = (Box::new(Propagation::in_cores(&context, &[size]).unwrap()), 0);
        engine.steps = steps;
        while let Some(wave) = Some(engine.next_wave(&context).unwrap()).filter(|wave| !wave.is_empty()) {
            for (index, task) in wave.iter().enumerate() {
                // A worker that has kept nothing from earlier tasks gives the same bytes.
                let inputs = task.inputs.iter().map(Blob::twin).collect();
                let (answer, fresh) = (task.compute::<Work>().unwrap(), Task { inputs, ..task.clone() });
                assert!(steps == u64::MAX || answer == fresh.compute::<Work>().unwrap());
                engine.absorb(&context, index, &answer).unwrap();
            }
            tasks += wave.len();
        }
        (engine.finish(&context, true).unwrap(), tasks)
    }

    /// The mean total variation between the rows of `whole` and `parted`, and the mean bound of the second.
    fn moved(whole: &Posterior, parted: &Posterior) -> (f64, f64) {
        let (mut moved, mut bounds) = (0.0, 0.0);
        for class in (0..whole.inputs().len()).filter(|&class| whole.has_row(class)) {
            let others = parted.row(class).into_iter().map(|(output, p)| (output, p * -1.0));
            let changes = merged(whole.row(class).into_iter().chain(others));
            moved += changes
                .iter()
                .map(|(output, p)| 0.5 * p.value.abs() * whole.outputs().size(*output))
                .sum::<f64>();
            bounds += parted.bound(class);
        }
        let classes = f64::from(whole.inputs().len());
        (moved / classes, bounds / classes)
    }

    const WHOLE: (usize, f64) = (usize::MAX, 0.0);
    const LAYERS: &str = "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }";
    const FREE: &str = "network = { mixes = 10, mix = { kind = 'threshold', threshold = 10 } }";

    #[test]
    fn pausing_after_every_pass_hardly_changes_rows() {
        for experiment in [
            format!("{LAYERS}\ntraffic = {{ messages = 100, senders = 50, rate = 40, cover.loop = 1 }}"),
            format!("{LAYERS}\ntraffic = {{ messages = 40, senders = 20, rate = 10, cover.loop = 6 }}"),
            format!(
                "{LAYERS}\ntraffic = {{ messages = 50, rate = 10, packets = {{ count = 4, gap = 0.02 }} }}"
            ),
            format!(
                "{FREE}\ntraffic = {{ messages = 300, senders = 30 }}\n\
                 routing.noncompliant = {{ probability = 0.2, length.max = 5, per = 'sender' }}"
            ),
        ] {
            let [(whole, one), (paused, many)] =
                [u64::MAX, 0].map(|steps| in_tasks(&experiment, WHOLE, steps));
            let (moved, bound) = moved(&whole, &paused);
            assert!(
                one == 1 && many > 10 && moved < 0.05 * bound,
                "{many}, {moved} of {bound}: {experiment}"
            );
        }
    }

    #[test]
    fn cutting_a_trace_changes_rows_by_far_less_than_their_bounds() {
        for experiment in [
            format!("{LAYERS}\ntraffic = {{ messages = 700, senders = 50, rate = 40, cover.loop = 1 }}"),
            format!(
                "{LAYERS}\ntraffic = {{ messages = 1200, senders = 30, rate = 40, replies.size = 'own' }}"
            ),
            format!("{FREE}\ntraffic = {{ messages = 3000, senders = 50, contacts = 10 }}"),
            format!("{FREE}\ntraffic.messages = 4000\nrouting.length = {{ min = 3, max = 3 }}"),
        ] {
            let [(whole, one), (cut, many)] =
                [WHOLE, (6, 0.0)].map(|size| in_tasks(&experiment, size, u64::MAX));
            let (moved, bound) = moved(&whole, &cut);
            assert!(one == 1 && many >= 4, "{many}: {experiment}");
            assert!(moved < 0.3 * bound && moved < 0.01, "{moved} of {bound}: {experiment}");
        }
    }
}
