//! The forward computation in two waves: summaries of all messages, then the rows that there is room for.

use std::sync::{Arc, OnceLock};

use super::draws::Shuffle;
use super::flow::Flow;
use super::job::Job;
use super::push::ROUGH;
use crate::Result;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::Job as _;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::{Algorithm, NEGLIGIBLE, Posterior};
use crate::inference::problem::Alike;
use crate::inference::readout::{Direction, Questions, Readings};
use crate::task::{Blob, Task, decode};

/// The classes that one task sums up, and those whose rows it gives.
const SUMMARIES_PER_TASK: usize = 1_024;
const ROWS_PER_TASK: usize = 128;

pub(crate) struct Forward {
    posterior: Posterior,
    onward: Sent,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Summaries are to come, and nothing after them.
    Comparison,
    Summaries,
    Rows,
    /// All is planned. The tasks of the last wave from this position on draw hidden states.
    Planned {
        draws_from: usize,
    },
}

/// A flow ready to be sent, and the first node of each class that enters it.
#[derive(Clone)]
struct Sent {
    flow: Blob,
    entries: Arc<[u32]>,
    negligible: f64,
}

impl Sent {
    fn new((flow, entries): (Flow, Vec<u32>)) -> Self {
        Self { flow: Blob::holding(flow), entries: entries.into(), negligible: NEGLIGIBLE }
    }

    fn of(context: &Context<'_>, direction: Direction) -> Self {
        let flow = if direction == Direction::Onward { Flow::onward } else { Flow::backward };
        let flows = context.groundwork.part::<[OnceLock<Self>; 2]>();
        flows[direction as usize].get_or_init(|| Self::new(flow(context.problem))).clone()
    }

    /// Tasks that `ask` about the `wanted` classes, `size` at a time.
    fn tasks(&self, wanted: &[bool], size: usize, ask: impl Fn(&[u32]) -> Questions) -> Result<Vec<Task>> {
        let classes: Vec<u32> = (0..).zip(wanted).filter(|class| *class.1).map(|class| class.0).collect();
        let tasks = classes.chunks(size).map(|classes| {
            let entries = classes.iter().map(|&class| self.entries[class as usize]).collect();
            Job::Read { entries, questions: ask(classes), negligible: self.negligible }
                .task(vec![self.flow.clone()])
        });
        tasks.collect()
    }
}

impl Forward {
    /// An engine for a closed trace whose hidden states all weigh the same.
    pub(crate) fn new(context: &Context<'_>) -> Self {
        let Context { problem, request, .. } = context;
        let all_fit = request.tabled(|_| problem.graph.outputs.len() as u64).len() == request.targets.len();
        let stage = if all_fit && !request.origins { Stage::Rows } else { Stage::Summaries };
        let posterior = Posterior::empty(problem, Algorithm::Forward);
        Self { posterior, onward: Sent::of(context, Direction::Onward), stage }
    }

    /// An engine that only sums up the targets, for an adversary who knows nothing of senders.
    pub(crate) fn for_comparison(context: &Context<'_>) -> Self {
        let (mut flow, entries) = Flow::onward(context.problem);
        flow.cover = Default::default();
        let posterior = Posterior::empty(context.problem, Algorithm::Forward);
        Self {
            posterior,
            onward: Sent { negligible: ROUGH, ..Sent::new((flow, entries)) },
            stage: Stage::Comparison,
        }
    }

    fn summaries(&self, context: &Context<'_>, is_posterior: bool) -> Result<Vec<Task>> {
        let Context { problem, request, .. } = context;
        let wanted = problem.classes_of(&request.targets);
        self.onward.tasks(&wanted, SUMMARIES_PER_TASK, |classes| {
            let questions = Questions::new(problem, Direction::Onward, classes);
            match (is_posterior, request.own.is_some()) {
                (false, _) => questions.for_comparison(),
                (true, false) => questions.with_probes(request),
                // No hidden states can be drawn here. Traced senders have tasks of their own.
                (true, true) => questions.with_probes(request).with_contacts(problem, request),
            }
        })
    }

    fn origins(&self, context: &Context<'_>) -> Result<Vec<Task>> {
        let problem = context.problem;
        let is_own = |&output| context.request.owns(output);
        let wanted: Vec<_> = (0..problem.outputs.len())
            .map(|class| problem.outputs.members(class).iter().any(is_own))
            .collect();
        let ask = |classes: &[u32]| Questions::new(problem, Direction::Backward, classes);
        Sent::of(context, Direction::Backward).tasks(&wanted, SUMMARIES_PER_TASK, ask)
    }

    fn rows(&self, context: &Context<'_>) -> Result<Vec<Task>> {
        let Context { problem, request, .. } = context;
        let tabled = context.tabled(&self.posterior.kept.sent);
        let mut wave = self.onward.tasks(&tabled, ROWS_PER_TASK, |classes| {
            Questions::new(problem, Direction::Onward, classes).with_rows(&tabled).with_probes(request)
        })?;
        for &sender in &request.traced {
            for Alike { like, inputs } in problem.alike(sender) {
                let entry =
                    |&(input, weight)| (self.onward.entries[problem.inputs.of(input) as usize], weight);
                let entries: Vec<_> = inputs.iter().map(entry).collect();
                let job = Job::Trace { sender, like, classes: problem.outputs.len() };
                wave.push(job.task(vec![self.onward.flow.clone(), Blob::of(&entries)?])?);
            }
        }
        Ok(wave)
    }
}

fn draws(context: &Context<'_>) -> Result<Vec<Task>> {
    let Some(shuffle) = Shuffle::new(context.problem, &context.request.drawn) else { return Ok(Vec::new()) };
    let (inputs, samples) = (vec![Blob::holding(shuffle)], context.contact_samples());
    let job = |group| Job::Draw { seed: context.seed.child("contacts", group), samples };
    (0..GROUPS as u64).map(|group| job(group).task(inputs.clone())).collect()
}

impl Engine for Forward {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        match self.stage {
            Stage::Comparison => {
                self.stage = Stage::Planned { draws_from: usize::MAX };
                self.summaries(context, false)
            }
            Stage::Summaries => {
                self.stage = Stage::Rows;
                let mut wave = self.summaries(context, true)?;
                if context.request.origins {
                    wave.extend(self.origins(context)?);
                }
                if wave.is_empty() { self.next_wave(context) } else { Ok(wave) }
            }
            Stage::Rows => {
                let mut wave = self.rows(context)?;
                self.stage = Stage::Planned { draws_from: wave.len() };
                wave.extend(draws(context)?);
                Ok(wave)
            }
            Stage::Planned { .. } => Ok(Vec::new()),
        }
    }

    fn absorb(&mut self, context: &Context<'_>, index: usize, answer: &[u8]) -> Result<()> {
        match self.stage {
            Stage::Planned { draws_from } if index >= draws_from => {
                self.posterior.tally.add(context.problem, (index - draws_from) % GROUPS, &decode(answer)?)
            }
            _ => decode::<Readings>(answer)?.add_to(&mut self.posterior, context.request),
        }
    }

    fn finish(self: Box<Self>, _: &Context<'_>, between_waves: bool) -> Option<Posterior> {
        (between_waves && matches!(self.stage, Stage::Planned { .. })).then_some(self.posterior)
    }
}
