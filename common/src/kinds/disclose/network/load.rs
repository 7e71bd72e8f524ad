//! From an experiment to the traffic that is attacked.

use std::path::Path;

use super::source::Source;
use crate::experiment::{Experiment, Sees};
use crate::input::Files;
use crate::kinds::disclose::traffic::{Events, read_events};
use crate::network::Mixnet;
use crate::simulate::Scenario;
use crate::trace::{Builder, Conditions, Trace};
use crate::{Error, Hint, Result};

/// Each task holds a few matrices of senders × (senders + receivers), and those of a stretch send them back.
const MOST_SENDERS: usize = 5000;
const MOST_SUMS: usize = 25_000_000;

/// The most packets in a file of sends and receipts, whose rows may each count many.
const MOST_OBSERVED: u64 = 20_000_000;

/// Reads and checks the files of `experiment`. It simulates nothing.
pub(crate) fn load(experiment: &Experiment) -> Result<Source> {
    let mut experiment = experiment.clone();
    // The attacks make no use of replies, and the finding says so.
    experiment.traffic.replies = None;
    let traffic = &experiment.traffic;
    let (scenario, read) = match &traffic.observed {
        Some(file) => {
            let events = read_events(file, &traffic.columns.clone().unwrap_or_default())?;
            (Scenario::of_trace(&experiment, edges(file, &events, &experiment)?)?, Some(events.summary))
        }
        None => Scenario::load(&experiment).map(|scenario| (scenario, None))?,
    };
    let read = read.or_else(|| scenario.read().cloned());
    let source = Source::new(scenario, &experiment, read);
    let [senders, receivers] = source.users();
    if senders > MOST_SENDERS || senders * (senders + receivers) > MOST_SUMS {
        let fewer = if traffic.log.is_some() {
            "keep the most active with traffic.top_senders"
        } else {
            "give fewer"
        };
        let problem = format!(
            "{senders} senders and {receivers} receivers are over the limits of an attack through a network: \
             {MOST_SENDERS} senders, and {MOST_SUMS} for senders × (senders + receivers); {fewer}"
        );
        return Err(
            Error::setting("traffic", problem).with_hint(traffic.log.as_ref().map(|_| Hint::TopSenders))
        );
    }
    Ok(source)
}

/// Timed sends and receipts are a trace that is seen from its edges.
fn edges(file: &Path, events: &Events, experiment: &Experiment) -> Result<Trace> {
    let refuse = |problem: String| Err(Error::file(file, None, problem));
    if events.has_rounds {
        return refuse(
            "rounds are those of one batch mix; through a network, give a time column and no round column"
                .into(),
        );
    }
    if events.events.iter().map(|event| u64::from(event.count)).sum::<u64>() > MOST_OBSERVED {
        return refuse(format!(
            "the file counts more than {MOST_OBSERVED} sends and receipts; cut it to a shorter time"
        ));
    }
    let mixes = Mixnet::new(experiment, &Files::OnDisk)?.names;
    if let Some(name) =
        mixes.iter().find(|mix| events.senders.contains(mix) || events.receivers.contains(mix))
    {
        return refuse(format!("{name} names both a user and a mix; rename the mix"));
    }
    let (first, last) = (&mixes[0], &mixes[mixes.len() - 1]);
    let mut builder = Builder::new(&experiment.network)?;
    builder.sees(Sees::Edges).conditions(Conditions::of(&experiment.traffic));
    for event in events.events.iter().flat_map(|event| std::iter::repeat_n(event, event.count as usize)) {
        if event.is_send {
            builder.link(event.when, &events.senders[event.user as usize], first);
        } else {
            builder.link(event.when, last, &events.receivers[event.user as usize]);
        }
    }
    builder.build().map_err(|error| match error {
        Error::Impossible(problem) => {
            Error::file(file, None, format!("with its rows in order of time: {problem}"))
        }
        other => other,
    })
}
