//! Intervals and convergence diagnostics, which give the same bits on every CPU.

mod binned;
mod chains;
mod distributions;

pub(crate) use self::binned::{binned, quantiles};
pub use self::chains::{ess, rhat};
pub use self::distributions::{beta_quantile, chi_square_tail, normal_quantile, normal_tail};
