//! What every kind of experiment has in common: a plan, tasks and a fold.

use std::sync::Arc;

use crate::table::Tables;
use crate::task::{Archive, Task};
use crate::{Error, Result};

/// One point of an experiment, on its way from tasks to tables.
///
/// The caller asks for a wave, has its tasks computed anywhere and in any order, hands back the
/// answers in the wave's order, and repeats until a wave is empty.
pub trait Analysis: Send {
    /// What it finds.
    type Findings;

    /// The next tasks, decided from all earlier answers. None means that the work is done.
    fn next_wave(&mut self) -> Result<Vec<Task>>;

    /// Folds in the answer to the task at `index` in the current wave.
    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()>;

    /// Tells it, before its first wave, where it can read its answers again, so that it need not hold long ones.
    fn use_archive(&mut self, _archive: Arc<dyn Archive>) {}

    /// The number of tasks in all waves together, if it is known and they cost about the same. The time left
    /// is forecast from it.
    fn alike_tasks(&self) -> Option<u64> {
        None
    }

    /// Writes the tables. Called early, it reports on the answers so far, and gives `None` if they
    /// are too few to say anything.
    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Self::Findings>>;
}

/// Takes `analysis` through its waves. `fold` has each wave computed, and hands its answers to the analysis.
pub fn drive<A: Analysis + ?Sized, E: From<Error>>(
    analysis: &mut A,
    mut fold: impl FnMut(Vec<Task>, &mut A) -> Result<(), E>,
) -> Result<(), E> {
    loop {
        match analysis.next_wave()? {
            wave if wave.is_empty() => return Ok(()),
            wave => fold(wave, analysis)?,
        }
    }
}

/// Has `answer` answer the tasks of `analysis` one by one on this thread, leaving it ready to finish.
pub fn complete<A: Analysis + ?Sized, E: From<Error>>(
    analysis: &mut A,
    mut answer: impl FnMut(&Task) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    drive(analysis, |wave, analysis| {
        wave.iter().enumerate().try_for_each(|(index, task)| Ok(analysis.absorb(index, &answer(task)?)?))
    })
}
