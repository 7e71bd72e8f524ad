//! What every kind of experiment has in common: a plan, tasks and a fold.

use crate::Result;
use crate::table::Tables;
use crate::task::Task;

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

    /// Writes the tables. Called early, it reports on the answers so far, and gives `None` if they
    /// are too few to say anything.
    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Self::Findings>>;
}

/// Has `compute` answer all tasks of `analysis` on this thread, leaving it ready to finish.
pub(crate) fn complete<A: Analysis + ?Sized>(
    analysis: &mut A,
    compute: fn(&Task) -> Result<Vec<u8>>,
) -> Result<()> {
    loop {
        let wave = analysis.next_wave()?;
        if wave.is_empty() {
            return Ok(());
        }
        for (index, task) in wave.iter().enumerate() {
            analysis.absorb(index, &compute(task)?)?;
        }
    }
}
