//! The mixes and contacts of the senders of one observation, stated or drawn.

use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::{Choices, Mixnet, Population, Routes, within};
use crate::{Error, Result};

/// How some senders really choose.
pub(crate) struct Senders {
    /// Each sender's position in the population.
    pub members: Vec<u32>,
    pub choices: Vec<Choices>,
    /// The first is that of a sender who knows all mixes.
    pub routes: Vec<Routes>,
    /// The population's receivers of real messages. The first is empty, for a sender who writes to all.
    pub profiles: Vec<Vec<(u32, f64)>>,
}

/// Values that are kept once each, so that inference can pool the senders who share one.
pub(super) struct Distinct<T> {
    pub values: Vec<T>,
    positions: FxHashMap<Vec<(u32, u64)>, u32>,
}

impl<T> Distinct<T> {
    pub(super) fn new() -> Self {
        Self { values: Vec::new(), positions: FxHashMap::default() }
    }

    /// The position of the value that `weights` determine.
    pub(super) fn enter(
        &mut self,
        weights: impl IntoIterator<Item = (u32, f64)>,
        value: impl FnOnce() -> T,
    ) -> u32 {
        let key = weights.into_iter().map(|(item, weight)| (item, weight.to_bits())).collect();
        *self.positions.entry(key).or_insert_with(|| {
            self.values.push(value());
            self.values.len() as u32 - 1
        })
    }
}

/// The routes of a sender who knows `count` random mixes in each layer.
fn draw_routes(mixnet: &Mixnet, common: &Routes, count: u32, rng: &mut ChaCha8Rng) -> Result<Routes> {
    let mut known = Vec::new();
    for group in &mixnet.groups[mixnet.mixing_layers()] {
        let usable = &common.mixes[within(&common.mixes, group)];
        let drawn = index::sample(rng, usable.len(), usable.len().min(count as usize));
        known.extend(drawn.iter().map(|index| usable[index]));
    }
    known.sort_by_key(|mix| mix.0);
    mixnet
        .routes(known)
        .map_err(|problem| Error::setting("traffic.known_mixes", format!("a sender {problem}")))
}

/// Gives `shares` to as many different receivers, out of `receivers`.
fn draw_profile(shares: &[f64], receivers: u32, rng: &mut ChaCha8Rng) -> Vec<(u32, f64)> {
    let drawn = index::sample(rng, receivers as usize, shares.len());
    let mut profile: Vec<_> = drawn.iter().map(|user| user as u32).zip(shares.iter().copied()).collect();
    profile.sort_by_key(|contact| contact.0);
    profile
}

impl Senders {
    /// The choices of `members`, with whatever the experiment leaves to chance drawn from `rng`.
    pub(crate) fn draw(
        mixnet: &Mixnet,
        population: &Population,
        members: Vec<u32>,
        mut rng: ChaCha8Rng,
    ) -> Result<Self> {
        let common = mixnet.common_routes()?;
        let ranks = 1..=population.contacts.unwrap_or(0);
        let mut shares: Vec<f64> =
            ranks.map(|rank| libm::pow(rank.into(), -population.contact_skew)).collect();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);

        let (mut routes, mut profiles) = (Distinct::new(), Distinct::new());
        let mut enter_routes = |known: &Routes| routes.enter(known.mixes.iter().copied(), || known.clone());
        let mut enter_profile =
            |profile: &[(u32, f64)]| profiles.enter(profile.iter().copied(), || profile.to_vec());
        let plain = Choices { routes: enter_routes(&common), profile: enter_profile(&[]) };
        let mut choices = Vec::with_capacity(members.len());
        for member in &members {
            let routes = match (population.routes.get(member), population.known_mixes) {
                (Some(known), _) => enter_routes(known),
                (None, Some(count)) => enter_routes(&draw_routes(mixnet, &common, count, &mut rng)?),
                (None, None) => plain.routes,
            };
            let profile = match (population.profiles.get(member), &population.receivers) {
                (Some(profile), _) => enter_profile(profile),
                (None, Some(all)) if !shares.is_empty() => {
                    enter_profile(&draw_profile(&shares, all.len(), &mut rng))
                }
                _ => plain.profile,
            };
            choices.push(Choices { routes, profile });
        }
        Ok(Self { members, choices, routes: routes.values, profiles: profiles.values })
    }

    /// The receivers of a sender's real messages, ascending, with probabilities. Empty if she writes to all.
    pub(crate) fn profile(&self, sender: u32) -> &[(u32, f64)] {
        &self.profiles[self.choices[sender as usize].profile as usize]
    }

    /// Refuses a number of known mixes from which no route can be built, whichever they are.
    pub(crate) fn check_known_mixes(mixnet: &Mixnet, count: u32) -> Result<()> {
        draw_routes(mixnet, &mixnet.common_routes()?, count, &mut crate::Seed::new(0).rng()).map(drop)
    }
}
