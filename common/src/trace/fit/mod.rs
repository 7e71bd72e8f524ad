//! Testing a trace against its network.

mod estimates;

pub use self::estimates::Estimates;
use super::{Conditions, Fault, Trace};
use crate::network::Mixnet;

impl Trace {
    pub(crate) fn fit(&mut self, mixnet: &Mixnet, conditions: &Conditions) -> Result<(), Fault> {
        self.sort();
        self.assume(mixnet, conditions)
    }
}
