//! The summary of an inference, and the data of its figures.

use serde::{Deserialize, Serialize};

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
    /// The messages that entered the network.
    pub messages: u64,
    /// The messages that left it.
    pub delivered: u64,
    /// The messages analysed: all, or the targets.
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
    /// The messages whose receivers are most certain, worst first.
    pub exposed: Vec<Exposed>,
    /// Expected messages between the most exposed senders and their receivers.
    pub heat_map: HeatMap,
    /// The network of rounds, for a small trace.
    pub network: Option<RoundNetwork>,
    /// The evidence that the chains agree. None if the probabilities are exact.
    pub convergence: Option<Convergence>,
    /// The senders most likely to be non-compliant, if the model has any.
    pub noncompliant: Vec<Named>,
    /// How well two chosen senders can be told apart.
    pub unlinkability: Option<Unlinkability>,
    /// What the tables leave out, and other limits of this result.
    pub notes: Vec<String>,
}

/// The Shannon entropies of many messages, in bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// The messages counted.
    pub messages: u64,
    /// The mean.
    pub mean: f64,
    /// The Monte Carlo standard error of the mean, for this one trace.
    pub error: f64,
    /// The least.
    pub min: f64,
    /// The fifth percentile.
    pub p5: f64,
    /// The median.
    pub median: f64,
    /// The greatest.
    pub max: f64,
    /// The mean min-entropy.
    pub mean_min_entropy: f64,
    /// The shares of messages, from 0 bits up.
    pub histogram: Histogram,
}

/// Shares of a whole in bins of equal width.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// The lower edge of the first bin.
    pub start: f64,
    /// The width of a bin.
    pub width: f64,
    /// The share in each bin.
    pub shares: Vec<f64>,
}

/// A message with little anonymity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exposed {
    /// Its name.
    pub input: String,
    /// Its sender.
    pub sender: String,
    /// The probability that it was delivered.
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

/// Expected messages between some senders and some receivers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HeatMap {
    /// The rows.
    pub senders: Vec<String>,
    /// The columns.
    pub receivers: Vec<String>,
    /// A row for each sender.
    pub expected: Vec<Vec<f64>>,
}

/// A trace as a graph of senders, rounds and receivers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RoundNetwork {
    /// The nodes, in the order they first appear.
    pub nodes: Vec<RoundNode>,
    /// From which node to which, and how many messages. Poisson and pool mixes can form cycles.
    pub edges: Vec<(u32, u32, u32)>,
}

/// A node of a [`RoundNetwork`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoundNode {
    /// A user's name, or a mix's with the number of its round.
    pub label: String,
    /// What it is.
    pub role: Role,
}

/// What a [`RoundNode`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A sender.
    Sender,
    /// A round of a mix.
    Round,
    /// A receiver.
    Receiver,
    /// Where the messages end that were not delivered.
    Inside,
}

/// The log likelihood ratio, in nats, that an output came from the first of two senders rather than
/// the second, over the outputs that came from either.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unlinkability {
    /// The two senders.
    pub senders: [String; 2],
    /// The share of outputs for which one of the two is ruled out, or was never sampled.
    pub certain: f64,
    /// The mean absolute ratio of the other outputs.
    pub mean_absolute: Option<f64>,
    /// The shares of those outputs.
    pub histogram: Histogram,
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
        let traffic = &self.traffic;
        vec![
            (Measure::EntropyMean, self.anonymity.as_ref().map(|bits| bits.mean)),
            (Measure::EntropyP5, self.anonymity.as_ref().map(|bits| bits.p5)),
            (Measure::SenderEntropyMean, self.sender_anonymity.as_ref().map(|bits| bits.mean)),
            (Measure::LatencyP50, traffic.latency.map(|latency| latency.p50)),
            (Measure::LatencyP99, traffic.latency.map(|latency| latency.p99)),
            (Measure::Overhead, traffic.overhead),
            (Measure::Compromised, traffic.compromised),
        ]
    }

    fn caveats(&self) -> Vec<String> {
        (self.accuracy() == Accuracy::Approximate).then(|| "approximate".to_owned()).into_iter().collect()
    }

    fn shed_figures(&mut self) {
        (self.exposed, self.heat_map, self.network) = Default::default();
        self.convergence.iter_mut().for_each(|evidence| evidence.traces = Vec::new());
    }
}
