//! Markov chains over hidden states: the reference for every trace that is too wide to sum exactly.
//!
//! Each part uses only those above it. docs/sampler.md says why the moves reach every valid state.
//!
//! | part | job |
//! | --- | --- |
//! | [`tuning`] | Every chosen number, with its reason |
//! | [`state`] | A matching of departures to arrivals, and the weights of its paths |
//! | [`start`] | Finding a first valid state |
//! | [`moves`] | Going from one valid state to the next |
//! | [`stopping`] | Errors, and whether chains agree |
//! | [`stretch`] | One task: some sweeps of one chain. **Start reading here** |
//! | [`waves`] | Planning the stretches of all chains until the stopping rule is met |

pub(super) mod counter;
mod engine;
mod moves;
pub(super) mod start;
pub(super) mod state;
pub(super) mod stopping;
mod stretch;
mod tuning;
mod waves;

pub(crate) use self::engine::{Chains, check_size};
pub(crate) use self::stretch::Stretch;
