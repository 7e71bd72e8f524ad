//! The constants of propagation. They were settled against exact sums and long runs of the sampler, on
//! synthetic traffic. Each changes the approximation a little, and the bound follows it.

/// How hard a stretch is worked on.
#[derive(Clone, Copy)]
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
    pub(super) fn for_cost(steps_per_packet: f32) -> Self {
        Self {
            uncorrected: (1_000.0 / steps_per_packet - 8.0).clamp(3.0, 100.0) as usize,
            corrected: (800.0 / steps_per_packet).clamp(8.0, 24.0) as usize,
            least_surprise: (steps_per_packet / 4_000.0).clamp(0.003, 0.02),
        }
    }
}

/// The share of a link's misfit that its price makes up in one pass. All links of a path move at once, so
/// a whole step would overshoot.
pub(super) const STEP: f32 = 0.5;
/// How much of its last move a price repeats. It is lower with corrections, which move too.
pub(super) const MOMENTUM: f32 = 0.8;
pub(super) const CORRECTED_MOMENTUM: f32 = 0.4;
/// The root mean square of the links' misfits at which prices have settled.
pub(super) const SETTLED: f32 = 5e-4;
/// Prices have not settled, whatever the effort, while that is above this.
pub(super) const UNSETTLED: f32 = 0.15;
/// The most passes that such prices get.
pub(super) const MOST_PASSES: usize = 40;
/// The largest logarithm of a price, which keeps long paths within the range of `f32`.
pub(super) const HIGHEST_PRICE: f32 = 15.0;
/// A link is unexplained if its price has gone that far and its misfit is still this.
pub(super) const UNEXPLAINED: f32 = 0.4;
/// The least that a correction takes the other packets' share of a link to be.
pub(super) const LEAST_SHARE: f32 = 0.005;
/// A packet counts as a rival for a link from this probability on.
pub(super) const RIVAL: f32 = 0.05;

/// The probability left of a packet when its path is dropped while prices are found, for a `span` of so many gates.
///
/// Under rules a link may have no other packet to explain it. Where spans are long, the tail is much of the work.
pub(super) fn tail(span: f32, has_rules: bool) -> f32 {
    let tail = if has_rules { 1e-6 } else { 1e-4 };
    if span > 600.0 { 10.0 * tail } else { tail }
}

/// The same when rows are read.
pub(super) const LONG_TAIL: f32 = 1e-6;
/// A link is left out of a row below this probability.
pub(super) const LEAST_LINK: f32 = 1e-9;

/// A span ends when this share is left of the packets that were inside at its start.
pub(super) const SPAN_LEAVES: f64 = 0.1;
/// The spans by which a stretch reaches past its core on each side. Influence dies out within them.
pub(super) const MARGIN: usize = 2;
/// The further spans through which its last packets are followed.
pub(super) const RUN_OUT: usize = 5;
/// The fewest spans of a core, which keeps the margins' share of the work down. Speed only.
pub(super) const CORE: usize = 6;
/// The steps beyond which a core takes no more spans: about a second of work. Speed only.
pub(super) const CORE_STEPS: f64 = 2e6;
/// The most steps of one stretch, which then takes about 7 GB.
pub(super) const MOST_STEPS: f64 = 3e8;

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
/// The half-width of an entropy's interval, in bits, for each unit of that bound.
pub(super) const BITS_PER_BOUND: f32 = 3.0;
