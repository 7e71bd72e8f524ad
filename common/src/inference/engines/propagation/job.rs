//! The task of one stretch: solve it, and read off what was asked.

use std::array::from_fn;
use std::sync::{Mutex, PoisonError};

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::gates::{GateId, Role};
use super::lanes::Lanes;
use super::origins::{self, Columns, Origins};
use super::passes::Scratch;
use super::program::{Compiler, Program, Step};
use super::rows::{self, Rows, Totals};
use super::solve::{Solution, Solver, Uncorrected};
use super::stretch::{BEFORE_CORE, Block, IN_CORE, Stretch};
use super::tuning::{self, BITS_PER_BOUND, COMPILING, CUT_ERROR, RARE, READING, SIBLING_ERROR};
use super::typical::Typical;
use crate::inference::engines::work::{self, input};
use crate::inference::posterior::{Algorithm, Summary};
use crate::inference::problem::cover::Cover;
use crate::inference::readout::{self, End, Questions, Readings, Readout};
use crate::task::{Blob, decode, encode};
use crate::trace::LinkId;
use crate::{Error, Result};

/// The lanes of a read-out.
const PART: usize = readout::lanes::LANES;

/// Its inputs are an [`Assignment`], the [`Cover`], and the [`Solution`] of the task before, if that paused.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    /// The steps after which it pauses.
    pub(super) steps: u64,
    /// Whether no other stretch is under way, so that there is room to keep its programs for the next task.
    pub(super) is_alone: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// An encoded [`Solution`], for another task to go on from.
    Paused(Vec<u8>),
    Done(Box<Answer>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub stretch: Stretch,
    /// Whether the stretch is less than the whole trace.
    pub is_cut: bool,
    /// By block, whether `questions` has its packets.
    pub asked: Vec<bool>,
    pub questions: Questions,
    pub origins: Option<Origins>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub sent: Readings,
    pub received: Option<Readings>,
    /// For each summary of `sent`, the probability of non-compliance.
    pub noncompliance: Vec<f32>,
    /// The first link of the core that packets could not be made to use once.
    pub unexplained: Option<LinkId>,
}

impl work::Job for Job {
    const ALGORITHM: Algorithm = Algorithm::Propagation;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let own = inputs.first().ok_or_else(|| Error::Malformed("a task lacks its stretch".into()))?;
        let assignment: Assignment = decode(own.bytes())?;
        let (stretch, typical) = (&assignment.stretch, Typical::new(&assignment.stretch));
        let earlier: Option<Solution> = inputs.get(2).map(|blob| decode(blob.bytes())).transpose()?;
        let (mut solution, passes) = match earlier {
            Some(solution) if solution.is_settled => (solution, 0),
            earlier => {
                let shelf = own.prepared(|_| Ok(Mutex::<Vec<Program>>::default()))?;
                let kept = || shelf.lock().unwrap_or_else(PoisonError::into_inner);
                let programs = std::mem::take(&mut *kept());
                let (mut solver, mut passes) = (Solver::new(stretch, &typical, earlier, programs), COMPILING);
                while !solver.solution.is_settled
                    && (passes == COMPILING || passes * solver.solution.steps < self.steps)
                {
                    solver.advance();
                    passes += 1;
                }
                let (solution, programs) = solver.finish();
                // Laying out a huge stretch takes longer than a pass.
                if self.is_alone && !solution.is_settled {
                    own.charge(solution.steps as usize * size_of::<Step>());
                    *kept() = programs;
                }
                (solution, passes)
            }
        };
        let has_time = passes == 0 || (passes + READING) * solution.steps <= self.steps;
        encode(&match solution.uncorrected.take_if(|_| solution.is_settled && has_time) {
            Some(uncorrected) => {
                let cover = input::<Cover>(inputs, 1)?;
                Reply::Done(Box::new(assignment.answer(&typical, (solution, uncorrected), &cover)))
            }
            None => Reply::Paused(encode(&solution)?),
        })
    }
}

impl Assignment {
    fn answer(&self, typical: &Typical, found: (Solution, Uncorrected), cover: &Cover) -> Answer {
        let (stretch, (mut solution, mut uncorrected)) = (&self.stretch, found);
        let misfits = solution.prices.misfits();
        // Corrections that were left out, and what cutting and forgetting cost, are errors of every row.
        let common = 0.25 * solution.effort.least_surprise
            + typical.forgetting as f32
            + if self.is_cut { CUT_ERROR } else { 0.0 }
            + solution.siblings.messages.as_ref().map_or(0.0, |_| SIBLING_ERROR);

        let (mut compiler, mut scratch) =
            (Compiler::new(stretch, typical), Scratch::new(stretch.gates.len()));
        let (mut readout, mut rows) = (Readout::new(&self.questions, cover), Rows::default());
        let mut received =
            self.origins.as_ref().map(|origins| Columns::new(origins, cover, stretch.gates.len()));
        let (mut noncompliance, mut doubts, real_share) = (Vec::new(), (0.0, 0.0), cover.mean());
        for (block @ Block { part, packets, .. }, &asked) in stretch.blocks().zip(&self.asked) {
            let received = received.as_mut().filter(|_| (BEFORE_CORE..=IN_CORE).contains(&part));
            if !asked && received.is_none() {
                continue;
            }
            let mut program = compiler.compile(packets, GateId::MAX, tuning::long_tail(stretch.span));
            let totals = rows::find(
                (block, &mut program),
                &misfits,
                (&mut solution, &mut uncorrected),
                &mut scratch,
                &mut rows,
            );
            received.into_iter().for_each(|received| origins::add(received, &rows, &totals));
            if asked {
                let counts = block.counts();
                let mean_shift = (totals.shift * counts).sum() / counts.sum();
                let doubt = |lane: usize| {
                    totals.doubt.0[lane] + packets[lane].sender.map_or(0.0, |own| own.doubt) + common
                };
                let errors = |lane: usize| {
                    Errors::new(tuning::bound(totals.shift.0[lane], mean_shift), doubt(lane), real_share)
                };
                read(&mut readout, noncompliance.len(), stretch, (&rows, &totals), (&errors, cover));
                noncompliance.extend(&rows.noncompliance);
                doubts =
                    (doubts.0 + (0..packets.len()).map(doubt).sum::<f32>(), doubts.1 + packets.len() as f32);
            }
        }
        let doubt = if doubts.1 > 0.0 { doubts.0 / doubts.1 } else { common };
        let unexplained =
            solution.prices.unexplained().find(|&gate| stretch.core.contains(&(gate as GateId)));
        Answer {
            sent: readout.finish(),
            received: received.map(|received| origins(received, doubt, real_share)),
            noncompliance,
            unexplained: unexplained.and_then(|gate| stretch.gates[gate].link()),
        }
    }
}

/// The probabilities of the lanes from `first` on, as a read-out takes them.
#[inline(always)]
fn part(probabilities: &Lanes, scale: &[f64], first: usize) -> readout::lanes::Lanes {
    let (own, scale) = (&probabilities.0[first..first + PART], &scale[first..first + PART]);
    from_fn(|lane| f64::from(own[lane]) * scale[lane])
}

#[inline(always)]
fn is_empty(probabilities: &readout::lanes::Lanes) -> bool {
    probabilities.iter().fold(true, |empty, &p| empty & (p == 0.0))
}

/// Feeds `readout` a block whose first question is at `position`.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn read(
    readout: &mut Readout<'_>,
    position: usize,
    stretch: &Stretch,
    (rows, totals): (&Rows, &Totals),
    (errors, cover): (&dyn Fn(usize) -> Errors, &Cover),
) {
    let lanes = rows.noncompliance.len();
    for first in (0..lanes).step_by(PART) {
        readout.begin(position + first..position + lanes.min(first + PART));
        for (gate, probabilities) in &rows.outputs {
            let own = part(probabilities, &totals.scale, first);
            if let (Role::Output { class, receiver, .. }, false) =
                (stretch.gates[*gate as usize].role, is_empty(&own))
            {
                readout.add(End { class, user: receiver }, &own);
            }
        }
        readout.lose(&part(&totals.lost, &totals.scale, first));
        (first..)
            .zip(readout.end())
            .for_each(|(lane, (class, summary))| errors(lane).qualify(summary, cover.of(*class).undelivered));
    }
}

/// The summaries of outputs, each of which may be off by `doubt` besides what corrections show.
fn origins(columns: Columns<'_>, doubt: f32, real_share: f64) -> Readings {
    let (mut readings, shifts) = origins::finish(columns);
    for (neighbours, shifts) in readings.summaries.chunks_mut(2 * PART).zip(shifts.chunks(2 * PART)) {
        let mean = shifts.iter().sum::<f32>() / shifts.len() as f32;
        for ((_, summary), &shift) in neighbours.iter_mut().zip(shifts) {
            Errors::new(tuning::bound(shift, mean), doubt, real_share).qualify(summary, real_share);
        }
    }
    readings
}

/// How far one row may be off.
#[derive(Clone, Copy)]
struct Errors {
    bound: f32,
    /// What its entropies may be off by besides, in bits.
    bits: f32,
}

impl Errors {
    /// From the bound that corrections give, and the `doubt` that prices leave. Where the `real_share` of all packets
    /// is small, a small misfit is much of a real message, whose entropy then comes out too high.
    fn new(corrected: f32, doubt: f32, real_share: f64) -> Self {
        let rarity = 1.0 / (real_share as f32).max(1e-4);
        let bits = libm::log2f(1.0 + 0.5 * doubt.min(1.0) * rarity + RARE * rarity * RARE * rarity);
        Self { bound: corrected + doubt, bits }
    }

    /// Gives `summary` its bound, and its entropies their intervals. Beforehand it was real with `real_share`.
    fn qualify(self, summary: &mut Summary, real_share: f64) {
        summary.bound = self.bound.min(1.0);
        // An entropy is given that the packet is real and delivered, so what is small in the row may be large in it.
        let given = summary.anonymity.delivered * (summary.real / real_share).min(1.0);
        let margin = BITS_PER_BOUND * (self.bound / (given as f32).sqrt().max(1e-3)).min(1.0) + self.bits;
        for entropy in [&mut summary.anonymity.link, &mut summary.anonymity.user] {
            (entropy.margin, entropy.min_margin) = (margin, margin);
        }
    }
}
