//! What the fit found that was not stated.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::experiment::{MixDummies, Until};
use crate::wording::{counted, listed, number, percent, time};

/// What was estimated from a trace and then used. It is empty, and so is its text, for a trace that is as
/// stated. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Estimates {
    /// Whether the mixes were found to hold packets at the start.
    pub running: bool,
    /// The share of arrivals that a mix loses.
    pub loss: Option<f64>,
    /// The first few mixes whose loss is another, with theirs.
    pub odd_losses: Vec<(String, f64)>,
    /// The share of rows that the capture missed.
    pub missed: Option<f64>,
    /// The rows that were left out as copies of others.
    pub doubled: u64,
    /// The mixes' own dummies.
    pub dummies: Option<MixDummies>,
    /// The least and the greatest latency of a link.
    pub latency: Option<(f64, f64)>,
    /// The longest that a link takes beyond its latency.
    pub jitter: Option<f64>,
    /// The few mixes whose clocks are furthest off, with how far each is ahead.
    pub offsets: Vec<(String, f64)>,
    /// By layer, the mean delay, if some differ a little from what is stated.
    pub mean_delays: Vec<f64>,
    /// The step of the clock, if rows with equal times had to be put in order.
    pub tick: Option<f64>,
}

impl Estimates {
    fn parts(&self) -> impl Iterator<Item = String> {
        let each = |items: Vec<String>| (!items.is_empty()).then(|| listed(&items));
        let odd =
            each(self.odd_losses.iter().map(|(mix, loss)| format!("{} at {mix}", percent(*loss))).collect());
        let offset = |(mix, ahead): &(String, f64)| {
            format!("{mix} {} {}", time(ahead.abs()), if *ahead > 0.0 { "ahead" } else { "behind" })
        };
        let dummies = |MixDummies { rate, until }| {
            let end = match until {
                Until::Next => "that the next mix drops",
                Until::Last => "that the last layer drops",
                Until::Loop => "that loop back to it",
            };
            format!("each mix before the last layer makes {} dummies a second {end}", number(rate))
        };
        let latency = |(least, most): (f64, f64)| match (time(least), time(most)) {
            (least, most) if least == most => format!("links take {least}"),
            (least, most) => format!("links take from {least} to {most}"),
        };
        [
            self.running.then(|| "the mixes held packets when it began".to_owned()),
            self.loss.map(|loss| format!("a mix loses {} of its packets", percent(loss))),
            odd.map(|odd| format!("the loss is {odd}")),
            self.missed.map(|missed| format!("the capture missed {} of its rows", percent(missed))),
            (self.doubled > 0).then(|| format!("it doubled {}, left out here", counted(self.doubled, "row"))),
            self.dummies.map(dummies),
            self.latency.map(latency),
            self.jitter.map(|jitter| format!("jitter adds up to {}", time(jitter))),
            each(self.offsets.iter().map(offset).collect())
                .map(|clocks| format!("clocks are off, with {clocks}")),
            each(self.mean_delays.iter().map(|&mean| time(mean)).collect())
                .map(|means| format!("the mean delay is {means}")),
            self.tick
                .map(|tick| format!("rows within one {} step of the clock were out of order", time(tick))),
        ]
        .into_iter()
        .flatten()
    }
}

impl fmt::Display for Estimates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.parts().collect();
        if parts.is_empty() {
            Ok(())
        } else {
            write!(f, "Estimated from the trace, and used: {}.", parts.join("; "))
        }
    }
}
