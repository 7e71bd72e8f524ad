//! Drawing whole hidden states from a lattice, for what is no sum of links.

use rand::seq::IteratorRandom;
use rand::{Rng, RngExt};

use super::lattice::{Lattice, Token};
use super::packets::Fate;
use crate::inference::posterior::tally::Counts;
use crate::inference::posterior::written::ContactCounter;
use crate::trace::LinkId;

/// A packet in a mix, and the input that it is, if that was seen.
#[derive(Clone, Copy)]
struct Held {
    token: Token,
    input: Option<LinkId>,
}

impl Lattice<'_> {
    /// Counts the contacts in independent hidden states.
    pub(super) fn draw(&mut self, samples: u64, rng: &mut impl Rng) -> Counts {
        let problem = self.packets.timeline.problem;
        let entering = problem.graph.inputs.iter().map(|&input| {
            let token =
                Token { awaits: self.packets.timeline.entry(input), packet: self.packets.enter(input) };
            Held { token, input: Some(input) }
        });
        let mut entering: Vec<_> = entering.collect();
        entering.sort_by_key(|held| held.token.awaits);
        let (timeline, mut contacts, mut held) =
            (&self.packets.timeline, ContactCounter::default(), Vec::new());
        for sample in 0..samples {
            let (mut holding, mut later) = (0, entering.iter().copied().peekable());
            held.clear();
            for (layer, step) in self.layers.iter().zip(&timeline.steps) {
                held.extend(std::iter::from_fn(|| later.next_if(|held| held.token.awaits == step.link)));
                let mut left: f64 = rng.random();
                let edge = layer.edges_from(holding).iter().reduce(|edge, next| {
                    left -= edge.chance;
                    if left < 0.0 { edge } else { next }
                });
                let Some(edge) = edge else { break };
                let leaving = Token { awaits: step.link, packet: edge.packet };
                let candidates = (0..held.len()).filter(|&at| edge.copies > 0 && held[at].token == leaving);
                let input = candidates.choose(rng).and_then(|at| held.swap_remove(at).input);
                held.iter_mut()
                    .filter(|held| held.token.awaits == step.link)
                    .for_each(|held| held.token.awaits = step.next);
                if edge.fate == Fate::Waits {
                    held.push(Held {
                        token: Token { awaits: timeline.joins(step.link), packet: edge.onward },
                        input,
                    });
                } else if let Some(input) = input.filter(|_| edge.fate == Fate::Delivered) {
                    let (sender, receiver) = (problem.user(input), problem.user(step.link));
                    if problem.scope.joint[sender as usize] {
                        contacts.add_packet(sender, receiver, problem.real_share(input, receiver), sample);
                    }
                }
                holding = edge.to as usize;
            }
        }
        Counts { samples, contacts: contacts.finish(), ..Counts::default() }
    }
}
