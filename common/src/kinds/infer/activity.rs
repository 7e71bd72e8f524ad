//! How well the adversary can tell when a client is really sending. Like `scoring`, this meets the truth.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::scoring::{STRETCHES, mean};
use super::selection::Selection;
use crate::simulate::{Observation, Purpose};
use crate::trace::LinkId;
use crate::wording::{percent, with_error};

/// Probabilities that differ by less than this share are equal but for rounding.
const TIE: f64 = 1e-4;

/// The adversary is shown a real packet and a cover packet of one sender, and picks the likelier to be real.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Activity {
    /// How often she is right, ties counting half: the area under the ROC curve. A guess has one half.
    pub auc: f64,
    /// Its standard error, from groups of senders. None with a single sender.
    pub error: Option<f64>,
}

/// The sender of each packet in the steady state, its input, and whether it is real. Sorted by sender.
pub(super) struct Purposes(Vec<(u32, LinkId, bool)>);

impl Purposes {
    /// None without the truth or without cover.
    pub(super) fn new(
        Observation { trace, truth, summary, .. }: &Observation,
        selection: &Selection,
    ) -> Option<Self> {
        let truth = truth.as_ref().filter(|_| summary.overhead.is_some_and(|overhead| overhead > 0.0))?;
        let counts = |input: &LinkId| {
            selection.steady.contains(input) && selection.targets.binary_search(input).is_ok()
        };
        let packets = trace.inputs().zip(&truth.messages).filter(|((input, _), _)| counts(input));
        let mut packets: Vec<_> = packets
            .map(|((input, sender), packet)| (sender, input, packet.purpose == Purpose::Real))
            .collect();
        packets.sort_unstable();
        Some(Self(packets))
    }

    /// Those whose inputs are among `links`.
    pub(super) fn within(&self, links: &Range<LinkId>) -> Self {
        Self(self.0.iter().copied().filter(|own| links.contains(&own.1)).collect())
    }

    /// Gives each sender the `number` that she has in every part of a trace, so that she stays in one group.
    pub(super) fn renumber(&mut self, number: impl Fn(u32) -> u32) {
        self.0.iter_mut().for_each(|own| own.0 = number(own.0));
        self.0.sort_unstable();
    }

    /// Marks the probability that each input is `real`.
    pub(super) fn wins(&self, real: impl Fn(LinkId) -> f64) -> Wins {
        let mut groups = [(0.0, 0.0); STRETCHES];
        for own in self.0.chunk_by(|a, b| a.0 == b.0) {
            let mut cover: Vec<f64> =
                own.iter().filter(|packet| !packet.2).map(|packet| real(packet.1)).collect();
            cover.sort_by(f64::total_cmp);
            let (count, wins) = &mut groups[own[0].0 as usize % STRETCHES];
            for belief in
                own.iter().filter(|packet| packet.2 && !cover.is_empty()).map(|packet| real(packet.1))
            {
                let below = cover.partition_point(|&other| other < belief * (1.0 - TIE));
                let not_above = cover.partition_point(|&other| other <= belief * (1.0 + TIE));
                *count += 1.0;
                *wins += (below + not_above) as f64 / (2 * cover.len()) as f64;
            }
        }
        Wins(groups)
    }
}

/// For groups of senders, their real packets and the sum of the shares of cover that those outrank.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Wins([(f64, f64); STRETCHES]);

impl Wins {
    pub(super) fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(all, own)| *all = (all.0 + own.0, all.1 + own.1));
    }

    /// None if no sender has packets of both kinds.
    pub(super) fn activity(&self) -> Option<Activity> {
        let groups = self.0.into_iter().filter(|group| group.0 > 0.0);
        let ((auc, error), parts) = (mean(groups.clone()), groups.count());
        (parts > 0).then_some(Activity { auc, error: (parts > 1).then_some(error) })
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = self.error.map_or_else(
            || percent(self.auc),
            |error| format!("{}%", with_error(100.0 * self.auc, 100.0 * error)),
        );
        write!(
            f,
            "Of a client's real packet and one of her cover, she picks the real one {share} of the time; a guess gets 50%."
        )
    }
}
