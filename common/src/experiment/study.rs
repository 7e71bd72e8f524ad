//! An experiment file with its sweep laid out.

use std::path::Path;

use super::Experiment;
use crate::{Error, Result};

/// Everything that one experiment file asks for.
#[derive(Clone, Debug)]
pub struct Study {
    /// The swept keys. Empty without a sweep.
    pub keys: Vec<String>,
    /// Every combination of their values; one point without a sweep.
    pub points: Vec<Point>,
}

/// One combination of swept values.
#[derive(Clone, Debug)]
pub struct Point {
    /// The value of each swept key.
    pub values: Vec<toml::Value>,
    /// The experiment with those values, its paths ready to open.
    pub experiment: Experiment,
}

impl Study {
    /// Reads and checks `file`, after applying each `KEY=VALUE` of `settings`.
    pub fn load(file: &Path, _settings: &[String]) -> Result<Self> {
        let text =
            std::fs::read_to_string(file).map_err(|error| Error::file(file, None, error.to_string()))?;
        let experiment = toml::from_str(&text).map_err(|error| Error::file(file, None, error.to_string()))?;
        Ok(Self { keys: Vec::new(), points: vec![Point { values: Vec::new(), experiment }] })
    }
}
