//! Profiles learned from a log, in such a way that no message informs its own.
//!
//! Messages are dealt into folds at random, and those of one fold are judged by the sender's messages
//! in the others. Leaving out just the message itself would not do: its receiver would be the one
//! whom its profile counts once less than the sender's other profiles do.
//!
//! Counts are smoothed toward how often each receiver receives, which any observer sees, by the
//! amount that predicts the held-out messages best.

use serde::{Deserialize, Serialize};

/// With ten, a profile rests on nine tenths of a sender's messages.
pub(crate) const FOLDS: u8 = 10;

/// The log likelihood that profiles must gain to be more than noise: a likelihood-ratio test at 5%.
const LEAST_GAIN: f64 = 2.0;

/// A sender's messages to one receiver, by fold.
type Counts = [u32; FOLDS as usize];

/// What a log teaches of its senders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LearnedProfiles {
    /// By sender, her receivers in ascending order.
    counts: Vec<Vec<(u32, Counts)>>,
    /// Each receiver's share of the messages that smoothing adds.
    background: Vec<f64>,
    /// How many messages it adds to those of each sender.
    pub smoothing: f64,
}

impl LearnedProfiles {
    /// Learns from the sender, receiver and fold of each message. `None` if the senders do not differ.
    ///
    /// With `uniform`, smoothing is toward all receivers alike, as cover to random receivers needs:
    /// a profile has one floor for both.
    pub(crate) fn new(
        mut messages: Vec<(u32, u32, u8)>,
        senders: u32,
        receivers: u32,
        uniform: bool,
    ) -> Option<Self> {
        let mut background = vec![1.0; receivers as usize];
        messages.iter().filter(|_| !uniform).for_each(|message| background[message.1 as usize] += 1.0);
        let total: f64 = background.iter().sum();
        background.iter_mut().for_each(|share| *share /= total);

        messages.sort_unstable();
        let mut counts = vec![Vec::new(); senders as usize];
        for pair in messages.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let mut folds = Counts::default();
            pair.iter().for_each(|message| folds[message.2 as usize] += 1);
            counts[pair[0].0 as usize].push((pair[0].1, folds));
        }
        let learned = Self { counts, background, smoothing: 0.0 };
        let candidates = (-8..=24).map(|step| libm::exp2(f64::from(step) / 2.0));
        let (gain, smoothing) =
            candidates.map(|amount| (learned.gain(amount), amount)).max_by(|a, b| a.0.total_cmp(&b.0))?;
        (gain > LEAST_GAIN).then_some(Self { smoothing, ..learned })
    }

    /// The log likelihood of the held-out messages with this `smoothing`, less that of the background.
    fn gain(&self, smoothing: f64) -> f64 {
        let mut gain = 0.0;
        for contacts in &self.counts {
            let sent = totals(contacts);
            for (receiver, folds) in contacts {
                for fold in (0..folds.len()).filter(|&fold| folds[fold] > 0) {
                    let lift = others(folds, fold) / self.background[*receiver as usize] + smoothing;
                    gain += f64::from(folds[fold]) * libm::log(lift / (others(&sent, fold) + smoothing));
                }
            }
        }
        gain
    }

    /// For `sender`'s messages in `fold`: the share that follows the background, and where the rest go.
    pub(super) fn profile(&self, sender: u32, fold: u8) -> (f64, Vec<(u32, f64)>) {
        let contacts = &self.counts[sender as usize];
        let total = others(&totals(contacts), fold.into()) + self.smoothing;
        let shares = contacts.iter().map(|(receiver, folds)| (*receiver, others(folds, fold.into()) / total));
        (self.smoothing / total, shares.collect())
    }

    /// The factor that turns the background into an even floor. Each output is used once in every
    /// hidden state, so a factor that all senders share for one receiver changes no posterior.
    pub(super) fn scale(&self, receiver: u32) -> f64 {
        1.0 / (self.background[receiver as usize] * self.background.len() as f64)
    }
}

fn totals(contacts: &[(u32, Counts)]) -> Counts {
    std::array::from_fn(|fold| contacts.iter().map(|contact| contact.1[fold]).sum())
}

/// The messages outside `fold`.
fn others(counts: &Counts, fold: usize) -> f64 {
    f64::from(counts.iter().sum::<u32>() - counts[fold])
}
