//! The measures of a sweep's points, gathered over seeds.

use std::collections::BTreeMap;

use mixtrace_common::measure::Measure;
use serde_json::Value;

use crate::summary::{Outcome, Summary};
use mixtrace_common::finding::Status;

/// The measure that anonymity is usually traded against.
pub(crate) const LATENCY: Measure = Measure::LatencyP50;

/// A swept value without the quotes of text.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The points that differ only in their seeds.
pub(crate) struct Group<'a> {
    pub(crate) points: Vec<&'a Outcome>,
}

/// One measure over the points of a group.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub(crate) mean: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Group<'_> {
    pub(crate) fn spread(&self, measure: Measure) -> Option<Spread> {
        let all = self.points.iter().flat_map(|point| point.findings.known_measures());
        let values: Vec<f64> = all.filter(|(name, _)| *name == measure).map(|(_, value)| value).collect();
        Some(Spread {
            least: values.iter().copied().reduce(f64::min)?,
            most: values.iter().copied().reduce(f64::max)?,
            mean: values.iter().sum::<f64>() / values.len() as f64,
        })
    }

    pub(crate) fn status(&self) -> Status {
        self.points.iter().map(|point| point.status).max().unwrap_or(Status::Done)
    }

    /// Its value of the swept key at `position`.
    pub(crate) fn value(&self, position: usize) -> &Value {
        self.points[0].values.get(position).unwrap_or(&Value::Null)
    }
}

/// The results of a sweep, ready to compare.
pub(crate) struct Comparison<'a> {
    /// The positions of the swept keys but for the seed, unless that is the only one.
    pub(crate) keys: Vec<usize>,
    pub(crate) groups: Vec<Group<'a>>,
    /// The main measure, and the others that vary.
    pub(crate) measures: Vec<Measure>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn of(summary: &'a Summary) -> Self {
        let swept = &summary.swept;
        let keys: Vec<_> = (0..swept.len()).filter(|&key| swept[key] != "seed" || swept.len() == 1).collect();
        let mut groups: Vec<Group<'a>> = Vec::new();
        let mut positions = BTreeMap::new();
        let mut seen: Vec<(Measure, f64, bool)> = Vec::new();
        for point in &summary.points {
            let values: Vec<_> =
                keys.iter().map(|&key| point.values.get(key).map(Value::to_string)).collect();
            let position = *positions.entry(values).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Group { points: Vec::new() });
            }
            groups[position].points.push(point);
            for (rank, (name, value)) in point.findings.known_measures().enumerate() {
                match seen.iter_mut().find(|(known, ..)| *known == name) {
                    Some((_, first, shown)) => *shown |= value != *first,
                    None => seen.push((name, value, rank == 0)),
                }
            }
        }
        let measures = seen.into_iter().filter(|&(.., shown)| shown).map(|(name, ..)| name).collect();
        Self { keys, groups, measures }
    }

    /// Whether any group has more than one seed.
    pub(crate) fn has_seeds(&self) -> bool {
        self.groups.iter().any(|group| group.points.len() > 1)
    }
}
