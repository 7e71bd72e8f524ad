//! The waves: summaries of outputs, those of inputs, and then the rows that there is room for.

use std::sync::OnceLock;

use super::super::job::Job;
use super::super::push::ROUGH;
use super::chain::{Backward, Chain, Onward, Ways};
use super::reading::Reading;
use super::record::Recorder;
use crate::Result;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::Job as _;
use crate::inference::posterior::{Algorithm, Kept, NEGLIGIBLE, Posterior};
use crate::inference::problem::Alike;
use crate::inference::problem::cover::Cover;
use crate::inference::readout::{Direction, Questions, Readings};
use crate::task::{Blob, Task, decode};

/// The fewest and the most packets that one task sums up, and those whose rows it gives. Speed only.
const SUMMARIES_PER_TASK: [usize; 2] = [1_024, 32_768];
const ROWS_PER_TASK: [usize; 2] = [128, 128];

/// The most steps of all packets of a task together, which take a few seconds in double precision.
const MOST_STEPS: usize = 1 << 30;

/// A wave ends once its programs have so many steps, to bound the memory that they take, but not before it has so
/// many tasks.
const STEPS_IN_A_WAVE: usize = 1 << 19;
const TASKS_IN_A_WAVE: usize = 8;

/// An approximation of more inputs than this is summed up in single precision, which adds this total variation.
const MANY_INPUTS: usize = 2_048;
const SINGLE_PRECISION: f64 = 1e-5;

pub(crate) struct OpenForward {
    posterior: Posterior,
    /// The stages that have not ended, the current one last.
    stages: Vec<Stage>,
    /// The classes that the current stage has still to ask about, or None before it has begun.
    due: Option<Due>,
    /// Whether it only sums up the targets, for an adversary who knows nothing of senders.
    is_comparison: bool,
    is_wide: bool,
    cover: Blob,
}

/// What all inferences on one trace need for its outputs.
#[derive(Default)]
struct Shared {
    ways: OnceLock<Ways>,
    /// By output, the bound on its error.
    bounds: OnceLock<Vec<f64>>,
}

struct Due {
    classes: Vec<u32>,
    /// How many of them the next task had best take.
    size: usize,
}

/// What some waves are about.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Origins,
    Summaries,
    Rows,
}

fn onward<'a>(context: &'a Context<'_>) -> Onward<'a> {
    Onward { problem: context.problem, passages: context.passages() }
}

impl OpenForward {
    pub(crate) fn new(context: &Context<'_>, is_comparison: bool) -> Result<Self> {
        let (problem, none) = (context.problem, Cover::default());
        let cover = if is_comparison { &none } else { &problem.cover };
        let is_large = context.passages().approximate && problem.graph.inputs.len() > MANY_INPUTS;
        let mut stages =
            if is_comparison { vec![Stage::Summaries] } else { vec![Stage::Rows, Stage::Summaries] };
        stages.extend((context.request.origins && !is_comparison).then_some(Stage::Origins));
        Ok(Self {
            posterior: Posterior::empty(problem, Algorithm::Forward),
            stages,
            due: None,
            is_comparison,
            is_wide: is_large && cover.shares == none.shares,
            cover: Blob::of(cover)?,
        })
    }

    /// The classes that `stage` is about, ascending.
    fn wanted(&self, context: &Context<'_>, stage: Stage) -> Vec<u32> {
        let Context { problem, request, .. } = context;
        let wanted = match stage {
            Stage::Origins => problem.graph.outputs.iter().map(|&output| request.owns(output)).collect(),
            Stage::Summaries => {
                // No hidden states can be drawn here, so contacts are summed.
                let is_summed = |&input| !self.is_comparison && request.summed[problem.user(input) as usize];
                let targets = problem.classes_of(&request.targets).into_iter();
                targets
                    .zip(&problem.graph.inputs)
                    .map(|(is_target, input)| is_target || is_summed(input))
                    .collect()
            }
            Stage::Rows => context.tabled(&self.posterior.kept.sent),
        };
        (0..).zip(wanted).filter(|class| class.1).map(|class| class.0).collect()
    }

    /// A wave about the first of the classes that are `due`, which it removes.
    fn wave(
        &self,
        context: &Context<'_>,
        stage: Stage,
        chain: impl Chain,
        Due { classes: due, size }: &mut Due,
    ) -> Result<Vec<Task>> {
        let Context { problem, request, .. } = context;
        let tabled =
            if stage == Stage::Rows { vec![true; problem.inputs.len() as usize] } else { Vec::new() };
        let ask = |classes: &[u32]| {
            let onward = || Questions::new(problem, Direction::Onward, classes);
            match stage {
                Stage::Origins => Questions::new(problem, Direction::Backward, classes),
                Stage::Summaries if self.is_comparison => onward().for_comparison(),
                Stage::Summaries => onward().with_probes(request).with_contacts(problem, request),
                Stage::Rows => onward().with_probes(request).with_rows(&tabled),
            }
        };
        let negligible = if self.is_comparison { ROUGH } else { NEGLIGIBLE };
        let ([fewest, most], is_wide) =
            if stage == Stage::Rows { (ROWS_PER_TASK, false) } else { (SUMMARIES_PER_TASK, self.is_wide) };
        let mut recorder = Recorder::new(chain, context.trace.links.len(), negligible, !is_wide);
        let (mut tasks, mut asked, mut steps) = (Vec::new(), 0, 0);
        let least = if context.is_in_place { 1 } else { TASKS_IN_A_WAVE };
        while asked < due.len() && (steps < STEPS_IN_A_WAVE || tasks.len() < least) {
            let own = &due[asked..due.len().min(asked + (*size).clamp(fewest, most))];
            let (program, entries) = recorder.record(own);
            (asked, steps) = (asked + own.len(), steps + program.steps.len());
            // Programs overlap by the steps after their last start, so full mixes call for long ones.
            let tail = program.steps.len() - program.starts.last().map_or(0, |&last| last as usize);
            *size = tail.min(MOST_STEPS / tail.max(1) * if is_wide { 8 } else { 1 });
            let reading = Reading { entries, questions: ask(own), negligible, is_wide };
            tasks.push(Job::Open(reading).task(vec![Blob::holding(program), self.cover.clone()])?);
        }
        due.drain(..asked);
        Ok(tasks)
    }

    /// Finds the real messages of each traced sender at each output.
    fn trace_senders(&mut self, context: &Context<'_>) {
        let problem = context.problem;
        for &sender in &context.request.traced {
            let mut real = vec![0.0; problem.graph.outputs.len()];
            for Alike { like, inputs } in problem.alike(sender) {
                let reached = onward(context).spread(inputs.into_iter());
                for ((real, reached), &output) in real.iter_mut().zip(reached).zip(&problem.graph.outputs) {
                    *real +=
                        reached * like.map_or(1.0, |class| problem.cover.of(class).to(problem.user(output)));
                }
            }
            self.posterior.kept.traced.insert(sender, real);
        }
    }

    /// Passes the errors of approximate passages on to the posterior.
    fn admit_errors(&mut self, context: &Context<'_>) {
        let (posterior, inputs) = (&mut self.posterior, &context.problem.graph.inputs);
        let error =
            |input| context.passages().error(input) + if self.is_wide { SINGLE_PRECISION } else { 0.0 };
        let Kept { sent, received, .. } = &mut posterior.kept;
        sent.change(|class, summary| summary.set_bound(error(inputs[class])));
        if !received.is_empty() {
            // An output has the errors of the inputs that it may be, each by its probability.
            let spread = || onward(context).spread(inputs.iter().map(|&input| (input, error(input))));
            let shared = context.groundwork.part::<Shared>();
            let bounds = shared.bounds.get_or_init(spread);
            received.change(|class, summary| summary.set_bound(bounds[class]));
        }
        posterior.admit(context.request, context.sampler);
    }
}

impl Engine for OpenForward {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        while let Some(&stage) = self.stages.last() {
            let (onward, mut due) = (
                onward(context),
                self.due.take().unwrap_or_else(|| Due { classes: self.wanted(context, stage), size: 0 }),
            );
            let wave = if stage == Stage::Origins {
                let shared = context.groundwork.part::<Shared>();
                let ways = shared.ways.get_or_init(|| Ways::new(onward));
                self.wave(context, stage, Backward { onward, ways }, &mut due)?
            } else {
                self.wave(context, stage, onward, &mut due)?
            };
            if !due.classes.is_empty() {
                self.due = Some(due);
            } else if self.stages.pop() == Some(Stage::Rows) {
                self.trace_senders(context);
            }
            if !wave.is_empty() {
                return Ok(wave);
            }
        }
        Ok(Vec::new())
    }

    fn absorb(&mut self, context: &Context<'_>, _: usize, answer: &[u8]) -> Result<()> {
        decode::<Readings>(answer)?.add_to(&mut self.posterior, context.request)
    }

    fn finish(mut self: Box<Self>, context: &Context<'_>, between_waves: bool) -> Option<Posterior> {
        if context.passages().approximate {
            self.admit_errors(context);
        }
        (between_waves && self.stages.is_empty()).then_some(self.posterior)
    }
}
