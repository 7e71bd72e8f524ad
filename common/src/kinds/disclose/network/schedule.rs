//! When the attacks run, and how a long observation is cut into stretches of time.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::experiment::Disclosure;
use crate::wording::{grouped, number};
use crate::{Error, Result};

/// The most links of an observation that is held whole, and the most links × senders.
const MOST_LINKS: f64 = 4.5e6;
const MOST_WORK: f64 = 4e9;

/// The first of the even checkpoints is halved so many times, since users may be exposed early.
const HALVINGS: u32 = 4;

/// The links of one stretch, which keep its memory near 150 MB, and those of one task for few senders.
const STRETCH_LINKS: f64 = 1e6;
const TASK_LINKS: f64 = 4e6;

/// With so many senders a link costs twice what it does with few.
const COSTLY_SENDERS: f64 = 500.0;

/// A stretch is at least so many times as long as the lead-in that fills its mixes.
const LEAST_LEADS: f64 = 6.0;

/// By default, traffic of more packets than the first is thinned to the second.
const MOST_UNTHINNED: f64 = 2e8;
const THINNED: f64 = 2e7;

/// The most packets that are simulated, and the most that thinning stands in for.
const MOST_SIMULATED: f64 = 1e11;
const MOST_PACKETS: f64 = 1e15;

/// The time that one task accounts for.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(super) time: Range<f64>,
    /// The stretches of it that are simulated: all of it, or if it is thinned its first part.
    pub(super) stretches: Vec<Range<f64>>,
    /// The time that is simulated before each.
    pub(super) lead: f64,
}

pub(super) struct Schedule {
    /// The times of the checkpoints, ascending. The last is endless if the observation is held whole.
    pub(super) checkpoints: Vec<f64>,
    /// The windows that end by each checkpoint. None if the observation is held whole.
    pub(super) windows: Option<Vec<Vec<Window>>>,
    /// The share of all packets that is simulated.
    pub(super) simulated: f64,
}

/// How packets accumulate over time.
struct Clock<'a> {
    source: &'a Source,
    span: f64,
    packets: f64,
    /// Those that are sent at the times of a log.
    logged: f64,
}

impl Clock<'_> {
    fn packets_by(&self, time: f64) -> f64 {
        let count = |end: f64| self.source.written(&(0.0..end)).map_or(0.0, |messages| messages.len() as f64);
        self.logged * count(time) / count(f64::INFINITY).max(1.0)
            + (self.packets - self.logged) * time / self.span
    }

    /// The first time by which `packets` have been sent.
    fn time_of(&self, packets: f64) -> f64 {
        if packets <= 0.0 {
            return 0.0;
        }
        if self.logged == 0.0 {
            return self.span * (packets / self.packets).min(1.0);
        }
        let halve = |time: Range<f64>, _| {
            let middle = time.start.midpoint(time.end);
            if self.packets_by(middle) < packets { middle..time.end } else { time.start..middle }
        };
        (0..64).fold(0.0..self.span, halve).end
    }

    /// Cuts `packets` into the times of equal parts, of at most `most`.
    fn cut(&self, packets: &Range<f64>, most: f64) -> impl Iterator<Item = (Range<f64>, Range<f64>)> {
        let parts = ((packets.end - packets.start) / most).ceil().max(1.0) as u32;
        let border = move |part: u32| match part == parts {
            true => packets.end,
            false => packets.start + (packets.end - packets.start) * f64::from(part) / f64::from(parts),
        };
        (0..parts).map(move |part| {
            (border(part)..border(part + 1), self.time_of(border(part))..self.time_of(border(part + 1)))
        })
    }
}

impl Schedule {
    pub(super) fn new(source: &Source, settings: &Disclosure) -> Result<Self> {
        if source.scenario.recorded().is_some() {
            return Ok(Self { checkpoints: vec![f64::INFINITY], windows: None, simulated: 1.0 });
        }
        let (size, stretches) = (source.scenario.size(), source.scenario.stretches(source.seed)?);
        let (packets, links, senders) = (size.messages as f64, size.links as f64, source.users()[0] as f64);
        let log = source.scenario.log().filter(|_| source.idle().is_none());
        let logged = log.map_or(0.0, |log| log.len() as f64 * f64::from(source.packets)).min(packets);
        let clock = Clock { source, span: stretches.span().next_up(), packets, logged };

        let parts = settings.checkpoints;
        let early =
            (1..=HALVINGS).rev().filter(|_| parts > 1).map(|halvings| 1.0 / f64::from(parts << halvings));
        let marks: Vec<f64> = early
            .chain((1..=parts).map(|part| f64::from(part) / f64::from(parts)))
            .map(|share| share * packets)
            .collect();
        let mut checkpoints: Vec<f64> = marks.iter().map(|&packets| clock.time_of(packets)).collect();
        let budget = budget(settings, packets, logged > 0.0)?;
        if links <= MOST_LINKS && links * senders <= MOST_WORK && budget >= packets {
            checkpoints[marks.len() - 1] = f64::INFINITY;
            return Ok(Self { checkpoints, windows: None, simulated: 1.0 });
        }

        let lead = 2.0 * stretches.latency().1;
        let least = LEAST_LEADS * lead * stretches.rate();
        if least.min(packets) * links / packets > 2.0 * MOST_LINKS {
            let problem = format!(
                "about {} packets are under way at once, too many to simulate a stretch of time; give a lower rate or \
                 shorter delays",
                number(stretches.latency().0 * stretches.rate())
            );
            return Err(Error::setting("traffic", problem));
        }
        let stretch = (STRETCH_LINKS * packets / links).max(least);
        let task = (TASK_LINKS * packets / links / (1.0 + senders / COSTLY_SENDERS)).max(stretch);
        // Each checkpoint gets the same part of a budget, so that early ones rest on enough packets.
        let allowed = if budget < packets { (budget / marks.len() as f64).max(least) } else { f64::INFINITY };
        let (mut windows, mut start, mut simulated) = (Vec::new(), 0.0, 0.0);
        for &end in &marks {
            let share = (allowed / (end - start)).min(1.0);
            let window = |(packets, time): (Range<f64>, Range<f64>)| {
                let end = if share < 1.0 {
                    packets.start + share * (packets.end - packets.start)
                } else {
                    packets.end
                };
                Window {
                    time,
                    stretches: clock.cut(&(packets.start..end), stretch).map(|(_, time)| time).collect(),
                    lead,
                }
            };
            windows.push(clock.cut(&(start..end), task / share).map(window).collect());
            simulated += share * (end - std::mem::replace(&mut start, end));
        }
        Ok(Self {
            checkpoints,
            windows: Some(windows),
            simulated: if budget < packets { simulated / packets } else { 1.0 },
        })
    }
}

/// The packets to simulate of so many. Traffic whose sends `follow_a_log` has no typical part.
fn budget(settings: &Disclosure, packets: f64, follow_a_log: bool) -> Result<f64> {
    const KEY: &str = "disclosure.simulated_packets";
    let budget = match settings.simulated_packets {
        Some(most) if follow_a_log && (most as f64) < packets => {
            return Err(Error::setting(
                KEY,
                "a log can be thinned only if its senders have traffic.clients.slots; remove this",
            ));
        }
        Some(most) => most as f64,
        None if packets > MOST_UNTHINNED && !follow_a_log => THINNED,
        None => packets,
    };
    if budget.min(packets) > MOST_SIMULATED || packets > MOST_PACKETS {
        let problem = format!(
            "this is {} packets, and at most {} can be simulated, or {} thinned with {KEY}; send fewer",
            number(packets),
            grouped(MOST_SIMULATED as u64),
            number(MOST_PACKETS)
        );
        return Err(Error::setting("traffic", problem));
    }
    Ok(budget)
}
