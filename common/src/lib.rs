//! The science of mixtrace: mix networks, their traces, and what an adversary learns from them.
//!
//! Nothing here has a clock, a thread or a socket, so every result is a pure function of its
//! arguments.
//!
//! This sends 50 messages through three threshold mixes, and asks where the first one went:
//!
//! ```
//! use mixtrace_common::experiment::Experiment;
//! use mixtrace_common::simulate::Scenario;
//! use mixtrace_common::{Seed, inference};
//!
//! let experiment: Experiment = toml::from_str(
//!     r#"
//!     kind = "infer"
//!     network = { mixes = 3, mix = { kind = "threshold", threshold = 3 } }
//!     traffic = { messages = 50 }
//!     "#,
//! )?;
//! let seen = Scenario::load(&experiment)?.observe(Seed::new(1))?;
//! let posterior = inference::infer(&seen.trace, &seen.model, &experiment.sampler, Seed::new(2))?;
//! assert!(posterior.converged());
//!
//! let (input, _sender) = seen.trace.inputs().next().ok_or("no input")?;
//! let class = posterior.inputs().of(input);
//! let delivered: f64 = seen.trace.outputs().map(|(output, _)| posterior.link(input, output).value).sum();
//! assert!((delivered + posterior.inside(class).value - 1.0).abs() < 1e-6);
//! println!("{:.2} bits", posterior.anonymity(class).link.bits);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod analysis;
pub mod disclosure;
pub mod draft;
mod error;
pub mod experiment;
pub mod finding;
pub mod inference;
pub mod input;
pub mod kinds;
pub mod measure;
pub mod network;
mod numbering;
mod seed;
pub mod simulate;
pub mod statistics;
pub mod table;
pub mod task;
pub mod trace;
pub mod wording;

pub use error::{Error, Hint, Result};
pub use seed::Seed;

/// The version of the numerics. It rises whenever a task could answer with other bytes, so that
/// results of different versions are never mixed.
pub const NUMERICS: u32 = 5;
