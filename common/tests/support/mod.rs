//! Independent answers and random cases for the tests of several areas.
// Each test binary uses its own part.
#![allow(dead_code, unused_imports)]

mod enumerate;
mod generate;
mod timed;
mod vectors;

use mixtrace_common::experiment::Experiment;
pub(crate) use mixtrace_common::simulate::observe;

pub(crate) use self::enumerate::{Exact, enumerate, matchings};
pub(crate) use self::generate::{Case, random_experiment, random_process, small_case};
pub(crate) use self::timed::{Fates, Process, enumerate_open, fate_key, open_matchings};
pub(crate) use self::vectors::{Vector, vectors};

/// The experiment in `text`, which must be well formed.
pub(crate) fn experiment(text: &str) -> Experiment {
    toml::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}
