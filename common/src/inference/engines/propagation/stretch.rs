//! A stretch of a trace: a problem of its own, whose size does not grow with the trace's length.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::gates::{Gate, GateId, Role};
use super::lanes::LANES;
use crate::network::{Choices, Noncompliance, Profile, Routes};

#[derive(Serialize, Deserialize)]
pub(super) struct Stretch {
    pub gates: Vec<Gate>,
    /// The gates that get prices. The others only let the last packets run out.
    pub priced: GateId,
    /// The mean number of gates in a span.
    pub span: f32,
    /// The gates that this stretch answers for.
    pub core: Range<GateId>,
    /// Those of unknown senders, and those that start before the core, in it and after it.
    pub packets: [Vec<Packet>; 4],
    pub mixes: usize,
    pub receivers: usize,
    /// Empty if routes cannot tell hidden states apart.
    pub routes: Vec<Routes>,
    /// Empty if receivers cannot.
    pub profiles: Vec<Profile>,
    /// Whether routes have lengths, and compliant ones no repeats.
    pub free: bool,
    pub noncompliance: Option<Noncompliance>,
}

/// Positions in [`Stretch::packets`].
pub(super) const BEFORE_CORE: usize = 1;
pub(super) const IN_CORE: usize = 2;

/// Packets that start at one gate and weigh paths alike.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Packet {
    pub gate: GateId,
    pub count: f32,
    /// None for those that entered before the stretch, or unseen.
    pub sender: Option<Sender>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sender {
    pub user: u32,
    /// The class of the inputs.
    pub class: u32,
    pub choices: Choices,
    /// The mix that she sent them to.
    pub first: u32,
    /// The first input of their message, if that has several packets.
    pub message: Option<u32>,
    /// How far the forward rule itself may be off for them.
    pub doubt: f32,
}

impl Stretch {
    /// The packets that are followed together, each time with their position in `packets`.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (usize, &[Packet])> {
        self.packets
            .iter()
            .enumerate()
            .flat_map(|(part, all)| all.chunks(LANES).map(move |block| (part, block)))
    }

    /// Whether some path is ruled out, so that a link may have one packet alone to explain it.
    pub(super) fn has_rules(&self) -> bool {
        let returns = |gate: &Gate| matches!(gate.role, Role::Return { .. });
        !self.routes.is_empty()
            || self.gates.iter().any(returns)
            || self.profiles.iter().any(|profile| profile.floor == 0.0)
    }
}
