//! Who talks to whom: the posterior over the hidden states of one trace.
//!
//! A hidden state matches every departure from a mix to an earlier arrival there, and weighs the
//! product of its paths' weights. [`infer`] sums over those states exactly where it can, and elsewhere
//! approximates or samples them. It sees a [`Trace`] and a [`Model`], and never what a simulator knows.

pub(crate) mod engines;
pub(crate) mod posterior;
pub(crate) mod problem;
mod readout;
pub(crate) mod request;

use self::engines::Inference;
pub use self::posterior::tally::Contact;
pub use self::posterior::{
    Accuracy, Algorithm, Anonymity, Approximation, Convergence, Entropy, Estimate, Posterior,
};
pub use self::problem::Classes;
use self::problem::{Problem, feasibility, soundness};
use self::request::Request;
use crate::experiment::{Method, Sampler};
use crate::network::Model;
use crate::trace::Trace;
use crate::{Error, Result, Seed};

/// The posterior of every message of `trace`, computed on this thread.
///
/// Check [`Posterior::converged`] before using it. The errors are [`Error::Setting`] for arguments that do not
/// fit each other, [`Error::Impossible`] for a trace that cannot have happened, and [`Error::GaveUp`] if the
/// paper's method, or a sampler with `max_sweeps`, found no hidden state that fits it. For tables, and for traces whose rows are too many to keep, see
/// [`kinds::plan`](crate::kinds::plan).
///
/// ```
/// use mixtrace_common::Seed;
/// use mixtrace_common::experiment::{Mix, Network, Sampler};
/// use mixtrace_common::inference::{Accuracy, infer};
/// use mixtrace_common::network::ModelBuilder;
/// use mixtrace_common::trace::Builder;
///
/// let network = Network::layered(&[1], Mix::Threshold { threshold: 2 });
/// let mut builder = Builder::new(&network)?;
/// builder.link(1.0, "ann", "M0").link(2.0, "bob", "M0").link(2.0, "M0", "cy").link(2.0, "M0", "dee");
/// let trace = builder.build()?;
///
/// // Ann writes to Cy three times as often as to Dee, and Bob to both alike.
/// let stated = ModelBuilder::new(&network).profile("ann", [("cy", 3.0), ("dee", 1.0)]);
/// let mut model = stated.build(&trace.senders, &trace.receivers)?;
/// let posterior = infer(&trace, &model, &Sampler::default(), Seed::new(1))?;
/// assert_eq!(posterior.accuracy, Accuracy::Exact);
///
/// // Links are numbered in order of time, and users as they appear.
/// assert!((posterior.link(0, 2).value - 0.75).abs() < 1e-9);
/// let anonymity = posterior.anonymity(posterior.inputs().of(0));
/// assert_eq!(trace.receivers[anonymity.user.likeliest as usize], "cy");
///
/// // What the trace lacks has no probability, and a model of another trace is refused.
/// assert_eq!(posterior.link(2, 99).value, 0.0);
/// model.senders.pop();
/// assert!(infer(&trace, &model, &Sampler::default(), Seed::new(1)).is_err());
/// # Ok::<(), mixtrace_common::Error>(())
/// ```
pub fn infer(trace: &Trace, model: &Model, sampler: &Sampler, seed: Seed) -> Result<Posterior> {
    posterior(trace, model, sampler, seed, false)
}

/// The same, but with [`Error::GaveUp`] also where it [is dispensable](Request::is_dispensable) and hard.
pub(crate) fn posterior(
    trace: &Trace,
    model: &Model,
    sampler: &Sampler,
    seed: Seed,
    is_dispensable: bool,
) -> Result<Posterior> {
    sampler.validate()?;
    soundness::check(trace)?;
    model.validate(trace.mixes.len(), trace.senders.len(), trace.receivers.len(), trace.inputs().count())?;
    let problem = Problem::new(trace, model, sampler.method != Method::Paper);
    feasibility::check(&problem).map_err(|failure| failure.explain(trace))?;
    let request = Request { is_dispensable, ..Request::all_rows(&problem) };
    let found = Inference::new(problem.into(), request, sampler, seed).complete(trace)?.map(|found| found.0);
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
        error: 0.0,
        senders: vec![crate::network::Choices { routes: 0, profile: 0 }; trace.senders.len()],
    };
    if trace.relations == Default::default() {
        return infer(trace, &model, &sampler, seed);
    }
    infer(&Trace { relations: Default::default(), ..trace.clone() }, &model, &sampler, seed)
}
