//! Long-term disclosure attacks: what the counts of many rounds tell of who writes to whom.
//!
//! `rounds` holds what is observed, `attacks` estimate profiles from it, `scoring` compares those with
//! the truth, and `theory` predicts the error of least squares, after Oya, Troncoso and Pérez-González,
//! "Understanding the Effects of Real-World Behavior in Statistical Disclosure Attacks".
//!
//! `network` gives the same attacks what a whole network shows. [`Counts`] runs an attack on counts in memory.

pub(crate) mod algebra;
pub(crate) mod attacks;
pub(crate) mod behaviour;
mod counts;
mod covariance;
pub(crate) mod learner;
pub(crate) mod network;
pub(crate) mod rounds;
pub(crate) mod scoring;
pub(crate) mod sink;
pub(crate) mod theory;
pub(crate) mod truth;
pub(crate) mod uncertainty;

pub use self::behaviour::{Behaviour, Bin, Recipients};
pub use self::counts::Counts;
pub use self::covariance::Covariance;
pub use self::theory::Predictions;
pub use self::uncertainty::ERRORS_IN_AN_INTERVAL;
