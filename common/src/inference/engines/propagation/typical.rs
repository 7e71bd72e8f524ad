//! The average packet of a stretch, by which all others are weighed.

use rustc_hash::FxHashMap;

use super::gates::Role;
use super::stretch::Stretch;
use crate::inference::problem::weights::is_uniform;
use crate::network::Routes;

/// The most mixes that a route remembers besides its first and its latest.
pub(super) const MEMORY: usize = 3;
/// The most sets of remembered mixes at one hop. More cost time in proportion.
const MOST_MEMORIES: f64 = 16.0;

/// The factors of an average packet. Dividing by them keeps all prices near 1, and makes a packet
/// of unknown origin weigh 1.
pub(super) struct Typical {
    /// By mix, of going there.
    pub mixes: Vec<f64>,
    /// Of ending a route.
    pub ends: f64,
    /// By receiver.
    receivers: Vec<f64>,
    /// By sender, of a reply being hers.
    pub senders: FxHashMap<u32, f64>,
    /// Whether no sender prefers one of her mixes to another.
    pub is_uniform: bool,
    /// How many mixes a free route remembers.
    pub memory: usize,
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
        let is_uniform = stretch.routes.iter().all(is_uniform);
        Self { mixes, ends, receivers, senders: by_sender, is_uniform, memory, forgetting }
    }

    /// The part of a gate's factor that is the same for all packets. It goes with the price, so that a block needs
    /// one factor for all the receivers whom it does not name.
    pub(super) fn scale(&self, role: Role) -> f64 {
        match role {
            Role::Output { receiver, .. } => 1.0 / self.receiver(receiver),
            _ => 1.0,
        }
    }

    pub(super) fn receiver(&self, receiver: u32) -> f64 {
        Some(self.receivers[receiver as usize]).filter(|&chance| chance > 0.0).unwrap_or(1.0)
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
