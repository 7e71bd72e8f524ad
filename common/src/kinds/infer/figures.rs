//! The most exposed messages and senders.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::results::Results;
use crate::inference::Estimate;
use crate::inference::problem::Problem;
use crate::trace::{LinkId, Trace};

/// The users and messages that a summary lists.
pub(super) const LISTED: usize = 20;
/// The rows and the columns of the heat map, and the messages among whose senders its rows are sought.
const HEAT_MAP: usize = 24;
const RANKED: usize = 10_000;
/// A cell stands out if it is this many times what it would be were senders and receivers unrelated, and exceeds
/// that by this share of the Poisson noise in all that its sender sent.
const CONTRAST: f64 = 1.5;
const SIGNAL: f64 = 0.1;

/// A message with little anonymity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exposed {
    /// Its name.
    pub input: String,
    /// Its sender.
    pub sender: String,
    /// The probability that it was delivered, given that it is real.
    pub delivered: f64,
    /// Its entropy over outputs, in bits.
    pub entropy: f64,
    /// Its likeliest receivers, each with the probability that it was delivered to her.
    pub receivers: Vec<Named>,
}

/// A user and a probability.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    /// The user.
    pub name: String,
    /// The probability.
    pub probability: f64,
    /// Its standard error.
    pub error: f64,
}

/// Expected real messages between some senders and some receivers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HeatMap {
    /// The rows.
    pub senders: Vec<String>,
    /// The columns.
    pub receivers: Vec<String>,
    /// A row for each sender.
    pub expected: Vec<Vec<f64>>,
}

impl Named {
    pub(super) fn new(name: &str, probability: Estimate) -> Self {
        Self { name: name.to_owned(), probability: probability.value, error: probability.error() }
    }
}

/// The first few of the messages that count in averages, each after the bits of its entropy over outputs.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ranking(Vec<(u64, LinkId)>);

impl Ranking {
    fn new(mut ranked: Vec<(u64, LinkId)>) -> Self {
        if ranked.len() > RANKED {
            ranked.select_nth_unstable(RANKED);
            ranked.truncate(RANKED);
        }
        ranked.sort_unstable();
        Self(ranked)
    }

    pub(super) fn add(&mut self, other: Self) {
        *self = Self::new([std::mem::take(&mut self.0), other.0].concat());
    }

    pub(super) fn inputs(&self) -> Vec<LinkId> {
        self.0.iter().map(|ranked| ranked.1).collect()
    }
}

impl Results<'_> {
    pub(super) fn ranking(&self) -> Ranking {
        let targets = self.selection.targets.iter().zip(&self.selection.measured).filter(|target| *target.1);
        let ranked = targets
            .map(|(&input, _)| (self.summary(input).anonymity, input))
            .filter(|ranked| ranked.0.delivered > 0.0)
            .map(|(own, input)| (own.link.bits.abs().to_bits(), input));
        Ranking::new(ranked.collect())
    }

    pub(super) fn exposed(&self, input: LinkId) -> Exposed {
        let (summary, row) =
            (self.summary(input), self.posterior.real_row(self.posterior.inputs().of(input)));
        let (own, bound) = (summary.anonymity, f64::from(summary.bound));
        let mut receivers = self.posterior.problem.by_receiver(&row);
        receivers.iter_mut().for_each(|cell| cell.1 = cell.1 * (1.0 / summary.real));
        if receivers.is_empty() {
            receivers.push((own.user.likeliest, Estimate::exact(own.delivered * own.user.probability)));
        }
        receivers.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        let named =
            |&(who, p): &(u32, Estimate)| Named::new(&self.trace.receivers[who as usize], p.doubted(bound));
        Exposed {
            input: self.trace.ids.get(input as usize).cloned().unwrap_or_else(|| self.row(input).to_string()),
            sender: self.sender(input).to_owned(),
            delivered: own.delivered,
            entropy: own.link.bits,
            receivers: receivers.iter().take(3).map(named).collect(),
        }
    }

    /// The senders who come first in `ranking`, and the receivers they most likely wrote to. It is empty if it
    /// would show only noise.
    pub(super) fn heat_map(&self, ranking: &[LinkId]) -> HeatMap {
        let senders = most_exposed(&self.posterior.problem, ranking, |sender| self.has_contacts(sender));
        HeatMap::of(self.trace, &self.posterior.problem, self.heat_rows(senders))
    }

    /// For `senders` whose contacts are known.
    pub(super) fn heat_rows(&self, senders: Vec<u32>) -> HeatRows {
        let row = |sender| {
            self.posterior.contacts(sender).into_iter().map(|own| (own.receiver, own.expected.value))
        };
        senders.into_iter().map(|sender| (sender, row(sender).collect())).collect()
    }
}

/// By sender and receiver, the expected real messages.
pub(super) type HeatRows = BTreeMap<u32, BTreeMap<u32, f64>>;

/// The senders of the heat map: the first in `ranking` whose contacts are `known`.
pub(super) fn most_exposed(problem: &Problem, ranking: &[LinkId], known: impl Fn(u32) -> bool) -> Vec<u32> {
    let mut seen = FxHashSet::default();
    let senders = ranking.iter().map(|&input| problem.user(input)).filter(|&sender| seen.insert(sender));
    senders.filter(|&sender| known(sender)).take(HEAT_MAP).collect()
}

impl HeatMap {
    pub(super) fn of(trace: &Trace, problem: &Problem, rows: HeatRows) -> Self {
        Self::new(
            rows.keys().map(|&sender| trace.senders[sender as usize].clone()).collect(),
            &rows.into_values().collect::<Vec<_>>(),
            |receiver| f64::from(problem.received[receiver as usize]) / problem.graph.outputs.len() as f64,
            |receiver| trace.receivers[receiver as usize].clone(),
        )
    }

    /// From the expected messages of some `senders`, by receiver. Each receiver has a `share` of all outputs.
    pub(super) fn new(
        senders: Vec<String>,
        rows: &[BTreeMap<u32, f64>],
        share: impl Fn(u32) -> f64,
        name: impl Fn(u32) -> String,
    ) -> Self {
        let stands_out = |row: &BTreeMap<u32, f64>| {
            let sent = row.values().sum::<f64>();
            row.iter().any(|(&receiver, &expected)| {
                let unrelated = sent * share(receiver);
                expected >= CONTRAST * unrelated && expected - unrelated >= SIGNAL * sent.max(1.0).sqrt()
            })
        };
        if !rows.iter().any(stands_out) {
            return Self::default();
        }
        // Each sender's likeliest receiver comes before anyone's second likeliest.
        let mut candidates = Vec::new();
        for row in rows {
            let mut own: Vec<_> = row.iter().collect();
            own.sort_by(|a, b| b.1.total_cmp(a.1));
            candidates.extend(own.into_iter().take(HEAT_MAP).map(|cell| *cell.0).enumerate());
        }
        candidates.sort_unstable();
        let mut receivers = Vec::new();
        for (_, receiver) in candidates {
            if receivers.len() < HEAT_MAP && !receivers.contains(&receiver) {
                receivers.push(receiver);
            }
        }
        receivers.sort_unstable();
        Self {
            senders,
            receivers: receivers.iter().copied().map(name).collect(),
            expected: rows
                .iter()
                .map(|row| receivers.iter().map(|r| row.get(r).copied().unwrap_or(0.0)).collect())
                .collect(),
        }
    }
}
