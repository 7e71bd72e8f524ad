//! Propagation as an engine: one task for each stretch, in one wave.

use std::ops::Range;

use super::cuts::Cuts;
use super::gates::Role;
use super::job::{Answer, Assignment, Job, Origins};
use super::stretch::{BEFORE_CORE, IN_CORE, Packet, Stretch};
use super::tuning::CORE_STEPS;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::Job as _;
use crate::inference::posterior::{Algorithm, Approximation, Posterior};
use crate::inference::problem::Problem;
use crate::inference::readout::{Contributors, Direction, End, Questions};
use crate::task::{Blob, Task, decode};
use crate::trace::LinkId;
use crate::{Error, Result};

pub(crate) struct Propagation {
    /// Until the one wave has taken them.
    tasks: Vec<Task>,
    posterior: Posterior,
    unexplained: Option<LinkId>,
}

impl Propagation {
    pub(crate) fn new(context: &Context<'_>) -> Result<Self> {
        Self::in_cores(context, CORE_STEPS)
    }

    fn in_cores(context: &Context<'_>, steps: f64) -> Result<Self> {
        let Context { trace, problem, request, .. } = *context;
        let cuts = Cuts::new(trace, problem, context.passages());
        let (cores, tabled) = (cuts.cores(steps)?, context.tabled(context.forward_rule));
        let is_wanted = |core: &&Range<usize>| request.origins || is_asked(problem, cuts.packets_of(core));
        let cover = Blob::of(&problem.cover)?;
        let tasks = cores.iter().filter(is_wanted).map(|core| {
            let stretch = cuts.stretch(core);
            let asked: Vec<_> =
                stretch.blocks().map(|(part, own)| part == IN_CORE && is_asked(problem, own)).collect();
            let classes =
                classes(stretch.blocks().zip(&asked).filter(|block| *block.1).flat_map(|block| block.0.1));
            let questions = Questions::new(problem, Direction::Onward, &classes);
            let questions = questions.with_rows(&tabled).with_probes(request).with_senders(problem, request);
            let origins = request.origins.then(|| origins(problem, &stretch));
            let assignment = Assignment { stretch, is_cut: cores.len() > 1, asked, questions, origins };
            Job.task(vec![Blob::of(&assignment)?, cover.clone()])
        });
        let mut posterior = Posterior::empty(problem, Algorithm::Propagation);
        if problem.weights.noncompliance.is_some() {
            posterior.kept.noncompliance = vec![0.0; problem.inputs.len() as usize];
        }
        Ok(Self { tasks: tasks.collect::<Result<_>>()?, posterior, unexplained: None })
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
        Ok(std::mem::take(&mut self.tasks))
    }

    fn absorb(&mut self, context: &Context<'_>, _: usize, answer: &[u8]) -> Result<()> {
        let Answer { sent, received, noncompliance, unexplained } = decode(answer)?;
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
        if !between_waves || !self.tasks.is_empty() {
            return None;
        }
        let Context { problem, request, sampler, trace, .. } = *context;
        let bounds = request.targets.iter().map(|&input| self.posterior.bound(problem.inputs.of(input)));
        let unexplained = self.unexplained.map(|link| trace.links[link as usize].row);
        self.posterior.approximation =
            Some(Approximation { unexplained, ..Approximation::of(bounds, sampler) });
        Some(self.posterior)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, OnceLock};

    use super::*;
    use crate::Seed;
    use crate::experiment::{Experiment, Sampler};
    use crate::inference::engines::Work;
    use crate::inference::request::Request;

    /// The posterior of `experiment` in cores of at least so many `steps`, and their number.
    fn in_cores(experiment: &str, steps: f64) -> (Posterior, usize) {
        let experiment: Experiment = toml::from_str(&format!("kind = 'infer'\n{experiment}")).unwrap();
        let observation = crate::simulate::observe(&experiment).unwrap();
        let problem = Arc::new(Problem::new(&observation.trace, &observation.model, true));
        let context = Context {
            trace: &observation.trace,
            passages: &OnceLock::new(),
            request: &Request::all_rows(&problem),
            problem: &problem,
            sampler: &Sampler::default(),
            seed: Seed::new(1),
            forward_rule: &[],
            earlier: None,
        };
        let mut engine = Box::new(Propagation::in_cores(&context, steps).unwrap());
        let wave = engine.next_wave(&context).unwrap();
        for (index, task) in wave.iter().enumerate() {
            engine.absorb(&context, index, &task.compute::<Work>().unwrap()).unwrap();
        }
        (engine.finish(&context, true).unwrap(), wave.len())
    }

    #[test]
    fn cutting_a_trace_changes_rows_by_far_less_than_their_bounds() {
        let layers = "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }";
        let free = "network = { mixes = 10, mix = { kind = 'threshold', threshold = 10 } }";
        for experiment in [
            format!("{layers}\ntraffic = {{ messages = 700, senders = 50, rate = 40, cover.loop = 1 }}"),
            format!(
                "{layers}\ntraffic = {{ messages = 1200, senders = 30, rate = 40, replies.size = 'own' }}"
            ),
            format!("{free}\ntraffic = {{ messages = 3000, senders = 50, contacts = 10 }}"),
            format!("{free}\ntraffic.messages = 4000\nrouting.length = {{ min = 3, max = 3 }}"),
        ] {
            let ((whole, one), (cut, many)) =
                (in_cores(&experiment, f64::INFINITY), in_cores(&experiment, 0.0));
            assert!(one == 1 && many >= 4, "{many}: {experiment}");
            let (mut moved, mut bounds) = (0.0, 0.0);
            for class in (0..whole.inputs().len()).filter(|&class| whole.has_row(class)) {
                let cells = [
                    whole.row(class),
                    cut.row(class).into_iter().map(|(output, p)| (output, p * -1.0)).collect(),
                ];
                let changes = crate::inference::posterior::estimate::merged(cells.into_iter().flatten());
                moved += 0.5
                    * changes
                        .iter()
                        .map(|(output, p)| p.value.abs() * whole.outputs().size(*output))
                        .sum::<f64>();
                bounds += cut.bound(class);
            }
            let classes = f64::from(whole.inputs().len());
            println!("{} {} {many}", moved / classes, bounds / classes);
            assert!(moved < 0.3 * bounds && moved / classes < 0.01, "{moved} of {bounds}: {experiment}");
        }
    }
}
