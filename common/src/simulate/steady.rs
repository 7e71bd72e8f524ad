//! The part of a trace that is fit for averages.

use std::ops::Range;

use super::load::{Load, MARGIN_IN_STAYS};
use super::schedule::MOST_MARGIN;
use super::{Purpose, Truth};
use crate::experiment::Mix;
use crate::network::Mixnet;
use crate::trace::{Estimates, LinkId, Trace};

/// The middle of a trace, away from the empty mixes at its start and from its end.
pub(super) struct Steady {
    pub links: Range<LinkId>,
    /// For each input, whether it is in there and not known to be cover or a reply.
    pub measured: Vec<bool>,
    /// The time from the first message to the last.
    pub span: f64,
    /// The time left out at each end, unless that would leave too little and nothing is.
    pub margin: Option<f64>,
    /// Whether the trace is too short to have such a middle.
    pub short: bool,
}

/// The mean time that a message spends in the network. Little's law gives it with no matching, but
/// loss and a start mid-run mislead that, so a value far from what the mixes imply gives way.
fn mean_stay(trace: &Trace, mixnet: &Mixnet, span: f64) -> f64 {
    let end = trace.sent.last().copied().unwrap_or_default();
    let entered: f64 = trace.inputs().map(|(link, _)| end - trace.sent[link as usize]).sum();
    let left: f64 = trace.outputs().map(|(link, _)| end - trace.arrival(link)).sum();
    let count = trace.inputs().count() as f64;
    let seen = (entered - left).max(0.0) / count;
    let by_count = |mix| matches!(mixnet.mix_of(mix), Mix::Threshold { .. } | Mix::Pool { .. });
    if !trace.has_times && !mixnet.groups.iter().all(|group| by_count(group.start)) {
        return seen;
    }
    let implied = Load::of(mixnet, count / span).stay;
    if (implied / 2.0..=2.0 * implied).contains(&seen) { seen } else { implied }
}

/// Whether `trace` began in the steady state, and each packet that it lacks the end of will still be delivered
/// by mixes that have no memory.
pub(super) fn has_memoryless_tail(trace: &Trace, mixnet: &Mixnet) -> bool {
    let forgets =
        |mix| matches!(mixnet.mix_of(mix), Mix::Poisson { .. } | Mix::Pool { .. }) || mixnet.is_instant(mix);
    let Estimates { loss, missed, odd_losses, .. } = &trace.estimates;
    trace.weights.as_ref().is_some_and(|weights| weights.running)
        && mixnet.groups.iter().all(|group| forgets(group.start))
        && [mixnet.loss, *loss, *missed].iter().flatten().all(|&share| share == 0.0)
        && odd_losses.is_empty()
}

pub(super) const ALWAYS: Range<f64> = f64::MIN..f64::MAX;

/// The links sent during `time`, its end included.
pub(super) fn links_during(trace: &Trace, time: &Range<f64>) -> Range<LinkId> {
    trace.sent.partition_point(|&sent| sent < time.start) as LinkId
        ..trace.sent.partition_point(|&sent| sent <= time.end) as LinkId
}

/// For each input, whether it is among `links` and not known to be cover or a reply.
pub(super) fn measured(trace: &Trace, truth: Option<&Truth>, links: &Range<LinkId>) -> Vec<bool> {
    let real = |index: usize| truth.is_none_or(|truth| truth.messages[index].purpose == Purpose::Real);
    trace.inputs().enumerate().map(|(index, (input, _))| real(index) && links.contains(&input)).collect()
}

impl Steady {
    /// That of `trace`: the `planned` stretch of time, or else all but `warm_up` at each end.
    pub(super) fn of(
        trace: &Trace,
        truth: Option<&Truth>,
        mixnet: &Mixnet,
        warm_up: Option<f64>,
        planned: Option<Range<f64>>,
    ) -> Self {
        let inputs = || trace.inputs().map(|input| input.0);
        let times = || {
            inputs().filter(|&input| !trace.relations.is_reply(input)).map(|input| trace.sent[input as usize])
        };
        let (first, last) = (times().next().unwrap_or_default(), times().last().unwrap_or_default());
        let span = last - first;
        let needed = MARGIN_IN_STAYS * mean_stay(trace, mixnet, span);
        let fits = needed <= MOST_MARGIN * span;
        let chosen = warm_up.is_some();
        let middle = match &planned {
            Some(time) => Some((time.start, time.clone())),
            None => warm_up.or(fits.then_some(needed)).map(|margin| (margin, first + margin..last - margin)),
        };
        let within = |time: &Range<f64>| {
            let links = links_during(trace, time);
            (measured(trace, truth, &links), links)
        };
        let trimmed =
            middle.map(|(margin, time)| (margin, within(if margin > 0.0 { &time } else { &ALWAYS })));
        match trimmed.filter(|(_, (measured, _))| measured.contains(&true)) {
            Some((margin, (measured, links))) => Self {
                links,
                measured,
                span,
                margin: Some(margin),
                short: chosen && !fits && margin < needed,
            },
            None => {
                let (measured, links) = within(&ALWAYS);
                Self { links, measured, span, margin: None, short: true }
            }
        }
    }
}
