//! A path's weight as a product of one factor for each link, given a little of the path so far.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::gates::Role;
use super::lanes::Lanes;
use super::stretch::{Packet, Stretch};
use crate::network::{Lengths, Routes};

/// The most mixes that a route remembers besides its first and its latest.
const MEMORY: usize = 3;
/// The most sets of remembered mixes at one hop. More cost time in proportion.
const MOST_MEMORIES: f64 = 16.0;
const NO_MIX: u32 = u32::MAX;

/// What the rest of a path's weight depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Progress {
    /// Nothing: each mix is drawn afresh, or the sender is unknown.
    Memoryless,
    /// A free route through different mixes, with those remembered ascending.
    Compliant {
        hops: u8,
        passed: [u32; MEMORY],
    },
    Noncompliant {
        hops: u8,
    },
    /// It was delivered, and goes on as its reply, whose mixes are drawn alike for all senders.
    Replying,
}

/// Positions in the table of factors that every block has.
pub(super) const NEUTRAL: u16 = 0;
pub(super) const FORBIDDEN: u16 = 1;

/// The factors of an average packet. Dividing by them keeps all prices near 1, and makes a packet
/// of unknown origin weigh 1.
pub(super) struct Typical {
    /// By mix, of going there.
    mixes: Vec<f64>,
    /// Of ending a route.
    ends: f64,
    /// By receiver.
    receivers: Vec<f64>,
    /// By sender, of a reply being hers.
    senders: FxHashMap<u32, f64>,
    /// How many mixes a free route remembers.
    memory: usize,
    /// The probability that a route could repeat a mix that it has forgotten.
    pub forgetting: f64,
}

impl Typical {
    pub(super) fn new(stretch: &Stretch) -> Self {
        let (mut mixes, mut receivers) = (vec![0.0; stretch.mixes], vec![0.0; stretch.receivers]);
        let (mut by_routes, mut by_profile) =
            (vec![0.0; stretch.routes.len()], vec![0.0; stretch.profiles.len()]);
        let senders = || {
            stretch
                .packets
                .iter()
                .flatten()
                .filter_map(|packet| Some((packet.sender?, f64::from(packet.count))))
        };
        let total: f64 = senders().map(|sender| sender.1).sum();
        let mut by_sender = FxHashMap::<u32, f64>::default();
        for (sender, count) in senders() {
            *by_sender.entry(sender.user).or_default() += count / total;
            by_routes
                .get_mut(sender.choices.routes as usize)
                .into_iter()
                .for_each(|sum| *sum += count / total);
            by_profile
                .get_mut(sender.choices.profile as usize)
                .into_iter()
                .for_each(|sum| *sum += count / total);
        }
        for (routes, share) in stretch.routes.iter().zip(&by_routes) {
            routes.mixes.iter().for_each(|&(mix, chance)| mixes[mix as usize] += share * chance);
        }
        let mut floor = 0.0;
        for (profile, share) in stretch.profiles.iter().zip(&by_profile) {
            floor += share * profile.floor;
            profile.contacts.iter().for_each(|&(user, chance)| receivers[user as usize] += share * chance);
        }
        receivers.iter_mut().for_each(|chance| *chance += floor);
        let mut ends = 1.0;
        if stretch.free {
            let count = |wanted: fn(&Role) -> bool| {
                1.0 + stretch.gates.iter().filter(|gate| wanted(&gate.role)).count() as f64
            };
            let outputs = count(|role| matches!(role, Role::Output { .. }));
            ends = outputs / (outputs + count(|role| matches!(role, Role::Relay { .. })));
            mixes.iter_mut().for_each(|chance| *chance *= 1.0 - ends);
        }
        let others = mixes.iter().filter(|&&chance| chance > 0.0).count().saturating_sub(2);
        let sets =
            |size| (0..size).map(|k| others.saturating_sub(k) as f64 / (k + 1) as f64).product::<f64>();
        let memory = (1..=MEMORY).take_while(|&size| sets(size) <= MOST_MEMORIES).count();
        let forgetting = stretch.routes.iter().map(|routes| forgetting(routes, memory)).fold(0.0, f64::max);
        Self { mixes, ends, receivers, senders: by_sender, memory, forgetting }
    }
}

/// At most the probability that a route with this `memory` draws a mix that it has passed.
fn forgetting(routes: &Routes, memory: usize) -> f64 {
    let likeliest = routes.mixes.iter().map(|mix| mix.1).fold(0.0, f64::max);
    let hops = routes.lengths.at_least.iter().enumerate();
    hops.map(|(hop, reached)| reached * likeliest * hop.saturating_sub(3 + memory) as f64)
        .sum::<f64>()
        .min(1.0)
}

/// The factor of an output to one receiver.
pub(super) struct OutputFactor {
    /// Its position in the table.
    pub factor: u16,
    pub receiver: u32,
    /// What it is for packets without siblings.
    pub plain: Lanes,
}

/// The factors of one block of packets, each kept once.
pub(super) struct Factors<'a> {
    stretch: &'a Stretch,
    typical: &'a Typical,
    packets: &'a [Packet],
    table: Vec<Lanes>,
    relays: FxHashMap<(Progress, u32, u32), (u16, Progress)>,
    outputs: FxHashMap<(Progress, Option<u32>), u16>,
    /// By receiver, the factor of an output of a memoryless route, or [`NEUTRAL`] if that is not known yet.
    by_receiver: &'a mut [u16],
    returns: FxHashMap<u32, u16>,
    /// For each receiver whom a packet's profile names, what each has above its floor.
    contacts: FxHashMap<u32, Lanes>,
    /// The longest compliant route of any packet.
    longest: usize,
}

impl<'a> Factors<'a> {
    pub(super) fn new(
        stretch: &'a Stretch,
        typical: &'a Typical,
        packets: &'a [Packet],
        by_receiver: &'a mut [u16],
    ) -> Self {
        let (mut contacts, mut longest) = (FxHashMap::default(), 0);
        for (lane, sender) in
            packets.iter().enumerate().filter_map(|(lane, packet)| Some((lane, packet.sender?)))
        {
            let profile = stretch.profiles.get(sender.choices.profile as usize);
            for &(receiver, chance) in profile.map_or(&[][..], |profile| &profile.contacts) {
                contacts.entry(receiver).or_insert(Lanes::ZERO).0[lane] = chance as f32;
            }
            let routes = stretch.routes.get(sender.choices.routes as usize);
            longest = longest.max(routes.map_or(0, |routes| routes.lengths.exactly.len().saturating_sub(1)));
        }
        let (relays, outputs, returns) = Default::default();
        Self {
            stretch,
            typical,
            packets,
            table: vec![Lanes::ONE, Lanes::ZERO],
            relays,
            outputs,
            returns,
            by_receiver,
            contacts,
            longest,
        }
    }

    /// The ways in which `packet` starts, with their probabilities.
    pub(super) fn starts(&self, packet: &Packet) -> [(Progress, f32); 2] {
        let noncompliant = self.stretch.noncompliance.map_or(0.0, |rule| rule.probability as f32);
        let first = Progress::Compliant { hops: 1, passed: [NO_MIX; MEMORY] };
        match packet.sender {
            Some(_) if self.stretch.free => {
                [(first, 1.0 - noncompliant), (Progress::Noncompliant { hops: 1 }, noncompliant)]
            }
            _ => [(Progress::Memoryless, 1.0), (Progress::Memoryless, 0.0)],
        }
    }

    /// The factor of passing a gate with this `role`, and the progress after it. None if the table is full.
    #[inline(always)]
    pub(super) fn of(&mut self, role: Role, progress: Progress) -> Option<(u16, Progress)> {
        match role {
            Role::Return { sender, .. } => Some((self.back_to(sender, progress)?, progress)),
            Role::Output { .. } if progress == Progress::Replying => Some((FORBIDDEN, progress)),
            _ if progress == Progress::Replying => Some((NEUTRAL, progress)),
            Role::Relay { from, to, .. } if !self.stretch.routes.is_empty() => self.relay(progress, from, to),
            Role::Output { receiver, .. } => Some((self.output(progress, receiver)?, Progress::Replying)),
            _ => Some((NEUTRAL, progress)),
        }
    }

    fn keep(&mut self, factor: Lanes) -> Option<u16> {
        if !factor.any_above(0.0) {
            return Some(FORBIDDEN);
        }
        let position = u16::try_from(self.table.len()).ok()?;
        self.table.push(factor);
        Some(position)
    }

    /// `weigh` of each packet's routes and first mix, over `typical`.
    fn by_routes(&self, typical: f64, weigh: impl Fn(&Routes, u32) -> f64) -> Lanes {
        Lanes(from_fn(|lane| {
            let sender = self.packets.get(lane).map(|packet| packet.sender);
            match sender.map(|sender| {
                sender.and_then(|s| Some((self.stretch.routes.get(s.choices.routes as usize)?, s.first)))
            }) {
                None => 0.0,
                Some(None) => 1.0,
                Some(Some((routes, first))) => ratio(weigh(routes, first), typical) as f32,
            }
        }))
    }

    fn relay(&mut self, progress: Progress, from: u32, to: u32) -> Option<(u16, Progress)> {
        let from = if matches!(progress, Progress::Compliant { .. }) { from } else { NO_MIX };
        if let Some(&known) = self.relays.get(&(progress, from, to)) {
            return Some(known);
        }
        let goes_on =
            |lengths: &Lengths, hops| ratio(at(&lengths.at_least, hops + 1), at(&lengths.at_least, hops));
        let factor = self.by_routes(self.typical.mixes[to as usize], |routes, first| match progress {
            Progress::Memoryless | Progress::Replying => chance(routes, to),
            Progress::Noncompliant { hops } => {
                goes_on(&routes.noncompliant_lengths, hops) * chance(routes, to)
            }
            Progress::Compliant { hops, passed } => {
                let used = || {
                    [first]
                        .into_iter()
                        .chain((hops > 1).then_some(from))
                        .chain(passed)
                        .filter(|&mix| mix != NO_MIX)
                };
                let (own, known) = (chance(routes, to), used().map(|mix| chance(routes, mix)).sum::<f64>());
                let fresh = used().all(|mix| mix != to);
                if fresh { goes_on(&routes.lengths, hops) * ratio(own, own.max(1.0 - known)) } else { 0.0 }
            }
        });
        let after = match progress {
            Progress::Memoryless | Progress::Replying => progress,
            Progress::Noncompliant { hops } => Progress::Noncompliant { hops: hops + 1 },
            Progress::Compliant { hops, mut passed } => {
                if usize::from(hops) + 1 >= self.longest {
                    passed = [NO_MIX; MEMORY];
                } else if let Some(free) =
                    passed[..self.typical.memory].last_mut().filter(|last| hops > 1 && **last == NO_MIX)
                {
                    *free = from;
                    passed.sort_unstable();
                }
                Progress::Compliant { hops: hops + 1, passed }
            }
        };
        let found = (self.keep(factor)?, after);
        self.relays.insert((progress, from, to), found);
        Some(found)
    }

    #[inline(always)]
    fn output(&mut self, progress: Progress, receiver: u32) -> Option<u16> {
        let progress = match progress {
            Progress::Memoryless if self.stretch.profiles.is_empty() => return Some(NEUTRAL),
            Progress::Memoryless if self.by_receiver[receiver as usize] != NEUTRAL => {
                return Some(self.by_receiver[receiver as usize]);
            }
            Progress::Compliant { hops, .. } => Progress::Compliant { hops, passed: [NO_MIX; MEMORY] },
            other => other,
        };
        let key = (progress, (!self.stretch.profiles.is_empty()).then_some(receiver));
        match self.outputs.get(&key) {
            Some(&known) => Some(known),
            None => self.new_output(key),
        }
    }

    fn new_output(&mut self, key @ (progress, receiver): (Progress, Option<u32>)) -> Option<u16> {
        let ends = |lengths: &Lengths, hops| ratio(at(&lengths.exactly, hops), at(&lengths.at_least, hops));
        let mut factor = match progress {
            Progress::Memoryless | Progress::Replying => Lanes::ONE,
            Progress::Compliant { hops, .. } => {
                self.by_routes(self.typical.ends, |routes, _| ends(&routes.lengths, hops))
            }
            Progress::Noncompliant { hops } => {
                self.by_routes(self.typical.ends, |routes, _| ends(&routes.noncompliant_lengths, hops))
            }
        };
        if let Some(receiver) = receiver {
            let (above, typical) = (
                self.contacts.get(&receiver).unwrap_or(&Lanes::ZERO),
                self.typical.receivers[receiver as usize],
            );
            for (lane, packet) in self.packets.iter().enumerate() {
                if let Some(sender) = packet.sender {
                    let floor = self.stretch.profiles[sender.choices.profile as usize].floor;
                    factor.0[lane] *= ratio(floor + f64::from(above.0[lane]), typical) as f32;
                }
            }
        }
        let position = self.keep(factor)?;
        self.outputs.insert(key, position);
        if let (Progress::Memoryless, Some(receiver)) = key {
            self.by_receiver[receiver as usize] = position;
        }
        Some(position)
    }

    /// The factor of a reply's return to `sender`. A packet of unknown origin may have been any reply all along.
    fn back_to(&mut self, sender: u32, progress: Progress) -> Option<u16> {
        let Some(position) =
            self.packets.iter().position(|packet| packet.sender.is_none_or(|own| own.user == sender))
        else {
            return Some(FORBIDDEN);
        };
        if self.packets[position].sender.is_none() {
            return Some(NEUTRAL);
        } else if progress != Progress::Replying {
            return Some(FORBIDDEN);
        } else if let Some(&known) = self.returns.get(&sender) {
            return Some(known);
        }
        let is_hers = |lane: usize| {
            self.packets.get(lane).and_then(|packet| packet.sender).is_some_and(|own| own.user == sender)
        };
        let factor =
            Lanes(from_fn(
                |lane| if is_hers(lane) { (1.0 / self.typical.senders[&sender]) as f32 } else { 0.0 },
            ));
        let position = self.keep(factor)?;
        self.returns.insert(sender, position);
        Some(position)
    }

    /// The factors by position, and those of them that depend on a receiver, if siblings may change them.
    pub(super) fn finish(self) -> (Vec<Lanes>, Vec<OutputFactor>) {
        let has_siblings =
            self.packets.iter().any(|packet| packet.sender.is_some_and(|own| own.message.is_some()));
        let outputs = self.outputs.iter().filter(|own| has_siblings && *own.1 != FORBIDDEN).filter_map(
            |(key, &factor)| {
                Some(OutputFactor { factor, receiver: key.1?, plain: self.table[usize::from(factor)] })
            },
        );
        let outputs = outputs.collect();
        self.outputs
            .keys()
            .filter_map(|key| key.1)
            .for_each(|receiver| self.by_receiver[receiver as usize] = NEUTRAL);
        (self.table, outputs)
    }
}

fn chance(routes: &Routes, mix: u32) -> f64 {
    match routes.mixes.get(mix as usize) {
        Some(&(at, chance)) if at == mix => chance,
        _ => routes.mixes.binary_search_by_key(&mix, |entry| entry.0).map_or(0.0, |at| routes.mixes[at].1),
    }
}

fn at(table: &[f64], hops: u8) -> f64 {
    table.get(usize::from(hops)).copied().unwrap_or(0.0)
}

fn ratio(part: f64, whole: f64) -> f64 {
    if part > 0.0 { part / whole } else { 0.0 }
}
