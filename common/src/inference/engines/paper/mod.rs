//! The sampler of Troncoso and Danezis (2009), on the corrected path weights.
//!
//! One chain swaps two connections of a random round at each step, and is looked at rarely. It never
//! leaves the valid states, and so cannot reach them all.

mod chain;
mod engine;

use serde::{Deserialize, Serialize};

use self::chain::Chain;
pub(super) use self::engine::Paper;
use crate::experiment::{Flips, Sampler};
use crate::inference::Convergence;
use crate::inference::engines::sampler::counter::Counter;
use crate::inference::engines::sampler::start;
use crate::inference::engines::sampler::state::{Weigher, WithWeigher, with_weigher};
use crate::inference::engines::sampler::stopping::{Draw, Errors, Series, convergence};
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::{Counts, Tally};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::Label;
use crate::{Error, Result, Seed};

/// The two parts of the chain agree below this R-hat.
const RHAT: f64 = 1.1;

/// A whole run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Run {
    seed: Seed,
    iterations: u64,
    burn_in: u64,
    samples: u32,
    p_flip: Flips,
}

/// What a run found. Consecutive batches of samples stand in for independent groups.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    batches: Vec<Counts>,
    draws: Vec<Draw>,
}

impl Run {
    /// The settings of `sampler`, with the paper's Table 1 for the rest.
    pub(crate) fn new(problem: &Problem, sampler: &Sampler, seed: Seed) -> Self {
        Self {
            seed,
            iterations: sampler.iterations.unwrap_or(if problem.graph.inputs.len() < 100 {
                6_011
            } else {
                7_011
            }),
            burn_in: sampler.burn_in.unwrap_or(8_011),
            samples: sampler.samples.unwrap_or(500),
            p_flip: sampler.p_flip.unwrap_or_default(),
        }
    }

    pub(crate) fn run(self, problem: &Problem) -> Result<Report, Failure> {
        with_weigher(problem, Sampling { run: self, problem })
    }

    fn stride(self) -> u32 {
        self.samples.div_ceil(512)
    }

    /// Adds `report` to `tally`. One chain can only be compared with itself, quarter by quarter.
    pub(crate) fn absorb(self, problem: &Problem, tally: &mut Tally, report: Report) -> Result<Convergence> {
        let samples = report.batches.iter().fold(0, |all, own| own.samples.saturating_add(all));
        if report.batches.len() != GROUPS || report.draws.len() < 16 || samples != u64::from(self.samples) {
            return Err(Error::Malformed("the paper's sampler reports the wrong number of samples".into()));
        }
        for (group, counts) in report.batches.iter().enumerate() {
            tally.add(problem, group, counts)?;
        }
        let chains = report.draws.chunks_exact(report.draws.len() / 2).map(<[_]>::to_vec).collect();
        let series = Series { chains, stride: self.stride().into() };
        let rhat = series.rhat();
        Ok(Convergence {
            converged: rhat.is_none_or(|rhat| rhat <= RHAT),
            samples: self.samples.into(),
            ..convergence(&series, rhat, Errors::of(problem, tally, 1.0))
        })
    }
}

struct Sampling<'a> {
    run: Run,
    problem: &'a Problem,
}

impl WithWeigher for Sampling<'_> {
    type Output = Result<Report, Failure>;

    fn run(self, weigher: impl Weigher) -> Self::Output {
        let Self { run, problem } = self;
        let mut rng = run.seed.rng();
        let state = start::insist(problem, &mut rng)?;
        let graph = &problem.graph;
        let mut chain = Chain::new(problem, weigher, state, run.p_flip);
        chain.advance(run.burn_in, &mut rng);
        let mut report = Report { batches: Vec::new(), draws: Vec::new() };
        let mut inputs = vec![NONE; graph.inside() as usize + 1];
        let mut labels = vec![0.0; problem.weights.noncompliance.map_or(0, |_| inputs.len())];
        let bounds = |group: u32| run.samples * group / GROUPS as u32;
        for group in 0..GROUPS as u32 {
            let mut counter = Counter::new(problem);
            for sample in bounds(group)..bounds(group + 1) {
                chain.advance(run.iterations, &mut rng);
                for &input in &graph.inputs {
                    inputs[chain.state.end(graph, input) as usize] = input;
                    let noncompliant = chain.state.labels[input] == Label::Noncompliant;
                    if let Some(label) = labels.get_mut(input as usize) {
                        *label = f64::from(u8::from(noncompliant));
                    }
                }
                let input_of = |output| inputs[output as usize];
                counter.add(input_of, &labels)?;
                if sample % run.stride() == 0 {
                    report.draws.push(Draw::new(problem, &chain.state, input_of, &labels));
                }
            }
            report.batches.push(counter.finish());
        }
        Ok(report)
    }
}
