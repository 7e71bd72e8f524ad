//! What the adversary knows of how senders choose routes and receivers.
//!
//! A path's weight is the probability that its sender would make the choices seen: the length, the
//! mixes in order, and the receiver if it was delivered.

use serde::{Deserialize, Serialize};

use crate::experiment::Per;

/// The adversary's knowledge about the senders of one trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// Which sequences of mixes are routes.
    pub topology: Topology,
    /// The distinct ways of choosing a route.
    pub routes: Vec<Routes>,
    /// The distinct ways of choosing a receiver.
    pub profiles: Vec<Profile>,
    /// How each of the trace's senders chooses.
    pub senders: Vec<Choices>,
    /// By input, in the order of the trace, its position in `profiles`, which replaces its sender's.
    /// Empty if all inputs of a sender share one.
    pub input_profiles: Vec<u32>,
}

impl Model {
    /// The choices behind the trace's `position`-th input, which is from `sender`.
    pub fn choices(&self, position: usize, sender: u32) -> Choices {
        let choices = self.senders[sender as usize];
        Choices { profile: self.input_profiles.get(position).copied().unwrap_or(choices.profile), ..choices }
    }
}

/// Which sequences of mixes are routes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Topology {
    /// A compliant sender draws a length, then that many mixes without replacement.
    Free(Option<Noncompliance>),
    /// Any number of mixes, each drawn afresh with the probability in [`Routes::mixes`]. This is a
    /// layered network, where the trace itself keeps paths to the layers, or an adversary who
    /// ignores routing.
    Memoryless,
}

/// Senders who draw from other lengths, and mixes with replacement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noncompliance {
    /// The prior probability of that.
    pub probability: f64,
    /// What one draw of it covers.
    pub per: Per,
}

/// One way of choosing a route.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routes {
    /// The mixes known, ascending, each with a positive probability of being drawn. These sum to 1,
    /// or to 1 within each layer.
    pub mixes: Vec<(u32, f64)>,
    /// The lengths of compliant free routes, cut to those that the known mixes can build.
    pub lengths: Lengths,
    /// The lengths of non-compliant routes.
    pub noncompliant_lengths: Lengths,
}

/// A distribution of route lengths, indexed by the number of mixes. Past the end both are 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lengths {
    /// `Pr[L = n]`, the factor of a path delivered after n mixes.
    pub exactly: Vec<f64>,
    /// `Pr[L >= n]`, the factor of a path still inside its n-th mix.
    pub at_least: Vec<f64>,
}

impl Lengths {
    /// Lengths in proportion to `weights`. Gives `None` if none is positive.
    pub fn new(weights: &[f64]) -> Option<Self> {
        let weights = &weights[..=weights.iter().rposition(|&weight| weight > 0.0)?];
        let mut tails = weights.to_vec();
        for length in (1..tails.len()).rev() {
            tails[length - 1] += tails[length];
        }
        let shares = |values: &[f64]| values.iter().map(|value| value / tails[0]).collect();
        Some(Self { exactly: shares(weights), at_least: shares(&tails) })
    }
}

/// One way of choosing a receiver, cover traffic included. A receiver's probability is `floor` plus
/// her entry in `contacts`, if any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The probability that every receiver has.
    pub floor: f64,
    /// Receivers of the trace, ascending, with what each has above the floor.
    pub contacts: Vec<(u32, f64)>,
    /// The part of all this that real messages make. `None` if there is no cover.
    pub real: Option<RealPart>,
}

/// The probability that a packet is real and goes to each receiver, in the form of a [`Profile`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RealPart {
    /// The share of the sender's packets that are real: the sum over all receivers, seen or not.
    pub share: f64,
    /// What every receiver has.
    pub floor: f64,
    /// Receivers of the trace, ascending, with what each has above the floor. The profile lists each too.
    pub contacts: Vec<(u32, f64)>,
}

fn entry(contacts: &[(u32, f64)], receiver: u32) -> f64 {
    contacts.binary_search_by_key(&receiver, |entry| entry.0).map_or(0.0, |at| contacts[at].1)
}

impl Profile {
    /// The probability that a packet, real or cover, goes to `receiver`.
    pub fn weight(&self, receiver: u32) -> f64 {
        self.floor + entry(&self.contacts, receiver)
    }

    /// The probability that a packet is real and goes to `receiver`.
    pub fn real_weight(&self, receiver: u32) -> f64 {
        let part = |real: &RealPart| real.floor + entry(&real.contacts, receiver);
        self.real.as_ref().map_or_else(|| self.weight(receiver), part)
    }

    /// The probability that a packet is real, before its receiver is known.
    pub fn real_share(&self) -> f64 {
        self.real.as_ref().map_or(1.0, |real| real.share)
    }

    /// The probability that a packet to `receiver` is real, or 0 if none goes to her.
    pub fn real_given(&self, receiver: u32) -> f64 {
        let weight = self.weight(receiver);
        if weight > 0.0 { (self.real_weight(receiver) / weight).min(1.0) } else { 0.0 }
    }

    /// Whether the two weigh packets alike, whatever part of them is real.
    pub fn weighs_like(&self, other: &Self) -> bool {
        self.floor == other.floor && self.contacts == other.contacts
    }
}

/// One sender's positions in [`Model::routes`] and [`Model::profiles`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Choices {
    /// How she chooses routes.
    pub routes: u32,
    /// How she chooses receivers.
    pub profile: u32,
}
