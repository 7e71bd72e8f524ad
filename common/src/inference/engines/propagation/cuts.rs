//! Cutting a trace into stretches that overlap.
//!
//! A stretch ends as a trace does, with packets still inside. It begins with as many packets of unknown
//! senders as the mixes then held, because a count that was off by one would stay off for good.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::gates::{BEYOND, Chain, Gate, GateId, INSIDE, Role};
use super::lanes::LANES;
use super::stretch::{BEFORE_CORE, Packet, Sender, Stretch};
use super::tuning::{
    Effort, MARGIN, MOST_STEPS, NEIGHBOURS, READING, RUN_OUT, SECONDS_PER_STEP, SPAN_LEAVES,
};
use crate::inference::problem::Problem;
use crate::numbering::renumber;
use crate::trace::{Passages, Trace};
use crate::{Error, Result};

/// Fewer packets than this are not worth a lane.
const LEAST_COUNT: f64 = 1e-6;
/// The spans that a packet is followed through while prices are found.
const FOLLOWED: f64 = 3.3;

/// A time in which the mixes all but replace what they hold.
struct Span {
    start: GateId,
    /// The packets that are under way then, by the gate that they wait for.
    under_way: Vec<Packet>,
}

pub(super) struct Cuts<'a> {
    problem: &'a Problem,
    mixes: usize,
    real_share: f32,
    gates: Vec<Gate>,
    /// Ascending by gate.
    packets: Vec<Packet>,
    spans: Vec<Span>,
}

impl<'a> Cuts<'a> {
    pub(super) fn new(trace: &Trace, problem: &'a Problem, passages: &Passages) -> Self {
        let Chain { gates, entries } = Chain::new(trace, passages, &problem.outputs);
        let packets = entries.into_iter().filter_map(|entry| {
            let Some(input) = entry.input else {
                return Some(Packet { gate: entry.gate, count: 1.0, sender: None });
            };
            let (class, user) = (problem.inputs.of(input), problem.user(input));
            let members = problem.inputs.members(class);
            let first = trace.links[input as usize].to.mix()?;
            let message = trace
                .relations
                .messages
                .get(problem.graph.inputs.partition_point(|&own| own < input))
                .copied();
            let sender = Sender {
                user,
                class,
                choices: problem.choices(input),
                first,
                message,
                doubt: passages.error(input) as f32,
            };
            (members[0] == input).then_some(Packet {
                gate: entry.gate,
                count: members.len() as f32,
                sender: Some(sender),
            })
        });
        let mut packets: Vec<Packet> = packets.collect();
        packets.sort_by_key(|packet| packet.gate);
        Self {
            problem,
            real_share: problem.cover.mean() as f32,
            mixes: trace.mixes.len(),
            spans: spans(&gates, &packets),
            gates,
            packets,
        }
    }

    /// The spans of each core, which ends at one of these `sizes`. Together they are the whole trace.
    pub(super) fn cores(&self, sizes: &[(usize, f64)]) -> Result<Vec<Range<usize>>> {
        let (mut cores, mut start, mut steps) = (Vec::new(), 0, 0.0);
        // A label that covers all of a sender's messages ties the whole trace together.
        let divisible = !self.problem.weights.per_sender();
        for span in 0..self.spans.len() {
            steps += self.steps(span);
            let (taken, left) = (span + 1 - start, self.spans.len() - span - 1);
            let is_full = sizes.iter().any(|size| taken >= size.0 && steps > size.1);
            if left == 0 || (divisible && is_full && left > MARGIN) {
                cores.push(start..span + 1);
                (start, steps) = (span + 1, 0.0);
            }
        }
        if cores.iter().any(|core| self.cost(core) > MOST_STEPS) {
            let cure = "too many packets are under way at once for an adversary who knows senders' choices. Scale the \
                        traffic down, or set ignores = [\"routing\", \"mix_knowledge\", \"profiles\"] for one who does not";
            return Err(Error::setting("adversary", cure));
        }
        Ok(cores)
    }

    /// About how many steps one pass over the stretch with this `core` takes.
    fn cost(&self, core: &Range<usize>) -> f64 {
        self.with_margins(core).map(|span| self.steps(span)).sum()
    }

    /// About how long that stretch takes.
    pub(super) fn seconds(&self, core: &Range<usize>) -> f64 {
        let (steps, packets) = (self.cost(core), self.packets_of(&self.with_margins(core)).len().max(1));
        let effort = Effort::for_cost(steps as f32 / packets as f32, self.real_share);
        SECONDS_PER_STEP * steps * (effort.uncorrected / 3 + effort.corrected + READING as usize) as f64
    }

    /// About how many steps the packets that start in `span` take.
    fn steps(&self, span: usize) -> f64 {
        let gates = self.start(span)..self.start(span + 1);
        let routes = self.problem.weights.routes.iter().filter(|_| self.problem.weights.free);
        let hops =
            routes.map(|own| own.lengths.exactly.len() + own.noncompliant_lengths.exactly.len() / 2).max();
        let blocks = self.starting(&gates).len() as f64 / LANES as f64;
        (blocks * FOLLOWED + 1.0) * gates.len().min(self.gates.len()) as f64 * hops.unwrap_or(1) as f64
    }

    fn with_margins(&self, core: &Range<usize>) -> Range<usize> {
        core.start.saturating_sub(MARGIN)..self.spans.len().min(core.end + MARGIN)
    }

    fn start(&self, span: usize) -> GateId {
        self.spans.get(span).map_or(self.gates.len() as GateId, |span| span.start)
    }

    fn starting(&self, gates: &Range<GateId>) -> &[Packet] {
        let [start, end] =
            [gates.start, gates.end].map(|gate| self.packets.partition_point(|own| own.gate < gate));
        &self.packets[start..end]
    }

    /// The packets that a stretch with this `core` answers for. The last has those that never left their first mix.
    pub(super) fn packets_of(&self, core: &Range<usize>) -> &[Packet] {
        if core.end < self.spans.len() {
            return self.starting(&(self.start(core.start)..self.start(core.end)));
        }
        &self.packets[self.packets.partition_point(|own| own.gate < self.start(core.start))..]
    }

    pub(super) fn stretch(&self, core: &Range<usize>) -> Stretch {
        let spans = self.with_margins(core);
        let [first, priced, end] = [spans.start, spans.end, spans.end + RUN_OUT].map(|span| self.start(span));
        let [core_start, core_end] = [core.start, core.end].map(|span| self.start(span));
        let local = |gate: GateId| match gate {
            INSIDE => INSIDE,
            _ if gate >= end => BEYOND,
            _ => gate - first,
        };
        let gates = self.gates[first as usize..end as usize].iter();
        let gates = gates.map(|gate| Gate { next: local(gate.next), onward: local(gate.onward), ..*gate });

        let mut packets: [Vec<Packet>; 4] = Default::default();
        let under_way = &self.spans[spans.start].under_way[..];
        let parts = [
            under_way,
            self.starting(&(first..core_start)),
            self.packets_of(core),
            self.starting(&(core_end..priced)),
        ];
        for (part, own) in parts.into_iter().enumerate() {
            for packet in own {
                packets[if packet.sender.is_some() { part } else { 0 }]
                    .push(Packet { gate: local(packet.gate), ..*packet });
            }
        }
        packets[0].sort_by_key(|packet| packet.gate);
        // A block steps through the departures of all its first mixes, so neighbours in time are sorted by those.
        let span = (priced - first) as f32 / spans.len() as f32;
        let place = |packet: &Packet| {
            // A gateway that does not delay is no first mix.
            let first = match self.gates.get(first as usize + packet.gate as usize) {
                Some(&Gate { passes: 1.0, role: Role::Relay { to, .. }, .. }) => Some(to),
                _ => packet.sender.map(|sender| sender.first),
            };
            ((packet.gate as f32 / (NEIGHBOURS * span)) as u32, first)
        };
        packets[BEFORE_CORE..].iter_mut().for_each(|part| part.sort_by_cached_key(place));

        let weights = &self.problem.weights;
        let mut choices: Vec<_> =
            packets.iter_mut().flatten().filter_map(|own| Some(&mut own.sender.as_mut()?.choices)).collect();
        let routes = used(&weights.routes, choices.iter_mut().map(|own| &mut own.routes));
        let profiles = used(&weights.profiles, choices.iter_mut().map(|own| &mut own.profile));
        Stretch {
            gates: gates.collect(),
            priced: priced - first,
            span,
            core: core_start - first..core_end - first,
            packets,
            mixes: self.mixes,
            receivers: self.problem.received.len(),
            free: weights.free && !routes.is_empty(),
            routes,
            profiles,
            noncompliance: weights.noncompliance,
            real_share: self.real_share,
        }
    }
}

/// Those of `values` that `positions` refer to, which are renumbered to match.
fn used<'a, T: Clone>(values: &[T], positions: impl Iterator<Item = &'a mut u32>) -> Vec<T> {
    if values.is_empty() {
        return Vec::new();
    }
    renumber(positions, values.len()).iter().map(|&old| values[old as usize].clone()).collect()
}

/// Pushes all packets through the gates at once, and marks off spans. There is always one.
fn spans(gates: &[Gate], packets: &[Packet]) -> Vec<Span> {
    let mut spans = vec![Span { start: 0, under_way: Vec::new() }];
    // By gate, all that waits there, and the part of it that was inside when the span began.
    let (mut waits, mut older) = (vec![0.0; gates.len()], vec![0.0; gates.len()]);
    let (mut reached, mut at_start, mut left) = (Vec::<GateId>::new(), 0.0, 0.0);
    // A span also lasts until the messages that began before it have sent all their packets.
    let message = |packet: &Packet| packet.sender?.message.filter(|_| packet.gate != INSIDE);
    let last_gates: FxHashMap<u32, GateId> =
        packets.iter().filter_map(|own| Some((message(own)?, own.gate))).collect();
    let (mut begun_until, mut earliest_end) = (0, LANES as GateId);
    let mut packets = packets.iter().peekable();
    for (at, gate) in (0..).zip(gates) {
        if left <= SPAN_LEAVES * at_start && at >= earliest_end {
            earliest_end = begun_until.max(at + LANES as GateId);
            reached.retain(|&gate| gate >= at);
            reached.sort_unstable();
            reached.iter().for_each(|&gate| older[gate as usize] = waits[gate as usize]);
            at_start = reached.iter().map(|&gate| waits[gate as usize]).sum();
            left = at_start;
            let counted = reached.iter().filter(|&&gate| waits[gate as usize] > LEAST_COUNT);
            let under_way =
                counted.map(|&gate| Packet { gate, count: waits[gate as usize] as f32, sender: None });
            spans.push(Span { start: at, under_way: under_way.collect() });
        }
        let entering = std::iter::from_fn(|| packets.next_if(|packet| packet.gate == at));
        let entering = entering
            .inspect(|&own| begun_until = begun_until.max(message(own).map_or(0, |own| last_gates[&own])));
        let all = waits[at as usize] + entering.map(|packet| f64::from(packet.count)).sum::<f64>();
        let (old, passes) = (older[at as usize], f64::from(gate.passes));
        for (to, share) in [(gate.next, 1.0 - passes), (gate.onward, passes)] {
            if to == INSIDE {
                left -= old * share;
            } else if all * share > 0.0 {
                reached.extend((waits[to as usize] == 0.0).then_some(to));
                waits[to as usize] += all * share;
                older[to as usize] += old * share;
            }
        }
    }
    spans
}
