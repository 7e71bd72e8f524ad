//! How the senders of one observation choose, and the adversary's model of that.

use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::population::Population;
use crate::experiment::Ignored;
use crate::network::{Choices, Mixnet, Model, Profile, RealPart, Routes, Topology, within};
use crate::numbering::renumber;
use crate::{Error, Result};

/// The true habits of the senders who appear in an observation.
pub(super) struct Behaviour {
    /// Each sender's position in the population.
    pub members: Vec<u32>,
    pub habits: Vec<Choices>,
    /// The first is that of a sender who knows all mixes.
    pub routes: Vec<Routes>,
    /// The population's receivers of real messages. The first is empty, for a sender who writes to all.
    pub profiles: Vec<Vec<(u32, f64)>>,
}

/// Values that are kept once each, so that inference can pool the senders who share one.
struct Distinct<T> {
    values: Vec<T>,
    positions: FxHashMap<Vec<(u32, u64)>, u32>,
}

impl<T> Distinct<T> {
    fn new() -> Self {
        Self { values: Vec::new(), positions: FxHashMap::default() }
    }

    /// The position of the value that `weights` determine.
    fn enter(&mut self, weights: impl IntoIterator<Item = (u32, f64)>, value: impl FnOnce() -> T) -> u32 {
        let key = weights.into_iter().map(|(item, weight)| (item, weight.to_bits())).collect();
        *self.positions.entry(key).or_insert_with(|| {
            self.values.push(value());
            self.values.len() as u32 - 1
        })
    }
}

/// The routes of a sender who knows `count` random mixes in each layer.
pub(super) fn draw_routes(
    mixnet: &Mixnet,
    common: &Routes,
    count: u32,
    rng: &mut ChaCha8Rng,
) -> Result<Routes> {
    let mut known = Vec::new();
    for group in &mixnet.groups {
        let usable = &common.mixes[within(&common.mixes, group)];
        let drawn = index::sample(rng, usable.len(), usable.len().min(count as usize));
        known.extend(drawn.iter().map(|index| usable[index]));
    }
    known.sort_by_key(|mix| mix.0);
    mixnet
        .routes(known)
        .map_err(|problem| Error::setting("traffic.known_mixes", format!("a sender {problem}")))
}

impl Behaviour {
    /// The habits of `members`, with whatever the experiment leaves to chance drawn from `rng`.
    pub(super) fn draw(
        mixnet: &Mixnet,
        population: &Population,
        members: Vec<u32>,
        mut rng: ChaCha8Rng,
    ) -> Result<Self> {
        let common = mixnet.common_routes()?;
        let (mut routes, mut profiles) = (Distinct::new(), Distinct::new());
        let mut enter_routes = |known: &Routes| routes.enter(known.mixes.iter().copied(), || known.clone());
        let mut enter_profile =
            |profile: &[(u32, f64)]| profiles.enter(profile.iter().copied(), || profile.to_vec());
        let plain = Choices { routes: enter_routes(&common), profile: enter_profile(&[]) };
        let mut habits = Vec::with_capacity(members.len());
        for member in &members {
            let routes = match (population.routes.get(member), population.known_mixes) {
                (Some(known), _) => enter_routes(known),
                (None, Some(count)) => enter_routes(&draw_routes(mixnet, &common, count, &mut rng)?),
                (None, None) => plain.routes,
            };
            let profile = match (population.profiles.get(member), population.contacts, &population.receivers)
            {
                (Some(profile), ..) => enter_profile(profile),
                (None, Some(count), Some(all)) => {
                    let drawn = index::sample(&mut rng, all.len() as usize, count as usize);
                    let mut profile: Vec<_> =
                        drawn.iter().map(|user| (user as u32, 1.0 / f64::from(count))).collect();
                    profile.sort_by_key(|contact| contact.0);
                    enter_profile(&profile)
                }
                _ => plain.profile,
            };
            habits.push(Choices { routes, profile });
        }
        Ok(Self { members, habits, routes: routes.values, profiles: profiles.values })
    }

    /// What an adversary makes of these senders. `receivers` gives the position in the population of
    /// each of the trace's receivers.
    pub(super) fn model(
        &self,
        mixnet: &Mixnet,
        population: &Population,
        receivers: &[u32],
        ignores: &[Ignored],
    ) -> Model {
        let topology = if mixnet.layered || ignores.contains(&Ignored::Routing) {
            Topology::Memoryless
        } else {
            Topology::Free(mixnet.noncompliance)
        };
        let mut senders = self.habits.clone();
        let mut routes = self.routes.as_slice();
        if ignores.contains(&Ignored::MixKnowledge) {
            senders.iter_mut().for_each(|habits| habits.routes = 0);
            routes = &routes[..1];
        }

        let uniform =
            1.0 / population.receivers.as_ref().map_or(receivers.len().max(1) as f64, |all| all.len().into());
        let mut profiles = Distinct::new();
        let mut enter = |profile: Profile| {
            let real = profile.real.iter().flat_map(|real| {
                real.contacts.iter().copied().chain([(u32::MAX, real.floor), (u32::MAX, real.share)])
            });
            let key: Vec<_> =
                profile.contacts.iter().copied().chain([(u32::MAX, profile.floor)]).chain(real).collect();
            profiles.enter(key, || profile)
        };
        let seen =
            std::cell::LazyCell::new(|| receivers.iter().copied().zip(0..).collect::<FxHashMap<u32, u32>>());
        let in_trace = |entries: &mut dyn Iterator<Item = (u32, f64)>| {
            let entries = entries.filter(|entry| entry.1 > 0.0);
            let mut contacts: Vec<_> =
                entries.filter_map(|(user, share)| Some((*seen.get(&user)?, share))).collect();
            contacts.sort_by_key(|contact| contact.0);
            contacts.dedup_by(|again, first| {
                let same = again.0 == first.0;
                if same {
                    first.1 += again.1;
                }
                same
            });
            contacts
        };
        for (habits, &member) in senders.iter_mut().zip(&self.members) {
            let [real, mut loops, _] = population.shares(member);
            let mut written = self.profiles[habits.profile as usize].as_slice();
            if ignores.contains(&Ignored::Profiles) {
                (written, loops) = (&[], 0.0);
            }
            let entries = || written.iter().map(|&(receiver, share)| (receiver, real * share));
            let drops = population.shares(member)[2];
            let (anyone, real_anyone) = match written {
                [] if loops == 0.0 => (1.0, real),
                [] => (real + drops, real),
                _ => (drops, 0.0),
            };
            habits.profile = enter(Profile {
                floor: anyone * uniform,
                contacts: in_trace(&mut entries().chain([(member, loops)])),
                real: (real < 1.0).then(|| RealPart {
                    share: real,
                    floor: real_anyone * uniform,
                    contacts: in_trace(&mut entries()),
                }),
            });
        }
        Model {
            input_profiles: Vec::new(),
            topology,
            routes: used(routes, senders.iter_mut().map(|habits| &mut habits.routes)),
            profiles: used(&profiles.values, senders.iter_mut().map(|habits| &mut habits.profile)),
            senders,
        }
    }
}

/// The values that `positions` refer to, which are renumbered to match.
fn used<'a, T: Clone>(values: &[T], positions: impl Iterator<Item = &'a mut u32>) -> Vec<T> {
    renumber(positions, values.len()).iter().map(|&old| values[old as usize].clone()).collect()
}
