//! The summary of an inference.

use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::distribution::Distribution;
use super::figures::{Exposed, HeatMap, Named};
use super::rounds::RoundNetwork;
use super::scoring::Score;
use super::unlinkability::{Leakage, Unlinkability};
use crate::finding::{Finding, Status};
use crate::inference::{Accuracy, Algorithm, Approximation, Convergence};
use crate::measure::Measure;
use crate::simulate::TrafficSummary;

/// What an inference found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    /// How the probabilities were computed.
    pub method: Algorithm,
    /// What kind of error they have. Summaries of the first release lack it: see [`accuracy`](Self::accuracy()).
    #[serde(default)]
    pub accuracy: Option<Accuracy>,
    /// How far they may be off, if they are approximate.
    #[serde(default)]
    pub approximation: Option<Approximation>,
    /// False if the chains disagreed, or missed the precision, at the end of their budget.
    pub converged: bool,
    /// The packets that entered the network, cover included.
    pub messages: u64,
    /// The packets that left it.
    pub delivered: u64,
    /// The packets analysed: all, or the targets.
    pub analysed: u64,
    /// What the traffic cost, as far as it is known.
    pub traffic: TrafficSummary,
    /// Which output is this input? Over real messages, each weighted by its probability of delivery.
    pub anonymity: Option<Distribution>,
    /// To which receiver did this input go?
    pub receiver_anonymity: Option<Distribution>,
    /// Which input is this output? None with targets.
    pub origin_anonymity: Option<Distribution>,
    /// From which sender did this output come? None with targets.
    pub sender_anonymity: Option<Distribution>,
    /// The mean of `anonymity` by the forward rule, which ignores what is known of routes and
    /// contacts. None where that rule is exact.
    pub forward_rule_entropy: Option<f64>,
    /// How the adversary did, where the truth is known.
    #[serde(default)]
    pub score: Option<Score>,
    /// How well she tells real packets from cover, where the truth is known.
    #[serde(default)]
    pub activity: Option<Activity>,
    /// The real messages with the least entropy over outputs, worst first.
    pub exposed: Vec<Exposed>,
    /// Expected real messages of the most exposed senders. Empty if it would show only noise.
    pub heat_map: HeatMap,
    /// The network of rounds, for a small trace.
    pub network: Option<RoundNetwork>,
    /// The evidence that the chains agree. None if the probabilities are exact.
    pub convergence: Option<Convergence>,
    /// The senders most likely to be non-compliant, if the model has any.
    pub noncompliant: Vec<Named>,
    /// How well two chosen senders can be told apart.
    pub unlinkability: Option<Unlinkability>,
    /// Epsilon and delta. None unless two senders sent several packets each, or were named.
    #[serde(default)]
    pub leakage: Option<Leakage>,
    /// What the tables leave out, and other limits of this result.
    pub notes: Vec<String>,
}

impl Findings {
    /// Whether the probabilities of links are exact, sampled or approximate.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy.unwrap_or(self.method.accuracy())
    }
}

impl Finding for Findings {
    fn status(&self) -> Status {
        if self.converged { Status::Done } else { Status::NotConverged }
    }

    fn measures(&self) -> Vec<(Measure, Option<f64>)> {
        let (traffic, score, leakage) = (&self.traffic, self.score, self.leakage);
        let views = [
            (&self.anonymity, Measure::EntropyMean, Measure::EntropyP5),
            (&self.receiver_anonymity, Measure::ReceiverEntropyMean, Measure::ReceiverEntropyP5),
            (&self.sender_anonymity, Measure::SenderEntropyMean, Measure::SenderEntropyP5),
        ];
        let entropies = views.into_iter().flat_map(|(bits, mean, p5)| {
            [(mean, bits.as_ref().map(|bits| bits.mean)), (p5, bits.as_ref().map(|bits| bits.p5))]
        });
        let others = [
            (Measure::LogScore, score.map(|score| score.log_score)),
            (Measure::TopGuess, score.map(|score| score.top_guess)),
            (Measure::ActivityAuc, self.activity.map(|activity| activity.auc)),
            (Measure::Epsilon, leakage.and_then(|leakage| leakage.epsilon)),
            (Measure::Delta, leakage.map(|leakage| leakage.delta)),
            (Measure::LatencyP50, traffic.latency.map(|latency| latency.p50)),
            (Measure::LatencyP99, traffic.latency.map(|latency| latency.p99)),
            (Measure::Overhead, traffic.overhead),
            (Measure::Compromised, traffic.compromised),
            (Measure::CorruptMixes, Some(traffic.corrupt_mixes as f64)),
        ];
        entropies.chain(others).collect()
    }

    fn caveats(&self) -> Vec<String> {
        let own = [
            (self.accuracy() == Accuracy::Approximate, "approximate"),
            (self.score.is_some_and(|score| score.contradicts_entropy()), "log score disagrees"),
            (self.method.warning().is_some(), "for comparison only"),
        ];
        own.into_iter()
            .filter(|own| own.0)
            .map(|own| own.1.to_owned())
            .chain(self.traffic.caveats())
            .collect()
    }

    fn shed_figures(&mut self) {
        (self.exposed, self.heat_map, self.network) = Default::default();
        let views = [
            &mut self.anonymity,
            &mut self.receiver_anonymity,
            &mut self.origin_anonymity,
            &mut self.sender_anonymity,
        ];
        views
            .into_iter()
            .flatten()
            .for_each(|bits| (bits.quantiles, bits.histogram.shares) = Default::default());
        self.convergence.iter_mut().for_each(|evidence| evidence.traces = Vec::new());
    }
}
