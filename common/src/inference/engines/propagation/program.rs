//! The steps that a block of packets can take, laid out so that a pass over them stays in the cache.
//!
//! A step is a gate met with some progress. What waits for it is kept in a slot, which is used again
//! once the step has passed.

use multiversion::multiversion;

use super::factors::{FORBIDDEN, Factors, HomeFactor, NEUTRAL, OutputFactor, Progress};
use super::gates::{BEYOND, GateId, INSIDE};
use super::lanes::Lanes;
use super::stretch::{Packet, Stretch};
use super::typical::Typical;

pub(super) type Slot = u16;

/// The slot of a path that has ended, inside or not.
pub(super) const ENDED: Slot = 0;
/// The slot of a path that is too unlikely to follow.
pub(super) const DROPPED: Slot = 1;
const FIRST_FREE: Slot = 2;

/// A step is left out if no packet has this share of the tail there.
const FAINT: f32 = 1e-4;

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub gate: GateId,
    pub slot: Slot,
    /// The slots of those that do not pass, and of those that do.
    pub stays: Slot,
    pub goes: Slot,
    pub factor: u16,
}

pub(super) struct Program {
    /// In order of their gates.
    pub steps: Vec<Step>,
    pub factors: Vec<Lanes>,
    pub outputs: Vec<OutputFactor>,
    /// In order of their gates.
    pub homes: Vec<HomeFactor>,
    /// For each lane, the slots and probabilities of starting as a compliant packet and as another.
    pub starts: Vec<[(Slot, f32); 2]>,
    pub slots: usize,
    /// The probability that each packet's path was dropped, judged by times and routes.
    pub dropped: Lanes,
}

impl Program {
    /// Whether the step at this position is the last of its gate.
    #[inline(always)]
    pub(super) fn ends_gate(&self, position: usize) -> bool {
        self.steps.get(position + 1).is_none_or(|next| next.gate != self.steps[position].gate)
    }
}

/// What waits in a slot.
#[derive(Clone, Copy)]
struct Waiting {
    progress: Progress,
    /// The next slot that waits for the same gate, or [`ENDED`].
    sibling: Slot,
}

/// Lays out programs for one stretch.
pub(super) struct Compiler<'a> {
    stretch: &'a Stretch,
    typical: &'a Typical,
    /// By gate, the first slot that waits for it.
    heads: Vec<Slot>,
    waiting: Vec<Waiting>,
    mass: Vec<Lanes>,
    spare: Vec<Slot>,
    /// Lent to the factors of each block in turn.
    by_receiver: Vec<u16>,
    /// A path ends at this gate.
    end: GateId,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(stretch: &'a Stretch, typical: &'a Typical) -> Self {
        let heads = vec![ENDED; stretch.gates.len()];
        Self {
            stretch,
            typical,
            heads,
            waiting: Vec::new(),
            mass: Vec::new(),
            spare: Vec::new(),
            by_receiver: vec![NEUTRAL; stretch.receivers],
            end: 0,
        }
    }

    /// Follows `packets` through the gates before `end`, until less than `tail` of each is left.
    pub(super) fn compile(&mut self, packets: &[Packet], end: GateId, tail: f32) -> Program {
        let nothing = Waiting { progress: Progress::Memoryless, sibling: ENDED };
        (self.waiting, self.mass) = (vec![nothing; FIRST_FREE.into()], vec![Lanes::ZERO; FIRST_FREE.into()]);
        self.spare.clear();
        self.end = end;
        let mut by_receiver = std::mem::take(&mut self.by_receiver);
        let mut factors = Factors::new(self.stretch, self.typical, packets, &mut by_receiver);
        let mut starts = Vec::with_capacity(packets.len());
        for (lane, packet) in packets.iter().enumerate() {
            starts.push(factors.starts(packet).map(|(progress, chance)| {
                let slot = if chance > 0.0 { self.slot(packet.gate, progress) } else { DROPPED };
                self.mass[usize::from(slot)].0[lane] += chance;
                (slot, chance)
            }));
        }
        let first = packets.iter().map(|packet| packet.gate).min().unwrap_or(end);
        let mut steps = follow(self, &mut factors, first, tail);
        steps.shrink_to_fit();
        let ((factors, outputs, homes), dropped) = (factors.finish(), self.mass[usize::from(DROPPED)]);
        self.by_receiver = by_receiver;
        Program { steps, factors, outputs, homes, starts, slots: self.waiting.len(), dropped }
    }

    /// The slot of what waits at `gate` with this progress.
    #[inline(always)]
    fn slot(&mut self, gate: GateId, progress: Progress) -> Slot {
        if gate >= self.end.min(BEYOND) {
            return if gate == INSIDE || gate >= self.end { ENDED } else { DROPPED };
        }
        let head = self.heads[gate as usize];
        let mut slot = head;
        while slot != ENDED {
            let waiting = &self.waiting[usize::from(slot)];
            if waiting.progress == progress {
                return slot;
            }
            slot = waiting.sibling;
        }
        let waiting = Waiting { progress, sibling: head };
        let Some(slot) = self.spare.pop().or_else(|| self.grow(waiting)) else { return DROPPED };
        (self.waiting[usize::from(slot)], self.heads[gate as usize]) = (waiting, slot);
        slot
    }

    #[cold]
    fn grow(&mut self, waiting: Waiting) -> Option<Slot> {
        let slot = Slot::try_from(self.waiting.len()).ok()?;
        self.waiting.push(waiting);
        self.mass.push(Lanes::ZERO);
        Some(slot)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.spare.len() + usize::from(FIRST_FREE) == self.waiting.len()
    }
}

/// Pushes the packets on by the forward rule, along the links that their routes allow.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn follow(compiler: &mut Compiler<'_>, factors: &mut Factors<'_>, first: GateId, tail: f32) -> Vec<Step> {
    let mut steps = Vec::new();
    let (mut gate, mut followed, mut summed) = (first, true, 0);
    while !compiler.is_empty() {
        let mut slot = std::mem::replace(&mut compiler.heads[gate as usize], ENDED);
        while slot != ENDED {
            let own = compiler.stretch.gates[gate as usize];
            let Waiting { progress, sibling } = compiler.waiting[usize::from(slot)];
            let mass = std::mem::replace(&mut compiler.mass[usize::from(slot)], Lanes::ZERO);
            compiler.spare.push(slot);
            let mut step = Step { gate, slot, stays: DROPPED, goes: DROPPED, factor: FORBIDDEN };
            let passes = mass * own.passes;
            if followed && mass.any_above(FAINT * tail) {
                if own.passes < 1.0 {
                    step.stays = compiler.slot(own.next, progress);
                }
                match factors.of(gate, own.role, progress) {
                    Some((FORBIDDEN, _)) => step.goes = ENDED,
                    Some((factor, after)) => {
                        (step.factor, step.goes) = (factor, compiler.slot(own.onward, after))
                    }
                    None => {}
                }
            }
            compiler.mass[usize::from(step.stays)] += mass - passes;
            compiler.mass[usize::from(step.goes)] += passes;
            steps.push(step);
            slot = sibling;
            // Subtracting what ended would leave a rounding error as large as the tail.
            if steps.len() >= summed + compiler.mass.len().max(16) {
                summed = steps.len();
                let left =
                    compiler.mass[FIRST_FREE.into()..].iter().fold(Lanes::ZERO, |sum, &mass| sum + mass);
                followed = left.any_above(tail);
            }
        }
        gate += 1;
    }
    steps
}
