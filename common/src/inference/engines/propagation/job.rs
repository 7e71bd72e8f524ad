//! The task of one stretch: solve it, and read off what was asked.

use std::array::from_fn;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::factors::Typical;
use super::gates::{GateId, Role};
use super::lanes::{Lanes, Partial};
use super::passes::Scratch;
use super::program::Compiler;
use super::rows::{self, Rows, Totals};
use super::solve::{counts, solve};
use super::stretch::{BEFORE_CORE, IN_CORE, Packet, Stretch};
use super::tuning::{self, BITS_PER_BOUND, CUT_ERROR, LONG_TAIL, SIBLING_ERROR};
use crate::inference::engines::work::{self, input};
use crate::inference::posterior::{Algorithm, Summary};
use crate::inference::problem::cover::Cover;
use crate::inference::readout::{self, Columns, Contributors, End, Questions, Readings, Readout};
use crate::task::{Blob, decode, encode};
use crate::trace::LinkId;
use crate::{Error, Result};

/// The lanes of a read-out.
const PART: usize = readout::lanes::LANES;

/// Its inputs are an [`Assignment`] and the [`Cover`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Job;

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

/// The outputs to sum up, one of each class.
#[derive(Serialize, Deserialize)]
pub(super) struct Origins {
    /// The packets before the core and in it.
    pub contributors: Contributors,
    pub gates: Vec<GateId>,
    pub ends: Vec<End>,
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
        encode(&decode::<Assignment>(own.bytes())?.answer(&*input::<Cover>(inputs, 1)?))
    }
}

/// The origins of outputs, and how far corrections moved them.
struct Received<'a> {
    columns: Columns<'a>,
    /// By gate, the position of its output among those wanted.
    positions: Vec<Option<u32>>,
    shifts: Vec<Partial>,
    /// The contributors so far.
    taken: usize,
}

impl Assignment {
    fn answer(&self, cover: &Cover) -> Answer {
        let stretch = &self.stretch;
        let typical = Typical::new(stretch);
        let mut solution = solve(stretch, &typical);
        let misfits = solution.prices.misfits();
        // Corrections that were left out, and what cutting and forgetting cost, are errors of every row.
        let common = 0.25 * solution.effort.least_surprise
            + typical.forgetting as f32
            + if self.is_cut { CUT_ERROR } else { 0.0 }
            + solution.siblings.messages.as_ref().map_or(0.0, |_| SIBLING_ERROR);

        let (mut compiler, mut scratch) =
            (Compiler::new(stretch, &typical), Scratch::new(stretch.gates.len()));
        let (mut readout, mut rows) = (Readout::new(&self.questions, cover), Rows::default());
        let mut received =
            self.origins.as_ref().map(|origins| Received::new(origins, cover, stretch.gates.len()));
        let (mut noncompliance, mut doubts) = (Vec::new(), (0.0, 0.0));
        for (block, ((part, packets), &asked)) in stretch.blocks().zip(&self.asked).enumerate() {
            let received = received.as_mut().filter(|_| (BEFORE_CORE..=IN_CORE).contains(&part));
            if !asked && received.is_none() {
                continue;
            }
            let mut program = compiler.compile(packets, GateId::MAX, LONG_TAIL);
            let totals = rows::find(
                (block, packets, &mut program),
                (&stretch.gates, &misfits),
                &mut solution,
                &mut scratch,
                &mut rows,
            );
            received.into_iter().for_each(|received| add_origins(received, packets, &rows, &totals));
            if asked {
                let counts = counts(packets);
                let mean_shift = (totals.shift * counts).sum() / counts.sum();
                let doubt = |lane: usize| {
                    totals.doubt.0[lane] + packets[lane].sender.map_or(0.0, |own| own.doubt) + common
                };
                let bound = |lane: usize| tuning::bound(totals.shift.0[lane], mean_shift) + doubt(lane);
                read(&mut readout, noncompliance.len(), stretch, (&rows, &totals), (&bound, cover));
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
            received: received.map(|received| received.finish(doubt, cover.mean())),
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
    (bound, cover): (&dyn Fn(usize) -> f32, &Cover),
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
            .for_each(|(lane, (class, summary))| qualify(summary, bound(lane), cover.of(*class).undelivered));
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_origins(received: &mut Received<'_>, packets: &[Packet], rows: &Rows, totals: &Totals) {
    let counts = counts(packets);
    for first in (0..packets.len()).step_by(PART) {
        received.columns.begin(received.taken + first..received.taken + packets.len().min(first + PART));
        for ((gate, probabilities), &shift) in rows.outputs.iter().zip(&rows.shifts) {
            let Some(position) = received.positions[*gate as usize] else { continue };
            let own = part(probabilities, &totals.scale, first);
            if !is_empty(&own) {
                received.columns.add(position as usize, &own);
            }
            if first == 0 {
                received.shifts[position as usize].add(shift * counts * 0.5);
            }
        }
    }
    received.taken += packets.len();
}

impl<'a> Received<'a> {
    fn new(origins: &'a Origins, cover: &'a Cover, gates: usize) -> Self {
        let mut positions = vec![None; gates];
        (0..).zip(&origins.gates).for_each(|(position, &gate)| positions[gate as usize] = Some(position));
        let columns = Columns::new(&origins.contributors, cover, &origins.ends);
        Self { columns, positions, shifts: vec![Partial::default(); origins.ends.len()], taken: 0 }
    }

    fn finish(self, doubt: f32, real_share: f64) -> Readings {
        let (mut readings, shifts) =
            (self.columns.finish(), self.shifts.iter().map(Partial::sum).collect::<Vec<_>>());
        for (neighbours, shifts) in readings.summaries.chunks_mut(2 * PART).zip(shifts.chunks(2 * PART)) {
            let mean = shifts.iter().sum::<f32>() / shifts.len() as f32;
            for ((_, summary), &shift) in neighbours.iter_mut().zip(shifts) {
                qualify(summary, tuning::bound(shift, mean) + doubt, real_share);
            }
        }
        readings
    }
}

/// Gives `summary` its bound, and its entropies their intervals. Beforehand it was real with `real_share`.
fn qualify(summary: &mut Summary, bound: f32, real_share: f64) {
    summary.bound = bound.min(1.0);
    // An entropy is given that the packet is real and delivered, so what is small in the row may be large in it.
    let given = summary.anonymity.delivered * (summary.real / real_share).min(1.0);
    let margin = BITS_PER_BOUND * (bound / (given as f32).sqrt().max(1e-3)).min(1.0);
    for entropy in [&mut summary.anonymity.link, &mut summary.anonymity.user] {
        (entropy.margin, entropy.min_margin) = (margin, margin);
    }
}
