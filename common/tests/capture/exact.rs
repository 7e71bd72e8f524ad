//! The exact posterior of a small open trace, by a sum over all that its mixes could hold after each link.

use std::collections::BTreeMap;

use mixtrace_common::trace::{LinkId, Trace, Weights};

use crate::follow::Fates;
use crate::generate::Fate;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Packet {
    Input(LinkId),
    Unseen,
    /// With the mix that made it.
    Dummy(u32),
}

/// The packets held, each with the link on which it came.
type State = Vec<(LinkId, Packet)>;

/// A next state, its weight, and the fate that it gives a packet.
type Move = (State, f64, Option<(Packet, Fate)>);

fn moves(trace: &Trace, weights: &Weights, state: &State, link: LinkId) -> Vec<Move> {
    let mix = |node: mixtrace_common::trace::Node| node.mix().map(|mix| if weights.edges { 0 } else { mix });
    let (ends, sent) = (trace.links[link as usize], trace.sent[link as usize]);
    let mut sources = vec![(state.clone(), 1.0, Packet::Input(link))];
    if let Some(from) = mix(ends.from) {
        let fresh = [
            (weights.unseen(from, sent), Packet::Unseen),
            (weights.dummy(from), Packet::Dummy(from)),
            (weights.unseen_dummy(from, sent), Packet::Dummy(0)),
        ];
        sources = fresh.map(|(weight, packet)| (state.clone(), weight, packet)).to_vec();
        for (place, &(arrival, packet)) in
            state.iter().enumerate().filter(|(_, held)| mix(trace.links[held.0 as usize].to) == Some(from))
        {
            let rest = [&state[..place], &state[place + 1..]].concat();
            sources.push((rest, weights.continues(from, trace.arrival(arrival), sent), packet));
        }
    }
    let mut moves = Vec::new();
    for (state, weight, packet) in sources {
        let goes_back = mix(ends.from)
            .zip(mix(ends.to))
            .is_some_and(|(from, to)| weights.layer(to) < weights.layer(from));
        match (mix(ends.to), packet) {
            (None, Packet::Dummy(_)) => {}
            (None, _) => moves.push((state, weight, Some((packet, Fate::Delivered(ends.row))))),
            (Some(to), Packet::Dummy(maker)) if weights.drops(to, maker) => moves.push((state, weight, None)),
            (Some(_), Packet::Input(_) | Packet::Unseen) if goes_back => {}
            (Some(to), _) => {
                moves.push(([&state[..], &[(link, packet)]].concat(), weight, None));
                moves.push((
                    state,
                    weight * weights.lost(to, trace.arrival(link)),
                    Some((packet, Fate::Lost)),
                ));
            }
        }
    }
    moves.retain(|step| step.1 > 0.0);
    moves
}

/// By input, or `None` if there are more than `most` states at some time.
pub(crate) fn posterior(trace: &Trace, most: usize) -> Option<BTreeMap<LinkId, Fates>> {
    let weights = trace.weights.as_ref()?;
    let mix = |link: LinkId| if weights.edges { 0 } else { trace.links[link as usize].to.mix().unwrap() };
    let mut forward = vec![BTreeMap::from([(State::new(), 1.0)])];
    for link in 0..trace.links.len() as LinkId {
        let mut next = BTreeMap::new();
        for (state, mass) in &forward[link as usize] {
            moves(trace, weights, state, link)
                .into_iter()
                .for_each(|step| *next.entry(step.0).or_insert(0.0) += mass * step.1);
        }
        // A packet that can neither leave any more nor stay rules its state out.
        let now = trace.sent[link as usize];
        let lives = |&(link, _): &(LinkId, Packet)| {
            let arrived = trace.arrival(link);
            now < arrived + 0.01 || weights.continues(mix(link), arrived, now) > 1e-5
        };
        next.retain(|state: &State, _| state.iter().all(lives));
        if next.len() > most {
            return None;
        }
        forward.push(next);
    }
    let inside = |state: &State| {
        state.iter().map(|&(link, _)| weights.inside(mix(link), trace.arrival(link))).product::<f64>()
    };
    let last = forward.pop()?;
    let total: f64 = last.iter().map(|(state, mass)| mass * inside(state)).sum();
    let mut later: BTreeMap<State, f64> =
        last.keys().map(|state| (state.clone(), inside(state) / total)).collect();
    let mut fates: BTreeMap<LinkId, Fates> = trace.inputs().map(|(input, _)| (input, Fates::new())).collect();
    for (link, states) in forward.iter().enumerate().rev() {
        let mut likelihood = |(state, mass): (&State, &f64)| {
            let mut sum = 0.0;
            for (next, weight, fate) in moves(trace, weights, state, link as LinkId) {
                let ahead = weight * later.get(&next).unwrap_or(&0.0);
                sum += ahead;
                if let Some((Packet::Input(input), fate)) = fate {
                    *fates.get_mut(&input).unwrap().entry(fate).or_default() += mass * ahead;
                }
            }
            (state.clone(), sum)
        };
        later = states.iter().map(&mut likelihood).collect();
    }
    for fates in fates.values_mut() {
        fates.insert(Fate::Inside, 1.0 - fates.values().sum::<f64>());
    }
    (total > 0.0).then_some(fates)
}
