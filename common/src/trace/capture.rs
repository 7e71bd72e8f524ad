//! A trace with its times, as read from a file or made by the simulator.

use serde::{Deserialize, Serialize};

use super::{LinkId, Node, Trace};
use crate::network::Mixnet;

/// Stands where there is no link.
pub(crate) const NO_LINK: LinkId = LinkId::MAX;

/// A trace, and what its rounds are worked out from. Each list has an entry for every link, or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Capture {
    pub trace: Trace,
    /// When each link was sent. These never fall.
    pub sent: Vec<f64>,
    /// When each link arrived, unless all arrived as they were sent.
    pub arrived: Vec<f64>,
    /// False if `sent` only numbers the rows.
    pub has_times: bool,
    /// The link that each continues, or [`NO_LINK`]. Only that of a corrupt mix's departure is used.
    pub previous: Vec<LinkId>,
}

/// Why a trace cannot have happened.
pub(crate) struct Fault {
    /// The first link that shows it.
    pub link: LinkId,
    /// The cause and the cure.
    pub problem: String,
}

impl Capture {
    pub(crate) fn arrival(&self, link: LinkId) -> f64 {
        *self.arrived.get(link as usize).unwrap_or(&self.sent[link as usize])
    }

    /// Whether one link had arrived when another was sent. Ties go by the order of the links.
    pub(super) fn precedes(&self, arrival: LinkId, departure: LinkId) -> bool {
        arrival < departure && self.arrival(arrival) <= self.sent[departure as usize]
    }

    pub(super) fn mix_name(&self, mix: u32) -> &str {
        &self.trace.mixes[mix as usize]
    }

    /// Refuses a link that skips a layer, goes back, or enters or leaves in the middle.
    pub(super) fn check_layers(&self, mixnet: &Mixnet) -> Result<(), Fault> {
        let layers = mixnet.groups.len();
        for (link, ends) in (0..).zip(&self.trace.links) {
            // Senders are at depth 0 and receivers one past the last layer.
            let depth = |node: Node, user| node.mix().map_or(user, |mix| mixnet.layer_of(mix) + 1);
            let (from, to) = (depth(ends.from, 0), depth(ends.to, layers + 1));
            if to != from + 1 {
                let place = |depth| match depth {
                    0 => "a sender".to_owned(),
                    _ if depth > layers => "a receiver".to_owned(),
                    _ => format!("layer {depth}"),
                };
                let problem = format!(
                    "it goes from {} to {}, but the next stop must be {}. Check network.layers",
                    place(from),
                    place(to),
                    place(from + 1)
                );
                return Err(Fault { link, problem });
            }
        }
        Ok(())
    }
}
