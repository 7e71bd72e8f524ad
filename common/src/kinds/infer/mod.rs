//! The `infer` experiment: who talks to whom in one trace.

mod activity;
mod censoring;
mod distribution;
mod figures;
mod findings;
mod learner;
mod long;
mod parcel;
mod plan;
mod portions;
mod results;
mod rounds;
mod scoring;
mod selection;
mod shelf;
mod subject;
mod summing_up;
mod tables;
mod tabling;
mod totals;
mod unlinkability;
mod whole;
mod wording;

pub use self::activity::Activity;
pub use self::distribution::{Distribution, Histogram};
pub use self::figures::{Exposed, HeatMap, Named};
pub use self::findings::Findings;
pub(super) use self::long::{Part, plan_long};
pub(super) use self::plan::plan;
pub(super) use self::portions::{Portion, plan_portions};
pub use self::rounds::{Role, RoundNetwork, RoundNode};
pub use self::scoring::Score;
pub use self::unlinkability::{Leakage, Unlinkability};
pub(super) use self::whole::{Point, plan_whole};
pub(super) use crate::inference::engines::Work;

/// An inference by any of the ways of sharing out its work.
type Planned = Box<dyn crate::analysis::Analysis<Findings = Findings>>;
