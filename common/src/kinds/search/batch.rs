//! Child analyses that run side by side, their tasks in one wave.

use std::collections::VecDeque;
use std::ops::Range;

use crate::analysis::Analysis;
use crate::experiment::Experiment;
use crate::table::{Cell, Tables};
use crate::task::Task;
use crate::{Error, Result};

/// The most children at once, since each holds its trace. It affects only speed and memory.
const WIDTH: usize = 8;

/// Plans the analysis of an experiment of any kind.
pub(crate) type Planner<F> = fn(&Experiment) -> Result<Box<dyn Analysis<Findings = F>>>;

/// Experiments on their way to their findings, which come out in the order they went in.
pub(super) struct Batch<F> {
    plan: Planner<F>,
    waiting: VecDeque<(usize, Experiment)>,
    running: Vec<Child<F>>,
    outcomes: Vec<Option<Result<F>>>,
}

struct Child<F> {
    position: usize,
    analysis: Box<dyn Analysis<Findings = F>>,
    /// Its part of the current wave.
    tasks: Range<usize>,
}

/// A search keeps no design's tables.
struct Discard;

impl Tables for Discard {
    fn begin(&mut self, _: &'static str, _: &[&str]) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, _: &[Cell<'_>]) -> Result<()> {
        Ok(())
    }
}

impl<F> Batch<F> {
    pub(super) fn new(plan: Planner<F>) -> Self {
        Self { plan, waiting: VecDeque::new(), running: Vec::new(), outcomes: Vec::new() }
    }

    /// Adds an experiment, or the reason why there is none.
    pub(super) fn push(&mut self, experiment: Result<Experiment>) {
        let position = self.outcomes.len();
        self.outcomes
            .push(experiment.map(|experiment| self.waiting.push_back((position, experiment))).err().map(Err));
    }

    /// The next tasks of all children. None means that each has its outcome.
    pub(super) fn next_wave(&mut self) -> Vec<Task> {
        let mut wave = Vec::new();
        for child in std::mem::take(&mut self.running) {
            if self.outcomes[child.position].is_none() {
                self.step(child.position, child.analysis, &mut wave);
            }
        }
        while self.running.len() < WIDTH
            && let Some((position, experiment)) = self.waiting.pop_front()
        {
            match (self.plan)(&experiment) {
                Ok(analysis) => self.step(position, analysis, &mut wave),
                Err(error) => self.outcomes[position] = Some(Err(error)),
            }
        }
        wave
    }

    fn step(&mut self, position: usize, mut analysis: Box<dyn Analysis<Findings = F>>, wave: &mut Vec<Task>) {
        self.outcomes[position] = match analysis.next_wave() {
            Err(error) => Some(Err(error)),
            Ok(tasks) if tasks.is_empty() => {
                let nothing = || Err(Error::GaveUp("there was nothing to measure".to_owned()));
                Some(analysis.finish(&mut Discard).transpose().unwrap_or_else(nothing))
            }
            Ok(tasks) => {
                self.running.push(Child { position, analysis, tasks: wave.len()..wave.len() + tasks.len() });
                wave.extend(tasks);
                None
            }
        };
    }

    /// Folds in the answer to the task at `index` in the current wave.
    pub(super) fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        let child = self.running.iter_mut().find(|child| child.tasks.contains(&index));
        let child = child.ok_or_else(|| Error::Malformed("an answer belongs to no design".into()))?;
        if self.outcomes[child.position].is_none() {
            match child.analysis.absorb(index - child.tasks.start, answer) {
                // The fault is the answer's, and not the design's.
                Err(error @ Error::Malformed(_)) => return Err(error),
                outcome => self.outcomes[child.position] = outcome.err().map(Err),
            }
        }
        Ok(())
    }

    /// The outcomes so far, with `None` for a child that has not finished. The batch is then empty.
    pub(super) fn take(&mut self) -> Vec<Option<Result<F>>> {
        std::mem::replace(self, Self::new(self.plan)).outcomes
    }
}
