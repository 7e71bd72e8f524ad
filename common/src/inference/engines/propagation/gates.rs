//! A trace as a chain of gates, each of which lets a waiting packet through with some probability.
//!
//! Most gates are departures. The others spell out a loss, a delay with memory or a packet whose
//! arrival was not seen, so that one kind of step serves every kind of mix and capture.

use serde::{Deserialize, Serialize};

use crate::inference::problem::Classes;
use crate::trace::{LinkId, Node, Passages, Relations, Trace};

/// A position in a list of gates. Packets only move to later ones.
pub(super) type GateId = u32;

/// Stands for the gate of a packet that stays inside for good.
pub(super) const INSIDE: GateId = GateId::MAX;

/// Stands for a gate after the last of a stretch.
pub(super) const BEYOND: GateId = INSIDE - 1;

/// A departure is not taken for a packet of unseen origin below this probability.
const LEAST_UNSEEN: f64 = 1e-7;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Gate {
    /// The probability of passing, by the forward rule.
    pub passes: f32,
    /// Where a packet waits if it does not pass.
    pub next: GateId,
    /// Where it waits if it does.
    pub onward: GateId,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Role {
    /// A link from one mix to another.
    Relay {
        link: LinkId,
        from: u32,
        to: u32,
    },
    /// A link to a receiver. If it draws a reply, the packet goes on as that.
    Output {
        link: LinkId,
        class: u32,
        receiver: u32,
    },
    /// A link on which a reply comes back to the sender of the packet that it answers.
    Return {
        link: LinkId,
        sender: u32,
    },
    /// The same link as the next gate, for a packet whose arrival was not seen.
    Birth,
    /// The choice of a departure to wait for.
    Join,
    Loss,
}

impl Gate {
    /// Whether it is a link that exactly one packet used.
    pub(super) fn is_link(&self) -> bool {
        self.link().is_some()
    }

    pub(super) fn is_relay(&self) -> bool {
        matches!(self.role, Role::Relay { .. })
    }

    pub(super) fn link(&self) -> Option<LinkId> {
        match self.role {
            Role::Relay { link, .. } | Role::Output { link, .. } | Role::Return { link, .. } => Some(link),
            Role::Birth | Role::Join | Role::Loss => None,
        }
    }
}

/// Where packets start.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// None for a packet of unseen origin.
    pub input: Option<LinkId>,
    pub gate: GateId,
}

pub(super) struct Chain {
    pub gates: Vec<Gate>,
    pub entries: Vec<Entry>,
}

impl Chain {
    pub(super) fn new(trace: &Trace, passages: &Passages, outputs: &Classes) -> Self {
        let of = |values: &[f64], link: LinkId| values.get(link as usize).copied().unwrap_or(0.0);
        let births = |link| of(&passages.unseen, link) >= LEAST_UNSEEN;
        let is_plain =
            |link| of(&passages.lost, link) == 0.0 && matches!(passages.joins(link), [] | [(_, 1.0..)]);
        // The first pass numbers the departures, so that the second can point ahead at them.
        let mut count = 0;
        let mut number = |(link, ends): (LinkId, &crate::trace::Link)| {
            let departs = ends.from.mix().is_some();
            let own = count + u32::from(departs && births(link));
            let choices = if is_plain(link) { 0 } else { 1 + passages.joins(link).len() as u32 };
            count = own + u32::from(departs) + choices;
            own
        };
        let numbers: Vec<GateId> = (0..).zip(&trace.links).map(&mut number).collect();
        let gate_of = |link: Option<LinkId>| link.map_or(INSIDE, |link| numbers[link as usize]);

        let Relations { replies, answered, returns, .. } = &trace.relations;
        let answered_by = |input| answered.get(replies.binary_search(&input).ok()?).copied();
        let returned_to = |output| {
            let position = returns.binary_search_by_key(&output, |own| own.0).ok()?;
            (!answered.is_empty()).then_some(returns[position].1)
        };

        let mut chain = Self { gates: Vec::with_capacity(count as usize), entries: Vec::new() };
        let mut unseen = Unseen::default();
        for (link, ends) in (0..).zip(&trace.links) {
            let (own, joins) = (numbers[link as usize], passages.joins(link));
            let choices = own + u32::from(ends.from.mix().is_some());
            let onward = if is_plain(link) { gate_of(joins.first().map(|join| join.0)) } else { choices };
            if let Node::Mix(from) = ends.from {
                if births(link) {
                    unseen.add(&mut chain, of(&passages.unseen, link), onward);
                }
                let role = match ends.to {
                    Node::Mix(to) => Role::Relay { link, from, to },
                    Node::User(_) if let Some(sender) = returned_to(link) => Role::Return { link, sender },
                    Node::User(receiver) => Role::Output { link, class: outputs.of(link), receiver },
                };
                let turn = passages.turns[link as usize];
                chain.gates.push(Gate { passes: turn.leaves as f32, next: gate_of(turn.next), onward, role });
            } else if let Some(output) = answered_by(link) {
                chain.gates[numbers[output as usize] as usize].onward = onward;
            } else {
                chain.entries.push(Entry { input: Some(link), gate: onward });
            }
            if !is_plain(link) {
                let joins = joins.iter().map(|&(link, chance)| (Role::Join, gate_of(Some(link)), chance));
                chain.choose(std::iter::once((Role::Loss, INSIDE, of(&passages.lost, link))).chain(joins));
            }
        }
        chain
    }

    /// Adds gates that are tried in turn, and passed with the given probabilities.
    fn choose(&mut self, choices: impl Iterator<Item = (Role, GateId, f64)>) {
        let mut left = 1.0;
        for (role, onward, chance) in choices {
            let next = self.gates.len() as GateId + 1;
            self.gates.push(Gate { passes: share(chance, left), next, onward, role });
            left -= chance;
        }
        self.gates.last_mut().into_iter().for_each(|last| last.next = INSIDE);
    }
}

fn share(part: f64, whole: f64) -> f32 {
    if part <= 0.0 { 0.0 } else { (part / whole.max(part)) as f32 }
}

/// Gathers births into packets, each of which is at most one of them.
#[derive(Default)]
struct Unseen {
    /// The latest birth of the current packet, and its probability of being none so far.
    latest: Option<(usize, f64)>,
}

impl Unseen {
    fn add(&mut self, chain: &mut Chain, chance: f64, onward: GateId) {
        let gate = chain.gates.len();
        let left = match self.latest.filter(|&(_, left)| chance <= left) {
            Some((earlier, left)) => {
                chain.gates[earlier].next = gate as GateId;
                left
            }
            None => {
                chain.entries.push(Entry { input: None, gate: gate as GateId });
                1.0
            }
        };
        chain.gates.push(Gate { passes: share(chance, left), next: INSIDE, onward, role: Role::Birth });
        self.latest = Some((gate, left - chance));
    }
}
