//! An adversary who learns profiles from one trace, and then names the receiver of each message in it.

use serde::{Deserialize, Serialize};

use super::attacks::PacketFit;
use super::network::{Candidates, Channel, Cover, Shares};
use super::rounds::namesakes;
use crate::task::{Blob, Work, decode, encode};
use crate::trace::Trace;
use crate::{Error, Result};

/// What she knows besides the trace.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Knowledge {
    /// The packets of each kind that each sender sent.
    pub(crate) packets: Vec<Shares>,
    /// The share of all real messages that is self-addressed.
    pub(crate) self_share: f64,
}

/// A task whose input is a trace and her [`Knowledge`]. It answers with the likeliest receiver of each
/// input if that is real, or with None if the packets hide each other too well to be fitted one by one.
#[derive(Serialize, Deserialize)]
pub(crate) struct NameReceivers;

impl Work for NameReceivers {
    const TAG: u8 = 8;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let (trace, knowledge): (Trace, Knowledge) = decode(inputs.first().map_or(&[], Blob::bytes))?;
        if knowledge.packets.len() != trace.senders.len() {
            return Err(Error::Malformed("the knowledge is not of this trace's senders".into()));
        }
        encode(&name_receivers(&trace, &knowledge.packets, knowledge.self_share))
    }
}

fn name_receivers(trace: &Trace, packets: &[Shares], self_share: f64) -> Option<Vec<Option<u32>>> {
    let counts = [trace.senders.len(), trace.receivers.len()];
    let [senders, receivers] = counts.map(|count| (0..count as u32).collect::<Vec<_>>());
    let channel = Channel::new(trace, &senders, &receivers, counts);
    let candidates = Candidates::if_few(&channel)?;
    let cover = Cover::new(packets, &namesakes(&trace.senders, &trace.receivers), None);

    let drops = packets.iter().map(|sent| sent.drops).sum::<f64>() / receivers.len() as f64;
    let loops = |namesake: &Option<u32>| namesake.map_or(0.0, |sender| packets[sender as usize].loops);
    let mut real: Vec<f64> = cover.namesakes.iter().map(|namesake| -drops - loops(namesake)).collect();
    channel.outputs.iter().for_each(|output| real[output.user as usize] += 1.0);
    let total = real.iter().map(|count| count.max(0.0)).sum::<f64>().max(1.0);
    let background: Vec<f64> = real.iter().map(|count| count.max(0.0) / total).collect();
    Some(
        PacketFit::new(&candidates, channel.outputs.len(), &cover, &background, Some(self_share))
            .best_guesses(),
    )
}
