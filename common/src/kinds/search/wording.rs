//! What a search found, in plain words.

use std::fmt;

use super::findings::{Estimate, Findings, Tried};
use super::goal::Limit;
use crate::experiment::Label;
use crate::measure::Measure;
use crate::wording::{counted, listed};

impl Limit {
    /// As in `at least 9 bits`.
    pub fn bound(self) -> String {
        let side = if self.is_min { "at least" } else { "at most" };
        format!("{side} {}", self.measure.unit().spell_with_error(self.value, 0.0))
    }
}

impl Findings {
    /// The values of `design`, as in `mean delay 350 ms and 3 drops per real message`.
    pub fn describe(&self, design: &Tried) -> String {
        let phrases = self.keys.iter().zip(&design.values).map(|(key, value)| Label::of(key).phrase(value));
        listed(&phrases.collect::<Vec<_>>())
    }

    /// What `design` measures of the goal, the objective last.
    fn outcome(&self, design: &Tried) -> String {
        let phrase = |measure: &Measure| {
            let Estimate { value, error } = design.measures.get(measure)?;
            Some(measure.phrase(&measure.unit().spell_with_error(*value, error.unwrap_or_default())))
        };
        let mut measures = self.goal.measures();
        measures.rotate_left(1);
        let outcome = listed(&measures.iter().filter_map(phrase).collect::<Vec<_>>());
        if design.caveats.is_empty() { outcome } else { format!("{outcome} ({})", design.caveats.join("; ")) }
    }

    fn limits(&self) -> String {
        let phrases = self.goal.limits.iter().map(|limit| limit.measure.phrase(&limit.bound()));
        listed(&phrases.collect::<Vec<_>>())
    }

    fn write_evidence(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "It tried {} in {}.",
            counted(self.designs.len() as u64, "design"),
            counted(self.runs, "run")
        )?;
        if let Some(design) = self.leader() {
            let seeds = counted(design.seeds.len() as u64, "fresh seed");
            write!(f, " Each number is a mean over {seeds}, with its 95% interval")?;
            if self.best.is_some() && !self.goal.limits.is_empty() {
                write!(f, ", which lies wholly within the limits: {}", self.limits())?;
            }
            f.write_str(".")?;
        }
        for key in &self.at_ends {
            write!(f, " {key} is at an end of its range, and a wider one may do better.")?;
        }
        let faults: Vec<_> =
            self.designs.iter().filter_map(|design| Some((design, design.fault.as_ref()?))).collect();
        faults.first().map_or(Ok(()), |(design, fault)| {
            let count = counted(faults.len() as u64, "design");
            write!(f, " {count} gave no result to trust, such as {}: {fault}", self.describe(design))
        })
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let best = if self.goal.maximise { "greatest" } else { "least" };
        match (self.winner(), self.leader()) {
            (Some(winner), _) => write!(
                f,
                "For the {best} {}, use {}, which gives {}.",
                self.goal.objective.noun(),
                self.describe(winner),
                self.outcome(winner)
            )?,
            (None, Some(nearest)) => write!(
                f,
                "No design that was tried meets the limits ({}); the nearest is {}, which gives {}.",
                self.limits(),
                self.describe(nearest),
                self.outcome(nearest)
            )?,
            (None, None) if self.finished => {
                f.write_str(
                    "INCONCLUSIVE: no design gave every measure on every seed, so none can be named.",
                )?;
            }
            (None, None) => f.write_str("The search has not finished, so no design is confirmed yet.")?,
        }
        f.write_str("\n\n")?;
        self.write_evidence(f)?;
        writeln!(f)
    }
}
