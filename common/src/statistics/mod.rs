//! Intervals and convergence diagnostics, which give the same bits on every CPU.

mod chains;
mod distributions;

pub use self::chains::{ess, rhat};
pub use self::distributions::{beta_quantile, chi_square_tail, normal_quantile, normal_tail};
