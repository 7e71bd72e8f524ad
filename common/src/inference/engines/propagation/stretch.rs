//! A stretch of a trace: a problem of its own, whose size does not grow with the trace's length.

use std::array::from_fn;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::gates::{Gate, GateId, INSIDE, Role};
use super::lanes::{LANES, Lanes};
use super::tuning::loops;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::network::{Choices, Noncompliance, Profile, Routes};
use crate::trace::LinkId;

#[derive(Serialize, Deserialize)]
pub(super) struct Stretch {
    pub gates: Vec<Gate>,
    /// The gates that get prices. The others only let the last packets run out.
    pub priced: GateId,
    /// The mean number of gates in a span.
    pub span: f32,
    /// The gates that this stretch answers for.
    pub core: Range<GateId>,
    /// Those of unknown senders, and those that start before the core, in it and after it.
    pub packets: [Vec<Packet>; 4],
    pub mixes: usize,
    pub receivers: usize,
    /// Empty if routes cannot tell hidden states apart.
    pub routes: Vec<Routes>,
    /// Empty if receivers cannot.
    pub profiles: Vec<Profile>,
    /// Whether routes have lengths, and compliant ones no repeats.
    pub free: bool,
    pub noncompliance: Option<Noncompliance>,
    /// The share of real messages among the packets of the trace.
    pub real_share: f32,
}

/// Positions in [`Stretch::packets`].
pub(super) const BEFORE_CORE: usize = 1;
pub(super) const IN_CORE: usize = 2;

/// Packets that start at one gate and weigh paths alike.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Packet {
    pub gate: GateId,
    pub count: f32,
    /// None for those that entered before the stretch, or unseen.
    pub sender: Option<Sender>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sender {
    pub user: u32,
    /// The class of the inputs.
    pub class: u32,
    pub choices: Choices,
    /// The mix that she sent them to.
    pub first: u32,
    /// The first input of their message, if that has several packets.
    pub message: Option<u32>,
    /// How far the forward rule itself may be off for them.
    pub doubt: f32,
}

/// Packets that are followed together, one in each lane.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub stretch: &'a Stretch,
    /// Its position among the blocks, and that of its packets in [`Stretch::packets`].
    pub number: usize,
    pub part: usize,
    pub packets: &'a [Packet],
}

impl Block<'_> {
    /// How many packets each lane stands for.
    pub(super) fn counts(self) -> Lanes {
        Lanes(from_fn(|lane| self.packets.get(lane).map_or(0.0, |packet| packet.count)))
    }
}

impl Stretch {
    /// All of a closed trace as one stretch, with a gate for each departure and a lane for each input, in order.
    pub(super) fn whole(problem: &Problem) -> Self {
        let (graph, weights) = (&problem.graph, &problem.weights);
        let positions = graph.positions(INSIDE);
        let joins = |arrival: LinkId| positions[graph.joins[arrival as usize] as usize];
        let gates = graph.departures.iter().map(|departure| {
            let (link, from) = (departure.link, graph.mix[graph.arrivals[departure.slot as usize] as usize]);
            let role = match graph.mix[link as usize] {
                NONE => Role::Output { link, class: 0, receiver: problem.user(link) },
                to => Role::Relay { link, from, to },
            };
            let next = positions[departure.next as usize];
            Gate { passes: 1.0 / departure.held as f32, next, onward: joins(link), role }
        });
        let packets = graph.inputs.iter().map(|&input| {
            let (user, choices, first) =
                (problem.user(input), problem.choices(input), graph.mix[input as usize]);
            let sender = Sender { user, class: input, choices, first, message: None, doubt: 0.0 };
            Packet { gate: joins(input), count: 1.0, sender: Some(sender) }
        });
        let known = weights.routes.iter().flat_map(|routes| &routes.mixes).map(|known| known.0);
        let last_mix = known.chain(graph.mix.iter().copied().filter(|&mix| mix != NONE)).max();
        let end = graph.departures.len() as GateId;
        Self {
            gates: gates.collect(),
            priced: end,
            span: 0.0,
            core: 0..end,
            packets: [Vec::new(), Vec::new(), packets.collect(), Vec::new()],
            mixes: last_mix.map_or(0, |last| last as usize + 1),
            receivers: problem.received.len(),
            routes: weights.routes.clone(),
            profiles: weights.profiles.clone(),
            free: weights.free && !weights.routes.is_empty(),
            noncompliance: weights.noncompliance,
            real_share: 1.0,
        }
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let parts = self.packets.iter().enumerate();
        let blocks = parts.flat_map(|(part, all)| all.chunks(LANES).map(move |packets| (part, packets)));
        blocks.enumerate().map(|(number, (part, packets))| Block { stretch: self, number, part, packets })
    }

    /// The receiver to whom much of the traffic of `packet`'s sender goes, as her loops do, if it pays to heed that.
    pub(super) fn home(&self, packet: &Packet) -> Option<u32> {
        let is_heeded = |own: &Sender| own.message.is_none() && loops::pays(self.span, self.real_share);
        let profile = self.profiles.get(packet.sender.filter(is_heeded)?.choices.profile as usize)?;
        profile.contacts.iter().find(|contact| contact.1 >= loops::HOME).map(|home| home.0)
    }

    /// Whether some path is ruled out, so that a link may have one packet alone to explain it.
    pub(super) fn has_rules(&self) -> bool {
        let returns = |gate: &Gate| matches!(gate.role, Role::Return { .. });
        !self.routes.is_empty()
            || self.gates.iter().any(returns)
            || self.profiles.iter().any(|profile| profile.floor == 0.0)
    }
}
