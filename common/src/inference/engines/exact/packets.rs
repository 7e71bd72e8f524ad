//! The kinds of packet that a mix can hold, and the weight of all that can happen to one.
//!
//! Packets with the same future share a number, which is what keeps the holdings few. A path's route and
//! receiver are paid for where it ends, and its waits as they pass.

use rustc_hash::FxHashMap;

use super::timeline::{Step, Timeline, Times};
use crate::experiment::Until;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::prefixes::Prefixes;
use crate::network::{Choices, Lengths, Routes};
use crate::trace::LinkId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PacketId(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    /// A user's, with this beginning of a path.
    User(u32),
    Dummy {
        maker: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Packet {
    kind: Kind,
    /// The link on which it arrived, if its mix remembers that. Otherwise it counts as having arrived just
    /// before the departure that it waits for.
    arrival: Option<LinkId>,
}

/// What becomes of a packet at the far end of a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Waits,
    Delivered,
    Lost,
    /// No departure follows it, or it is a dummy that ends there.
    Stays,
}

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) fate: Fate,
    pub(super) packet: PacketId,
    pub(super) weight: f64,
}

pub(super) struct Packets<'a> {
    pub(super) timeline: Timeline<'a>,
    prefixes: Prefixes<'a>,
    list: Vec<Packet>,
    numbers: FxHashMap<Packet, PacketId>,
}

impl<'a> Packets<'a> {
    pub(super) fn new(problem: &'a Problem, times: Option<&'a Times>) -> Self {
        let (timeline, prefixes) = (Timeline::new(problem, times), Prefixes::new(problem));
        Self { timeline, prefixes, list: Vec::new(), numbers: FxHashMap::default() }
    }

    fn number(&mut self, kind: Kind, arrival: Option<LinkId>) -> PacketId {
        *self.numbers.entry(Packet { kind, arrival }).or_insert_with_key(|&packet| {
            self.list.push(packet);
            PacketId(self.list.len() as u32 - 1)
        })
    }

    pub(super) fn enter(&mut self, input: LinkId) -> PacketId {
        let prefix = self.prefixes.enter(input);
        self.number(Kind::User(prefix), None)
    }

    /// The packets that `link` may be without continuing any arrival, with their weights.
    pub(super) fn births(&mut self, link: LinkId) -> Vec<(PacketId, f64)> {
        let Some(Times { weights, links }) = self.timeline.times else { return Vec::new() };
        let own = links[link as usize];
        if own.leaves == NONE || own.is_exposed {
            return Vec::new();
        }
        // Only a dummy that returns need remember who made it.
        let dummy = |maker| Kind::Dummy { maker: if weights.until == Some(Until::Loop) { maker } else { 0 } };
        let mut births = vec![(dummy(own.leaves), weights.dummy(own.leaves))];
        let passing = weights.unseen_dummy(own.leaves, own.sent);
        if passing > 0.0 {
            let makers = weights.makers(own.leaves).into_iter();
            births.extend(makers.map(|(maker, share)| (dummy(maker), share * passing)));
        }
        // An adversary who knows no choices has no mean ones either.
        let choices = self.timeline.problem.weights.unseen.unwrap_or(Choices { routes: 0, profile: 0 });
        let prefix = self.prefixes.begin(choices, own.sender);
        // The rate already allows for its being at this mix, which its path will pay for again.
        births.push((
            Kind::User(prefix),
            weights.unseen(own.leaves, own.sent) / self.prefixes.weight(prefix, NONE),
        ));
        births.retain(|&(_, weight)| weight > 0.0 && weight.is_finite());
        births.into_iter().map(|(kind, weight)| (self.number(kind, None), weight)).collect()
    }

    /// The weight of `packet` being the departure `link`, as far as its wait goes.
    pub(super) fn leaves(&self, packet: PacketId, link: LinkId) -> f64 {
        let Some(Times { weights, links }) = self.timeline.times else { return 1.0 };
        let own = links[link as usize];
        if own.leaves == NONE || own.is_exposed {
            return 1.0;
        }
        let arrived =
            self.list[packet.0 as usize].arrival.map_or(own.sent, |link| links[link as usize].arrived);
        weights.continues(own.leaves, arrived, own.sent)
    }

    /// The weight of `packet` letting `step` pass.
    pub(super) fn stays(&self, packet: PacketId, step: Step) -> f64 {
        let (Packet { kind, arrival }, is_last) =
            (self.list[packet.0 as usize], step.next == self.timeline.never());
        let path = if is_last { self.ended(kind) } else { 1.0 };
        let Some(Times { weights, links }) = self.timeline.times else { return path };
        let (mix, now) = (links[step.link as usize].leaves, links[step.link as usize].sent);
        if mix == NONE {
            return 0.0;
        }
        let arrived = arrival.map_or(now, |link| links[link as usize].arrived);
        if is_last {
            return path * weights.inside(mix, arrived);
        }
        let later = weights.continues(mix, arrived, links[step.next as usize].sent);
        match arrival {
            None => later / weights.continues(mix, now, now),
            // Past the longest delay it can do nothing, and would only swell the holdings.
            Some(_) => f64::from(u8::from(later > 0.0 || weights.inside(mix, arrived) > 0.0)),
        }
    }

    /// The weight of a path that ends short of a receiver.
    fn ended(&self, kind: Kind) -> f64 {
        match kind {
            Kind::User(prefix) => self.prefixes.weight(prefix, NONE),
            Kind::Dummy { .. } => 1.0,
        }
    }

    /// What can become of `packet` once it is on `link`. Some weights may be 0.
    pub(super) fn outcomes(&mut self, packet: PacketId, link: LinkId) -> [Outcome; 2] {
        let (kind, hop) = self.hop(self.list[packet.0 as usize].kind, link);
        let (graph, joins) = (&self.timeline.problem.graph, self.timeline.joins(link));
        let mut arrival = None;
        let (ended, never) = (self.ended(kind), joins == self.timeline.never());
        let (fate, weight, lost) = match (kind, self.timeline.times) {
            (Kind::User(prefix), _) if graph.mix[link as usize] == NONE => {
                (Fate::Delivered, self.prefixes.weight(prefix, graph.user[link as usize]), 0.0)
            }
            _ if hop * ended == 0.0 => (Fate::Stays, 0.0, 0.0),
            (_, None) if never => (Fate::Stays, ended, 0.0),
            (_, None) => (Fate::Waits, 1.0, 0.0),
            (_, Some(Times { weights, links })) => {
                let (mix, arrived) = (links[link as usize].enters, links[link as usize].arrived);
                let lost = ended * weights.lost(mix, arrived);
                let is_dropped = matches!(kind, Kind::Dummy { maker } if weights.drops(mix, maker));
                match links.get(joins as usize) {
                    Some(next) if next.is_exposed => (Fate::Waits, f64::from(u8::from(!is_dropped)), 0.0),
                    _ if is_dropped => (Fate::Stays, 1.0, 0.0),
                    None => (Fate::Stays, ended * weights.inside(mix, arrived), lost),
                    Some(next) if weights.is_memoryless(mix) => {
                        let [waited, fresh] =
                            [arrived, next.sent].map(|from| weights.continues(mix, from, next.sent));
                        (Fate::Waits, waited / fresh, lost)
                    }
                    Some(_) => {
                        arrival = Some(link);
                        (Fate::Waits, 1.0, lost)
                    }
                }
            }
        };
        let packet = self.number(kind, arrival);
        [
            Outcome { fate, packet, weight: hop * weight },
            Outcome { fate: Fate::Lost, packet, weight: hop * lost },
        ]
    }

    /// What a packet is after `link`, and the weight of its choosing that link unless its path pays for that.
    fn hop(&mut self, kind: Kind, link: LinkId) -> (Kind, f64) {
        let (problem, times) = (self.timeline.problem, self.timeline.times);
        let mix = problem.graph.mix[link as usize];
        let own = times.map(|times| (&times.weights, times.links[link as usize]));
        match (kind, own) {
            (Kind::User(_), Some((_, own))) if own.leaves == NONE => (kind, 1.0),
            // From the edges, only an output shows the last mix of its route.
            (Kind::User(prefix), Some((weights, own))) if weights.edges => {
                (Kind::User(self.prefixes.extend(prefix, own.sender)), 1.0)
            }
            (Kind::User(_), _) if mix == NONE => (kind, 1.0),
            (Kind::User(_), Some((weights, own)))
                if weights.until.is_some() && weights.layer(mix) <= weights.layer(own.leaves) =>
            {
                (kind, 0.0)
            }
            (Kind::User(prefix), _) => (Kind::User(self.prefixes.extend(prefix, mix)), 1.0),
            (Kind::Dummy { maker }, Some((weights, _))) if mix != NONE => {
                let returns =
                    weights.until == Some(Until::Loop) && weights.layer(mix) == weights.layer(maker);
                let chance = if returns { f64::from(u8::from(mix == maker)) } else { weights.share(mix) };
                // Where all users route alike, their weights leave out each mix's share.
                let weight =
                    if problem.weights.routes.is_empty() { chance / weights.share(mix) } else { chance };
                (kind, if weight.is_finite() { weight } else { 0.0 })
            }
            (Kind::Dummy { .. }, _) => (kind, 0.0),
        }
    }

    /// The probability that a path that ends as `packet` is non-compliant.
    pub(super) fn noncompliance(&self, packet: PacketId, fate: Fate) -> f64 {
        match self.list[packet.0 as usize].kind {
            Kind::User(prefix) => self.prefixes.noncompliance(prefix, fate == Fate::Delivered),
            Kind::Dummy { .. } => 0.0,
        }
    }
}

/// Gives packets whose input was not seen routes of their own. Such a packet is first seen at any of its hops
/// alike, so it has n to go as often as a route has n or more.
pub(super) fn shorten_unseen_routes(problem: &mut Problem) {
    let weights = &mut problem.weights;
    let Some(unseen) = weights.unseen.as_mut().filter(|_| weights.free) else { return };
    let Some(routes) = weights.routes.get(unseen.routes as usize) else { return };
    let rest = |lengths: &Lengths| {
        let at_least = (0..lengths.at_least.len()).map(|hops| lengths.at_least[hops..].iter().sum());
        Lengths { exactly: lengths.at_least.clone(), at_least: at_least.collect() }
    };
    let (lengths, noncompliant_lengths) = (rest(&routes.lengths), rest(&routes.noncompliant_lengths));
    unseen.routes = weights.routes.len() as u32;
    weights.routes.push(Routes { mixes: routes.mixes.clone(), lengths, noncompliant_lengths });
}
