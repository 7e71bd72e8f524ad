//! Counting, sample by sample, the real messages that senders wrote to receivers.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Sums over samples of what one sender sent to one receiver.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Written {
    /// The real messages.
    pub(super) messages: f64,
    /// The probability of at least one.
    pub(super) any: f64,
}

/// By sender and receiver, ascending.
pub(crate) type Contacts = Vec<((u32, u32), Written)>;

/// Adds `more` to `all`.
pub(crate) fn add_contacts(all: &mut Contacts, more: impl IntoIterator<Item = ((u32, u32), Written)>) {
    all.extend(more);
    // This merges the two runs, and keeps the earlier sum first.
    all.sort_by_key(|own| own.0);
    all.dedup_by(|later, earlier| {
        if later.0 == earlier.0 {
            earlier.1.messages += later.1.messages;
            earlier.1.any += later.1.any;
        }
        later.0 == earlier.0
    });
}

#[derive(Clone, Copy, Default)]
struct Counted {
    sums: Written,
    /// The latest sample with a packet, and the probability that one of its packets so far is real.
    sample: u64,
    some: f64,
}

impl Counted {
    /// Notes a packet that is `real` with this probability, whatever the others of its sample are.
    #[inline(always)]
    fn add(&mut self, real: f64, sample: u64) {
        let some = if std::mem::replace(&mut self.sample, sample) == sample { self.some } else { 0.0 };
        self.sums.messages += real;
        self.sums.any += (1.0 - some) * real;
        self.some = some + (1.0 - some) * real;
    }
}

/// For packets of any senders.
#[derive(Default)]
pub(crate) struct ContactCounter(FxHashMap<(u32, u32), Counted>);

impl ContactCounter {
    #[inline]
    pub(crate) fn add_packet(&mut self, sender: u32, receiver: u32, real: f64, sample: u64) {
        if real > 0.0 {
            self.0.entry((sender, receiver)).or_default().add(real, sample);
        }
    }

    pub(crate) fn finish(self) -> Contacts {
        let mut contacts: Vec<_> = self.0.into_iter().map(|(pair, counted)| (pair, counted.sums)).collect();
        contacts.sort_unstable_by_key(|&(pair, _)| pair);
        contacts
    }
}

/// For the packets of one sender at a time, which needs no hashing.
pub(crate) struct SenderCounter {
    /// By receiver.
    counted: Vec<Counted>,
    reached: Vec<u32>,
}

impl SenderCounter {
    pub(crate) fn new(receivers: usize) -> Self {
        Self { counted: vec![Counted::default(); receivers], reached: Vec::new() }
    }

    #[inline(always)]
    pub(crate) fn add_packet(&mut self, receiver: u32, real: f64, sample: u64) {
        let own = &mut self.counted[receiver as usize];
        if own.sums.messages == 0.0 && real > 0.0 {
            self.reached.push(receiver);
        }
        own.add(real, sample);
    }

    /// Takes out all that was counted, as that of `sender`.
    pub(crate) fn drain(&mut self, sender: u32) -> impl Iterator<Item = ((u32, u32), Written)> {
        let Self { counted, reached } = self;
        if reached.len() * 8 < counted.len() {
            reached.sort_unstable();
        } else {
            reached.clear();
            reached.extend((0..).zip(&*counted).filter(|own| own.1.sums.messages > 0.0).map(|own| own.0));
        }
        reached.drain(..).map(move |own| ((sender, own), std::mem::take(&mut counted[own as usize]).sums))
    }
}
