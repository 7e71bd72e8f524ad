//! The adversary's model of one trace, made from what she knows of its users.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::mean::MeanChoices;
use super::senders::Distinct;
use super::slots::{self, Busy};
use super::{Choices, Mixnet, Model, Population, Profile, RealPart, Routes, Senders, Topology};
use crate::experiment::Ignored;
use crate::numbering::renumber;
use crate::{Result, Seed};

/// Who the users of one trace are.
#[derive(Default)]
pub(crate) struct Participants {
    /// For each of its senders, her position in [`Senders`]. `None` sends only replies.
    pub senders: Vec<Option<u32>>,
    /// For each of its receivers, her position in the population. `None` receives only replies.
    pub receivers: Vec<Option<u32>>,
    /// For each input, its sender and what tells it from her others. Empty if nothing does.
    pub clues: Vec<(u32, Clue)>,
    /// Whether it may have packets whose inputs it lacks.
    pub open: bool,
}

/// What gives an input a profile of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Clue {
    None,
    /// Its fold, where profiles are learned from a log.
    Fold(u8),
    /// How likely a message was to be waiting for it.
    Busy(Busy),
}

impl Participants {
    /// Those of a trace that was read, whose receivers have these positions in the population.
    pub(crate) fn recorded(senders: usize, receivers: &[u32], open: bool) -> Self {
        let senders = (0..senders as u32).map(Some).collect();
        Self { senders, receivers: receivers.iter().copied().map(Some).collect(), clues: Vec::new(), open }
    }
}

/// Makes the distinct profiles of a model.
struct Profiles<'a> {
    population: &'a Population,
    senders: &'a Senders,
    receivers: &'a [Option<u32>],
    /// The inverse of `receivers`, which is costly and seldom needed.
    positions: OnceCell<FxHashMap<u32, u32>>,
    ignored: bool,
    distinct: Distinct<Profile>,
}

impl Profiles<'_> {
    fn enter(&mut self, profile: Profile) -> u32 {
        let mut key = profile.contacts.clone();
        key.push((u32::MAX, profile.floor));
        if let Some(real) = &profile.real {
            key.extend(real.contacts.iter().copied().chain([(u32::MAX, real.floor), (u32::MAX, real.share)]));
        }
        self.distinct.enter(key, || profile)
    }

    /// Those of the population's `entries` that the trace has, by its numbers.
    fn in_trace(&self, entries: impl Iterator<Item = (u32, f64)>) -> Vec<(u32, f64)> {
        let invert =
            || self.receivers.iter().zip(0..).filter_map(|(user, at)| Some(((*user)?, at))).collect();
        let scale = |user| self.population.learned.as_ref().map_or(1.0, |learned| learned.scale(user));
        let place =
            |(user, share)| Some((*self.positions.get_or_init(invert).get(&user)?, share * scale(user)));
        let mut contacts: Vec<(u32, f64)> = entries.filter(|entry| entry.1 > 0.0).filter_map(place).collect();
        contacts.sort_by_key(|contact| contact.0);
        contacts.dedup_by(|again, first| {
            let same = again.0 == first.0;
            if same {
                first.1 += again.1;
            }
            same
        });
        contacts
    }

    /// The profile of `sender`'s packets that have this `clue`. With no fold, a log teaches nothing.
    fn of_sender(&mut self, sender: u32, clue: Clue) -> u32 {
        self.enter(self.make(self.senders.members[sender as usize], self.senders.profile(sender), clue))
    }

    /// The same for a `member` of the population, who writes to the `stated` receivers or else to all.
    fn make(&self, member: u32, stated: &[(u32, f64)], clue: Clue) -> Profile {
        let population = self.population;
        let (fold, busy) = match clue {
            Clue::None => (None, None),
            Clue::Fold(fold) => (Some(fold), None),
            Clue::Busy(busy) => (None, Some(busy.probability())),
        };
        let [real, loops, drops] = population.rates.shares_when(member, busy);
        let learned = population.learned.as_ref().zip(fold);
        // The share of her real messages that go to anyone, and where the others go.
        let (spread, written) = match (stated, learned) {
            _ if self.ignored => (1.0, Vec::new()),
            ([], Some((learned, fold))) => learned.profile(member, fold),
            ([], None) => (1.0, Vec::new()),
            (stated, _) => (0.0, stated.to_vec()),
        };
        let loops = if self.ignored { 0.0 } else { loops };
        let anyone = if spread == 1.0 && loops == 0.0 { 1.0 } else { real * spread + drops };
        let everyone = population
            .receivers
            .as_ref()
            .map_or(self.receivers.iter().flatten().count(), |all| all.len() as usize);
        let uniform = 1.0 / everyone.max(1) as f64;
        let entries = || written.iter().map(|&(receiver, share)| (receiver, real * share));
        Profile {
            floor: anyone * uniform,
            contacts: self.in_trace(entries().chain([(member, loops)])),
            real: (real < 1.0).then(|| RealPart {
                share: real,
                floor: real * spread * uniform,
                contacts: self.in_trace(entries()),
            }),
        }
    }

    /// The mean routes and profile of the whole population.
    fn mean(&self, knows_mixes: bool) -> (Routes, Profile) {
        let Self { population, senders, .. } = *self;
        let Some(all) = &population.senders else {
            return (senders.routes[0].clone(), self.make(0, &[], Clue::None));
        };
        let drawn: FxHashMap<u32, u32> = senders.members.iter().copied().zip(0..).collect();
        let mut mean = MeanChoices::default();
        for member in 0..all.len() {
            let (routes, stated) = match drawn.get(&member) {
                Some(&sender) => (
                    senders.routes.get(senders.choices[sender as usize].routes as usize),
                    senders.profile(sender),
                ),
                None => (
                    population.routes.get(&member),
                    population.profiles.get(&member).map_or(&[][..], Vec::as_slice),
                ),
            };
            let routes = routes.filter(|_| knows_mixes).unwrap_or(&senders.routes[0]);
            mean.add(population.rates.total(member), routes, &self.make(member, stated, Clue::Fold(0)));
        }
        for stated in &population.silent_profiles {
            mean.add(
                population.rates.total(u32::MAX),
                &senders.routes[0],
                &self.make(u32::MAX, stated, Clue::None),
            );
        }
        mean.finish(&senders.routes[0])
    }

    /// Replies can take all their returns and nothing else, so once all are back no message can take one.
    fn of_replies(&mut self) -> u32 {
        let returns = || (0..).zip(self.receivers).filter(|(_, user)| user.is_none());
        let share = 1.0 / returns().count() as f64;
        let real = Some(RealPart { share: 0.0, floor: 0.0, contacts: Vec::new() });
        self.enter(Profile { floor: 0.0, contacts: returns().map(|(at, _)| (at, share)).collect(), real })
    }
}

impl Model {
    /// The model of a trace that was read.
    pub(crate) fn of_recorded(
        mixnet: &Mixnet,
        population: &Population,
        participants: &Participants,
        ignores: &[Ignored],
    ) -> Result<Self> {
        // Nothing is left to chance in a recorded population.
        let members = (0..participants.senders.len() as u32).collect();
        Ok(Senders::draw(mixnet, population, members, Seed::new(0).rng())?.model(
            mixnet,
            population,
            participants,
            ignores,
        ))
    }
}

impl Senders {
    /// What an adversary who `ignores` some knowledge makes of the `participants` of a trace.
    pub(crate) fn model(
        &self,
        mixnet: &Mixnet,
        population: &Population,
        participants: &Participants,
        ignores: &[Ignored],
    ) -> Model {
        let mut profiles = Profiles {
            population,
            senders: self,
            receivers: &participants.receivers,
            positions: OnceCell::new(),
            ignored: ignores.contains(&Ignored::Profiles),
            distinct: Distinct::new(),
        };
        let knows_mixes = !ignores.contains(&Ignored::MixKnowledge);
        let (mut plain, mut replies) = (None, None);
        let choose = |sender: &Option<u32>| {
            let Some(sender) = *sender else {
                return Choices { routes: 0, profile: *replies.get_or_insert_with(|| profiles.of_replies()) };
            };
            let Choices { routes, profile } = self.choices[sender as usize];
            let profile = if profile == 0 && !population.rates.has_cover() {
                *plain.get_or_insert_with(|| profiles.of_sender(sender, Clue::None))
            } else {
                profiles.of_sender(sender, Clue::None)
            };
            Choices { routes: if knows_mixes { routes } else { 0 }, profile }
        };
        let mut senders: Vec<_> = participants.senders.iter().map(choose).collect();

        let mut by_clue = FxHashMap::default();
        let of_input = |&(sender, clue): &(u32, Clue)| match participants.senders[sender as usize] {
            Some(own) => *by_clue.entry((own, clue)).or_insert_with(|| profiles.of_sender(own, clue)),
            None => senders[sender as usize].profile,
        };
        let mut input_profiles: Vec<_> = participants.clues.iter().map(of_input).collect();

        let mut routes = self.routes.clone();
        let mut unseen = participants.open.then(|| {
            let (mean_routes, profile) = profiles.mean(knows_mixes);
            let known = routes.iter().position(|routes| *routes == mean_routes).unwrap_or(routes.len());
            routes.push(mean_routes);
            Choices { routes: known as u32, profile: profiles.enter(profile) }
        });

        let has_queues = participants.clues.iter().any(|clue| matches!(clue.1, Clue::Busy(_)));
        let free = !mixnet.layered && !ignores.contains(&Ignored::Routing);
        let uses = senders
            .iter_mut()
            .chain(&mut unseen)
            .map(|choices| &mut choices.profile)
            .chain(&mut input_profiles);
        Model {
            topology: if free { Topology::Free(mixnet.noncompliance) } else { Topology::Memoryless },
            profiles: used(&profiles.distinct.values, uses),
            routes: used(&routes, senders.iter_mut().chain(&mut unseen).map(|choices| &mut choices.routes)),
            senders,
            input_profiles,
            unseen,
            error: if has_queues { slots::error(&population.rates) } else { 0.0 },
        }
    }
}

/// The values that `positions` refer to, which are renumbered to match.
fn used<'a, T: Clone>(values: &[T], positions: impl Iterator<Item = &'a mut u32>) -> Vec<T> {
    renumber(positions, values.len()).iter().map(|&old| values[old as usize].clone()).collect()
}
