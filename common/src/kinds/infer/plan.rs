//! The `infer` experiment: first the forward rule, then the posterior, then the tables.

use super::Findings;
use super::results::Results;
use super::selection::Selection;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Method, Sampler};
use crate::inference::Anonymity;
use crate::inference::engines::Engine;
use crate::inference::engines::forward::Flow;
use crate::inference::engines::forward::Sources;
use crate::inference::engines::work::Job;
use crate::inference::posterior::Side;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility;
use crate::simulate::{self, Observation, TrafficSummary};
use crate::table::Tables;
use crate::task::{Task, decode};
use crate::trace::{LinkId, Trace};
use crate::{Error, Result, Seed};

/// The classes whose anonymity one task computes.
const CLASSES_PER_TASK: usize = 1_024;

struct Inference {
    trace: Trace,
    facts: TrafficSummary,
    selection: Selection,
    sampler: Sampler,
    seed: Seed,
    /// Until the engine has it.
    problem: Option<Problem>,
    forward: Option<ForwardRule>,
    engine: Option<Engine>,
}

/// The forward rule's view: the posterior itself where it is exact, else something to compare with.
struct ForwardRule {
    exact: bool,
    onward: Option<Sources>,
    /// The sending and the receiving side.
    sides: [Side; 2],
    /// The side and the classes of each task.
    tasks: Vec<(usize, Vec<u32>)>,
}

pub(crate) fn plan(experiment: &Experiment) -> Result<impl Analysis<Findings = Findings> + use<>> {
    // The truth goes no further than this line.
    let Observation { trace, model, measured, mut facts, .. } = simulate::observe(experiment)?;
    let selection = Selection::new(&experiment.focus, &trace, &measured)?;
    facts.measured = selection.measured.iter().filter(|&&measured| measured).count() as u64;
    let mut problem = Problem::new(&trace, &model, experiment.sampler.method != Method::Paper);
    feasibility::check(&problem).map_err(|failure| failure.explain(&trace))?;
    selection.narrow(&mut problem);
    Ok(Inference {
        trace,
        facts,
        selection,
        sampler: experiment.sampler.clone(),
        seed: Seed::new(experiment.seed).child("inference", 0),
        problem: Some(problem),
        forward: None,
        engine: None,
    })
}

impl ForwardRule {
    fn plan(problem: &Problem, selection: &Selection, exact: bool) -> Result<(Self, Vec<Task>)> {
        let mut rule = Self { exact, onward: None, sides: Default::default(), tasks: Vec::new() };
        let mut wave = Vec::new();
        let mut add = |side: usize, sources: &Sources, wanted: &[bool]| -> Result<()> {
            let (classes, tasks) = sources.tasks(wanted, CLASSES_PER_TASK, Job::Anonymity)?;
            rule.sides[side].classes = vec![Anonymity::default(); wanted.len()];
            rule.tasks.extend(classes.into_iter().map(|classes| (side, classes)));
            wave.extend(tasks);
            Ok(())
        };
        let onward = Sources::new(Flow::onward(problem))?;
        add(0, &onward, &problem.classes_of(&selection.targets))?;
        if exact && !selection.chosen {
            add(1, &Sources::new(Flow::backward(problem))?, &vec![true; problem.outputs.len() as usize])?;
        }
        rule.onward = exact.then_some(onward);
        Ok((rule, wave))
    }

    fn absorb(&mut self, problem: &Problem, index: usize, answer: &[u8]) -> Result<()> {
        let misfit = || Error::Malformed("entropies do not fit their trace".into());
        let (side, classes) = self.tasks.get(index).ok_or_else(misfit)?;
        let (ends, users) =
            [(&problem.outputs, problem.received.len() as u32), (&problem.inputs, problem.senders())][*side];
        let fits = |own: &Anonymity| {
            let entropies =
                [own.link, own.user].iter().all(|e| (0.0..=64.0).contains(&e.bits) && e.probability > 0.0);
            (own.delivered == 0.0 && *side == 0)
                || (own.delivered > 0.0
                    && entropies
                    && own.link.likeliest < ends.len()
                    && own.user.likeliest < users)
        };
        let found: Vec<Anonymity> = decode(answer)?;
        if found.len() != classes.len() || !found.iter().all(fits) {
            return Err(misfit());
        }
        classes.iter().zip(found).for_each(|(&class, own)| self.sides[*side].classes[class as usize] = own);
        Ok(())
    }
}

fn tabled(selection: &Selection, problem: &Problem, sent: &Side) -> Vec<LinkId> {
    selection.tabled(|input| sent.classes[problem.inputs.of(input) as usize].reach)
}

impl Analysis for Inference {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        if let Some(problem) =
            self.problem.as_ref().filter(|_| self.forward.is_none() && self.sampler.method != Method::Paper)
        {
            let (rule, wave) =
                ForwardRule::plan(problem, &self.selection, Engine::goes_forward(problem, &self.sampler))?;
            self.forward = Some(rule);
            return Ok(wave);
        }
        if let Some(mut problem) = self.problem.take() {
            let sources = self.forward.as_mut().and_then(|rule| {
                let sources = rule.onward.take()?;
                problem.scope.analysed =
                    problem.classes_of(&tabled(&self.selection, &problem, &rule.sides[0]));
                Some(sources)
            });
            self.engine = Some(Engine::new(problem, &self.sampler, self.seed, sources));
        }
        self.engine.as_mut().map_or(Ok(Vec::new()), Engine::next_wave)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        match (&mut self.engine, &mut self.forward, &self.problem) {
            (Some(engine), ..) => engine.absorb(&self.trace, index, answer),
            (_, Some(rule), Some(problem)) => rule.absorb(problem, index, answer),
            _ => Err(Error::Malformed("an answer came before any task".into())),
        }
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        let Self { trace, facts, selection, forward, engine, .. } = *self;
        let Some(posterior) = engine.and_then(Engine::finish) else { return Ok(None) };
        let problem = &posterior.problem;
        let (sent, received, forward_rule) = match forward {
            Some(ForwardRule { exact: true, sides: [sent, received], .. }) => {
                (sent, (!selection.chosen).then_some(received), None)
            }
            other => (
                Side::sent(&posterior, &selection.measured_inputs(problem)),
                (!selection.chosen).then(|| Side::received(&posterior, &selection.measured_outputs(problem))),
                other.map(|ForwardRule { sides: [sent, _], .. }| sent),
            ),
        };
        let tabled = &tabled(&selection, problem, &sent);
        let results = Results {
            trace: &trace,
            facts,
            posterior: &posterior,
            selection: &selection,
            tabled,
            sent,
            received,
            forward_rule,
        };
        results.write(tables).map(Some)
    }
}
