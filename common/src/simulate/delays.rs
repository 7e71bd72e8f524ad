//! Moving packets through mixes that delay each on its own, so that no events need be kept in order.

use super::blocks::Streams;
use super::draws::exponential;
use super::mixing::{Ending, History, Transmission};
use super::routes::Itinerary;
use crate::experiment::Mix;
use crate::network::Mixnet;
use crate::trace::{LinkId, NO_LINK};

/// Sends all of `itinerary` through Poisson mixes, and gateways that do not delay, with no loss, jitter or dummies.
/// The transmissions come packet by packet.
pub(super) fn run(mixnet: &Mixnet, itinerary: &Itinerary, mut streams: Streams) -> History {
    let mean_delay = |mix| match mixnet.mix_of(mix) {
        Mix::Poisson { mean_delay } => mean_delay.0,
        _ => 0.0,
    };
    let delays: Vec<f64> = (0..mixnet.names.len() as u32).map(mean_delay).collect();
    let (count, all) = (itinerary.packets.len() as u32, itinerary.first_dummy() as usize);
    let (mut transmissions, mut endings) =
        (Vec::with_capacity(all + itinerary.hops.len()), vec![Ending::Held; all]);
    for (number, own) in (0..).zip(&itinerary.packets) {
        // A packet's delays come from the block in which it was sent, so that no other block's packets change them.
        let (rng, mut sent) = (streams.at(own.time), own.time);
        for packet in [number, number + count].into_iter().take(1 + usize::from(itinerary.has_replies)) {
            let (route, mut from, mut previous) = (itinerary.route(packet), None, NO_LINK);
            for (passed, &mix) in (0..).zip(route) {
                transmissions.push(Transmission { sent, packet, passed, previous });
                sent += mixnet.latency_of(from, Some(mix));
                if delays[mix as usize] > 0.0 {
                    sent += delays[mix as usize] * exponential(rng);
                }
                (from, previous) = (Some(mix), transmissions.len() as LinkId - 1);
            }
            transmissions.push(Transmission { sent, packet, passed: route.len() as u32, previous });
            let arrived = sent + mixnet.latency_of(from, None);
            (endings[packet as usize], sent) = (Ending::Delivered { left: sent, arrived }, arrived);
        }
    }
    History { transmissions, endings }
}

impl History {
    /// Puts the transmissions in order of time. Those that tie stay as they are, so none precedes its cause.
    pub(super) fn sort(&mut self) {
        let all = &self.transmissions;
        if all.is_sorted_by(|a, b| a.sent <= b.sent) {
            return;
        }
        // They are spread evenly, so dealing them into short stretches of time leaves little to compare.
        let (first, last) = (all[0].sent, all.iter().map(|own| own.sent).fold(0.0, f64::max));
        let scale = all.len() as f64 / (last - first);
        let stretch = |own: &Transmission| (((own.sent - first) * scale) as u32 as usize).min(all.len());
        let mut starts = vec![0; all.len() + 2];
        all.iter().for_each(|own| starts[stretch(own) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut order: Vec<LinkId> = vec![0; all.len()];
        for (link, own) in (0..).zip(all) {
            let mut place: usize = starts[stretch(own)] as usize;
            starts[stretch(own)] += 1_u32;
            // Places that are not filled yet hold the first of all, at which this stops.
            while place > 0 && all[order[place - 1] as usize].sent > own.sent {
                (order[place], place) = (order[place - 1], place - 1);
            }
            order[place] = link;
        }
        let mut places = starts;
        (0..).zip(&order).for_each(|(place, &link)| places[link as usize] = place);
        let moved = |&link: &LinkId| {
            let own = all[link as usize];
            Transmission { previous: places.get(own.previous as usize).copied().unwrap_or(NO_LINK), ..own }
        };
        self.transmissions = order.iter().map(moved).collect();
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn sorting_is_stable_and_keeps_each_path() {
        let (mut rng, mut transmissions) = (crate::Seed::new(1).rng(), Vec::new());
        for packet in 0..2_000 {
            let mut sent = f64::from(packet / 3);
            for passed in 0..4 {
                let previous = if passed == 0 { NO_LINK } else { transmissions.len() as LinkId - 1 };
                transmissions.push(Transmission { sent, packet, passed, previous });
                sent += f64::from(rng.random_range(0..40_u32).saturating_sub(10)) / 64.0;
            }
        }
        let mut history = History { transmissions: transmissions.clone(), endings: Vec::new() };
        history.sort();
        transmissions.sort_by(|a, b| a.sent.total_cmp(&b.sent));
        let hop = |own: &Transmission| (own.packet, own.passed);
        assert!(history.transmissions.iter().map(hop).eq(transmissions.iter().map(hop)));
        for own in &history.transmissions {
            let before = history.transmissions.get(own.previous as usize).map(hop);
            assert_eq!(before, own.passed.checked_sub(1).map(|passed| (own.packet, passed)));
        }
    }
}
