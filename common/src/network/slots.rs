//! What the times of a client's own packets tell of which are real.
//!
//! Her packets are a Poisson process whatever she writes. But a message takes the next slot, so a
//! packet after a long gap is likelier to be real. This follows the length of her queue from packet to
//! packet. Later times add nothing, since they do not depend on the queue.

use super::rates::Rates;

/// Queue lengths that are less likely than this are dropped.
const NEGLIGIBLE: f64 = 1e-9;

/// The longest queue that is followed. A longer one is as sure to fill the next slots.
const LONGEST: usize = 64;

/// The steps in which the odds that a message waits are kept, for each doubling.
const STEPS: f64 = 512.0;

/// The logarithm of the odds that a message waits, in steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Busy(i16);

impl Busy {
    fn nearest(probability: f64) -> Self {
        let odds = probability / (1.0 - probability).max(NEGLIGIBLE);
        Self((STEPS * libm::log2(odds).clamp(-30.0, 10.0)).round() as i16)
    }

    /// To the nearest factor of √2, so that a sender with a profile of her own has few variants of it.
    pub(crate) fn rounded(self) -> Self {
        Self(((f64::from(self.0) * 2.0 / STEPS).round() * STEPS / 2.0) as i16)
    }

    pub(super) fn probability(self) -> f64 {
        1.0 / (1.0 + libm::exp2(f64::from(self.0) / -STEPS))
    }
}

/// A bound on the total variation that it costs a row to round those odds and to take each packet on its own, though
/// one that finds a queue often leaves one. It was fitted to brute force, and grows with the share of real slots.
pub(super) fn error(rates: &Rates) -> f64 {
    let load = rates.clients.and_then(|clients| clients.slots).map_or(0.0, |slots| rates.mean / slots);
    0.008 + 0.15 * (load * rates.busiest()).min(0.5)
}

/// The adversary's belief about one client whose messages are single packets, written as a Poisson process.
#[derive(Clone)]
pub(crate) struct Queue {
    /// The probability of each length.
    lengths: Vec<f64>,
    time: f64,
    /// The messages that she writes a second.
    rate: f64,
    /// The share of her packets that are slots.
    slot_share: f64,
}

impl Queue {
    /// The queue of `sender`, which is empty at time 0. `None` if clients have no slots.
    pub(crate) fn new(rates: &Rates, sender: u32) -> Option<Self> {
        let clients = rates.clients?;
        let slot_share = clients.slots? / clients.total();
        Some(Self {
            lengths: vec![1.0],
            time: 0.0,
            rate: rates.shares(sender)[0] * clients.total(),
            slot_share,
        })
    }

    /// Takes her next packet, and says whether a message was waiting for it.
    pub(crate) fn sends(&mut self, time: f64) -> Busy {
        let mean = (self.rate * (time - self.time)).clamp(0.0, LONGEST as f64);
        self.time = time;
        let mut lengths = [0.0; LONGEST + 1];
        let (mut written, mut chance) = (0, libm::exp(-mean));
        while chance > NEGLIGIBLE || (written as f64) < mean {
            for (length, before) in self.lengths.iter().enumerate() {
                lengths[LONGEST.min(length + written)] += before * chance;
            }
            written += 1;
            chance *= mean / written as f64;
        }
        let (waiting, slot) = (lengths[1..].iter().sum::<f64>(), self.slot_share);
        let busy = Busy::nearest(waiting / (waiting + lengths[0]));
        for length in 1..=LONGEST {
            lengths[length - 1] += slot * lengths[length];
            lengths[length] *= 1.0 - slot;
        }
        let kept = lengths.iter().rposition(|&chance| chance > NEGLIGIBLE).unwrap_or(0);
        let total: f64 = lengths[..=kept].iter().sum();
        self.lengths.clear();
        self.lengths.extend(lengths[..=kept].iter().map(|chance| chance / total));
        busy
    }
}
