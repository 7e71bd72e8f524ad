//! Who talks to whom: the posterior over the hidden states of one trace.
//!
//! A hidden state matches every departure from a mix to an earlier arrival there, and weighs the
//! product of its paths' weights. [`infer`] sums over those states exactly where it can, and samples
//! them elsewhere. It sees a [`Trace`] and a [`Model`], and never what a simulator knows.

pub(crate) mod engines;
pub(crate) mod posterior;
pub(crate) mod problem;

use self::engines::Engine;
use self::engines::forward::{Flow, Sources};
use self::engines::work::Work;
pub use self::posterior::tally::Contact;
pub use self::posterior::{Algorithm, Anonymity, Convergence, Entropy, Estimate, Posterior};
pub use self::problem::Classes;
use self::problem::{Problem, feasibility};
use crate::experiment::{Method, Sampler};
use crate::network::Model;
use crate::trace::Trace;
use crate::{Error, Result, Seed};

/// The posterior of every message of `trace`, computed on this thread.
///
/// Check [`Posterior::converged`] before using it. The errors are [`Error::Impossible`] for a trace that
/// cannot have happened, and [`Error::GaveUp`] if no hidden state that fits it was found.
pub fn infer(trace: &Trace, model: &Model, sampler: &Sampler, seed: Seed) -> Result<Posterior> {
    sampler.validate()?;
    let problem = Problem::new(trace, model, sampler.method != Method::Paper);
    feasibility::check(&problem).map_err(|failure| failure.explain(trace))?;
    let forward =
        Engine::goes_forward(&problem, sampler).then(|| Sources::new(Flow::onward(&problem))).transpose()?;
    let mut engine = Engine::new(problem, sampler, seed, forward);
    loop {
        let wave = engine.next_wave()?;
        if wave.is_empty() {
            return engine.finish().ok_or_else(|| Error::Malformed("the tasks gave no posterior".into()));
        }
        for (index, task) in wave.iter().enumerate() {
            engine.absorb(trace, index, &task.compute::<Work>()?)?;
        }
    }
}

/// What an adversary believes who takes every message held to be equally likely to leave next, and
/// knows nothing of routes or contacts. `sampler` sets only the precision of contact probabilities.
pub fn forward_rule(trace: &Trace, sampler: &Sampler, seed: Seed) -> Result<Posterior> {
    let sampler = Sampler { precision: sampler.precision, ..Sampler::default() };
    let model = Model {
        topology: crate::network::Topology::Memoryless,
        routes: Vec::new(),
        profiles: Vec::new(),
        input_profiles: Vec::new(),
        senders: vec![crate::network::Choices { routes: 0, profile: 0 }; trace.senders.len()],
    };
    infer(trace, &model, &sampler, seed)
}
