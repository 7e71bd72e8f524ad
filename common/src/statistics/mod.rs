//! Intervals, convergence diagnostics and arithmetic for hot loops, which give the same bits on every CPU.

mod binned;
mod chains;
mod distributions;
mod extremes;
mod logarithm;

pub(crate) use self::binned::{binned, quantiles};
pub use self::chains::{ess, rhat};
pub use self::distributions::{beta_quantile, chi_square_tail, normal_quantile, normal_tail};
pub(crate) use self::extremes::{larger, smaller};
pub(crate) use self::logarithm::{log2, single_log2};
