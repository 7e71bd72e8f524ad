//! A small trace as a graph to draw.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::trace::{Node, Trace};

/// The most links of a trace whose rounds can be drawn legibly.
const DRAWN_LINKS: usize = 120;

/// A trace as a graph of senders, rounds and receivers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RoundNetwork {
    /// The nodes, in the order they first appear.
    pub nodes: Vec<RoundNode>,
    /// From which node to which, and how many messages. Poisson and pool mixes can form cycles.
    pub edges: Vec<(u32, u32, u32)>,
}

/// A node of a [`RoundNetwork`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoundNode {
    /// A user's name, or a mix's with the number of its round.
    pub label: String,
    /// What it is.
    pub role: Role,
}

/// What a [`RoundNode`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A sender.
    Sender,
    /// A round of a mix.
    Round,
    /// A receiver.
    Receiver,
    /// Where the messages end that were not delivered.
    Inside,
}

/// The graph of `trace`, if it is small enough to draw. An open trace has no rounds to speak of.
pub(super) fn round_network(trace: &Trace) -> Option<RoundNetwork> {
    if trace.links.len() > DRAWN_LINKS || trace.weights.is_some() {
        return None;
    }
    let mut keys = Vec::new();
    let mut node = |key: (Role, usize)| {
        let known = keys.iter().position(|&other| other == key);
        known.unwrap_or_else(|| {
            keys.push(key);
            keys.len() - 1
        }) as u32
    };
    let mut edges: BTreeMap<(u32, u32), u32> = BTreeMap::new();
    for (id, link) in (0..).zip(&trace.links) {
        let from = match link.from {
            Node::User(sender) => (Role::Sender, sender as usize),
            Node::Mix(_) => {
                (Role::Round, trace.rounds.iter().position(|round| round.departures.contains(&id))?)
            }
        };
        let to = match link.to {
            Node::User(receiver) => (Role::Receiver, receiver as usize),
            Node::Mix(_) => {
                (Role::Round, trace.rounds.iter().position(|round| round.arrivals.contains(&id))?)
            }
        };
        *edges.entry((node(from), node(to))).or_default() += 1;
    }
    for (index, round) in
        trace.rounds.iter().enumerate().filter(|(_, round)| round.arrivals.len() > round.departures.len())
    {
        edges.insert(
            (node((Role::Round, index)), node((Role::Inside, 0))),
            (round.arrivals.len() - round.departures.len()) as u32,
        );
    }
    let label = |role, index: usize| match role {
        Role::Sender => trace.senders[index].clone(),
        Role::Receiver => trace.receivers[index].clone(),
        Role::Inside => "inside".to_owned(),
        Role::Round => {
            let mix = trace.rounds[index].mix;
            let number = trace.rounds[..=index].iter().filter(|round| round.mix == mix).count();
            format!("{} #{number}", trace.mixes[mix as usize])
        }
    };
    Some(RoundNetwork {
        nodes: keys.into_iter().map(|(role, index)| RoundNode { label: label(role, index), role }).collect(),
        edges: edges.into_iter().map(|((from, to), messages)| (from, to, messages)).collect(),
    })
}
