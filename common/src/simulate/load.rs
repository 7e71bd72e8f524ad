//! How long packets stay in a network under steady traffic, worked out without simulating it.

use crate::experiment::Mix;
use crate::network::{Mixnet, within};

/// The least margin of a steady state, in mean times that a packet spends in the network.
pub(super) const MARGIN_IN_STAYS: f64 = 4.0;

/// A margin is outlasted by about one packet in this many, so that it cuts off no percentile reported.
pub(super) const RARITY: f64 = 1000.0;

/// The state that a network settles in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    /// The mean seconds from sender to receiver.
    pub stay: f64,
    /// The seconds after which the network has forgotten its start, and nearly every packet has left.
    pub margin: f64,
    /// The mean number of packets in a mix.
    pub held: f64,
}

/// The mean wait in a mix that gets `rate` packets a second, and the wait that `1 / rarity` exceed.
fn waits(mix: Mix, rate: f64, rarity: f64) -> (f64, f64) {
    let tail = libm::log(rarity).max(0.0);
    let (threshold, leave) = match mix {
        Mix::Poisson { mean_delay } => return (mean_delay.0, mean_delay.0 * tail),
        Mix::Uniform { mean_delay } => return (mean_delay.0, 2.0 * mean_delay.0),
        Mix::Timed { period } => return (period.0, period.0),
        Mix::Threshold { threshold } => (f64::from(threshold), 1.0),
        Mix::Pool { threshold, leave } => (f64::from(threshold), leave),
    };
    // Both in arrivals: those until the next flush, and those of the flushes that it sits out.
    let mean = (threshold - 1.0) / 2.0 + threshold * (1.0 - leave) / leave;
    let rare = threshold - 1.0 + threshold * tail / -libm::log1p(-leave);
    (mean / rate, (rare + (2.0 * tail * rare).sqrt()) / rate)
}

impl Load {
    /// That of `rate` packets a second, from senders who know all mixes.
    pub(super) fn of(mixnet: &Mixnet, rate: f64) -> Self {
        let routes = mixnet.common_routes().map(|routes| routes.mixes).unwrap_or_default();
        let visits = if mixnet.layered { 1.0 } else { mixnet.mean_length() };
        let (mut stay, mut slowest, mut reaching) = (0.0, 0.0_f64, rate);
        for group in &mixnet.groups {
            reaching *= 1.0 - mixnet.loss.unwrap_or(0.0);
            for &(mix, share) in &routes[within(&routes, group)] {
                let share = share * visits;
                let (mean, rare) = waits(mixnet.mix_of(mix), reaching * share, RARITY * share);
                stay += share * mean;
                slowest = slowest.max(if RARITY * share > 1.0 { rare } else { 0.0 });
            }
        }
        let hiding = (0..mixnet.names.len() as u32).filter(|&mix| !mixnet.is_instant(mix)).count();
        let held = rate * stay / hiding.max(1) as f64;
        let listed = mixnet.latencies.values().sum::<f64>() / mixnet.latencies.len().max(1) as f64;
        stay += (mixnet.mean_length() + 1.0) * (mixnet.latency.max(listed) + mixnet.jitter / 2.0);
        Self { stay, margin: (MARGIN_IN_STAYS * stay).max(2.0 * stay + slowest), held }
    }
}
