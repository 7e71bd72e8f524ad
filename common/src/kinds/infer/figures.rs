//! The data of an inference's figures.

use std::collections::BTreeMap;

use super::results::{Results, named};
use super::{Exposed, HeatMap, Role, RoundNetwork, RoundNode};
use crate::inference::Estimate;
use crate::trace::{LinkId, Node, Trace};

/// The rows and the columns of the heat map.
const HEAT_MAP: usize = 24;
/// The most links of a trace whose rounds can be drawn legibly.
const DRAWN_LINKS: usize = 120;

impl Results<'_> {
    /// The messages that may have been delivered, those with the likeliest receiver first. A simulation's
    /// warm-up and cover are left out.
    pub(super) fn ranking(&self) -> Vec<LinkId> {
        let targets = self.selection.targets.iter().zip(&self.selection.measured);
        let mut ranked: Vec<_> = targets
            .filter(|&(_, &measured)| measured || self.facts.draws == 0)
            .map(|(&input, _)| {
                let own = self.sent.classes[self.posterior.inputs().of(input) as usize].anonymity;
                (own.delivered * own.user.probability, input)
            })
            .filter(|ranked| ranked.0 > 0.0)
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|ranked| ranked.1).collect()
    }

    pub(super) fn exposed(&self, input: LinkId) -> Exposed {
        let class = self.posterior.inputs().of(input);
        let own = self.sent.classes[class as usize].anonymity;
        let mut receivers = self.posterior.problem.by_receiver(&self.posterior.row(class));
        if receivers.is_empty() {
            receivers.push((own.user.likeliest, Estimate::exact(own.delivered * own.user.probability)));
        }
        receivers.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        Exposed {
            input: self.trace.link_name(input).into_owned(),
            sender: self.sender(input).to_owned(),
            delivered: own.delivered,
            entropy: own.link.bits,
            receivers: receivers
                .iter()
                .take(3)
                .map(|&(who, p)| named(&self.trace.receivers[who as usize], p))
                .collect(),
        }
    }

    /// The senders who come first in `ranking`, and the receivers they most likely wrote to.
    pub(super) fn heat_map(&self, ranking: &[LinkId]) -> HeatMap {
        let mut senders = Vec::new();
        for sender in ranking.iter().map(|&input| self.posterior.problem.user(input)) {
            if senders.len() < HEAT_MAP && !senders.contains(&sender) && self.has_contacts(sender) {
                senders.push(sender);
            }
        }
        senders.sort_unstable();
        let contacts = |&sender: &u32| {
            self.posterior.contacts(sender).into_iter().map(|c| (c.receiver, c.expected.value)).collect()
        };
        let rows: Vec<BTreeMap<u32, f64>> = senders.iter().map(contacts).collect();
        // Each sender's likeliest receiver comes before anyone's second likeliest.
        let mut candidates = Vec::new();
        for row in &rows {
            let mut own: Vec<_> = row.iter().collect();
            own.sort_by(|a, b| b.1.total_cmp(a.1));
            candidates.extend(own.into_iter().take(HEAT_MAP).map(|cell| *cell.0).enumerate());
        }
        candidates.sort_unstable();
        let mut receivers = Vec::new();
        for (_, receiver) in candidates {
            if receivers.len() < HEAT_MAP && !receivers.contains(&receiver) {
                receivers.push(receiver);
            }
        }
        receivers.sort_unstable();
        let names =
            |users: &[u32], all: &[String]| users.iter().map(|&user| all[user as usize].clone()).collect();
        HeatMap {
            senders: names(&senders, &self.trace.senders),
            receivers: names(&receivers, &self.trace.receivers),
            expected: rows
                .iter()
                .map(|row| receivers.iter().map(|r| row.get(r).copied().unwrap_or(0.0)).collect())
                .collect(),
        }
    }
}

/// The graph of `trace`, if it is small enough to draw.
pub(super) fn round_network(trace: &Trace) -> Option<RoundNetwork> {
    if trace.links.len() > DRAWN_LINKS {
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
