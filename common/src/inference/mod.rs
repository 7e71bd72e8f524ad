//! Who talks to whom: the posterior over the hidden states of one trace.
//!
//! A hidden state matches every departure from a mix to an earlier arrival there, and weighs the
//! product of its paths' weights. [`infer`] sums over those states exactly where it can, and samples
//! them elsewhere. It sees a [`Trace`] and a [`Model`], and never what a simulator knows.

pub(crate) mod engines;
pub(crate) mod posterior;
pub(crate) mod problem;
mod readout;
pub(crate) mod request;

use self::engines::{Inference, Work};
pub use self::posterior::tally::Contact;
pub use self::posterior::{
    Accuracy, Algorithm, Anonymity, Approximation, Convergence, Entropy, Estimate, Posterior,
};
pub use self::problem::Classes;
use self::problem::{Problem, feasibility};
use self::request::Request;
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
    let request = Request::all_rows(&problem);
    let mut inference = Inference::new(problem, request, sampler, seed);
    while let Some(wave) = Some(inference.next_wave(trace)?).filter(|wave| !wave.is_empty()) {
        for (index, task) in wave.iter().enumerate() {
            inference.absorb(trace, index, &task.compute::<Work>()?)?;
        }
    }
    let found = inference.finish(trace).map(|(posterior, _)| posterior);
    found.ok_or_else(|| Error::Malformed("the tasks gave no posterior".into()))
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
        unseen: None,
        senders: vec![crate::network::Choices { routes: 0, profile: 0 }; trace.senders.len()],
    };
    infer(trace, &model, &sampler, seed)
}
