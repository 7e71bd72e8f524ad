//! What really happened in a simulation. Only scoring may look at it.

use serde::{Deserialize, Serialize};

use crate::trace::LinkId;

/// The hidden state that the simulator chose.
#[derive(Clone, Debug, PartialEq)]
pub struct Truth {
    /// What became of each of [`Trace::inputs`](crate::trace::Trace::inputs).
    pub messages: Vec<Message>,
    /// Where each of [`Trace::outputs`](crate::trace::Trace::outputs) came from.
    pub origins: Vec<Origin>,
}

/// One packet of a sender, from end to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    /// The link on which it entered.
    pub input: LinkId,
    /// What became of it.
    pub fate: Fate,
    /// Why it was sent.
    pub purpose: Purpose,
    /// Whether its route was drawn by the non-compliant rules.
    pub noncompliant: bool,
}

impl Message {
    /// The link on which it was delivered, if the trace has one.
    pub fn output(&self) -> Option<LinkId> {
        match self.fate {
            Fate::Delivered(output) => Some(output),
            Fate::Inside | Fate::Lost => None,
        }
    }
}

/// What had become of a packet when the trace ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It left on this link.
    Delivered(LinkId),
    /// It was still in a mix, or on its way to one.
    Inside,
    /// A mix dropped it, or the capture missed one of its rows.
    Lost,
}

/// Where a delivered packet came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It entered on this link.
    Input(LinkId),
    /// It entered before the trace began, or the capture missed that.
    Unseen,
}

/// Why a packet was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// To be read.
    Real,
    /// As cover that returns to its sender.
    Loop,
    /// As cover that a random receiver discards.
    Drop,
    /// To answer a packet that was delivered.
    Reply,
}
