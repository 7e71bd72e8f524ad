//! The tasks of an attack through a network.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};

use super::schedule::Window;
use super::source::{Observation, Source, Tally};
use crate::disclosure::attacks::{Estimator, Evidence};
use crate::disclosure::network::{Candidates, Shares, Sums};
use crate::disclosure::scoring::{Detail, Estimates};
use crate::disclosure::sink::FirstSenders;
use crate::disclosure::truth::Profiles;
use crate::disclosure::uncertainty;
use crate::experiment::{Attack, Disclosure, Idle};
use crate::kinds::disclose::results::unfit;
use crate::kinds::disclose::traffic::check_self_share;
use crate::task::{Blob, decode, encode};
use crate::{Error, Result};

/// The first input of each is its [`Source`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Answers with the [`Tally`] and the [`Sums`] of a window, smoothed too if they are `for_em`.
    Window { window: Window, for_em: bool },
    /// Attacks what was seen before `until`: the whole observation, or the tally and sums of a second input.
    Attack { until: f64, settings: Box<Disclosure>, detail: Detail },
}

/// The answer to an attack task.
#[derive(Serialize, Deserialize)]
pub(super) struct Attacked {
    pub(super) tally: Tally,
    /// The senders who have written so far.
    pub(super) senders: usize,
    pub(super) self_share: f64,
    /// Whether `em` worked on sums, since the packets were too many.
    pub(super) on_sums: bool,
    /// For each attack of the task. Empty if nothing real has been seen yet.
    pub(super) estimates: Vec<Estimates>,
}

/// A source, and what the tasks of one worker share of it.
struct Prepared {
    source: Source,
    whole: Mutex<Option<Arc<Observation>>>,
    candidates: OnceLock<Option<Candidates>>,
}

impl Prepared {
    fn whole(&self) -> Result<Arc<Observation>> {
        let mut slot = self.whole.lock().unwrap_or_else(PoisonError::into_inner);
        let whole = slot.take().map_or_else(|| self.source.observe(0.0..f64::INFINITY).map(Arc::new), Ok)?;
        Ok(slot.insert(whole).clone())
    }
}

impl Work {
    pub(crate) fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let prepare = |bytes: &[u8]| {
            Ok(Prepared { source: decode(bytes)?, whole: Mutex::default(), candidates: OnceLock::new() })
        };
        let prepared = inputs.first().ok_or_else(unfit)?.prepared(prepare)?;
        let source = &prepared.source;
        match (self, inputs.get(1)) {
            (Self::Window { window, for_em }, _) => encode(&count(source, &window, for_em)?),
            (Self::Attack { until, settings, detail }, None) => {
                encode(&attack_whole(&prepared, until, &settings, &detail)?)
            }
            (Self::Attack { until, settings, detail }, Some(sums)) => {
                let (tally, sums): (Tally, Sums) = decode(sums.bytes())?;
                let fits = |for_em| sums.is_like(&source.sums(for_em));
                if tally.sent.len() != source.users()[0] || !(fits(true) || fits(false)) {
                    return Err(unfit());
                }
                let cover = source.cover(&tally);
                encode(&score(source, tally, until, &Evidence::new(&sums, &cover, None), &settings, &detail)?)
            }
        }
    }
}

fn count(source: &Source, window: &Window, for_em: bool) -> Result<(Tally, Sums)> {
    let (stated, mut sums) = (source.stated_shares(), source.sums(for_em));
    let mut tally = Tally::new(stated.len());
    for time in window.stretches.iter().filter(|time| time.start < time.end) {
        let observation = source.observe(time.start - window.lead..time.end)?;
        sums.count(&observation.channel, observation.outputs_during(time), source.loop_share());
        tally.add(&observation.tally(time, &stated));
    }
    let sample = window.time.start..window.stretches.last().map_or(window.time.end, |last| last.end);
    if sample.end < window.time.end {
        let times = (window.time.end - window.time.start) / (sample.end - sample.start);
        let whole = lengthened(source, &tally, times, &window.time);
        let (sample_profiles, profiles) = (source.profiles(&sample)?, source.profiles(&window.time)?);
        sums.lengthen(times, (&source.cover(&tally), &sample_profiles), (&source.cover(&whole), &profiles));
        tally = whole;
    }
    tally.end = Some(window.time.end);
    Ok((tally, sums))
}

/// The tally of `time`, which is `times` as long as a `sample`. A sample has too few real packets to go by.
fn lengthened(source: &Source, sample: &Tally, times: f64, time: &Range<f64>) -> Tally {
    let mut whole = Tally {
        outputs: (sample.outputs as f64 * times) as u64,
        sent: vec![Shares::default(); sample.sent.len()],
        ..sample.clone()
    };
    for ((sent, sample), stated) in whole.sent.iter_mut().zip(&sample.sent).zip(source.stated_shares()) {
        sent.add(times * sample.total(), stated);
    }
    if let Some(messages) = source.written(time) {
        let mut written = vec![0.0; whole.sent.len()];
        messages.iter().for_each(|message| written[message.sender as usize] += f64::from(source.packets));
        for (sent, written) in whole.sent.iter_mut().zip(written) {
            let idle = if source.idle() == Some(Idle::Drop) { &mut sent.drops } else { &mut sent.loops };
            let more = (written - sent.real).min(*idle);
            *idle -= more;
            sent.real += more;
        }
    }
    whole
}

fn attack_whole(prepared: &Prepared, until: f64, settings: &Disclosure, detail: &Detail) -> Result<Attacked> {
    let (source, whole, time) = (&prepared.source, prepared.whole()?, f64::NEG_INFINITY..until);
    let (channel, outputs) = (&whole.channel, whole.outputs_during(&time));
    let has_em = settings.attacks.contains(&Attack::Em);
    let candidates =
        has_em.then(|| prepared.candidates.get_or_init(|| Candidates::if_few(channel)).as_ref()).flatten();
    let empty = source.sums(has_em && candidates.is_none());
    let (tally, mut sums) = (whole.tally(&time, &source.stated_shares()), empty.clone());
    sums.count(channel, outputs.clone(), source.loop_share());
    let cover = source.cover(&tally);
    let evidence = Evidence::new(&sums, &cover, candidates.map(|candidates| (candidates, outputs.end)));
    if source.scenario.recorded().is_none() {
        return score(source, tally, until, &evidence, settings, detail);
    }
    if outputs.is_empty() || channel.inputs.is_empty() {
        return Err(Error::setting(
            "traffic",
            "the trace needs both links from senders and links to receivers",
        ));
    }
    check_self_share(settings, || evidence.apparent_self_share())?;
    let estimate =
        |estimator| uncertainty::estimate_through(channel, (&sums, &empty), &evidence, &estimator, detail);
    let estimates = estimators(source, settings, 0.0).map(estimate).collect::<Result<_>>()?;
    Ok(Attacked {
        tally,
        senders: channel.senders,
        self_share: 0.0,
        on_sums: has_em && candidates.is_none(),
        estimates,
    })
}

fn estimators(source: &Source, settings: &Disclosure, self_share: f64) -> impl Iterator<Item = Estimator> {
    let (receivers, self_addressed) = (source.users()[1], settings.told_self_share(self_share));
    settings.attacks.iter().map(move |&attack| Estimator {
        attack,
        senders: 0..usize::MAX,
        receivers: 0..receivers,
        self_addressed,
    })
}

/// Runs the attacks, and scores them against the truth until then.
fn score(
    source: &Source,
    tally: Tally,
    until: f64,
    evidence: &Evidence<'_>,
    settings: &Disclosure,
    detail: &Detail,
) -> Result<Attacked> {
    let weights = source.profiles(&(0.0..until))?;
    let self_share = source.self_share(&tally, &weights);
    // The senders of a log are numbered by their first message.
    let mut totals = weights.row_sums();
    totals.truncate(totals.iter().rposition(|&total| total > 0.0).map_or(0, |last| last + 1));
    let (senders, truth) =
        (totals.len(), Profiles { weights: weights.head(totals.len(), weights.columns()), totals });
    let run = |estimator: Estimator| {
        Estimates::scored(&estimator, detail, &truth, |sink| {
            let mut diagnostics = evidence.attack(&estimator, &mut FirstSenders(senders, sink))?;
            diagnostics.solution.iter_mut().for_each(|solution| solution.identifiable.truncate(senders));
            Ok(diagnostics)
        })
    };
    let has_seen = tally.outputs > 0 && senders > 0;
    let estimates =
        estimators(source, settings, self_share).filter(|_| has_seen).map(run).collect::<Result<_>>()?;
    let on_sums = settings.attacks.contains(&Attack::Em) && !evidence.has_packets();
    Ok(Attacked { tally, senders, self_share, on_sums, estimates })
}
