//! Pushing the probability of sixteen messages at a time through a [`Program`].

use std::array::from_fn;

use multiversion::multiversion;

use super::program::{FIRST_EXIT, LEG, LOST, Program, STUCK, Step};
use crate::inference::problem::cover::Cover;
use crate::inference::problem::graph::NONE;
use crate::inference::readout::lanes::{LANES, Lanes, ZERO};
use crate::inference::readout::{Questions, Readings, Readout};

/// What may be left of a message when its entropy is only for comparison, which is then off by 0.0001 bits at most.
pub(super) const ROUGH: f64 = 1e-6;

/// Less is dropped, before it can become a slow subnormal number.
pub(super) const TINY: f64 = 1e-40;

/// Answers `questions`, which are about the messages that start at each of `entries`. Each is followed
/// until a `negligible` part of it is left in the mixes.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn read(
    program: &Program,
    cover: &Cover,
    entries: &[u32],
    questions: &Questions,
    negligible: f64,
) -> Readings {
    let count = program.slots as usize;
    let mut slots = Slots { held: vec![Aligned(ZERO); count], is_live: vec![false; count] };
    let mut readout = Readout::new(questions, cover);
    for (start, block) in (0..).step_by(LANES).zip(entries.chunks(LANES)) {
        readout.begin(start..start + block.len());
        push(program, block, negligible, &mut slots, &mut readout);
        readout.end();
    }
    readout.finish()
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned(Lanes);

struct Slots {
    held: Vec<Aligned>,
    /// A slot that is not holds 0. In a wide network, most are not.
    is_live: Vec<bool>,
}

impl Slots {
    #[inline(always)]
    fn run(&mut self, steps: &[Step]) {
        let is_live = &mut self.is_live[..];
        let slots = &mut self.held[..is_live.len()];
        for &Step { from, to, share, keeps } in steps {
            let (from, to) = (from as usize, to as usize);
            if is_live[from] {
                let held = slots[from].0.map(|held| if held < TINY { 0.0 } else { held });
                slots[from].0 = from_fn(|l| held[l] * keeps);
                let target = &mut slots[to].0;
                *target = from_fn(|l| target[l] + held[l] * share);
                (is_live[from], is_live[to]) = (keeps != 0.0, true);
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, slot: u32) -> Option<Lanes> {
        let is_live = std::mem::take(&mut self.is_live[slot as usize]);
        if is_live { Some(std::mem::replace(&mut self.held[slot as usize].0, ZERO)) } else { None }
    }
}

#[inline(always)]
fn push(program: &Program, block: &[u32], negligible: f64, slots: &mut Slots, readout: &mut Readout<'_>) {
    // The last to start comes first.
    let mut waiting: Vec<_> = block.iter().copied().zip(0..LANES).filter(|entry| entry.0 != NONE).collect();
    waiting.sort_unstable_by(|a, b| b.cmp(a));
    while let Some(&(first, _)) = waiting.last() {
        let mut at = program.starts[first as usize] as usize;
        // What is still in the mixes.
        let mut left = ZERO;
        for leg in program.legs.partition_point(|&end| end as usize <= at)..program.legs.len() {
            let end = program.legs[leg];
            while let Some((node, lane)) = waiting.pop_if(|entry| program.starts[entry.0 as usize] < end) {
                let start = program.starts[node as usize] as usize;
                slots.run(&program.steps[std::mem::replace(&mut at, start)..start]);
                let slot = program.steps[start].from as usize;
                left[lane] = program.enters.get(node as usize).copied().unwrap_or(1.0);
                (slots.held[slot].0[lane], slots.is_live[slot]) = (left[lane], true);
            }
            slots.run(&program.steps[std::mem::replace(&mut at, end as usize)..end as usize]);

            let mut leave = |p: Lanes| {
                let counted = from_fn(|l| if left[l] >= negligible { p[l] } else { 0.0 });
                left = from_fn(|l| left[l] - p[l]);
                counted
            };
            for (slot, &exit) in (FIRST_EXIT..).zip(program.exits[leg * LEG..].iter().take(LEG)) {
                if let Some(p) = slots.take(slot) {
                    readout.add(exit, &leave(p));
                }
            }
            if let Some(p) = slots.take(LOST) {
                readout.lose(&leave(p));
            }
            slots.take(STUCK).map(leave);
            if left.iter().fold(true, |done, &left| done & (left < negligible)) {
                break;
            }
        }
        (0..program.slots).for_each(|slot| _ = slots.take(slot));
    }
}
