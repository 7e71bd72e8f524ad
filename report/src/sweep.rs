//! The measures of a sweep's points, gathered over seeds.

use std::collections::BTreeMap;

use mixtrace_common::analysis::Findings;
use mixtrace_common::experiment::Attack;
use serde_json::Value;

use crate::summary::{Outcome, Status, Summary};

/// The measure that anonymity is usually traded against.
pub(crate) const LATENCY: &str = "median latency (s)";

/// The numbers by which points are compared, the main one first.
pub(crate) fn measures(findings: &Findings) -> Vec<(&'static str, f64)> {
    let (main, others) = match findings {
        Findings::Infer(findings) => {
            let traffic = &findings.traffic;
            let others = vec![
                ("fifth percentile of entropy (bits)", findings.anonymity.as_ref().map(|bits| bits.p5)),
                (
                    "mean entropy over senders (bits)",
                    findings.sender_anonymity.as_ref().map(|bits| bits.mean),
                ),
                (LATENCY, traffic.latency.map(|latency| latency.p50)),
                ("99th percentile of latency (s)", traffic.latency.map(|latency| latency.p99)),
                ("cover messages per real message", traffic.overhead),
                ("share of paths wholly compromised", traffic.compromised),
            ];
            (findings.headline(), others)
        }
        Findings::Calibrate(findings) => {
            let others = vec![
                ("log score of a guess (bits)", Some(findings.log_score.guess)),
                ("p-value of the calibration", Some(findings.p_value)),
            ];
            (findings.headline(), others)
        }
        Findings::Disclose(findings) => {
            let evaluation = findings.evaluation.as_ref();
            let attacks = evaluation.map_or(&[][..], |evaluation| &evaluation.attacks);
            let lsda = attacks.iter().find(|outcome| outcome.attack == Attack::Lsda);
            let others = vec![
                ("share of top contacts found", attacks.first().map(|strongest| strongest.top_found)),
                ("mean squared error of lsda", lsda.map(|lsda| lsda.mse)),
                ("mean squared error of the background guess", evaluation.map(|e| e.background_mse)),
                ("number of rounds", Some(findings.rounds.into())),
            ];
            (findings.headline(), others)
        }
    };
    main.into_iter().chain(others.into_iter().filter_map(|(name, value)| Some((name, value?)))).collect()
}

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
    pub(crate) fn spread(&self, measure: &str) -> Option<Spread> {
        let all = self.points.iter().flat_map(|point| measures(&point.findings));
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
    pub(crate) measures: Vec<&'static str>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn of(summary: &'a Summary) -> Self {
        let swept = &summary.swept;
        let keys: Vec<_> = (0..swept.len()).filter(|&key| swept[key] != "seed" || swept.len() == 1).collect();
        let mut groups: Vec<Group<'a>> = Vec::new();
        let mut positions = BTreeMap::new();
        let mut seen: Vec<(&'static str, f64, bool)> = Vec::new();
        for point in &summary.points {
            let values: Vec<_> =
                keys.iter().map(|&key| point.values.get(key).map(Value::to_string)).collect();
            let position = *positions.entry(values).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Group { points: Vec::new() });
            }
            groups[position].points.push(point);
            for (rank, (name, value)) in measures(&point.findings).into_iter().enumerate() {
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
