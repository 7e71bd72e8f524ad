//! What every kind of experiment has in common: a plan, tasks and a fold.

use serde::{Deserialize, Serialize};

use crate::experiment::{Experiment, Kind};
use crate::table::Tables;
use crate::task::Task;
use crate::{Result, calibration, disclosure, inference};

/// One point of an experiment, on its way from tasks to tables.
///
/// The caller asks for a wave, has its tasks computed anywhere and in any order, hands back the
/// answers in the wave's order, and repeats until a wave is empty.
pub trait Analysis: Send {
    /// The next tasks, decided from all earlier answers. None means that the work is done.
    fn next_wave(&mut self) -> Result<Vec<Task>>;

    /// Folds in the answer to the task at `index` in the current wave.
    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()>;

    /// Writes the tables. Called early, it reports on the answers so far, and gives `None` if they
    /// are too few to say anything.
    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>>;
}

/// What one point found, and the data of its figures. It stays small however large the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Findings {
    /// Who talks to whom.
    Infer(Box<inference::Findings>),
    /// Whether the probabilities are right.
    Calibrate(Box<calibration::Findings>),
    /// What long-term attacks learn.
    Disclose(Box<disclosure::Findings>),
}

impl Findings {
    /// False if the sampler did not converge or the calibration failed (exit status 3).
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Infer(findings) => findings.converged,
            Self::Calibrate(findings) => findings.passed,
            Self::Disclose(_) => true,
        }
    }
}

/// Reads and checks the inputs of `experiment`, and plans its analysis.
pub fn plan(experiment: &Experiment) -> Result<Box<dyn Analysis>> {
    match experiment.kind {
        Kind::Infer => inference::plan(experiment),
        Kind::Calibrate => calibration::plan(experiment),
        Kind::Disclose => disclosure::plan(experiment),
    }
}

/// Computes all tasks of `analysis` on this thread, leaving it ready to finish.
pub fn complete(analysis: &mut dyn Analysis) -> Result<()> {
    loop {
        let wave = analysis.next_wave()?;
        if wave.is_empty() {
            return Ok(());
        }
        for (index, task) in wave.into_iter().enumerate() {
            analysis.absorb(index, &task.compute()?)?;
        }
    }
}
