//! Random streams that start afresh in each block of time, so that any part of a long trace can be drawn alone.

use std::ops::Range;

use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::draws::exponential;
use crate::Seed;

/// The most packets that a block is expected to have. It has at least half as many.
const PACKETS: f64 = 1_024.0;

/// Equal blocks of time, numbered from 0. By default all time is one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Blocks {
    /// A power of two, so that the boundaries are exact.
    per_second: f64,
}

impl Blocks {
    /// For so many packets a second.
    pub(super) fn of(rate: f64) -> Self {
        Self { per_second: libm::exp2(libm::log2(rate / PACKETS).ceil()) }
    }

    pub(super) fn are_several(self) -> bool {
        self.per_second > 0.0
    }

    pub(super) fn at(self, time: f64) -> u64 {
        (time * self.per_second) as u64
    }

    pub(super) fn start(self, block: u64) -> f64 {
        if block == 0 { 0.0 } else { block as f64 / self.per_second }
    }

    /// The streams for one `purpose`, from the time `start` on.
    pub(super) fn streams(self, seed: Seed, purpose: &'static str, start: f64) -> Streams {
        Streams { blocks: self, seed, purpose, first: self.at(start), rngs: Vec::new(), latest: 0.0..0.0 }
    }
}

/// A random stream for each block.
pub(super) struct Streams {
    blocks: Blocks,
    seed: Seed,
    purpose: &'static str,
    first: u64,
    rngs: Vec<ChaCha8Rng>,
    /// The time of the block of the latest event. Events find their stream by it, without waiting for the one before.
    latest: Range<f64>,
}

impl Streams {
    /// That of a packet which is sent at `time`.
    #[inline]
    pub(super) fn at(&mut self, time: f64) -> &mut ChaCha8Rng {
        let position = self.blocks.at(time).saturating_sub(self.first) as usize;
        if position >= self.rngs.len() {
            self.extend_to(position);
        }
        &mut self.rngs[position]
    }

    #[cold]
    fn extend_to(&mut self, position: usize) {
        let blocks = self.first + self.rngs.len() as u64..=self.first + position as u64;
        self.rngs.extend(blocks.map(|block| self.seed.child(self.purpose, block).rng()));
    }

    #[cold]
    fn enter(&mut self, time: f64) {
        let block = self.blocks.at(time);
        self.latest = self.blocks.start(block)..self.blocks.start(block + 1);
    }

    /// The next event of a Poisson process after `time`, unless it is later than `end`.
    #[inline]
    pub(super) fn next_event(&mut self, mut time: f64, rate: f64, end: f64) -> Option<f64> {
        while time <= end && time.is_finite() {
            if !self.latest.contains(&time) {
                self.enter(time);
            }
            let Range { start, end: boundary } = self.latest;
            time += exponential(self.at(start)) / rate;
            if time < boundary {
                return (time <= end).then_some(time);
            }
            // The process has no memory, so it may start again.
            time = boundary;
        }
        None
    }
}
