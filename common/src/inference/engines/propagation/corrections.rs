//! The factors by which a block's packets correct some prices for their own bids.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::gates::GateId;
use super::lanes::{LANES, Lanes};

/// Between tasks, a factor this near to 1 is left out. Most are, in the lanes of packets that are elsewhere.
const NEAR_ONE: f32 = 5e-3;

#[derive(Default)]
pub(super) struct Corrections {
    gates: Vec<GateId>,
    /// One for each gate.
    factors: Vec<Lanes>,
}

impl Corrections {
    /// Enters each position in `corrected`, or with `entered` false takes it out again.
    #[inline(always)]
    pub(super) fn enter(&self, corrected: &mut [u32], entered: bool) {
        (1..)
            .zip(&self.gates)
            .for_each(|(position, &gate)| corrected[gate as usize] = position * u32::from(entered));
    }

    /// The factors at `gate`, while they are [entered](Self::enter).
    #[inline(always)]
    pub(super) fn at(&self, corrected: &[u32], gate: GateId) -> Lanes {
        *self.factors.get((corrected[gate as usize] as usize).wrapping_sub(1)).unwrap_or(&Lanes::ONE)
    }

    pub(super) fn clear(&mut self) {
        self.gates.clear();
        self.factors.clear();
    }

    #[inline(always)]
    pub(super) fn push(&mut self, gate: GateId, factors: Lanes) {
        self.gates.push(gate);
        self.factors.push(factors);
    }

    /// Corrections are much of a stretch's memory, so they get little room to spare.
    pub(super) fn copy(&mut self, other: &Self) {
        if self.gates.capacity() < other.gates.len() {
            let room = other.gates.len() + other.gates.len() / 8;
            (self.gates, self.factors) = (Vec::with_capacity(room), Vec::with_capacity(room));
        }
        self.clear();
        self.gates.extend_from_slice(&other.gates);
        self.factors.extend_from_slice(&other.factors);
    }
}

/// A gate with its lanes that have a factor.
type Sparse = (GateId, Vec<(u8, f32)>);

impl Serialize for Corrections {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sparse = |(&gate, factors): (&GateId, &Lanes)| -> Sparse {
            (gate, (0..).zip(factors.0).filter(|lane| (lane.1 - 1.0).abs() > NEAR_ONE).collect())
        };
        serializer.collect_seq(self.gates.iter().zip(&self.factors).map(sparse))
    }
}

impl<'de> Deserialize<'de> for Corrections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dense = |(gate, lanes): Sparse| {
            let mut factors = Lanes::ONE;
            lanes.into_iter().for_each(|(lane, factor)| factors.0[usize::from(lane) % LANES] = factor);
            (gate, factors)
        };
        let (gates, factors) = Vec::<Sparse>::deserialize(deserializer)?.into_iter().map(dense).unzip();
        Ok(Self { gates, factors })
    }
}
