//! Marking the adversary against what really happened.
//!
//! Only here and in `activity` does the truth meet the posterior. The engines are asked for the probabilities of
//! some links, and are not told why.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::selection::Selection;
use crate::inference::Posterior;
use crate::inference::posterior::{NEGLIGIBLE, Summaries, cell};
use crate::inference::problem::Problem;
use crate::inference::request::Request;
use crate::simulate::Truth;
use crate::trace::LinkId;
use crate::wording::{percent, with_error};

/// Messages that are close in time share their luck, so errors come from this many stretches of the trace.
pub(super) const STRETCHES: usize = 20;
/// A log score contradicts the entropy if they differ by this many errors, and by this many bits.
const ERRORS: f64 = 4.0;
const BITS: f64 = 0.1;

/// How the adversary did on the real messages that were measured and delivered.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Score {
    /// Their number.
    pub messages: u64,
    /// The mean of −log₂ of the probability that she gave the true output, given a real message's delivery.
    pub log_score: f64,
    /// Its standard error.
    pub log_score_error: f64,
    /// The log score less the mean entropy of the same messages. It is 0 on average if her model is right.
    pub excess: f64,
    /// Its standard error.
    pub excess_error: f64,
    /// The share whose receiver was her likeliest one.
    pub top_guess: f64,
    /// Its standard error.
    pub top_guess_error: f64,
    /// For a log, that share for an adversary who learns the profiles from this trace. None if the packets
    /// are too many for her.
    #[serde(default)]
    pub learned_top_guess: Option<f64>,
}

/// The input and the output of each message to score.
pub(super) struct Deliveries(pub(super) Vec<(LinkId, LinkId)>);

impl Deliveries {
    pub(super) fn new(truth: &Truth, selection: &Selection) -> Self {
        let mut messages = truth.messages.iter();
        let measured = selection.targets.iter().zip(&selection.measured).filter(|target| *target.1);
        let delivered = measured.filter_map(|(&input, _)| {
            Some((input, messages.find(|message| message.input == input)?.output()?))
        });
        Self(delivered.collect())
    }

    /// Those whose inputs are among `links`.
    pub(super) fn within(&self, links: &Range<LinkId>) -> Self {
        Self(self.0.iter().copied().filter(|own| links.contains(&own.0)).collect())
    }

    /// The pairs of classes whose probabilities the score needs.
    pub(super) fn probes(&self, problem: &Problem) -> Vec<(u32, u32)> {
        let mut probes: Vec<_> = self.0.iter().map(|&delivery| classes(problem, delivery)).collect();
        probes.sort_unstable();
        probes.dedup();
        probes
    }

    pub(super) fn marks(&self, posterior: &Posterior, request: &Request, sent: &Summaries) -> Marks {
        let (problem, probed) = (&posterior.problem, probed(posterior, request));
        // What was never sampled, or is too unlikely to follow, must still have some probability.
        let doubt =
            posterior.convergence.as_ref().map_or(NEGLIGIBLE, |chains| 1.0 / (chains.samples + 1) as f64);
        let floor = doubt / problem.graph.outputs.len() as f64;
        let mark = |&(input, output): &(LinkId, LinkId)| {
            let pair = classes(problem, (input, output));
            let (own, receiver) = (sent.of(pair.0), problem.user(output));
            let p = request.probes.binary_search(&pair).map_or(0.0, |index| probed[index]);
            let total = own.real * own.anonymity.delivered;
            let given =
                if total > 0.0 { (p * problem.real_share(input, receiver) / total).min(1.0) } else { 0.0 };
            let bits = -libm::log2((1.0 - doubt) * given + floor);
            let is_right = total > 0.0 && own.anonymity.user.likeliest == receiver;
            [bits, bits - own.anonymity.link.bits, f64::from(u8::from(is_right))]
        };
        let stretches = self.0.chunks(self.0.len().div_ceil(STRETCHES).max(1)).map(|stretch| {
            let sums = stretch
                .iter()
                .map(mark)
                .fold([0.0; 3], |sums, own| std::array::from_fn(|i| sums[i] + own[i]));
            (stretch.len() as f64, sums)
        });
        Marks(stretches.collect())
    }
}

/// For stretches of the trace in order, their messages, and the sums of their log scores, of the excess of those
/// over their entropies, and of the right guesses.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Marks(pub(super) Vec<(f64, [f64; 3])>);

impl Marks {
    /// None if there is nothing to score.
    pub(super) fn score(&self) -> Option<Score> {
        let stretches = self.0.chunks(self.0.len().div_ceil(STRETCHES).max(1));
        let sums = |stretch: &[(f64, [f64; 3])], i: usize| {
            stretch.iter().fold((0.0, 0.0), |all, (count, sums)| (all.0 + count, all.1 + sums[i]))
        };
        let [(log_score, log_score_error), (excess, excess_error), (top_guess, top_guess_error)] =
            [0, 1, 2].map(|i| mean(stretches.clone().map(|stretch| sums(stretch, i))));
        let messages = sums(&self.0, 0).0 as u64;
        (messages > 0).then_some(Score {
            messages,
            log_score,
            log_score_error,
            excess,
            excess_error,
            top_guess,
            top_guess_error,
            learned_top_guess: None,
        })
    }
}

fn classes(problem: &Problem, (input, output): (LinkId, LinkId)) -> (u32, u32) {
    (problem.inputs.of(input), problem.outputs.of(output))
}

/// The probability of each probe.
fn probed(posterior: &Posterior, request: &Request) -> Vec<f64> {
    if !posterior.kept.probes.is_empty() {
        return posterior.kept.probes.clone();
    }
    let by_class = request.probes.chunk_by(|a, b| a.0 == b.0).flat_map(|probes| {
        let row = posterior.row(probes[0].0);
        probes.iter().map(move |probe| cell(&row, probe.1).value)
    });
    by_class.collect()
}

/// A mean and its standard error, from independent counts and sums.
pub(super) fn mean(stretches: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, f64) {
    let (parts, count, sum) =
        stretches.clone().fold((0.0, 0.0, 0.0), |all, own| (all.0 + 1.0, all.1 + own.0, all.2 + own.1));
    let mean = sum / count;
    let squares: f64 = stretches.map(|(count, sum)| (sum - mean * count) * (sum - mean * count)).sum();
    (mean, (squares * parts / f64::max(parts - 1.0, 1.0)).sqrt() / count)
}

impl Score {
    /// Whether the adversary is surer than the truth bears out, or less sure, by more than chance.
    pub fn contradicts_entropy(&self) -> bool {
        self.messages >= 5 * STRETCHES as u64
            && self.excess.abs() > f64::max(BITS, ERRORS * self.excess_error)
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Against the truth, the adversary's best guess names the receiver of {} of real messages, and her log \
             score is {} bits.",
            percent(self.top_guess),
            with_error((self.log_score * 1e3).round() / 1e3, self.log_score_error)
        )
    }
}
