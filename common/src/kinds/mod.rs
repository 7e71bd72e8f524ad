//! The registry of the kinds of experiment. Nothing below it knows which there are.
//!
//! A kind is a folder here with a `plan`, the `Work` of its tasks and its `Findings`. A search
//! is a layer over them, which plans its designs through the same registry.

pub mod calibrate;
mod check;
pub mod disclose;
pub mod infer;
pub mod search;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::{self, Analysis};
use crate::disclosure::learner::NameReceivers;
use crate::experiment::{Experiment, Kind, Study};
use crate::finding::Finding;
use crate::measure::Measure;
use crate::table::Tables;
use crate::task::{Archive, Echo, Task, Work};
use crate::{Error, Result};

macro_rules! register {
    ($($kind:ident in $folder:ident,)*) => {
        /// What one point found, and the data of its figures. It stays small however large the run.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "snake_case")]
        pub enum Findings {
            $(#[doc = concat!("See [`", stringify!($folder), "`].")] $kind(Box<$folder::Findings>),)*
            /// See [`search`].
            Search(Box<search::Findings>),
        }

        impl std::ops::Deref for Findings {
            type Target = dyn Finding;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$kind(findings) => &**findings,)*
                    Self::Search(findings) => &**findings,
                }
            }
        }

        impl std::ops::DerefMut for Findings {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$kind(findings) => &mut **findings,)*
                    Self::Search(findings) => &mut **findings,
                }
            }
        }

        /// Reads and checks the inputs of `experiment`, and plans its analysis.
        pub fn plan(experiment: &Experiment) -> Result<Box<AnyAnalysis>> {
            if let Some(wanted) = &experiment.search {
                let analysis = Box::new(search::plan(experiment, wanted, |design| plan_in_tasks(design, false, true))?);
                return Ok(Box::new(Registered { analysis, wrap: Findings::Search }));
            }
            Ok(match experiment.kind {
                $(Kind::$kind => Box::new(Registered { analysis: Box::new($folder::plan(experiment)?), wrap: Findings::$kind }),)*
            })
        }

        /// Computes the answer to `task`, on this thread.
        #[deny(unreachable_patterns)]
        pub fn compute(task: &Task) -> Result<Vec<u8>> {
            match task.work.first() {
                Some(&Echo::TAG) => task.compute::<Echo>(),
                Some(&NameReceivers::TAG) => task.compute::<NameReceivers>(),
                Some(&infer::Part::TAG) => task.compute::<infer::Part>(),
                Some(&infer::Portion::TAG) => task.compute::<infer::Portion>(),
                Some(&infer::Point::TAG) => task.compute::<infer::Point>(),
                $(Some(&$folder::Work::TAG) => task.compute::<$folder::Work>(),)*
                _ => Err(Error::Malformed("a task is of no known kind".into())),
            }
        }
    };
}

register! {
    Infer in infer,
    Calibrate in calibrate,
    Disclose in disclose,
}

/// An analysis of any kind.
pub type AnyAnalysis = dyn Analysis<Findings = Findings>;

/// Plans a point of a run. Tasks make the traces that are large, and those of a sweep that take a few seconds. They also
/// spell the rows, so the tables must go to files.
pub fn plan_point(study: &Study, point: usize) -> Result<Box<AnyAnalysis>> {
    let missing = || Error::setting("sweep", format!("it has no point {point}"));
    let experiment = &study.points.get(point).ok_or_else(missing)?.experiment;
    plan_in_tasks(experiment, true, !study.keys.is_empty())
}

fn plan_in_tasks(
    experiment: &Experiment,
    wants_tables: bool,
    is_one_of_many: bool,
) -> Result<Box<AnyAnalysis>> {
    // The tasks of other kinds do nearly all their work as it is.
    if experiment.kind != Kind::Infer || experiment.search.is_some() {
        return plan(experiment);
    }
    let analysis = match infer::plan_long(experiment, wants_tables)? {
        Some(analysis) => analysis,
        None if is_one_of_many => infer::plan_whole(experiment, wants_tables)?,
        None => infer::plan_portions(experiment, wants_tables, true)?,
    };
    Ok(Box::new(Registered { analysis, wrap: Findings::Infer }))
}

/// Reads and checks the inputs of `experiment`, and says in a few words what a run would do. It makes up no traffic,
/// so names in `[focus]` are checked only against a trace from a file.
pub fn check(experiment: &Experiment) -> Result<String> {
    if experiment.search.is_none() {
        return check::outline(experiment);
    }
    plan(experiment)?;
    Ok(format!("a search among designs like this one: {}", check::outline(experiment)?))
}

/// Computes all tasks of `analysis` on this thread, leaving it ready to finish.
pub fn complete(analysis: &mut AnyAnalysis) -> Result<()> {
    analysis::complete(analysis, compute)
}

impl Findings {
    /// The measures that are known, the main one first.
    pub fn known_measures(&self) -> impl Iterator<Item = (Measure, f64)> + use<> {
        self.measures().into_iter().filter_map(|(measure, value)| Some((measure, value?)))
    }
}

struct Registered<A: Analysis + ?Sized> {
    analysis: Box<A>,
    wrap: fn(Box<A::Findings>) -> Findings,
}

impl<A: Analysis + ?Sized> Analysis for Registered<A> {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        self.analysis.next_wave()
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        self.analysis.absorb(index, answer)
    }

    fn use_archive(&mut self, archive: Arc<dyn Archive>) {
        self.analysis.use_archive(archive);
    }

    fn alike_tasks(&self) -> Option<u64> {
        self.analysis.alike_tasks()
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        Ok(self.analysis.finish(tables)?.map(Box::new).map(self.wrap))
    }
}
