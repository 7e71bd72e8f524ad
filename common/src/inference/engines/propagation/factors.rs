//! A path's weight as a product of one factor for each link, given a little of the path so far.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::gates::{GateId, Role};
use super::lanes::Lanes;
use super::stretch::{Packet, Stretch};
use super::typical::{MEMORY, Typical};
use crate::network::{Lengths, Routes};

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

/// The factor of an output to one receiver.
pub(super) struct OutputFactor {
    /// Its position in the table.
    pub factor: u16,
    pub receiver: u32,
    /// What it is for packets without siblings.
    pub plain: Lanes,
}

/// The factor of one output to a receiver whom some packets are loops of.
pub(super) struct HomeFactor {
    pub gate: GateId,
    /// Its position in the table, and that of all her outputs.
    pub factor: u16,
    pub plain: u16,
    /// A bit for each of those packets.
    pub lanes: u32,
}

/// The factors of one block of packets, each kept once.
pub(super) struct Factors<'a> {
    stretch: &'a Stretch,
    typical: &'a Typical,
    packets: &'a [Packet],
    table: Vec<Lanes>,
    relays: FxHashMap<(Progress, u32, u32), u16>,
    outputs: FxHashMap<(Progress, Option<u32>), u16>,
    /// By receiver, the factor of an output of a memoryless route, or [`NEUTRAL`] if that is not known yet.
    by_receiver: &'a mut [u16],
    /// The receivers who are known there.
    met: Vec<u32>,
    /// Whether each receiver has a factor of her own, for siblings to change or for an unknown sender.
    tells_all_receivers: bool,
    returns: FxHashMap<u32, u16>,
    /// For each receiver whom a packet's profile names, what each has above its floor.
    contacts: FxHashMap<u32, Lanes>,
    /// The lanes that have some home, as bits: by that receiver, and by the position of her factor in the table.
    homebound: FxHashMap<u32, u32>,
    homing: Vec<u32>,
    homes: Vec<HomeFactor>,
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
        let (mut contacts, mut homebound, mut longest) = (FxHashMap::default(), FxHashMap::default(), 0);
        for (lane, sender) in
            packets.iter().enumerate().filter_map(|(lane, packet)| Some((lane, packet.sender?)))
        {
            let profile = stretch.profiles.get(sender.choices.profile as usize);
            for &(receiver, chance) in profile.map_or(&[][..], |profile| &profile.contacts) {
                contacts.entry(receiver).or_insert(Lanes::ZERO).0[lane] = chance as f32;
            }
            stretch
                .home(&packets[lane])
                .into_iter()
                .for_each(|home| *homebound.entry(home).or_default() |= 1 << lane);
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
            met: Vec::new(),
            tells_all_receivers: packets.iter().any(|own| own.sender.is_none_or(|own| own.message.is_some())),
            contacts,
            homebound,
            homing: Vec::new(),
            homes: Vec::new(),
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
    pub(super) fn of(&mut self, gate: GateId, role: Role, progress: Progress) -> Option<(u16, Progress)> {
        match role {
            Role::Return { sender, .. } => Some((self.back_to(sender, progress)?, progress)),
            Role::Output { .. } if progress == Progress::Replying => Some((FORBIDDEN, progress)),
            _ if progress == Progress::Replying => Some((NEUTRAL, progress)),
            Role::Relay { from, to, .. } if !self.stretch.routes.is_empty() => self.relay(progress, from, to),
            Role::Output { receiver, .. } => {
                let plain = self.output(progress, receiver)?;
                Some((self.home(gate, plain).unwrap_or(plain), Progress::Replying))
            }
            _ => Some((NEUTRAL, progress)),
        }
    }

    /// Gives an output a factor of its own, if it is the home of some packets.
    #[inline(always)]
    fn home(&mut self, gate: GateId, plain: u16) -> Option<u16> {
        let lanes = *self.homing.get(usize::from(plain)).filter(|&&lanes| lanes != 0)?;
        // Half of the table is left for the factors that cannot be done without.
        let factor = Some(self.table.len() as u16).filter(|_| self.table.len() < 1 << 15)?;
        self.table.push(self.table[usize::from(plain)]);
        self.homes.push(HomeFactor { gate, factor, plain, lanes });
        Some(factor)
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
        // Neighbours mostly share both.
        let (mut factors, mut latest) = (Lanes::ZERO, None);
        for (factor, packet) in factors.0.iter_mut().zip(self.packets) {
            let key = packet.sender.map(|own| (own.choices.routes, own.first));
            *factor = latest.filter(|&(known, _)| known == key).map(|own| own.1).unwrap_or_else(|| {
                let routes = key.and_then(|key| Some((self.stretch.routes.get(key.0 as usize)?, key.1)));
                routes.map_or(1.0, |(routes, first)| ratio(weigh(routes, first), typical) as f32)
            });
            latest = Some((key, *factor));
        }
        factors
    }

    #[inline(always)]
    fn relay(&mut self, progress: Progress, from: u32, to: u32) -> Option<(u16, Progress)> {
        // Long routes through many mixes would fill the table if each pair of mixes had a factor.
        let is_told =
            matches!(progress, Progress::Compliant { .. }) && (from == to || !self.typical.is_uniform);
        let key = (progress, if is_told { from } else { NO_MIX }, to);
        let factor = match self.relays.get(&key) {
            Some(&known) => known,
            None => {
                let factor = self.keep(self.new_relay(progress, from, to))?;
                *self.relays.entry(key).or_insert(factor)
            }
        };
        Some((factor, self.after(progress, from)))
    }

    fn new_relay(&self, progress: Progress, from: u32, to: u32) -> Lanes {
        let goes_on =
            |lengths: &Lengths, hops| ratio(at(&lengths.at_least, hops + 1), at(&lengths.at_least, hops));
        self.by_routes(self.typical.mixes[to as usize], |routes, first| match progress {
            Progress::Memoryless | Progress::Replying => chance(routes, to),
            Progress::Noncompliant { hops } => {
                goes_on(&routes.noncompliant_lengths, hops) * chance(routes, to)
            }
            Progress::Compliant { hops, passed } => {
                let (own, mut known) = (chance(routes, to), 0.0);
                for mix in [first, if hops > 1 { from } else { NO_MIX }].into_iter().chain(passed) {
                    match mix {
                        NO_MIX => {}
                        _ if mix == to => return 0.0,
                        _ => known += if self.typical.is_uniform { own } else { chance(routes, mix) },
                    }
                }
                goes_on(&routes.lengths, hops) * ratio(own, own.max(1.0 - known))
            }
        })
    }

    /// The progress after leaving the mix `from` for another.
    #[inline(always)]
    fn after(&self, progress: Progress, from: u32) -> Progress {
        match progress {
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
        }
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
        let is_named = self.tells_all_receivers || self.contacts.contains_key(&receiver);
        let key = (progress, (is_named && !self.stretch.profiles.is_empty()).then_some(receiver));
        let position = match self.outputs.get(&key) {
            Some(&known) => known,
            None => self.new_output(key)?,
        };
        if progress == Progress::Memoryless {
            self.by_receiver[receiver as usize] = position;
            self.met.push(receiver);
        }
        Some(position)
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
        if !self.stretch.profiles.is_empty() {
            let above = receiver.and_then(|receiver| self.contacts.get(&receiver)).unwrap_or(&Lanes::ZERO);
            let typical = receiver.map_or(1.0, |receiver| self.typical.receiver(receiver));
            for (lane, packet) in self.packets.iter().enumerate() {
                factor.0[lane] *= packet.sender.map_or(typical as f32, |sender| {
                    self.stretch.profiles[sender.choices.profile as usize].floor as f32 + above.0[lane]
                });
            }
        }
        let position = self.keep(factor)?;
        self.outputs.insert(key, position);
        if let Some(&lanes) =
            receiver.and_then(|own| self.homebound.get(&own)).filter(|_| position != FORBIDDEN)
        {
            self.homing.resize(usize::from(position), 0);
            self.homing.push(lanes);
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
    pub(super) fn finish(self) -> (Vec<Lanes>, Vec<OutputFactor>, Vec<HomeFactor>) {
        let has_siblings =
            self.packets.iter().any(|packet| packet.sender.is_some_and(|own| own.message.is_some()));
        let outputs = self.outputs.iter().filter(|own| has_siblings && *own.1 != FORBIDDEN).filter_map(
            |(key, &factor)| {
                Some(OutputFactor { factor, receiver: key.1?, plain: self.table[usize::from(factor)] })
            },
        );
        let outputs = outputs.collect();
        self.met.iter().for_each(|&receiver| self.by_receiver[receiver as usize] = NEUTRAL);
        (self.table, outputs, self.homes)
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
