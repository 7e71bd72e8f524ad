//! The weights of a trace whose matchings are not all alike.
//!
//! Every matching weighs the same only if mixes are memoryless or flush in batches, start empty, lose
//! nothing and add nothing. Such a trace is *closed*. Any other is *open*, and has [`Weights`].

use serde::{Deserialize, Serialize};

use super::delay::Delay;
use crate::experiment::Until;

/// The factors that times give to a hidden state of an open trace.
///
/// At each mix, every arrival is continued, [`lost`](Self::lost), still [`inside`](Self::inside) or a
/// dummy that ends there. Every departure [`continues`](Self::continues) an arrival, is
/// [`unseen`](Self::unseen) before, or is a new [`dummy`](Self::dummy). A dummy that ends is dropped on
/// arrival, with weight 1; until then it has the weights of any packet.
///
/// `mix` is that of a [`Round`](super::Round), `arrived` a [`Trace::arrival`](super::Trace::arrival)
/// and `sent` one of [`Trace::sent`](super::Trace::sent). Each honest mix has one round, and a trace seen
/// from its edges has one in all. A round of a corrupt mix has at most one arrival and one departure, and
/// if it has both they are one packet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// When the capture ended.
    pub end: f64,
    /// Whether the mixes held packets when it began.
    pub running: bool,
    /// Where the mixes' dummies end, if they make any.
    pub until: Option<Until>,
    /// Whether the whole network is taken as one mix, numbered 0.
    pub edges: bool,
    /// By layer, or one for free routes or the edges.
    pub(super) releases: Vec<Release>,
    pub(super) mixes: Vec<MixRates>,
    pub(super) timing: Timing,
    /// Whether every likely pair of an arrival and a departure can be listed.
    pub(super) lists_pairs: bool,
}

/// When a mix lets packets go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Release {
    Delay(Delay),
    Threshold(u32),
    Pool(u32, f64),
    Timed(f64),
}

/// How closely a flush follows the arrival that sets it off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Timing {
    /// The longest usual time between the two.
    pub slack: f64,
    /// The share of flushes that take longer.
    pub late: f64,
    /// The step of the clock, or 0.
    pub tick: f64,
}

/// What is assumed of one mix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MixRates {
    pub layer: u32,
    pub corrupt: bool,
    /// The chance that a packet is lost here, or that the row of its departure is missing.
    pub loss: f64,
    /// The chance that the row of an arrival is missing.
    pub missed: f64,
    /// What arrived before this was sent before the capture began.
    pub begins: f64,
    /// Users' packets that arrive in a second, as the capture begins.
    pub users: f64,
    /// Dummies that arrive in a second and go on.
    pub passing: f64,
    /// Dummies that arrive in a second and end here.
    pub ending: f64,
    /// Dummies made here in a second.
    pub made: f64,
}

impl Weights {
    /// Whether the weight of a hidden state is the product of these factors. It is not if a mix flushes
    /// in batches, whose counts tie packets together: then only [`Passages`](super::Passages) describe
    /// the trace, and [`continues`](Self::continues) is 0.
    pub fn are_factors(&self) -> bool {
        self.releases.iter().all(|release| matches!(release, Release::Delay(_)))
    }

    /// Of a departure that continues an arrival.
    pub fn continues(&self, mix: u32, arrived: f64, sent: f64) -> f64 {
        self.delay(mix).map_or(0.0, |delay| self.kept(mix, arrived) * delay.density(sent - arrived))
    }

    /// Of an arrival that the mix lost, or whose departure the capture missed.
    pub fn lost(&self, mix: u32, arrived: f64) -> f64 {
        if arrived > self.end { 0.0 } else { self.mixes[mix as usize].loss }
    }

    /// Of an arrival that is still inside at the end.
    pub fn inside(&self, mix: u32, arrived: f64) -> f64 {
        self.kept(mix, arrived) * self.delay(mix).map_or(1.0, |delay| delay.survival(self.end - arrived))
    }

    /// Of a departure that is some user's packet, and arrived before the capture or in a row that it missed.
    pub fn unseen(&self, mix: u32, sent: f64) -> f64 {
        self.mixes[mix as usize].users * self.unseen_share(mix, sent)
    }

    /// The same for another mix's dummy that passes through.
    pub fn unseen_dummy(&self, mix: u32, sent: f64) -> f64 {
        self.mixes[mix as usize].passing * self.unseen_share(mix, sent)
    }

    /// Of a departure that is a new dummy of this mix.
    pub fn dummy(&self, mix: u32) -> f64 {
        self.mixes[mix as usize].made
    }

    /// Whether a dummy that `maker` made ends when it arrives at `mix`.
    pub fn drops(&self, mix: u32, maker: u32) -> bool {
        match self.until {
            None | Some(Until::Next) => true,
            Some(Until::Last) => self.layer(mix) + 1 == self.releases.len(),
            Some(Until::Loop) => mix == maker,
        }
    }

    /// The mixes whose dummies pass through `mix`, each with its share of them.
    pub(crate) fn makers(&self, mix: u32) -> Vec<(u32, f64)> {
        let (layers, own) = (self.releases.len(), &self.mixes[mix as usize]);
        let flow = |maker: &MixRates| {
            let passed = (own.layer as usize + layers - maker.layer as usize - 1) % layers;
            let passes =
                maker.layer < own.layer || (self.until == Some(Until::Loop) && maker.layer > own.layer);
            if passes { maker.made * libm::pow(1.0 - own.loss, passed as f64) } else { 0.0 }
        };
        let total: f64 = self.mixes.iter().map(flow).sum();
        (0..)
            .zip(&self.mixes)
            .map(|(maker, rates)| (maker, flow(rates) / total))
            .filter(|maker| maker.1 > 0.0)
            .collect()
    }

    /// The chance that a dummy which goes to the layer of `mix` draws it.
    pub(crate) fn share(&self, mix: u32) -> f64 {
        let (own, dummies) = (&self.mixes[mix as usize], |rates: &MixRates| rates.passing + rates.ending);
        dummies(own) / self.mixes.iter().filter(|other| other.layer == own.layer).map(dummies).sum::<f64>()
    }

    /// Whether the time that a packet has waited in `mix` says nothing of the time that it still will.
    pub(crate) fn is_memoryless(&self, mix: u32) -> bool {
        self.delay(mix).is_some_and(|delay| delay.memory() == 0.0)
    }

    /// The layer of a mix, from 0.
    pub fn layer(&self, mix: u32) -> usize {
        self.mixes[mix as usize].layer as usize
    }

    pub(super) fn release(&self, mix: u32) -> &Release {
        &self.releases[self.layer(mix)]
    }

    pub(super) fn delay(&self, mix: u32) -> Option<&Delay> {
        match self.release(mix) {
            Release::Delay(delay) => Some(delay),
            _ => None,
        }
    }

    fn kept(&self, mix: u32, arrived: f64) -> f64 {
        1.0 - self.lost(mix, arrived)
    }

    /// The rate of departures whose arrival was not seen, for each arrival a second.
    fn unseen_share(&self, mix: u32, sent: f64) -> f64 {
        let rates = &self.mixes[mix as usize];
        let earlier = || self.delay(mix).map_or(1.0, |delay| delay.survival(sent - rates.begins));
        (1.0 - rates.loss) * (rates.missed + if self.running { earlier() } else { 0.0 })
    }
}
