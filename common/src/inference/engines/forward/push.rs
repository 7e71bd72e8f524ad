//! Pushing the probability of sixteen messages at a time through a [`Flow`].

use std::array::from_fn;

use multiversion::multiversion;

use super::flow::{Exit, Flow};
use crate::inference::problem::graph::NONE;
use crate::inference::readout::lanes::{LANES, Lanes, Sparse, ZERO, only};
use crate::inference::readout::{Questions, Readings, Readout};

/// Less is dropped, before it can become a slow subnormal number.
const TINY: f64 = 1e-40;

/// Answers `questions`, which are about the messages that start at each of `entries`. Each is followed
/// until a `negligible` part of it is left in the mixes.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn read(flow: &Flow, entries: &[u32], questions: &Questions, negligible: f64) -> Readings {
    let mut waiting = Sparse::new(flow.nodes.len());
    let mut readout = Readout::new(questions, &flow.cover);
    for (start, block) in (0..).step_by(LANES).zip(entries.chunks(LANES)) {
        readout.begin(start..start + block.len());
        push(flow, block, negligible, &mut waiting, &mut readout);
        readout.end();
    }
    readout.finish()
}

#[inline(always)]
fn push(flow: &Flow, block: &[u32], negligible: f64, waiting: &mut Sparse, readout: &mut Readout<'_>) {
    // What is still in the mixes.
    let mut left = ZERO;
    for (l, &entry) in block.iter().enumerate().filter(|&(_, &entry)| entry != NONE) {
        left[l] = flow.open.enters.get(entry as usize).copied().unwrap_or(1.0);
        waiting.add(entry as usize, &only(l, left[l]));
    }
    let mut at = block.iter().copied().min().unwrap_or(NONE) as usize;
    while waiting.live() > 0 {
        at = waiting.first_from(at);
        let (node, held) = (flow.nodes[at], waiting.take(at));
        if left.iter().fold(true, |done, &left| done & (left < negligible)) {
            continue;
        }
        let share = flow.leaves(at);
        let leaves: Lanes = from_fn(|l| if held[l] < TINY { 0.0 } else { held[l] * share });
        let stays: Lanes = from_fn(|l| held[l] - leaves[l]);
        match node.exit {
            Exit::Mix(later) => _ = waiting.add(at + later as usize, &leaves),
            Exit::Fork(fork) => {
                let (fork, branches) = flow.open.fork(fork);
                for &(later, p) in branches {
                    waiting.add(at + later as usize, &from_fn(|l| leaves[l] * p));
                }
                readout.lose(&from_fn(|l| if left[l] >= negligible { leaves[l] * fork.lost } else { 0.0 }));
                left = from_fn(|l| left[l] - leaves[l] * fork.ends);
            }
            Exit::Inside => left = from_fn(|l| left[l] - leaves[l]),
            Exit::User(end) => {
                readout.add(end, &from_fn(|l| if left[l] >= negligible { leaves[l] } else { 0.0 }));
                left = from_fn(|l| left[l] - leaves[l]);
            }
        }
        if node.carry > 0 {
            waiting.add(at + node.carry as usize, &stays);
        } else {
            left = from_fn(|l| left[l] - stays[l]);
        }
    }
}
