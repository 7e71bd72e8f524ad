//! How well an adversary can tell which of two senders a real message came from.
//!
//! The likelihood ratio of an output is the posterior odds over the prior odds, which are the real messages
//! that the two are expected to have sent. Each output counts by its probability of being a real message of theirs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::distribution::Histogram;
use super::results::Results;
use crate::Result;
use crate::inference::Estimate;
use crate::inference::posterior::{NEGLIGIBLE, cell};
use crate::table::Cell::{Empty, Number, Text};
use crate::table::Tables;
use crate::trace::LinkId;
use crate::wording::{number, percent};

/// A sender who was never sampled for an output is ruled out if the other was this often. Otherwise she is
/// given half a sample.
const TELLING_SAMPLES: f64 = 20.0;

/// The log likelihood ratio, in nats, that a real output came from the first of two senders rather than
/// the second, over the outputs that came from either.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unlinkability {
    /// The two senders.
    pub senders: [String; 2],
    /// The share of outputs for which one of the two is ruled out.
    pub certain: f64,
    /// The mean absolute ratio of the other outputs.
    pub mean_absolute: Option<f64>,
    /// The shares of those outputs.
    pub histogram: Histogram,
}

/// Unlinkability over the pairs of some senders: the two who were named, or a few drawn at random.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Leakage {
    /// Their number.
    pub senders: u32,
    /// The mean log likelihood ratio, in nats, of a real output's sender over the other. None if `delta` is 1.
    pub epsilon: Option<f64>,
    /// The share of real outputs for which the other is ruled out. They are left out of `epsilon`.
    pub delta: f64,
}

/// One sender's real messages.
struct Sent {
    /// By class of outputs, the probability that one of them is hers.
    outputs: Vec<(u32, f64)>,
    /// How many she is expected to have sent.
    prior: f64,
}

/// What one class of outputs says of two senders.
#[derive(Clone, Copy)]
struct Evidence {
    /// The log of the posterior odds, and the log likelihood ratio once the prior odds are taken off.
    ratio: f64,
    /// The expected number of its outputs from each.
    counts: [f64; 2],
}

impl Evidence {
    fn weight(&self) -> f64 {
        self.counts[0] + self.counts[1]
    }
}

impl Results<'_> {
    fn sent(&self, sender: u32) -> Sent {
        let problem = &self.posterior.problem;
        let prior = |&input| problem.cover.of(problem.inputs.of(input)).undelivered;
        let is_own = |input: &&LinkId| self.request.owns(**input);
        Sent {
            outputs: self.posterior.chances_of(sender),
            prior: problem.messages_of(sender).iter().filter(is_own).map(prior).sum(),
        }
    }

    /// The warm-up and the end are left out, unless these two senders' messages mostly ended there.
    fn evidence(&self, pair: [&Sent; 2]) -> Vec<Evidence> {
        let classes = self.posterior.outputs();
        let sample = self.posterior.convergence.as_ref().map_or(0.0, |chains| 1.0 / chains.samples as f64);
        let mut chances = vec![[0.0; 2]; classes.len() as usize];
        for (side, sent) in pair.iter().enumerate() {
            sent.outputs.iter().for_each(|&(class, p)| chances[class as usize][side] = p);
        }
        let (mut steady, mut rest) = (Vec::new(), Vec::new());
        for (class, p) in (0..).zip(chances).filter(|(_, p)| p[0] + p[1] >= NEGLIGIBLE) {
            let [a, b] =
                p.map(
                    |own| {
                        if own == 0.0 && p[0] + p[1] < TELLING_SAMPLES * sample { 0.5 * sample } else { own }
                    },
                );
            let ratio = libm::log(a / b);
            let evidence = Evidence { ratio, counts: p.map(|p| p * classes.size(class)) };
            let is_steady = self.selection.steady.contains(&classes.members(class)[0]);
            if is_steady { &mut steady } else { &mut rest }.extend((!ratio.is_nan()).then_some(evidence));
        }
        if weight(&steady) < weight(&rest) && self.traffic.lead.is_none() && self.request.own.is_none() {
            steady.append(&mut rest);
        }
        steady
    }

    /// Of the senders who were traced.
    pub(super) fn rivalry(&self) -> Rivalry {
        let senders: Vec<_> = self.request.traced.iter().map(|&sender| self.sent(sender)).collect();
        let sums = |[first, other]: [usize; 2]| {
            let mut sums = Sums::default();
            for own in self.evidence([&senders[first], &senders[other]]) {
                let (lead, finite) = (own.counts[0] - own.counts[1], own.weight());
                sums.add(if own.ratio.is_finite() {
                    Sums { total: finite, finite, log_odds: own.ratio * lead, lead }
                } else {
                    Sums { total: own.weight(), ..Sums::default() }
                });
            }
            sums
        };
        Rivalry {
            pairs: pairs(senders.len()).map(sums).collect(),
            priors: senders.iter().map(|own| own.prior).collect(),
        }
    }

    pub(super) fn write_unlinkability(
        &self,
        rivals: [u32; 2],
        tables: &mut dyn Tables,
    ) -> Result<Unlinkability> {
        let (problem, pair) = (&self.posterior.problem, rivals.map(|sender| self.sent(sender)));
        let estimates = rivals.map(|sender| self.posterior.sent_by(sender));
        let columns = ["output", "receiver", "from_first", "from_second", "log_ratio", "error", "accuracy"];
        tables.begin("unlinkability.csv", &columns)?;
        for &output in problem.graph.outputs.iter().filter(|output| self.selection.reported.contains(output))
        {
            let [a, b] = estimates.each_ref().map(|sent| cell(sent, problem.outputs.of(output)));
            if a.value + b.value < NEGLIGIBLE {
                continue;
            }
            let ratio = libm::log(a.value) - libm::log(b.value) - libm::log(pair[0].prior / pair[1].prior);
            // The bounds of an approximation say nothing of a ratio of small numbers.
            let error = (ratio.is_finite() && self.posterior.approximation.is_none())
                .then(|| [a * (1.0 / a.value), b * (-1.0 / b.value)].into_iter().sum::<Estimate>().error());
            let ratio = if ratio.is_nan() { Empty } else { Number(ratio) };
            let (link, receiver, error) =
                (self.link(output), Text(self.receiver(output)), error.map_or(Empty, Number));
            tables.row(&[link, receiver, Number(a.value), Number(b.value), ratio, error, self.accuracy()])?;
        }
        let senders = rivals.map(|sender| self.trace.senders[sender as usize].clone());
        let mut evidence = self.evidence(pair.each_ref());
        evidence.iter_mut().for_each(|own| own.ratio -= libm::log(pair[0].prior / pair[1].prior));
        evidence.retain(|own| !own.ratio.is_nan());
        Ok(Unlinkability::new(senders, evidence))
    }
}

/// The sums behind a [`Leakage`], which the parts of a trace can add up.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rivalry {
    /// By sender, the real messages that she is expected to have sent.
    priors: Vec<f64>,
    pairs: Vec<Sums>,
}

/// Over the outputs of two senders: their number and, of those that rule out neither, their number, the log odds
/// of the true sender, and how many more are the first's.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    total: f64,
    finite: f64,
    log_odds: f64,
    lead: f64,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.total += other.total;
        self.finite += other.finite;
        self.log_odds += other.log_odds;
        self.lead += other.lead;
    }
}

fn pairs(senders: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..senders).flat_map(|first| (0..first).map(move |other| [first, other]))
}

impl Rivalry {
    pub(super) fn add(&mut self, other: Self) {
        if self.priors.is_empty() {
            *self = other;
        } else {
            self.priors.iter_mut().zip(other.priors).for_each(|(all, own)| *all += own);
            self.pairs.iter_mut().zip(other.pairs).for_each(|(all, own)| all.add(own));
        }
    }

    /// Over all pairs. None if nothing of theirs was delivered.
    pub(super) fn leakage(&self) -> Option<Leakage> {
        let mut all = Sums::default();
        for ([first, other], own) in pairs(self.priors.len()).zip(&self.pairs) {
            let prior = libm::log(self.priors[first] / self.priors[other]);
            if prior.is_finite() {
                all.add(Sums { log_odds: own.log_odds - prior * own.lead, ..*own });
            } else {
                all.total += own.total;
            }
        }
        (all.total > 0.0).then(|| Leakage {
            senders: self.priors.len() as u32,
            epsilon: (all.finite > 0.0).then(|| all.log_odds / all.finite),
            delta: (1.0 - all.finite / all.total).max(0.0),
        })
    }
}

fn weight(evidence: &[Evidence]) -> f64 {
    evidence.iter().map(Evidence::weight).sum()
}

impl Unlinkability {
    fn new(senders: [String; 2], mut evidence: Vec<Evidence>) -> Self {
        let total = weight(&evidence);
        evidence.retain(|own| own.ratio.is_finite());
        let finite = weight(&evidence);
        let mean_absolute = (finite > 0.0)
            .then(|| evidence.iter().map(|own| own.ratio.abs() * own.weight()).sum::<f64>() / finite);
        // The tails are long and thin, so the outer bins gather all that lies beyond them.
        let largest = evidence.iter().map(|own| own.ratio.abs()).fold(0.0, f64::max);
        let edge = largest.min(5.0 * mean_absolute.unwrap_or(0.0));
        let ratios: Vec<_> =
            evidence.iter().map(|own| (own.ratio.clamp(-edge, edge), own.weight())).collect();
        Self {
            senders,
            certain: if total > 0.0 { (1.0 - finite / total).max(0.0) } else { 0.0 },
            mean_absolute,
            histogram: Histogram::new(&ratios, -edge, edge, total),
        }
    }
}

impl fmt::Display for Unlinkability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.senders;
        if self.certain == 0.0 && self.mean_absolute.is_none() {
            return write!(
                f,
                "No message from {first} or {second} was delivered, so there is nothing to tell apart."
            );
        }
        write!(f, "Telling {first} from {second}: certain for {} of their messages", percent(self.certain))?;
        match self.mean_absolute {
            Some(mean) => write!(f, ", and a mean absolute log likelihood ratio of {mean:.2} for the rest."),
            None => f.write_str("."),
        }
    }
}

impl fmt::Display for Leakage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.senders {
            2 => f.write_str("Unlinkability of two senders: ")?,
            count => write!(f, "Unlinkability of two senders, over all pairs of {count}: ")?,
        }
        if let Some(epsilon) = self.epsilon {
            write!(f, "epsilon {}, ", number((epsilon * 1e6).round() / 1e6 + 0.0))?;
        }
        write!(f, "delta {}.", number((self.delta * 1e6).round() / 1e6))
    }
}
