//! One run of the generator as a trace, and the truth behind that trace.

use std::ops::Range;

use super::generator::Generator;
use super::mixing::{Ending, History, Transmission};
use super::routes::{Carried, Itinerary};
use super::{Fate, Message, Origin, Packet, Purpose, Truth};
use crate::experiment::{Ignored, ReplySize};
use crate::network::{Clue, Mixnet, Participants, Population, Senders};
use crate::numbering::{numbered, renumber};
use crate::trace::{Conditions, Fault, Link, LinkId, NO_LINK, Node, Relations, Trace};
use crate::{Error, Result, Seed};

/// A trace with all that happened behind it.
pub(super) struct Simulation {
    pub trace: Trace,
    pub itinerary: Itinerary,
    history: History,
    /// The transmission of each row.
    rows: Vec<LinkId>,
    /// When the adversary stopped watching, on the simulator's clock.
    end: f64,
    /// What she is told of her capture.
    conditions: Conditions,
}

/// The network and the users of a simulation.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub mixnet: &'a Mixnet,
    pub population: &'a Population,
    pub senders: &'a Senders,
    /// The packets sent earlier, whose users of one message have taken the first names.
    pub packets_before: u64,
}

impl Simulation {
    /// Sends `packets` through the network, which is empty at `start`, and records what is sent during
    /// `watching`. Without `own_size_replies` those are left out, and the other rows keep their numbers.
    pub(super) fn run(
        generator: &Generator,
        setting: Setting<'_>,
        packets: Vec<Packet>,
        (start, watching): (f64, Range<f64>),
        own_size_replies: bool,
        seed: Seed,
    ) -> Self {
        let mixed = generator.mix(packets, start..watching.end, setting.mixnet, setting.senders, seed);
        Self::record(generator, setting, mixed, watching.start, own_size_replies, seed)
    }

    /// The same for packets that have been mixed, and are watched from `start` to `end`.
    pub(super) fn record(
        generator: &Generator,
        setting: Setting<'_>,
        (itinerary, mut history, end): (Itinerary, History, f64),
        start: f64,
        own_size_replies: bool,
        seed: Seed,
    ) -> Self {
        let Setting { mixnet, population, .. } = setting;
        history.sort();
        let (rows, times) = generator.flaws.record(mixnet, &itinerary, &history, &(start..end), seed);
        let trace = Trace { mixes: mixnet.names.clone(), has_times: generator.has_clock, ..Trace::default() };
        let conditions = generator.conditions(population, start..end);
        let mut simulation = Self { trace, itinerary, history, rows, end, conditions };
        let all = own_size_replies || generator.replies != Some(ReplySize::Own);
        simulation.add_links(mixnet, &times, generator.schedule.origin, all);
        simulation.name_users(setting);
        simulation.reveal(mixnet);
        simulation
    }

    fn transmission(&self, link: &Link) -> Transmission {
        self.history.transmissions[self.rows[link.row as usize - 1] as usize]
    }

    /// The number in the itinerary of what a link carries.
    pub(super) fn number(&self, link: LinkId) -> u32 {
        self.transmission(&self.trace.links[link as usize]).packet
    }

    fn carried(&self, link: LinkId) -> Carried<'_> {
        self.itinerary.carried(self.number(link))
    }

    /// A trace lists a user again as the sender or receiver of replies, so she gets two numbers.
    fn add_links(&mut self, mixnet: &Mixnet, times: &[f64], origin: f64, with_replies: bool) {
        let Self { trace, itinerary, history, rows, .. } = self;
        let slow = mixnet.latency > 0.0 || !mixnet.latencies.is_empty();
        trace.links.reserve(rows.len());
        trace.sent.reserve(rows.len());
        for ((row, &link), time) in (1..).zip(rows.iter()).zip(times) {
            let Transmission { packet, passed, .. } = history.transmissions[link as usize];
            let (sender, receiver) = match itinerary.carried(packet) {
                Carried::Packet(packet) => (2 * packet.sender, 2 * packet.receiver),
                Carried::Reply(_) if !with_replies => continue,
                Carried::Reply(packet) => (2 * packet.receiver + 1, 2 * packet.sender + 1),
                Carried::Dummy => (0, 0),
            };
            let (from, to) = itinerary.ends(packet, passed);
            trace.links.push(Link {
                from: from.map_or(Node::User(sender), Node::Mix),
                to: to.map_or(Node::User(receiver), Node::Mix),
                row,
            });
            trace.sent.push(time - origin);
            trace.arrived.extend(slow.then(|| time + mixnet.latency_of(from, to) - origin));
        }
    }

    /// Numbers the users as they appear. Those of one message are named in that order too, so that a
    /// name says nothing of who wrote to whom.
    fn name_users(&mut self, Setting { population, senders, packets_before, .. }: Setting<'_>) {
        let Self { trace, itinerary, .. } = self;
        let receivers =
            population.receivers.as_ref().map_or(itinerary.packets.len(), |all| all.len() as usize);
        let bound = 2 * receivers.max(senders.members.len());
        let from = renumber(trace.links.iter_mut().filter_map(|link| link.from.user_mut()), bound);
        let to = renumber(trace.links.iter_mut().filter_map(|link| link.to.user_mut()), bound);
        let places = |seen: &[u32]| {
            let mut places = vec![0; bound / 2];
            (0..)
                .zip(seen.iter().filter(|&&code| code % 2 == 0))
                .for_each(|(place, code)| places[*code as usize / 2] = place);
            places
        };
        let (sender_places, receiver_places): (Vec<u32>, Vec<u32>) = (places(&from), places(&to));
        let sender = |user: u32| match &population.senders {
            Some(all) => all.name(senders.members[user as usize]),
            None => numbered('S', packets_before + u64::from(sender_places[user as usize])),
        };
        let receiver = |user: u32| match &population.receivers {
            Some(all) => all.name(user),
            None => numbered('R', packets_before + u64::from(receiver_places[user as usize])),
        };
        let name = |code: u32, own: &dyn Fn(u32) -> String, other: &dyn Fn(u32) -> String| {
            if code.is_multiple_of(2) { own(code / 2) } else { other(code / 2) + " (replies)" }
        };
        trace.senders = from.iter().map(|&code| name(code, &sender, &receiver)).collect();
        trace.receivers = to.iter().map(|&code| name(code, &receiver, &sender)).collect();
    }

    /// Shows the matchings of the corrupt mixes.
    fn reveal(&mut self, mixnet: &Mixnet) {
        let exposed = |link: &Link| link.from.mix().is_some_and(|mix| mixnet.corrupt[mix as usize]);
        if !self.trace.links.iter().any(exposed) {
            return;
        }
        let mut links = vec![NO_LINK; self.history.transmissions.len()];
        for (id, link) in self.trace.links.iter().enumerate().rev() {
            links[self.rows[link.row as usize - 1] as usize] = id as LinkId;
        }
        let earlier = |link| links.get(self.transmission(link).previous as usize).copied().unwrap_or(NO_LINK);
        let previous: Vec<_> = self.trace.links.iter().map(earlier).collect();
        self.trace.reveal(&previous, &mixnet.corrupt);
    }

    /// Makes the trace ready for inference, as reading it from a file would.
    pub(super) fn settle(
        &mut self,
        generator: &Generator,
        mixnet: &Mixnet,
        ignores: &[Ignored],
    ) -> Result<()> {
        self.relate_replies(!ignores.contains(&Ignored::Replies));
        let found = if generator.flaws.any() {
            self.trace.fit(mixnet, &self.conditions)
        } else if self.trace.relations.replies.is_empty() {
            self.trace.assume(mixnet, &self.conditions)
        } else {
            // Replies skip the gateways, and those of their own size pass a copy of each mix.
            let count = mixnet.names.len() as u32;
            let apart = generator.replies == Some(ReplySize::Own);
            let copied: Vec<_> = (0..self.trace.links.len() as LinkId)
                .map(|link| apart && matches!(self.carried(link), Carried::Reply(_)))
                .collect();
            let (trace, doubled) = (&mut self.trace, mixnet.doubled());
            move_mixes(trace, |link, mix| if copied[link] { mix + count } else { mix });
            trace.mixes.clone_from(&doubled.names);
            let found = trace.assume(&doubled, &self.conditions);
            move_mixes(trace, |_, mix| mix % count);
            trace.mixes.truncate(count as usize);
            trace.rounds.iter_mut().for_each(|round| round.mix %= count);
            found
        };
        found.map_err(|Fault { link, problem }| match link {
            NO_LINK => Error::setting("network", problem),
            _ if generator.flaws.any() => Error::setting(
                "traffic",
                format!("the simulated capture is too flawed to analyse: {problem}"),
            ),
            _ => {
                let cause = "the simulated times are too large to be told apart at this period or latency";
                Error::setting("network.mix", format!("{cause} ({problem})"))
            }
        })
    }

    /// Marks the replies and, if the adversary is `told`, the output that each answers.
    fn relate_replies(&mut self, told: bool) {
        if !self.itinerary.has_replies {
            return;
        }
        let count = self.itinerary.packets.len();
        // By packet, its sender in the trace and its output.
        let mut ends = vec![(0, NO_LINK); count];
        let mut relations = Relations::default();
        for (id, link) in (0..).zip(&self.trace.links) {
            let number = self.transmission(link).packet as usize;
            match (number.checked_sub(count), link.from, link.to) {
                (None, Node::User(sender), _) => ends[number].0 = sender,
                (None, _, Node::User(_)) => ends[number].1 = id,
                (Some(answered), Node::User(_), _) => {
                    relations.replies.push(id);
                    relations.answered.extend(told.then_some(ends[answered].1));
                }
                (Some(answered), _, Node::User(_)) => relations.returns.push((id, ends[answered].0)),
                (_, Node::Mix(_), Node::Mix(_)) => {}
            }
        }
        self.trace.relations = relations;
    }

    pub(super) fn packet(&self, link: LinkId) -> Option<&Packet> {
        self.itinerary.packets.get(self.number(link) as usize)
    }

    /// Who the trace's users are.
    pub(super) fn participants(&self) -> Participants {
        let trace = &self.trace;
        let (mut senders, mut receivers) =
            (vec![None; trace.senders.len()], vec![None; trace.receivers.len()]);
        trace
            .inputs()
            .for_each(|(link, user)| senders[user as usize] = self.packet(link).map(|packet| packet.sender));
        trace.outputs().for_each(|(link, user)| {
            receivers[user as usize] = self.packet(link).map(|packet| packet.receiver)
        });
        Participants { senders, receivers, clues: Vec::new(), open: trace.weights.is_some() }
    }

    /// The sender of each input and its fold, which was drawn blindly.
    pub(super) fn folds(&self) -> Vec<(u32, Clue)> {
        let fold = |link| self.packet(link).map_or(Clue::None, |packet| Clue::Fold(packet.fold));
        self.trace.inputs().map(|(link, sender)| (sender, fold(link))).collect()
    }

    pub(super) fn truth(&self) -> Truth {
        let mut ends = vec![[NO_LINK; 2]; self.history.endings.len()];
        for (link, side) in
            self.trace.inputs().map(|end| (end.0, 0)).chain(self.trace.outputs().map(|end| (end.0, 1)))
        {
            let first = &mut ends[self.number(link) as usize][side];
            *first = link.min(*first);
        }
        let is_broken = self.broken();
        let message = |(input, _)| {
            let number = self.number(input) as usize;
            let fate = match (ends[number][1], self.history.endings[number]) {
                _ if is_broken(number) => Fate::Lost,
                (NO_LINK, Ending::Lost(time) | Ending::Delivered { left: time, .. }) if time <= self.end => {
                    Fate::Lost
                }
                (NO_LINK, _) => Fate::Inside,
                (output, _) => Fate::Delivered(output),
            };
            let purpose = self.itinerary.packets.get(number).map_or(Purpose::Reply, |packet| packet.purpose);
            Message {
                input,
                fate,
                purpose,
                noncompliant: self.itinerary.noncompliant.get(number) == Some(&true),
            }
        };
        let origin = |(output, _)| match ends[self.number(output) as usize][0] {
            NO_LINK => Origin::Unseen,
            _ if is_broken(self.number(output) as usize) => Origin::Unseen,
            input => Origin::Input(input),
        };
        Truth {
            messages: self.trace.inputs().map(message).collect(),
            origins: self.trace.outputs().map(origin).collect(),
        }
    }

    /// Whether the capture missed a row between two that it has of a packet. That packet counts as lost, and what
    /// goes on as another of unseen origin.
    fn broken(&self) -> impl Fn(usize) -> bool {
        let mut broken = Vec::new();
        if self.trace.weights.as_ref().is_some_and(|weights| !weights.edges) {
            let mut is_seen = vec![false; self.history.transmissions.len()];
            self.rows.iter().for_each(|&row| is_seen[row as usize] = true);
            let seen = self.rows.iter().map(|&row| self.history.transmissions[row as usize]);
            broken.extend(
                seen.filter(|own| is_seen.get(own.previous as usize) == Some(&false)).map(|own| own.packet),
            );
            broken.sort_unstable();
        }
        move |packet| broken.binary_search(&(packet as u32)).is_ok()
    }

    /// The seconds from writing each message with a `measured` input to the arrival of its last packet,
    /// even after the trace has ended. They are endless for one that stays in a batch mix, and a
    /// message that loses a packet has none.
    pub(super) fn latencies(&self, measured: &[bool]) -> Vec<f64> {
        let packets = &self.itinerary.packets;
        let count = packets.iter().map(|packet| packet.message as usize + 1).max().unwrap_or(0);
        let mut latencies = vec![None; count];
        for ((input, _), _) in self.trace.inputs().zip(measured).filter(|(_, measured)| **measured) {
            latencies[packets[self.number(input) as usize].message as usize] = Some(0.0_f64);
        }
        for (packet, ending) in
            packets.iter().zip(&self.history.endings).filter(|(packet, _)| packet.purpose == Purpose::Real)
        {
            let latency = &mut latencies[packet.message as usize];
            *latency = latency.and_then(|so_far| match ending {
                Ending::Held => Some(f64::INFINITY),
                Ending::Lost(_) => None,
                Ending::Delivered { arrived, .. } => Some(so_far.max(arrived - packet.written)),
            });
        }
        latencies.into_iter().flatten().collect()
    }
}

/// Replaces each mix at the end of a link, which `moved` gets by its position.
fn move_mixes(trace: &mut Trace, moved: impl Fn(usize, u32) -> u32) {
    for (position, link) in trace.links.iter_mut().enumerate() {
        for end in [&mut link.from, &mut link.to] {
            if let Node::Mix(mix) = end {
                *mix = moved(position, *mix);
            }
        }
    }
}
