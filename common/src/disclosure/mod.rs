//! Long-term disclosure attacks: what the counts of many rounds tell of who writes to whom.
//!
//! The network is one mix. `traffic` makes its rounds, `attacks` estimate profiles from them,
//! `scoring` compares those with the truth, and `theory` predicts the error of least squares, after
//! Oya, Troncoso and Pérez-González, "Understanding the Effects of Real-World Behavior in
//! Statistical Disclosure Attacks".

mod algebra;
mod attacks;
mod behaviour;
mod campaign;
mod covariance;
mod evaluation;
mod findings;
mod listing;
mod rounds;
mod scoring;
mod summary;
mod tables;
mod theory;
mod traffic;
mod truth;
mod work;

pub(crate) use self::campaign::plan;
pub use self::findings::*;
pub(crate) use self::work::Work;
