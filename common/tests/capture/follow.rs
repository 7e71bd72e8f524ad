//! Where the passages of a trace take each input, and how that scores against the truth.

use std::collections::BTreeMap;

use mixtrace_common::trace::{LinkId, Passages, Trace};

use crate::generate::{Capture, Fate};

pub(crate) type Fates = BTreeMap<Fate, f64>;

pub(crate) fn follow(trace: &Trace, passages: &Passages, input: LinkId) -> Fates {
    let (mut fates, mut waiting) = (Fates::new(), BTreeMap::new());
    let (mut link, mut mass) = (input, 1.0);
    loop {
        if trace.links[link as usize].to.user().is_some() {
            fates.insert(Fate::Delivered(trace.links[link as usize].row), mass);
        } else {
            *fates.entry(Fate::Lost).or_default() += mass * passages.lost.get(link as usize).unwrap_or(&0.0);
            for &(departure, chance) in passages.joins(link).iter().filter(|_| mass > 1e-10) {
                assert!(departure > link);
                *waiting.entry(departure).or_insert(0.0) += mass * chance;
            }
        }
        let Some((departure, waits)) = waiting.pop_first() else { break };
        let turn = passages.turns[departure as usize];
        if let Some(next) = turn.next.filter(|_| waits > 1e-10) {
            *waiting.entry(next).or_insert(0.0) += waits * (1.0 - turn.leaves);
        }
        (link, mass) = (departure, waits * turn.leaves);
    }
    let known: f64 = fates.values().sum();
    assert!(known < 1.0 + 1e-6, "{known}");
    fates.insert(Fate::Inside, (1.0 - known).max(0.0));
    fates
}

/// Means over inputs, in bits.
#[derive(Debug)]
pub(crate) struct Score {
    pub entropy: f64,
    /// The log score less the entropy, which is 0 for the true posterior, and its standard error.
    pub gap: f64,
    pub error: f64,
    /// The mean of [`Passages::error`].
    pub bound: f64,
}

/// Scores up to `most` inputs of each trace, spread evenly.
pub(crate) fn score(traces: impl IntoIterator<Item = (Capture, Trace)>, most: usize) -> Score {
    let (mut entropies, mut gaps, mut bound) = (0.0, Vec::new(), 0.0);
    for (capture, trace) in traces {
        let passages = Passages::of(&trace);
        for (input, _) in trace.inputs().step_by(trace.inputs().count().div_ceil(most).max(1)) {
            let fates = follow(&trace, &passages, input);
            let truth = capture.fates[capture.rows[trace.links[input as usize].row as usize - 1].packet];
            let entropy: f64 = fates.values().filter(|&&p| p > 0.0).map(|&p| -p * libm::log2(p)).sum();
            gaps.push(-libm::log2(fates.get(&truth).unwrap_or(&0.0).max(1e-9)) - entropy);
            (entropies, bound) = (entropies + entropy, bound + passages.error(input));
        }
    }
    let count = gaps.len() as f64;
    let gap = gaps.iter().sum::<f64>() / count;
    let error = gaps.iter().map(|own| (own - gap).powi(2)).sum::<f64>().sqrt() / count;
    Score { entropy: entropies / count, gap, error, bound: bound / count }
}

pub(crate) fn distance(a: &Fates, b: &Fates) -> f64 {
    a.iter().map(|(fate, p)| (p - b.get(fate).unwrap_or(&0.0)).max(0.0)).sum()
}
