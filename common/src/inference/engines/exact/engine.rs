//! The exact sum as an engine: one task, which gives up once it would cost more than sampling.

use serde::{Deserialize, Serialize};

use super::lattice::Lattice;
use super::marginals::Marginals;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::{Job, input};
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::{Algorithm, Posterior, Row};
use crate::inference::problem::Problem;
use crate::task::{Blob, Task, encode};
use crate::{Error, Result, Seed};

/// The most tokens that the lattice may hold at one time. A trace that is too wide shows it early.
const LATTICE_WIDTH: usize = 20_000;

#[derive(Default)]
pub(crate) struct Exact {
    planned: bool,
    posterior: Option<Posterior>,
}

/// On a [`Problem`]: the exact posterior, if so much work is enough, and each group's samples of contacts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sum {
    work: u64,
    samples: u64,
    seed: Seed,
}

impl Job for Sum {
    const ALGORITHM: Algorithm = Algorithm::Exact;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let problem = input::<Problem>(inputs, 0)?;
        let lattice = Lattice::build(&problem, self.work, LATTICE_WIDTH);
        encode(&lattice.map(|lattice| lattice?.marginals(self.samples, self.seed)))
    }
}

impl Engine for Exact {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        if std::mem::replace(&mut self.planned, true) {
            return Ok(Vec::new());
        }
        // It may take about as long as the sampler would.
        let departures = context.problem.graph.departures.len() as f64;
        let work = (3e4 * context.effort().max(0.125) * departures).clamp(1e5, 1e8) as u64;
        let job = Sum { work, samples: context.contact_samples(), seed: context.seed.child("contacts", 0) };
        Ok(vec![job.task(vec![Blob::of(&**context.problem)?])?])
    }

    fn absorb(&mut self, context: &Context<'_>, _: usize, answer: &[u8]) -> Result<()> {
        let Some(Marginals { rows, noncompliance, contacts }) = context.decode(answer)? else {
            return Ok(());
        };
        let (problem, mut posterior) = (context.problem, Posterior::empty(context.problem, Algorithm::Exact));
        let whole = rows.len() == problem.inputs.len() as usize && noncompliance.len() == rows.len();
        let rows =
            (0..).zip(rows).filter_map(|(class, cells)| Some((class, Row { cells: cells?, lost: 0.0 })));
        (posterior.kept.rows, posterior.kept.noncompliance) = (rows.collect(), noncompliance);
        if !whole || !posterior.kept.rows.values().all(|row| row.fits(problem.outputs.len())) {
            return Err(Error::Malformed("link probabilities do not fit their trace".into()));
        }
        (0..GROUPS)
            .zip(&contacts)
            .try_for_each(|(group, counts)| posterior.tally.add(problem, group, counts))?;
        self.posterior = Some(posterior);
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Context<'_>, _: bool) -> Option<Posterior> {
        self.posterior
    }
}
