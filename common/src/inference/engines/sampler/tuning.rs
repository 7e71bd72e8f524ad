//! Every number that the sampler's designers chose, with its reason.
//!
//! Those in [`stopping`] decide when a result is called converged. **All others affect only speed**: each move
//! leaves the posterior unchanged whatever they are. Changing any changes the draws, and so `NUMERICS`.

/// When chains count as converged, and when they are given up. These affect what a result is worth.
pub(crate) mod stopping {
    /// Chains agree below this R-hat, at which each is about 20 autocorrelation times long.
    pub(crate) const RHAT: f64 = 1.05;
    /// R-hat says nothing of chains with fewer sweeps.
    pub(crate) const FEWEST_SWEEPS: u64 = 16;
    /// The states of one task that R-hat is taken on. More would cost time and sharpen nothing.
    pub(crate) const DRAWS: u64 = 128;
    /// So many times the samples should halve the error. Chains that keep over [`STALLED`] of it are stuck.
    pub(crate) const CHECKPOINT: u64 = 4;
    pub(crate) const STALLED: f64 = 0.85;
    /// The error allowed to a label, in units of the precision. Labels mix more slowly than links.
    pub(crate) const LABEL_ERROR: f64 = 2.0;
    /// The same for a message's total variation, which binds where it is spread over very many links.
    pub(crate) const TOTAL_VARIATION: f64 = 5.0;
    /// The precision that the amounts of work here are given for. Work grows as its inverse square.
    pub(crate) const USUAL_PRECISION: f64 = 0.005;
    /// The default of `max_sweeps`.
    pub(crate) const MAX_SWEEPS: f64 = 1e6;
    /// Chains that disagree are given up after so many swaps each, or [`PATIENCE_SWEEPS`] if that is more.
    pub(crate) const PATIENCE_SWAPS: f64 = 2e8;
    pub(crate) const PATIENCE_SWEEPS: u64 = 2_000;
    /// Chains are also given up once they would need so many times the sweeps that are left.
    pub(crate) const HOPELESS: f64 = 2.0;
}

/// How long each wave is, and how it is cut into tasks.
pub(crate) mod waves {
    /// The swaps of a chain in the first wave, which is enough for most small traces.
    pub(crate) const FIRST_SWAPS: f64 = 5e4;
    /// The bounds of its sweeps. Where swaps get stuck, fewer than [`FIRST_RIGID_SWEEPS`] could hide that.
    pub(crate) const FIRST_SWEEPS: [u64; 2] = [64, 512];
    pub(crate) const FIRST_RIGID_SWEEPS: u64 = 256;
    /// The counted sweeps for each one of burn-in: at the start, after a restart, and after new windows.
    /// The later the wave, the nearer the chains already are to the posterior.
    pub(crate) const PER_BURN_IN_AT_START: u64 = 3;
    pub(crate) const PER_BURN_IN_AT_RESTART: u64 = 8;
    pub(crate) const PER_BURN_IN_IN_WINDOWS: u64 = 16;
    /// A shorter wave would not repay its tasks.
    pub(crate) const FEWEST_SWEEPS: u64 = 8;
    /// The samples planned over those forecast, since the forecast is noisy and one more wave is dear.
    pub(crate) const OVERSHOOT: f64 = 1.1;
    /// The least and the most that a wave adds, as multiples of the samples so far. Moves that are aimed at
    /// the largest errors beat the forecast, so their waves stay short.
    pub(crate) const LEAST_GROWTH: f64 = 0.25;
    pub(crate) const MOST_GROWTH: f64 = 7.0;
    pub(crate) const MOST_AIMED_GROWTH: f64 = 1.5;
    /// How many times longer the wave after a disagreement is, so that dropped waves cost half of the last.
    pub(crate) const RESTART_GROWTH: u64 = 3;
    /// The swaps of a task. A longer stretch is forked, so that more workers can share it, or run in legs.
    pub(crate) const TASK_SWAPS: u64 = 200_000_000;
    pub(crate) const SECONDS_PER_SWAP: f64 = 1e-8;
    pub(crate) const MAX_FORKS: u64 = 64;
    /// The swaps that cost as much as a step of an excursion, and the steps of regrowth that cost one swap.
    pub(crate) const SWAPS_PER_EXCURSION_STEP: u64 = 4;
    pub(crate) const REGROWTH_STEPS_PER_SWAP: u64 = 4;
}

/// The search for a first valid state.
pub(crate) mod start {
    /// The links revealed at a time: so few that they bring only a defect or two.
    pub(crate) const STRIDE: u32 = 16;
    /// The steps spent on them before more are revealed anyway, since later links may hold the cure.
    pub(crate) const PATIENCE: u64 = 20_000;
    /// The chance of accepting one more defect, which leads out of dead ends.
    pub(crate) const SLACK: f64 = 0.001;
    /// The steps of repair for each link. Most traces need under ten.
    pub(crate) const STEPS_PER_LINK: u64 = 200;
    /// The further steps of repair in later attempts, which small traces with few valid states need.
    pub(crate) const LATER_STEPS: u64 = 10_000_000;
    /// A guess of propagation gets so many times fewer, since swaps mend only its last few defects.
    pub(crate) const FINISHING: u64 = 4;
    /// The steps of propagation in one attempt, which take a few seconds.
    pub(crate) const ATTEMPT_STEPS: u64 = 100_000_000;
    /// Until some chain has a start, so many chains seek one.
    pub(crate) const SEEKERS: usize = 4;
    /// After so many attempts in a row that bring it no nearer, a search begins afresh, or ends if it may.
    pub(crate) const IDLE_ATTEMPTS: u32 = 10;
    /// The nodes that an auction visits, in about as long.
    pub(crate) const AUCTION_WORK: u64 = 400_000_000;
    /// The most nodes of all trellises, which bounds their memory.
    pub(crate) const TRELLIS_NODES: u64 = 10_000_000;
    /// A message is not followed where the forward rule gives it less than this.
    pub(crate) const FAINT: f64 = 1e-9;
    /// The width of the noise on a link's appeal as an auction begins and as it ends. Above this range bids never
    /// settle, and below it they freeze.
    pub(crate) const NOISE: [f32; 2] = [0.7, 0.45];
    /// The appeal of a path that is e times likelier, which makes bids about as varied as the forward rule is.
    pub(crate) const NOISE_PER_NAT: f32 = 0.1;
    /// The change in a link's price for each bidder too many or too few: at first, and at least. Prices that
    /// move fast keep bids from settling.
    pub(crate) const PRICE_STEP: [f32; 2] = [0.1, 0.003];
}

/// Walks through invalid states.
pub(crate) mod excursion {
    /// Where swaps get stuck, the steps for each swap of a sweep: of walks with one free defect, and with two.
    pub(crate) const RIGID_EFFORT: [f64; 2] = [2.0, 0.3];
    /// Elsewhere they only guard against being stuck unforeseen.
    pub(crate) const TOKEN_EFFORT: f64 = 1.0 / 512.0;
    /// Each disagreement of the chains doubles the effort, up to this.
    pub(crate) const RAISED_EFFORT: f64 = 0.5;
    /// Out of 256, the steps from an invalid state that are aimed at its defects. The rest go anywhere, which
    /// connects all states.
    pub(crate) const AIMED: u64 = 252;
    /// Out of 256, the steps that flip a label, where there are labels.
    pub(crate) const FLIPS: u64 = 16;
    /// The weight of an invalid state, times the links in play. It makes entering and leaving about equally easy.
    pub(crate) const INVALID_WEIGHT: f64 = 6.0;
    /// Each fault of a path beyond its first halves its weight so many times, which leads it back to validity.
    pub(crate) const HALVINGS_PER_FAULT: u32 = 3;
    /// The weight of a surplus defect times the square of the links in play, and its bounds. Among many links
    /// defects rarely meet, and so must be rarer still.
    pub(crate) const SURPLUS_WEIGHT: f64 = 64.0;
    pub(crate) const SURPLUS_BOUNDS: [f64; 2] = [1e-6, 0.1];
    /// The usual limit of a walk's steps: so many sweeps' effort, or so many for each link in play, within bounds.
    pub(crate) const LIMIT_IN_SWEEPS: f64 = 64.0;
    pub(crate) const LIMIT_PER_LINK: f64 = 32.0;
    pub(crate) const LIMIT_BOUNDS: [f64; 2] = [64.0, 1e5];
    /// Out of 16, the walks that stay in a window around the largest errors, if there are windows.
    pub(crate) const CONFINED: u32 = 15;
    /// With more windows than this, the errors are everywhere and confining gains nothing.
    pub(crate) const MAX_WINDOWS: usize = 64;
}

/// Swaps of a sweep, and flips of a sender's label.
pub(crate) mod swaps {
    /// Each other message held is this many times likelier as a partner than the message itself. That must be
    /// possible, or two messages would swap in step for ever.
    pub(crate) const OTHER_OVER_SELF: u64 = 8;
    /// The arrivals on either side of a message whose departures it may take as its label flips.
    pub(crate) const CONVERSION_REACH: u32 = 32;
    /// The least share of senders whose label is proposed to flip in a sweep.
    pub(crate) const LEAST_CONVERSIONS: f64 = 0.05;
}

/// Drawing whole paths anew.
pub(crate) mod regrowth {
    /// A contact is sharp if it weighs this many floors. Swaps do well enough with the others.
    pub(crate) const SHARP: f64 = 10.0;
    /// Swaps are also the cheaper way if a message waits through more than so many departures for each floor.
    pub(crate) const WAIT: f64 = 6.0;
    /// The standard deviations of its delay for which a message is followed, before the log of the contact's
    /// weight is added, and their bounds after. Later outputs are left to swaps.
    pub(crate) const HORIZON: f64 = 7.0;
    pub(crate) const HORIZON_BOUNDS: [f64; 2] = [2.0, 12.0];
    /// The most departures visited for each one of a sweep.
    pub(crate) const BUDGET: f64 = 400.0;
    /// What a group costs on average, in messages regrown alone.
    pub(crate) const GROUP_COST: f64 = 5.0;
    /// Groups twice as large are half as common, since nothing says which size a hard place needs. The size
    /// doubles at most so often.
    pub(crate) const GROUP_DOUBLINGS: u32 = 3;
    /// The chance that a group's first rival has the same sender: such messages often want the same output.
    pub(crate) const SAME_SENDER: (u32, u32) = (3, 4);
    /// The chance that another rival is any neighbour. Otherwise it is drawn by its visits, since neighbours
    /// with large errors are often in each other's way.
    pub(crate) const ANY_NEIGHBOUR: (u32, u32) = (3, 5);
    /// A message gets more visits if its error is within this factor of the largest.
    pub(crate) const NEAR_LARGEST: f64 = 2.5;
    /// The most that one wave multiplies its visits by, and the most visits. One error is a noisy guide.
    pub(crate) const MOST_RAISE: f64 = 8.0;
    pub(crate) const MOST_VISITS: f64 = 1000.0;
}
