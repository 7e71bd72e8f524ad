//! The exact sum as an engine: one task, which gives up once it would cost more than sampling.

use serde::{Deserialize, Serialize};

use super::lattice::Lattice;
use super::marginals::Marginals;
use super::packets::shorten_unseen_routes;
use super::timeline::Times;
use crate::inference::engines::engine::{Context, Engine};
use crate::inference::engines::work::{Job, input};
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::{Algorithm, Posterior};
use crate::inference::problem::Problem;
use crate::task::{Blob, Task, decode, encode};
use crate::{Error, Result, Seed};

/// The most tokens that the lattice may hold at one time. A trace that is too wide shows it early.
const WIDTH: usize = 20_000;
/// An open trace has no sampler to fall back on, so its sum may be wider and take up to a second or so.
const OPEN_WIDTH: usize = 1_000_000;
const OPEN_LINKS: usize = 200;
const OPEN_WORK: u64 = 50_000_000;

#[derive(Default)]
pub(crate) struct Exact {
    planned: bool,
    posterior: Option<Posterior>,
}

/// On a [`Problem`], and its [`Times`] if it is open: the exact posterior, if so much work is enough,
/// and each group's samples of contacts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sum {
    work: u64,
    samples: u64,
    seed: Seed,
}

impl Job for Sum {
    const ALGORITHM: Algorithm = Algorithm::Exact;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let sum = |problem: &Problem, times, width| {
            let lattice = Lattice::build(problem, times, self.work, width);
            encode(&lattice.map(|lattice| lattice?.marginals(self.samples, self.seed)))
        };
        let [problem, times] = inputs else { return sum(&*input(inputs, 0)?, None, WIDTH) };
        let (mut problem, times) = (decode(problem.bytes())?, decode::<Times>(times.bytes())?);
        shorten_unseen_routes(&mut problem);
        sum(&problem, Some(&times), OPEN_WIDTH)
    }
}

/// A packet of an open trace may linger unseen for ever, so only short ones are narrow.
fn is_worth_trying(context: &Context<'_>) -> bool {
    context.trace.weights.as_ref().is_none_or(|weights| {
        let is_short = weights.are_factors() && context.trace.links.len() <= OPEN_LINKS;
        let known = &context.problem.weights;
        is_short && if known.are_equal() { context.passages().approximate } else { known.unseen.is_some() }
    })
}

impl Engine for Exact {
    fn next_wave(&mut self, context: &Context<'_>) -> Result<Vec<Task>> {
        if std::mem::replace(&mut self.planned, true) || !is_worth_trying(context) {
            return Ok(Vec::new());
        }
        // It may take about as long as the sampler would.
        let departures = context.problem.graph.departures.len() as f64;
        let mut work = (3e4 * context.effort().max(0.125) * departures).clamp(1e5, 1e8) as u64;
        let mut inputs = vec![Blob::of(&**context.problem)?];
        if let Some(times) = Times::of(context.trace) {
            inputs.push(Blob::of(&times)?);
            work = OPEN_WORK;
        }
        let job = Sum { work, samples: context.contact_samples(), seed: context.seed.child("contacts", 0) };
        Ok(vec![job.task(inputs)?])
    }

    fn absorb(&mut self, context: &Context<'_>, _: usize, answer: &[u8]) -> Result<()> {
        let Some(Marginals { rows, noncompliance, contacts }) = context.decode(answer)? else {
            return Ok(());
        };
        let (problem, mut posterior) = (context.problem, Posterior::empty(context.problem, Algorithm::Exact));
        let whole = rows.len() == problem.inputs.len() as usize
            && noncompliance.len() == rows.len()
            && noncompliance.iter().all(|p| (0.0..1.001).contains(p));
        let rows = (0..).zip(rows).filter_map(|(class, row)| Some((class, row?)));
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
