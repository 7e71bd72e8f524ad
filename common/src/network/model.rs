//! What the adversary knows of how senders choose routes and receivers.
//!
//! A path's weight is the probability that its sender would make the choices seen: the length, the
//! mixes in order, and the receiver if it was delivered.

use serde::{Deserialize, Serialize};

use crate::experiment::{MAX_LENGTH, Per};
use crate::{Error, Result};

/// The adversary's knowledge about the senders of one trace. [`ModelBuilder`](super::ModelBuilder)
/// makes one from names.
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
    /// The choices behind a packet whose input was not seen: the mean of all senders, silent ones too,
    /// by how much each sends. Only a trace with [`weights`](crate::trace::Trace::weights) has them.
    pub unseen: Option<Choices>,
    /// If it takes packets to be independent that are not, a bound on the total variation that this costs a row.
    /// Results that depend on it are marked approximate.
    pub error: f64,
}

impl Model {
    /// The choices behind the trace's `position`-th input, which is from `sender`.
    pub fn choices(&self, position: usize, sender: u32) -> Choices {
        let choices = self.senders[sender as usize];
        Choices { profile: self.input_profiles.get(position).copied().unwrap_or(choices.profile), ..choices }
    }

    /// Refuses a model that does not suit a trace of so many mixes, senders, receivers and inputs.
    pub fn validate(&self, mixes: usize, senders: usize, receivers: usize, inputs: usize) -> Result<()> {
        let is_share = |share: &f64| (0.0..=1.0 + 1e-9).contains(share);
        let lengths = |lengths: &Lengths| {
            lengths.exactly.len() == lengths.at_least.len()
                && lengths.exactly.len() <= MAX_LENGTH as usize + 1
                && lengths.exactly.iter().chain(&lengths.at_least).all(is_share)
        };
        let routes = |routes: &Routes| {
            is_table(&routes.mixes, mixes)
                && routes.mixes.iter().all(|mix| mix.1 > 0.0)
                && lengths(&routes.lengths)
                && lengths(&routes.noncompliant_lengths)
        };
        let weights = |floor: f64, contacts: &[(u32, f64)]| is_weight(floor) && is_table(contacts, receivers);
        let profile = |Profile { floor, contacts, real }: &Profile| {
            weights(*floor, contacts)
                && real
                    .as_ref()
                    .is_none_or(|real| is_share(&real.share) && weights(real.floor, &real.contacts))
        };
        // With an empty list, all senders choose alike.
        let listed = |position: u32, count: usize| (position as usize) < count.max(1);
        let choices = |choices: &Choices| {
            listed(choices.routes, self.routes.len()) && listed(choices.profile, self.profiles.len())
        };
        let by_input = [0, inputs].contains(&self.input_profiles.len())
            && self.input_profiles.iter().all(|&position| listed(position, self.profiles.len()));
        let rule = match self.topology {
            Topology::Free(Some(rule)) => is_share(&rule.probability),
            Topology::Free(None) | Topology::Memoryless => true,
        };
        let rules = [
            ("topology", rule, "give a probability from 0 to 1"),
            (
                "routes",
                self.routes.iter().all(routes),
                "list mixes of the trace in ascending order, with probabilities",
            ),
            (
                "profiles",
                self.profiles.iter().all(profile),
                "list receivers of the trace in ascending order, with weights that are finite and not negative",
            ),
            (
                "senders",
                self.senders.len() == senders && self.senders.iter().chain(&self.unseen).all(choices),
                "give each sender of the trace a position in routes and one in profiles",
            ),
            ("error", is_share(&self.error), "give a total variation from 0 to 1"),
            ("input_profiles", by_input, "give each input of the trace a position in profiles, or none"),
        ];
        match rules.into_iter().find(|rule| !rule.1) {
            Some((field, _, cure)) => Err(Error::setting(format!("model.{field}"), cure)),
            None => Ok(()),
        }
    }
}

fn is_weight(weight: f64) -> bool {
    weight.is_finite() && weight >= 0.0
}

/// Whether `entries` have weights, and positions that ascend and stay below `bound`.
fn is_table(entries: &[(u32, f64)], bound: usize) -> bool {
    entries.is_sorted_by(|a, b| a.0 < b.0)
        && entries.iter().all(|entry| (entry.0 as usize) < bound && is_weight(entry.1))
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
/// her entry in `contacts`, if any. All profiles of a model may share a further factor for each
/// receiver, which changes no posterior.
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
