//! The rows of one block under a solution, and how far each may be off.

use multiversion::multiversion;

use super::corrections::Corrections;
use super::gates::{GateId, Role};
use super::lanes::Lanes;
use super::passes::{self, Scratch};
use super::program::Program;
use super::solve::{Solution, Uncorrected};
use super::stretch::Block;
use super::tuning::LEAST_LINK;

/// A packet that is inside with less than this is not, since rounding leaves as much.
const ROUNDING: f32 = 2e-5;

#[derive(Default)]
pub(super) struct Rows {
    /// Each output that is reached, with each packet's probability of being it.
    pub outputs: Vec<(GateId, Lanes)>,
    /// For each of those, how far corrections moved that.
    pub shifts: Vec<Lanes>,
    /// By lane, the probability of non-compliance.
    pub noncompliance: Vec<f32>,
}

/// What [`find`] knows of each row as a whole.
pub(super) struct Totals {
    pub lost: Lanes,
    /// What a row must be multiplied by so that rounding leaves nothing inside.
    pub scale: [f64; super::lanes::LANES],
    /// The total variation between it and the row without corrections.
    pub shift: Lanes,
    /// What it may be off by besides: its links' misfits, and its paths that were dropped.
    pub doubt: Lanes,
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn find(
    (block, program): (Block<'_>, &mut Program),
    misfits: &[f32],
    (solution, uncorrected): (&mut Solution, &mut Uncorrected),
    scratch: &mut Scratch,
    rows: &mut Rows,
) -> Totals {
    let Rows { outputs, shifts, noncompliance } = rows;
    outputs.clear();
    shifts.clear();
    let (mut lost, mut misfit, mut links) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
    let mut ended = [0.0; super::lanes::LANES];
    solution.siblings.tell(block, program);
    passes::backward(program, &solution.prices.tolls, &solution.corrections[block.number], scratch);
    *noncompliance = (0..program.starts.len()).map(|lane| scratch.starts(program, lane)[1]).collect();
    passes::forward(
        program,
        scratch,
        #[inline(always)]
        |gate, passed| match block.stretch.gates[gate as usize].role {
            Role::Output { .. } => {
                let passed = passed.map(|p| if p < LEAST_LINK { 0.0 } else { p });
                if passed.any_above(0.0) {
                    outputs.push((gate, passed));
                }
                for (sum, &p) in ended.iter_mut().zip(&passed.0) {
                    *sum += f64::from(p);
                }
                (misfit, links) = (misfit + passed * misfits[gate as usize], links + passed);
            }
            Role::Relay { .. } | Role::Return { .. } => {
                (misfit, links) = (misfit + passed * misfits[gate as usize], links + passed)
            }
            Role::Loss => lost += passed,
            Role::Birth | Role::Join => {}
        },
    );
    let mut doubt = misfit / links.at_least(1.0) + scratch.dropped() + program.dropped;
    for (lane, evidence) in scratch.evidence.iter().enumerate() {
        doubt.0[lane] += if (evidence[0] + evidence[1]).is_normal() { 0.0 } else { 1.0 };
    }

    let (mut moved, mut net) = (Lanes::ZERO, Lanes::ZERO);
    uncorrected.siblings.tell(block, program);
    passes::backward(program, &uncorrected.tolls, &Corrections::default(), scratch);
    passes::forward(
        program,
        scratch,
        #[inline(always)]
        |gate, passed| {
            if let Some(&(_, corrected)) = outputs.get(shifts.len()).filter(|output| output.0 == gate) {
                let shift = (corrected - passed).map(f32::abs);
                (moved, net) = (moved + shift, net + (corrected - passed));
                shifts.push(shift);
            }
        },
    );
    let scale = std::array::from_fn(|lane| {
        let ended = ended[lane] + f64::from(lost.0[lane]);
        if ended > f64::from(1.0 - ROUNDING) { 1.0 / ended } else { 1.0 }
    });
    Totals { lost, scale, shift: (moved + net.map(f32::abs)) * 0.5, doubt }
}
