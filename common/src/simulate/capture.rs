//! What an adversary records of all that happened: a stretch of time, some of the links, and flaws.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::mixing::History;
use super::routes::Itinerary;
use crate::Seed;
use crate::experiment::Traffic;
use crate::network::Mixnet;
use crate::trace::LinkId;

/// How a capture falls short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Flaws {
    missed: f64,
    doubled: f64,
    pub clock_offset: f64,
}

impl Flaws {
    pub(super) fn new(traffic: &Traffic) -> Self {
        Self {
            missed: traffic.missed.unwrap_or(0.0),
            doubled: traffic.doubled.unwrap_or(0.0),
            clock_offset: traffic.clock_offset.map_or(0.0, |time| time.0),
        }
    }

    /// Whether there are any. The adversary then estimates them, as she does for a file.
    pub(super) fn any(self) -> bool {
        self != Self::default()
    }

    /// The transmission and the time of each row, in order, of those sent during `watching`. A row's
    /// time is that of its sender's clock, and users' clocks are right.
    pub(super) fn record(
        self,
        mixnet: &Mixnet,
        itinerary: &Itinerary,
        history: &History,
        watching: &Range<f64>,
        seed: Seed,
    ) -> (Vec<LinkId>, Vec<f64>) {
        let mut rng = seed.child("capture", 0).rng();
        let clocks = if self.clock_offset > 0.0 { mixnet.names.len() } else { 0 };
        let offsets: Vec<f64> =
            (0..clocks).map(|_| self.clock_offset * (2.0 * rng.random::<f64>() - 1.0)).collect();
        let mut happens = |chance: f64| chance > 0.0 && rng.random_bool(chance);
        let mut rows = Vec::with_capacity(history.transmissions.len());
        for (link, transmission) in (0..).zip(&history.transmissions) {
            let (from, to) = itinerary.ends(transmission.packet, transmission.passed);
            let watched = (watching.start..=watching.end).contains(&transmission.sent);
            if !watched || (mixnet.edges && from.is_some() && to.is_some()) || happens(self.missed) {
                continue;
            }
            let offset = from.and_then(|mix| offsets.get(mix as usize)).unwrap_or(&0.0);
            rows.extend(std::iter::repeat_n(
                (link, transmission.sent + offset),
                1 + usize::from(happens(self.doubled)),
            ));
        }
        if !offsets.is_empty() {
            rows.sort_by(|a, b| a.1.total_cmp(&b.1));
        }
        rows.into_iter().unzip()
    }
}
