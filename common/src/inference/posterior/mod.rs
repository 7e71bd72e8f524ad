//! What an inference found.

mod accuracy;
mod anonymity;
mod by_class;
mod contacts;
mod dirichlet;
mod entropy;
pub(crate) mod estimate;
mod kept;
mod links;
pub(crate) mod tally;
pub(crate) mod written;

pub use self::accuracy::{Accuracy, Algorithm, Approximation, Convergence};
pub(crate) use self::anonymity::{Measured, Side};
pub(crate) use self::entropy::coin;
pub use self::entropy::{Anonymity, Entropy};
pub use self::estimate::Estimate;
pub(crate) use self::kept::{ExactRow, Kept, Marginal, NEGLIGIBLE, Row, Summaries, Summary};
pub use self::links::Posterior;
pub(crate) use self::links::cell;
