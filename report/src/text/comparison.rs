//! The measures of a sweep's points, gathered over seeds.

use std::collections::{BTreeMap, BTreeSet};

use mixtrace_common::experiment::Label;
use mixtrace_common::kinds::Findings;
use mixtrace_common::measure::Measure;
use mixtrace_common::wording::{listed, shortened};
use serde_json::Value;

use crate::summary::{Outcome, Summary};

/// Anonymity over people. It is always given beside that over packets, which can hide that there is none.
pub(crate) const PEOPLE: [Measure; 2] = [Measure::ReceiverEntropyMean, Measure::SenderEntropyMean];

/// What anonymity is traded against.
pub(crate) const COSTS: [Measure; 2] = [Measure::LatencyP50, Measure::Overhead];

/// The other measures that a finding gives if they change.
const ALSO_TOLD: [Measure; 4] =
    [Measure::TopFound, Measure::TimeToExposure, Measure::CorruptMixes, Measure::Compromised];

/// A swept key.
pub(crate) struct Factor<'a> {
    pub(crate) key: &'a str,
    pub(crate) label: Label,
    /// Its values, ascending if they are quantities and else as they were written.
    pub(crate) levels: Vec<&'a Value>,
    /// The quantity of each, if all are.
    pub(crate) sizes: Option<Vec<f64>>,
}

impl<'a> Factor<'a> {
    fn new(key: &'a str, values: impl Iterator<Item = &'a Value>) -> Self {
        let label = Label::of(key);
        let mut seen = BTreeSet::new();
        let mut levels: Vec<_> = values.filter(|value| seen.insert(value.to_string())).collect();
        let mut sizes: Option<Vec<f64>> = levels.iter().map(|value| label.number(value)).collect();
        if let Some(sizes) = &mut sizes {
            levels.sort_by(|a, b| label.number(a).unwrap_or(0.0).total_cmp(&label.number(b).unwrap_or(0.0)));
            sizes.sort_by(f64::total_cmp);
        }
        Self { key, label, levels, sizes }
    }

    /// Its value at `level`, as in `100 ms`.
    pub(crate) fn value(&self, level: usize) -> String {
        shortened(&self.label.value(self.levels[level]), 70)
    }

    /// The same with its name, as in `mean delay 100 ms`.
    pub(crate) fn phrase(&self, level: usize) -> String {
        shortened(&self.label.phrase(self.levels[level]), 80)
    }
}

/// The points that differ only in their seeds.
pub(crate) struct Group<'a> {
    /// The level of each factor.
    pub(crate) levels: Vec<usize>,
    pub(crate) points: Vec<&'a Outcome>,
    values: BTreeMap<Measure, Vec<f64>>,
    /// What qualifies the numbers of any of its points.
    pub(crate) caveats: BTreeSet<String>,
}

/// One measure over the points of a group.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub(crate) mean: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
    pub(crate) count: usize,
    /// The sum of the squared distances from the mean.
    pub(crate) squares: f64,
}

impl Group<'_> {
    /// `None` unless every seed has the measure: those that lack it are seldom like the others.
    pub(crate) fn spread(&self, measure: Measure) -> Option<Spread> {
        let values = self.values.get(&measure).filter(|values| values.len() == self.points.len())?;
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        Some(Spread {
            least: values.iter().copied().reduce(f64::min)?,
            most: values.iter().copied().reduce(f64::max)?,
            mean,
            count: values.len(),
            squares: values.iter().map(|value| (value - mean) * (value - mean)).sum(),
        })
    }

    pub(crate) fn mean(&self, measure: Measure) -> Option<f64> {
        self.spread(measure).map(|spread| spread.mean)
    }

    /// What its mean of `measure` is known to exceed.
    pub(crate) fn lower_bound(&self, measure: Measure) -> Option<f64> {
        let bound = |point: &&Outcome| {
            let known = point.findings.known_measures().find(|known| known.0 == measure);
            known.map(|known| known.1).or_else(|| point.findings.lower_bound(measure))
        };
        Some(self.points.iter().map(bound).sum::<Option<f64>>()? / self.points.len() as f64)
    }

    /// The design that its searches chose, if it is of searches.
    pub(crate) fn winner(&self) -> Option<String> {
        let chosen = |point: &&Outcome| {
            let Findings::Search(search) = &point.findings else { return None };
            Some(search.winner().map_or("none".to_owned(), |winner| search.describe(winner)))
        };
        let mut all: BTreeSet<String> = self.points.iter().map(chosen).collect::<Option<_>>()?;
        if all.len() > 1 { Some("differs by seed".to_owned()) } else { all.pop_first() }
    }
}

/// The results of a sweep, ready to compare.
pub(crate) struct Comparison<'a> {
    /// The swept keys but for the seed, unless that is the only one.
    pub(crate) factors: Vec<Factor<'a>>,
    pub(crate) groups: Vec<Group<'a>>,
    /// The main measure, those over people, and the others that vary.
    pub(crate) measures: Vec<Measure>,
    /// The caveats that every group has.
    pub(crate) shared_caveats: BTreeSet<String>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn of(summary: &'a Summary) -> Self {
        let swept = &summary.swept;
        let keys: Vec<_> = (0..swept.len()).filter(|&key| swept[key] != "seed" || swept.len() == 1).collect();
        let value = |point: &'a Outcome, key: usize| point.values.get(key).unwrap_or(&Value::Null);
        let factor =
            |&key: &usize| Factor::new(&swept[key], summary.points.iter().map(|point| value(point, key)));
        let factors: Vec<_> = keys.iter().map(factor).collect();
        let by_text =
            |factor: &Factor<'_>| factor.levels.iter().map(|value| value.to_string()).zip(0..).collect();
        let levels: Vec<BTreeMap<String, usize>> = factors.iter().map(by_text).collect();

        let (mut groups, mut positions) = (Vec::new(), BTreeMap::new());
        for point in &summary.points {
            let levels: Vec<_> = keys
                .iter()
                .zip(&levels)
                .map(|(&key, levels)| levels[&value(point, key).to_string()])
                .collect();
            let position = *positions.entry(levels.clone()).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Group {
                    levels,
                    points: Vec::new(),
                    values: BTreeMap::new(),
                    caveats: BTreeSet::new(),
                });
            }
            let group = &mut groups[position];
            group.points.push(point);
            group.caveats.extend(point.findings.status().stamp().map(str::to_lowercase));
            group.caveats.extend(point.findings.caveats());
            point
                .findings
                .known_measures()
                .for_each(|(measure, value)| group.values.entry(measure).or_default().push(value));
        }
        let shared_caveats = groups.iter().map(|group| group.caveats.clone()).reduce(|a, b| &a & &b);
        Self { factors, groups, measures: shown(summary), shared_caveats: shared_caveats.unwrap_or_default() }
    }

    /// Whether any group has more than one seed.
    pub(crate) fn has_seeds(&self) -> bool {
        self.groups.iter().any(|group| group.points.len() > 1)
    }

    /// The positions of the factors that have several values.
    pub(crate) fn varying(&self) -> Vec<usize> {
        (0..self.factors.len()).filter(|&factor| self.factors[factor].levels.len() > 1).collect()
    }

    /// The measures that a finding gives, the main one first.
    pub(crate) fn told(&self) -> Vec<Measure> {
        let is_told = |measure: &Measure| [&PEOPLE[..], &COSTS, &ALSO_TOLD].concat().contains(measure);
        let measures = self.measures.iter().enumerate();
        measures
            .filter(|(rank, measure)| *rank == 0 || is_told(measure))
            .map(|(_, &measure)| measure)
            .collect()
    }

    /// The values that `group` has of the `factors`, in words.
    pub(crate) fn describe(&self, group: &Group<'_>, factors: &[usize]) -> String {
        let phrase = |&factor: &usize| self.factors[factor].phrase(group.levels[factor]);
        listed(&factors.iter().map(phrase).collect::<Vec<_>>())
    }

    /// Each caveat, with the groups that have it.
    pub(crate) fn caveats(&self) -> BTreeMap<&str, Vec<&Group<'a>>> {
        let mut caveats: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for group in &self.groups {
            group.caveats.iter().for_each(|caveat| caveats.entry(caveat).or_default().push(group));
        }
        caveats
    }
}

fn shown(summary: &Summary) -> Vec<Measure> {
    let mut seen: Vec<(Measure, f64, bool)> = Vec::new();
    for point in &summary.points {
        for (rank, (measure, value)) in point.findings.known_measures().enumerate() {
            match seen.iter_mut().find(|(known, ..)| *known == measure) {
                Some((_, first, shown)) => *shown |= value != *first,
                None => seen.push((measure, value, rank == 0 || PEOPLE.contains(&measure))),
            }
        }
    }
    let is_bounded =
        |measure| summary.points.iter().any(|point| point.findings.lower_bound(measure).is_some());
    seen.into_iter()
        .filter(|&(measure, _, shown)| shown || is_bounded(measure))
        .map(|(measure, ..)| measure)
        .collect()
}
