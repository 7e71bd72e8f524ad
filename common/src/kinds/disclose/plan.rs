//! The choice between the two plans.

use super::findings::Findings;
use super::mix_plan;
use super::network_plan::NetworkPlan;
use crate::Result;
use crate::analysis::Analysis;
use crate::experiment::Experiment;
use crate::table::Tables;
use crate::task::Task;

struct Plan(Box<dyn Analysis<Findings = Findings>>);

pub(crate) fn plan(experiment: &Experiment) -> Result<impl Analysis<Findings = Findings> + use<>> {
    Ok(if experiment.has_rounds() {
        Plan(Box::new(mix_plan::plan(experiment)?))
    } else {
        Plan(Box::new(NetworkPlan::new(experiment)?))
    })
}

impl Analysis for Plan {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        self.0.next_wave()
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        self.0.absorb(index, answer)
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        self.0.finish(tables)
    }
}
