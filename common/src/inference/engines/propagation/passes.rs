//! The backward and the forward pass of one block of packets.

use multiversion::multiversion;

use super::corrections::Corrections;
use super::gates::GateId;
use super::lanes::{Lanes, Partial};
use super::program::{DROPPED, ENDED, Program, Step};
use super::tolls::{Rivalry, Toll};
use super::tuning::{LEAST_SHARE, RIVAL};

/// The weight of a dropped path. It only counts for a packet that has no other.
const LAST_RESORT: f32 = 1e-25;
/// The most that paths weigh together, however prices swing, so that sums stay finite.
const HEAVIEST: f32 = 1e30;
/// Keeps 0 from being divided by 0.
const TINY: f32 = 1e-36;

/// What all blocks ask of each gate.
#[derive(Default)]
pub(super) struct Bids {
    pub demand: Vec<Partial>,
    pub rivalries: Vec<Rivalry>,
}

/// Memory that all blocks share.
#[derive(Default)]
pub(super) struct Scratch {
    /// By step, the posterior probability of passing.
    pub passing: Vec<Lanes>,
    slots: Vec<Lanes>,
    /// By slot, what would wait there if the packets that entered its mix left by the forward rule.
    expected: Vec<Lanes>,
    /// By gate, one more than its position in the corrections.
    corrected: Vec<u32>,
    /// The next corrections: for the gates where some probability is large or not as expected.
    renewed: Corrections,
    /// By lane, the summed weight of its paths after each start.
    pub evidence: Vec<[f32; 2]>,
}

impl Scratch {
    pub(super) fn new(gates: usize) -> Self {
        Self { corrected: vec![0; gates], ..Self::default() }
    }

    /// The posterior probabilities of the two starts of `lane`, after [`backward`].
    pub(super) fn starts(&self, program: &Program, lane: usize) -> [f32; 2] {
        let weights = [0, 1].map(|label| program.starts[lane][label].1 * self.evidence[lane][label]);
        weights.map(|weight| weight / (weights[0] + weights[1]).max(TINY))
    }

    /// Puts each packet where it starts.
    fn start(&mut self, program: &Program) {
        self.slots.clear();
        self.slots.resize(program.slots, Lanes::ZERO);
        for (lane, starts) in program.starts.iter().enumerate() {
            for (&(slot, _), chance) in starts.iter().zip(self.starts(program, lane)) {
                self.slots[usize::from(slot)].0[lane] += chance;
            }
        }
    }

    /// The probability that each packet took a dropped path, after [`forward`].
    pub(super) fn dropped(&self) -> Lanes {
        self.slots[usize::from(DROPPED)]
    }
}

/// Finds each step's posterior probability of passing.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn backward(program: &Program, tolls: &[Toll], corrections: &Corrections, scratch: &mut Scratch) {
    let Scratch { passing, slots, corrected, evidence, .. } = scratch;
    passing.resize(passing.len().max(program.steps.len()), Lanes::ZERO);
    slots.resize(slots.len().max(program.slots), Lanes::ZERO);
    let (slots, corrected) = (&mut slots[..], &mut corrected[..]);
    (slots[usize::from(ENDED)], slots[usize::from(DROPPED)]) = (Lanes::ONE, Lanes::all(LAST_RESORT));
    corrections.enter(corrected, true);
    for (step, passing) in program.steps.iter().zip(&mut passing[..program.steps.len()]).rev() {
        let toll = &tolls[step.gate as usize];
        let factor =
            program.factors[usize::from(step.factor)] * corrections.at(corrected, step.gate) * toll.priced;
        let goes = (factor * slots[usize::from(step.goes)]).at_most(HEAVIEST);
        let weight = goes + slots[usize::from(step.stays)] * (1.0 - toll.passes);
        slots[usize::from(step.slot)] = weight;
        *passing = goes / weight.at_least(TINY);
    }
    corrections.enter(corrected, false);
    evidence.clear();
    let starts = program.starts.iter().enumerate();
    evidence.extend(starts.map(|(lane, starts)| starts.map(|(slot, _)| slots[usize::from(slot)].0[lane])));
}

/// Moves on what waits for `step`, of which `passing` passes. Gives that part, and leaves it to be placed.
#[inline(always)]
fn split(slots: &mut [Lanes], step: &Step, passing: Lanes) -> Lanes {
    let waits = slots[usize::from(step.slot)];
    let goes = waits * passing;
    // What stays usually keeps its slot.
    if step.stays == step.slot {
        slots[usize::from(step.slot)] = waits - goes;
    } else {
        slots[usize::from(step.slot)] = Lanes::ZERO;
        slots[usize::from(step.stays)] += waits - goes;
    }
    goes
}

/// Gives `visit` each gate with each packet's probability of passing it, after [`backward`].
#[inline(always)]
pub(super) fn forward(program: &Program, scratch: &mut Scratch, mut visit: impl FnMut(GateId, Lanes)) {
    scratch.start(program);
    let (slots, mut passed) = (&mut scratch.slots[..], Lanes::ZERO);
    for (at, (step, &passing)) in program.steps.iter().zip(&scratch.passing).enumerate() {
        let goes = split(slots, step, passing);
        slots[usize::from(step.goes)] += goes;
        passed += goes;
        if program.ends_gate(at) {
            visit(step.gate, std::mem::replace(&mut passed, Lanes::ZERO));
        }
    }
}

/// [`forward`] for a visitor that has too much to do for each gate to be worth inlining.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn visit(program: &Program, scratch: &mut Scratch, visitor: &mut dyn FnMut(GateId, &Lanes)) {
    forward(
        program,
        scratch,
        #[inline(always)]
        |gate, passed| visitor(gate, &passed),
    );
}

/// Adds to `demand` how often the packets, of which there are `counts`, pass each gate.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn bid(program: &Program, counts: &Lanes, scratch: &mut Scratch, demand: &mut [Partial]) {
    forward(
        program,
        scratch,
        #[inline(always)]
        |gate, passed| demand[gate as usize].add(passed * *counts),
    );
}

/// Does what [`bid`] does, and moves the `corrections` halfway to their fixed point.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn bid_and_correct(
    (program, counts): (&Program, &Lanes),
    tolls: &[Toll],
    least_surprise: f32,
    scratch: &mut Scratch,
    bids: &mut Bids,
    corrections: &mut Corrections,
) {
    scratch.start(program);
    scratch.expected.clone_from(&scratch.slots);
    let Scratch { passing, slots, expected, renewed, corrected, .. } = scratch;
    let (slots, expected, Bids { demand, rivalries }) = (&mut slots[..], &mut expected[..], bids);
    renewed.clear();
    corrections.enter(corrected, true);
    let (mut passed, mut foreseen) = (Lanes::ZERO, Lanes::ZERO);
    for (at, (step, &passing)) in program.steps.iter().zip(&*passing).enumerate() {
        let toll = &tolls[step.gate as usize];
        let (goes, would_go) = (split(slots, step, passing), split(expected, step, Lanes::all(toll.passes)));
        slots[usize::from(step.goes)] += goes;
        expected[usize::from(step.goes)] += would_go + (goes - would_go) * toll.leaves;
        (passed, foreseen) = (passed + goes, foreseen + would_go);
        if program.ends_gate(at) {
            demand[step.gate as usize].add(passed * *counts);
            let surprise = (passed - foreseen).map(f32::abs).max(passed * (least_surprise / RIVAL));
            if surprise.any_above(least_surprise) && toll.kappa > 0.0 {
                let rivalry = &mut rivalries[step.gate as usize];
                rivalry.squares.add(passed * passed * *counts);
                rivalry.largest.raise(passed);
                let target = correction(passed, foreseen, toll);
                renewed.push(step.gate, (target * corrections.at(corrected, step.gate)).map(f32::sqrt));
            }
            (passed, foreseen) = (Lanes::ZERO, Lanes::ZERO);
        }
    }
    corrections.enter(corrected, false);
    corrections.copy(renewed);
}

/// What a packet that `passed` a link takes off its price for its own bid.
///
/// It counts only what was not `foreseen` from the packet's earlier links. That keeps the forward rule exact, and
/// does not count the same bid twice where a mix is nearly empty.
#[inline(always)]
fn correction(passed: Lanes, foreseen: Lanes, toll: &Toll) -> Lanes {
    let others = (Lanes::ONE - passed).at_least(LEAST_SHARE);
    let excess = ((Lanes::ONE - foreseen).at_least(LEAST_SHARE) / others).map(f32::sqrt) - 1.0;
    // The power κ of that ratio, between its values at 0, ½ and 1, which need no logarithm.
    let power =
        (excess * (2.0 * toll.kappa).min(1.0) + 1.0) * (excess * (2.0 * toll.kappa - 1.0).max(0.0) + 1.0);
    power * ((passed - foreseen) * others * others * toll.pairs + 1.0).at_least(0.3)
}
