//! The constants of propagation. They were settled against exact sums and long runs of the sampler, on
//! synthetic traffic. Each changes the approximation a little, and the bound follows it.

use serde::{Deserialize, Serialize};

/// How hard a stretch is worked on.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Effort {
    /// The most passes without corrections, and then with them.
    pub uncorrected: usize,
    pub corrected: usize,
    /// A price is not corrected for a packet whose probability is this near to what was expected.
    pub least_surprise: f32,
}

impl Effort {
    /// Where packets take many steps each, mixes are full: prices settle in few passes, and small
    /// corrections are many and matter least.
    ///
    /// Where the `real_share` of packets is small, a link that cover cannot explain gains its price slowly.
    pub(super) fn for_cost(steps_per_packet: f32, real_share: f32) -> Self {
        let rarity = (0.04 / real_share).clamp(1.0, 5.0);
        Self {
            uncorrected: (550.0 / steps_per_packet - 4.0).clamp(3.0, 100.0) as usize,
            corrected: ((1_200.0 / steps_per_packet - 6.0).clamp(8.0, 28.0) * rarity) as usize,
            least_surprise: (steps_per_packet / 4_000.0).clamp(0.003, 0.02),
        }
    }
}

/// The share of a link's misfit that its price makes up in one pass. All `links` of a path move at once, so
/// a whole step would overshoot, and the more so the more they are.
pub(super) fn step(links: f32) -> f32 {
    (3.0 / links).min(0.5)
}

/// How much of its last move a price repeats.
pub(super) const MOMENTUM: f32 = 0.8;
/// The same where passes are few, and with corrections. Those move too, and more would swing in nearly empty mixes.
pub(super) const LOW_MOMENTUM: f32 = 0.4;
/// The root mean square of the links' misfits at which prices have settled.
pub(super) const SETTLED: f32 = 5e-4;
/// Prices have not settled, whatever the effort, while that is above this.
pub(super) const UNSETTLED: f32 = 0.15;
/// Corrections swing if that has grown by this factor, and is above the next.
pub(super) const SWING: f32 = 1.2;
pub(super) const CALM: f32 = 0.02;
/// The most passes that such prices get.
pub(super) const MOST_PASSES: usize = 40;
/// The largest logarithm of a price, which keeps long paths within the range of `f32`.
pub(super) const HIGHEST_PRICE: f32 = 15.0;
/// A link is unexplained if its price has gone that far and its misfit is still this.
pub(super) const UNEXPLAINED: f32 = 0.4;
/// The least that a correction takes the other packets' share of a link to be.
pub(super) const LEAST_SHARE: f32 = 0.005;
/// The share of its likeliest packet that is left out when an output's price moves.
pub(super) const SURE: f32 = 0.95;
/// A packet counts as a rival for a link from this probability on.
pub(super) const RIVAL: f32 = 0.05;

/// The probability left of a packet when its path is dropped while prices are found, for a `span` of so many gates.
///
/// Under rules a link may have no other packet to explain it. Where spans are long, the tail is much of the work.
pub(super) fn tail(span: f32, has_rules: bool) -> f32 {
    let tail = if has_rules { 1e-6 } else { 1e-4 };
    if span > 600.0 { 10.0 * tail } else { tail }
}

/// The same when rows are read. Where spans are long, the links beyond it are too many for any to be kept.
pub(super) fn long_tail(span: f32) -> f32 {
    if span > 600.0 { 1e-5 } else { 1e-6 }
}

/// A link is left out of a row below this probability.
pub(super) const LEAST_LINK: f32 = 1e-9;

/// A span ends when this share is left of the packets that were inside at its start.
pub(super) const SPAN_LEAVES: f64 = 0.1;
/// The spans by which a stretch reaches past its core on each side. Influence dies out within them.
pub(super) const MARGIN: usize = 2;
/// The further spans through which its last packets are followed.
pub(super) const RUN_OUT: usize = 5;
/// A core ends once it has so many spans and steps. Many spans keep the margins' share of the work down, and few
/// steps the time and memory of a task.
pub(super) const CORES: [(usize, f64); 3] = [(18, 1e6), (9, 5e6), (6, 3e7)];
/// The share of a span within which packets may be followed together.
pub(super) const NEIGHBOURS: f32 = 0.2;
/// The most steps of one stretch, which then takes about 7 GB.
pub(super) const MOST_STEPS: f64 = 3e8;

/// The steps that one task takes, over all its passes: a few seconds.
pub(super) const TASK_STEPS: u64 = 300_000_000;
/// About the seconds of a step in one pass, with all else that the stretch costs.
pub(super) const SECONDS_PER_STEP: f64 = 2e-8;
/// The passes that cost as much as laying out the steps, and as reading the rows.
pub(super) const COMPILING: u64 = 1;
pub(super) const READING: u64 = 6;

/// A bound on the total-variation error of a row, from how far corrections moved it and its neighbours.
///
/// Where they are small, what they miss is about as large. Where they are large, they are most of the truth.
pub(super) fn bound(own_shift: f32, mean_shift: f32) -> f32 {
    let shift = own_shift + mean_shift;
    shift / (0.4 + 4.0 * shift) + 0.25 * shift
}

/// What a stretch's margins leave of the error of cutting the trace.
pub(super) const CUT_ERROR: f32 = 0.004;
/// What is left in doubt by taking the packets of a message to speak independently.
pub(super) const SIBLING_ERROR: f32 = 0.02;
/// Below this share of real messages, counting each receiver's packets tells more than prices can.
pub(super) const RARE: f32 = 0.01;
/// The half-width of an entropy's interval, in bits, for each unit of that bound.
pub(super) const BITS_PER_BOUND: f32 = 3.0;

/// Keeping outputs for their receivers' own loops.
pub(super) mod loops {
    /// Whether that pays, for a `span` of so many gates. It gains little unless real messages are few, and needs the
    /// passes that full mixes get only if they are very few.
    pub(crate) fn pays(span: f32, real_share: f32) -> bool {
        real_share < if span > 600.0 { 0.04 } else { 0.3 }
    }

    /// The least share of a sender's packets that go to her home.
    pub(crate) const HOME: f64 = 0.4;
    /// The least that a packet's chance of coming home is taken to be, and the least conductance to the ground.
    pub(crate) const LEAST_HOME: f32 = 0.25;
    pub(crate) const LEAST_GROUND: f32 = 3e-4;
    /// How much more an output is kept for each unit of excess resistance. Two loops that could be each other call
    /// for 2, and the ladder is a little too firm.
    pub(crate) const KEEPING: f32 = 3.0;
    /// The share of a change in the logarithm of that which one pass makes. Twice as much swings.
    pub(crate) const STEP: f32 = 0.3;
}

/// Rounding to a start for the sampler. These affect only how soon it is found.
pub(super) mod rounding {
    /// The passes in which packets harden: in the first cycle, and at most. One more for so many lets them settle.
    pub(crate) const PASSES: [u32; 2] = [25, 200];
    pub(crate) const HOLD: u32 = 6;
    /// The most cycles of one call.
    pub(crate) const CYCLES: u32 = 12;
    /// The power of its probability by which a packet favours a link, when it is soft and when it is hard.
    pub(crate) const FIRMNESS: [f32; 2] = [0.4, 1.1];
    /// It favours none below this probability.
    pub(crate) const LIKELY: f32 = 0.02;
    /// The exponent of the correction for its own bid, and the least that it takes the others' share to be.
    pub(crate) const OWN_BID: f32 = 1.5;
    pub(crate) const LEAST_SHARE: f32 = 0.1;
    /// What it takes off the logarithm of a favour for each repeat of the link's mix.
    pub(crate) const REPEAT: f32 = 2.0;
    /// The share of a change in that logarithm that one pass makes, and the width of the noise that breaks ties.
    pub(crate) const STEP: f32 = 0.1;
    pub(crate) const NOISE: f32 = 0.3;
    /// Prices must outbid the favours of several links, yet not leap when a link is left over.
    pub(crate) const HIGHEST_PRICE: f32 = 25.0;
    pub(crate) const MOMENTUM: f32 = 0.7;
    pub(crate) const LEAST_DEMAND: f32 = 0.3;
    /// What is left of a packet when its path is dropped.
    pub(crate) const TAIL: f32 = 1e-7;
    /// The steps that cost as much as working out one favour.
    pub(crate) const STEPS_PER_FAVOUR: u64 = 2;
}
