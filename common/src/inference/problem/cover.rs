//! Which packets are real messages.
//!
//! Cover changes a path's weight only through its sender's profile. Given both ends, a packet is real with
//! the share of that weight that real messages contribute, whatever the other paths are.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::network::Profile;

/// For every class of inputs, the probability that one of them is real.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cover {
    /// The distinct ones.
    pub(crate) shares: Vec<RealShare>,
    /// By class, a position in `shares`. Empty if there is only one.
    kinds: Vec<u32>,
}

/// The probability that one input is real, by its receiver.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RealShare {
    /// If it reached nobody.
    pub(crate) undelivered: f64,
    /// If it reached a receiver who is not in `named`.
    pub(crate) others: f64,
    /// Receivers, ascending, each with a probability of her own.
    pub(crate) named: Vec<(u32, f64)>,
}

impl Default for Cover {
    /// None: every packet is real.
    fn default() -> Self {
        Self {
            shares: vec![RealShare { undelivered: 1.0, others: 1.0, named: Vec::new() }],
            kinds: Vec::new(),
        }
    }
}

impl Cover {
    /// The distinct shares of `profiles`, for no classes yet, and the position of each profile's among them.
    pub(super) fn of_profiles(profiles: &[Profile]) -> (Self, Vec<u32>) {
        if profiles.iter().all(|profile| profile.real.is_none()) {
            return (Self::default(), Vec::new());
        }
        let (mut shares, mut known) = (Vec::new(), FxHashMap::default());
        let positions = profiles.iter().map(RealShare::of).map(|share| {
            let named = share.named.iter().map(|entry| (entry.0, entry.1.to_bits()));
            let key = ([share.undelivered, share.others].map(f64::to_bits), named.collect::<Vec<_>>());
            *known.entry(key).or_insert_with(|| {
                shares.push(share);
                shares.len() as u32 - 1
            })
        });
        let positions = positions.collect();
        (Self { shares, kinds: Vec::new() }, positions)
    }

    /// Adds a share for packets that are never real, and gives its position.
    pub(super) fn add_none(&mut self) -> u32 {
        self.shares.push(RealShare { undelivered: 0.0, others: 0.0, named: Vec::new() });
        self.shares.len() as u32 - 1
    }

    /// Gives each class of inputs its position among the shares.
    pub(super) fn assign(&mut self, kinds: impl Iterator<Item = u32>) {
        if self.shares.len() > 1 {
            self.kinds = kinds.collect();
        }
    }

    /// Equal for classes whose shares are.
    pub(crate) fn kind(&self, class: u32) -> u32 {
        self.kinds.get(class as usize).copied().unwrap_or(0)
    }

    pub(crate) fn of(&self, class: u32) -> &RealShare {
        &self.shares[self.kind(class) as usize]
    }

    /// The probability that a packet of an unknown sender is real.
    pub(crate) fn mean(&self) -> f64 {
        let classes = self.kinds.len().max(1) as u32;
        (0..classes).map(|class| self.of(class).undelivered).sum::<f64>() / f64::from(classes)
    }
}

impl RealShare {
    fn of(profile: &Profile) -> Self {
        let Some(real) = &profile.real else {
            return Self { undelivered: 1.0, others: 1.0, named: Vec::new() };
        };
        let others = if profile.floor > 0.0 { (real.floor / profile.floor).min(1.0) } else { 0.0 };
        let named = profile.contacts.iter().map(|&(receiver, _)| (receiver, profile.real_given(receiver)));
        Self { undelivered: real.share, others, named: named.filter(|entry| entry.1 != others).collect() }
    }

    pub(crate) fn to(&self, receiver: u32) -> f64 {
        self.named.binary_search_by_key(&receiver, |entry| entry.0).map_or(self.others, |at| self.named[at].1)
    }
}
