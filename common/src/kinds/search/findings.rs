//! What a search found, and its table.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::goal::Goal;
use super::strategy::Strategy;
use super::trial::Trial;
use crate::Result;
use crate::finding::{Finding, Status};
use crate::measure::Measure;
use crate::table::{Cell, Tables};

/// The standard deviations by which a design that was run only once must clear a limit to count as feasible.
const SINGLE_RUN_MARGIN: f64 = 2.0;

/// What a search found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    /// What it was after.
    pub goal: Goal,
    /// The varied keys.
    pub keys: Vec<String>,
    /// The measures that a design may have.
    pub measures: Vec<Measure>,
    /// The designs that were run, in order.
    pub designs: Vec<Tried>,
    /// The position of the best design that met the limits on fresh seeds.
    pub best: Option<usize>,
    /// If none did, that of the design that came nearest.
    pub nearest: Option<usize>,
    /// The keys that this design has at an end of their range.
    pub at_ends: Vec<String>,
    /// The runs of all designs on all seeds.
    pub runs: u64,
    /// False if the search stopped early.
    pub finished: bool,
}

/// One design, and what it measured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    /// The value of each varied key.
    pub values: Vec<Value>,
    /// The seeds that its measures come from: fresh ones if it was confirmed, else the experiment's own.
    pub seeds: Vec<u64>,
    /// Its measures.
    pub measures: BTreeMap<Measure, Estimate>,
    /// Whether it meets each limit by more than chance explains.
    pub feasible: bool,
    /// What qualifies its numbers.
    pub caveats: Vec<String>,
    /// Why it has none, if it has none.
    pub fault: Option<String>,
}

/// A measure of one design.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The mean over its seeds.
    pub value: f64,
    /// Half the width of the 95% interval of that mean, if there are several.
    pub error: Option<f64>,
}

impl Tried {
    fn of(trial: &Trial, strategy: &Strategy, measures: &[Measure]) -> Self {
        let runs = trial.judged();
        let estimate = |&measure: &Measure| {
            let sample = trial.sample(measure)?;
            Some((measure, Estimate { value: sample.mean, error: (runs.len() > 1).then(|| sample.error()) }))
        };
        let measures: BTreeMap<_, _> = measures.iter().filter_map(estimate).collect();
        let rank = strategy.goal.rank(|measure| {
            let Estimate { value, error } = *measures.get(&measure)?;
            Some((value, error.unwrap_or_else(|| SINGLE_RUN_MARGIN * strategy.noise(measure))))
        });
        let caveats: BTreeSet<_> = runs.iter().flat_map(|run| &run.caveats).cloned().collect();
        Self {
            values: strategy.space.values(&trial.design),
            seeds: runs.iter().map(|run| run.seed).collect(),
            measures,
            feasible: rank.is_feasible(),
            caveats: caveats.into_iter().collect(),
            fault: runs.iter().find_map(|run| run.fault.clone()),
        }
    }
}

impl Findings {
    pub(super) fn of(strategy: &Strategy, keys: Vec<String>, measures: Vec<Measure>, finished: bool) -> Self {
        let leader = strategy.leader().filter(|_| finished).map(|leader| &strategy.trials[leader]);
        let trials: Vec<_> = strategy.trials.iter().filter(|trial| !trial.runs.is_empty()).collect();
        let designs: Vec<_> = trials.iter().map(|trial| Tried::of(trial, strategy, &measures)).collect();
        let position =
            leader.and_then(|leader| trials.iter().position(|trial| trial.design == leader.design));
        let at_ends = leader.map(|leader| strategy.space.at_ends(&leader.design)).unwrap_or_default();
        Self {
            goal: strategy.goal.clone(),
            best: position.filter(|&position| designs[position].feasible),
            nearest: position.filter(|&position| !designs[position].feasible),
            at_ends: at_ends.into_iter().map(|key| keys[key].clone()).collect(),
            runs: trials.iter().map(|trial| trial.runs.len() as u64).sum(),
            keys,
            measures,
            designs,
            finished,
        }
    }

    /// The best design that met the limits on fresh seeds.
    pub fn winner(&self) -> Option<&Tried> {
        self.designs.get(self.best?)
    }

    /// That design, or else the nearest.
    pub fn leader(&self) -> Option<&Tried> {
        self.designs.get(self.best.or(self.nearest)?)
    }

    pub(super) fn write(&self, tables: &mut dyn Tables) -> Result<()> {
        let judged = self.goal.measures();
        let errors: Vec<_> = judged.iter().map(|measure| format!("{}_error", measure.name())).collect();
        let mut columns: Vec<&str> = self.keys.iter().map(String::as_str).collect();
        columns.extend(self.measures.iter().map(|measure| measure.name()));
        columns.extend(["feasible", "best", "seeds"]);
        columns.extend(errors.iter().map(String::as_str).chain(["caveats"]));
        tables.begin("designs.csv", &columns)?;
        for (position, design) in self.designs.iter().enumerate() {
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let texts: Vec<String> = design.values.iter().map(text).collect();
            let remarks = design.fault.iter().chain(&design.caveats).cloned().collect::<Vec<_>>().join("; ");
            let number = |value: Option<f64>| value.map_or(Cell::Empty, Cell::Number);
            let values = design.values.iter().zip(&texts);
            let mut row: Vec<_> =
                values.map(|(value, text)| value.as_f64().map_or(Cell::Text(text), Cell::Number)).collect();
            row.extend(
                self.measures.iter().map(|measure| number(design.measures.get(measure).map(|e| e.value))),
            );
            row.extend([design.feasible, self.best == Some(position)].map(Cell::Flag));
            row.push(Cell::Count(design.seeds.len() as u64));
            row.extend(
                judged.iter().map(|measure| number(design.measures.get(measure).and_then(|e| e.error))),
            );
            row.push(Cell::Text(&remarks));
            tables.row(&row)?;
        }
        Ok(())
    }
}

impl Finding for Findings {
    fn status(&self) -> Status {
        match self.leader() {
            _ if !self.finished => Status::Partial,
            Some(_) => Status::Done,
            None => Status::Inconclusive,
        }
    }

    fn measures(&self) -> Vec<(Measure, Option<f64>)> {
        let mut measures = self.goal.measures();
        let others: Vec<_> = self.measures.iter().filter(|measure| !measures.contains(measure)).collect();
        measures.extend(others);
        let value = |measure| Some(self.winner()?.measures.get(&measure)?.value);
        measures.into_iter().map(|measure| (measure, value(measure))).collect()
    }

    fn caveats(&self) -> Vec<String> {
        let unmet = self.nearest.map(|_| "no design meets the limits".to_owned());
        unmet.into_iter().chain(self.leader().into_iter().flat_map(|design| design.caveats.clone())).collect()
    }
}
