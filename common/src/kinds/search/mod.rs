//! A search for the best design under limits. It is a layer over the other kinds: each design is a child
//! analysis, whose tasks go into the search's own waves, and so are shared, kept and resumed like any.

mod batch;
mod findings;
mod front;
mod goal;
mod region;
mod space;
mod strategy;
mod surface;
#[cfg(test)]
mod tests;
mod trial;
mod wording;

use std::ops::Deref;

use self::batch::{Batch, Planner};
pub use self::findings::{Estimate, Findings, Tried};
pub use self::goal::{Goal, Limit};
use self::space::Space;
use self::strategy::Strategy;
use self::trial::Run;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Search};
use crate::finding::Finding;
use crate::measure::Measure;
use crate::table::Tables;
use crate::task::Task;
use crate::{Error, Result};

struct Searching<F> {
    experiment: Experiment,
    keys: Vec<String>,
    strategy: Strategy,
    batch: Batch<F>,
    /// The trial and the seed of each run in the batch.
    pending: Vec<(usize, u64)>,
    last_seed: u64,
    /// The measures that this kind of experiment has, known or not.
    measures: Vec<Measure>,
    /// The first fault of a design. It is the search's own if no design runs.
    fault: Option<Error>,
    is_over: bool,
}

/// Plans the `search` of `experiment`, whose designs `plan` plans.
pub(super) fn plan<F: Deref<Target = dyn Finding> + Send>(
    experiment: &Experiment,
    search: &Search,
    plan: Planner<F>,
) -> Result<impl Analysis<Findings = Findings> + use<F>> {
    experiment.validate()?;
    let keys: Vec<String> = search.vary.keys().cloned().collect();
    let space = Space::new(&keys, experiment.domains()?)?;
    Ok(Searching {
        experiment: experiment.clone(),
        keys,
        strategy: Strategy::new(space, Goal::of(search)?, search.seeds),
        batch: Batch::new(plan),
        pending: Vec::new(),
        last_seed: experiment.seed,
        measures: Vec::new(),
        fault: None,
        is_over: false,
    })
}

impl<F: Deref<Target = dyn Finding>> Searching<F> {
    /// Puts the strategy's next runs in the batch.
    fn request(&mut self) {
        for request in self.strategy.next() {
            self.last_seed = self.last_seed.wrapping_add(request.is_fresh.into());
            let seed = if request.is_fresh { self.last_seed } else { self.experiment.seed };
            let values = self.strategy.space.values(&self.strategy.trials[request.trial].design);
            self.batch.push(self.experiment.design(&values).map(|mut design| {
                design.seed = seed;
                // No table is kept, and no measure needs rows of links or contacts, which can be most of the work.
                design.focus.rows = Some(0);
                design
            }));
            self.pending.push((request.trial, seed));
        }
    }

    /// Gives the trials the runs that have finished.
    fn record(&mut self) -> Result<()> {
        for ((trial, seed), outcome) in std::mem::take(&mut self.pending).into_iter().zip(self.batch.take()) {
            let run = match outcome {
                None => continue,
                Some(Ok(findings)) => self.run_of(&*findings),
                Some(Err(error @ (Error::Malformed(_) | Error::Write(_)))) => return Err(error),
                Some(Err(error)) => {
                    let fault = Some(error.to_string());
                    self.fault.get_or_insert(error);
                    Run { fault, ..Run::default() }
                }
            };
            self.strategy.trials[trial].runs.push(Run { seed, ..run });
        }
        Ok(())
    }

    fn run_of(&mut self, finding: &dyn Finding) -> Run {
        let (caveats, fault) =
            (finding.caveats().into_iter().collect(), finding.status().stamp().map(str::to_lowercase));
        let mut run = Run { caveats, fault, ..Run::default() };
        let goal = &self.strategy.goal;
        for (measure, value) in finding.measures() {
            if !self.measures.contains(&measure) {
                self.measures.push(measure);
            }
            let may_be_bound =
                value.is_none() && goal.measures().contains(&measure) && goal.wants_more(measure);
            let bound = finding.lower_bound(measure).filter(|_| may_be_bound);
            run.caveats.extend(bound.map(|_| format!("the {} is a lower bound", measure.noun())));
            run.measures
                .extend(value.or(bound).filter(|value| value.is_finite()).map(|value| (measure, value)));
        }
        run
    }

    /// Refuses a search by a measure that no design has: at once if this kind never has it, else at the end.
    fn check_measures(&self) -> Result<()> {
        let runs = || self.strategy.trials.iter().flat_map(|trial| &trial.runs);
        let is_known = |measure: &Measure| runs().any(|run| run.measures.contains_key(measure));
        let is_lacking =
            |measure: &Measure| !self.measures.contains(measure) || (self.is_over && !is_known(measure));
        match self.strategy.goal.measures().into_iter().find(is_lacking) {
            Some(lacking) if !self.measures.is_empty() => {
                let known: Vec<_> = self.measures.iter().filter(|m| is_known(m)).map(|m| m.name()).collect();
                let cure =
                    format!("no design has the measure {}; they have {}", lacking.name(), known.join(", "));
                Err(Error::setting("search", cure))
            }
            _ => Ok(()),
        }
    }
}

impl<F: Deref<Target = dyn Finding> + Send> Analysis for Searching<F> {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        while !self.is_over {
            let wave = self.batch.next_wave();
            if !wave.is_empty() {
                return Ok(wave);
            }
            self.record()?;
            self.request();
            self.is_over = self.pending.is_empty();
            self.check_measures()?;
        }
        self.fault.take().filter(|_| self.measures.is_empty()).map_or(Ok(Vec::new()), Err)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        self.batch.absorb(index, answer)
    }

    fn finish(mut self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        self.record()?;
        if self.measures.is_empty() {
            return Ok(None);
        }
        let findings = Findings::of(&self.strategy, self.keys, self.measures, self.is_over);
        findings.write(tables)?;
        Ok(Some(findings))
    }
}
