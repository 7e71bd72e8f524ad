//! Whole hidden states, for what is no sum of links: whether a sender wrote to a receiver at all.

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::inference::posterior::tally::Counts;
use crate::inference::posterior::written::{SenderCounter, add_contacts};
use crate::inference::problem::Problem;
use crate::inference::problem::cover::Cover;
use crate::inference::problem::graph::{NONE, below};

/// The states that are drawn before their contacts are counted, times the inputs that are followed.
const BATCH: usize = 1 << 22;

/// A closed trace as a shuffle of seats: one for each arrival, round by round, and then one for each output.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shuffle {
    /// For each departure: the first of the seats that its mix holds, their number, and the seat that it leads to.
    departures: Vec<[u32; 3]>,
    seats: u32,
    /// By output.
    receivers: Vec<u32>,
    /// Sender by sender.
    followed: Vec<Followed>,
    cover: Cover,
}

/// An input whose contacts are counted.
#[derive(Serialize, Deserialize)]
struct Followed {
    seat: u32,
    sender: u32,
    class: u32,
}

impl Shuffle {
    /// None if no sender's contacts are `drawn`.
    pub(crate) fn new(problem: &Problem, drawn: &[bool]) -> Option<Self> {
        let graph = &problem.graph;
        let senders = (0..).zip(drawn).filter(|sender| *sender.1).map(|sender| sender.0);
        let follow = |&input| Followed {
            seat: graph.slot[input as usize],
            sender: problem.user(input),
            class: problem.inputs.of(input),
        };
        let followed: Vec<_> = senders.flat_map(|sender| problem.messages_of(sender)).map(follow).collect();
        let mut seats = graph.arrivals.len() as u32;
        let departures = graph.departures.iter().map(|own| {
            let is_output = graph.mix[own.link as usize] == NONE;
            seats += u32::from(is_output);
            [own.slot, own.held, if is_output { seats - 1 } else { graph.slot[own.link as usize] }]
        });
        let departures = (!followed.is_empty()).then(|| departures.collect())?;
        let receivers = graph.outputs.iter().map(|&output| problem.user(output)).collect();
        Some(Self { departures, seats, receivers, followed, cover: problem.cover.clone() })
    }

    /// Counts contacts in independent hidden states.
    pub(crate) fn draw(&self, samples: u64, rng: &mut impl Rng) -> Counts {
        // All other packets share one more place, so that no step has to ask whose it moves.
        let (others, places) = (self.followed.len() as u32, self.followed.len() + 1);
        let (mut seats, mut random) = (vec![others; self.seats as usize], vec![0_u32; self.departures.len()]);
        let senders = || self.followed.chunk_by(|a, b| a.sender == b.sender);
        let mut counter =
            SenderCounter::new(self.receivers.iter().max().map_or(0, |&last| last as usize + 1));
        let mut counts = Counts { samples, ..Counts::default() };
        let batch = (BATCH / places).max(1);
        for first in (0..samples).step_by(batch) {
            // By state, the receiver of each input.
            let mut states = vec![NONE; places * batch.min((samples - first) as usize)];
            for went in states.chunks_mut(places) {
                seats.fill(others);
                (0..).zip(&self.followed).for_each(|(place, own)| seats[own.seat as usize] = place);
                rng.fill(&mut random[..]);
                for (&[start, held, to], &bits) in self.departures.iter().zip(&random) {
                    let (filler, leaves) = (seats[start as usize], (start + below(held, bits)) as usize);
                    seats[to as usize] = std::mem::replace(&mut seats[leaves], filler);
                }
                let delivered = seats.iter().rev().zip(self.receivers.iter().rev());
                delivered.for_each(|(&place, &receiver)| went[place as usize] = receiver);
            }
            // One sender at a time, so that her receivers stay in the cache.
            let (mut start, mut contacts) = (0, Vec::new());
            for inputs in senders() {
                for (sample, went) in (first..).zip(states.chunks(places)) {
                    for (own, &receiver) in inputs.iter().zip(&went[start..]).filter(|own| *own.1 != NONE) {
                        counter.add_packet(receiver, self.cover.of(own.class).to(receiver), sample);
                    }
                }
                contacts.extend(counter.drain(inputs[0].sender));
                start += inputs.len();
            }
            add_contacts(&mut counts.contacts, contacts);
        }
        counts
    }
}
