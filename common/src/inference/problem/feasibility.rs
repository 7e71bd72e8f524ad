//! Proofs that no hidden state fits a trace.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::Label;
use crate::trace::{LinkId, Trace};

/// Why no posterior was computed. It has no names, since workers have none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The trace cannot have gone on as far as this link.
    Impossible(LinkId, Cause),
    /// No valid state was found, and no proof that there is none.
    GaveUp { steps: u64 },
    /// The links to be counted do not fit in memory.
    TooLarge,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Cause {
    UnknownMix,
    UnknownReceiver,
    TooShort,
    TooLong,
    NoAssignment,
}

/// Checks what can be checked in one pass. Passing proves nothing.
pub(crate) fn check(problem: &Problem) -> Result<(), Failure> {
    let (graph, weights) = (&problem.graph, &problem.weights);
    if !weights.routes.is_empty() {
        for &input in &graph.inputs {
            let routes = weights.senders[problem.user(input) as usize].routes;
            if weights.route(routes, Label::Either, &[graph.mix[input as usize]], false).faults > 0 {
                return Err(Failure::Impossible(input, Cause::UnknownMix));
            }
        }
    }
    if !weights.profiles.is_empty() {
        let profiles = || weights.profiles.iter();
        if profiles().all(|profile| profile.floor == 0.0) {
            let mut written = vec![false; problem.received.len()];
            profiles()
                .flat_map(|p| &p.contacts)
                .for_each(|&(receiver, p)| written[receiver as usize] |= p > 0.0);
            if let Some(&output) =
                graph.outputs.iter().find(|&&output| !written[problem.user(output) as usize])
            {
                return Err(Failure::Impossible(output, Cause::UnknownReceiver));
            }
        }
    }
    if weights.free && !weights.routes.is_empty() && !problem.open { check_lengths(problem) } else { Ok(()) }
}

/// Follows the set of hop numbers that each link can have, and counts in each round the arrivals that
/// could end a route and those that could go on.
fn check_lengths(problem: &Problem) -> Result<(), Failure> {
    let (graph, weights) = (&problem.graph, &problem.weights);
    let mut ends = 0_u128;
    for routes in &weights.routes {
        let labelled =
            [(Label::Compliant, &routes.lengths), (Label::Noncompliant, &routes.noncompliant_lengths)];
        for (_, lengths) in labelled.into_iter().filter(|&(label, _)| weights.prior(label) > 0.0) {
            if lengths.exactly.len() > 127 {
                return Ok(());
            }
            ends = (0..).zip(&lengths.exactly).fold(ends, |ends, (n, &p)| ends | u128::from(p > 0.0) << n);
        }
    }
    let Some(longest) = ends.checked_ilog2() else { return Ok(()) };
    let goes_on = (1 << longest) - 1;

    #[derive(Clone, Default)]
    struct Pool {
        hops: u128,
        arrived: u32,
        can_end: u32,
        can_go_on: u32,
    }
    let mut pools = vec![Pool::default(); graph.rounds.len()];
    let mut hops = vec![2_u128; graph.inside() as usize];
    let (mut delivered, mut relayed) = (0, 0);
    for (before, departure) in graph.departures.iter().enumerate() {
        let (link, round) = (departure.link, graph.round[departure.slot as usize] as usize);
        let pool = &mut pools[round];
        let from = graph.rounds[round].start + pool.arrived;
        for &arrival in &graph.arrivals[from as usize..(departure.slot + departure.held) as usize] {
            let own = hops[arrival as usize];
            pool.hops |= own;
            pool.arrived += 1;
            pool.can_end += u32::from(own & ends != 0);
            pool.can_go_on += u32::from(own & goes_on != 0);
        }
        // Every message that was delivered took some relays, and none can take more than so many.
        let entered = u64::from(link) - before as u64;
        if graph.mix[link as usize] == NONE {
            delivered += 1;
            let enough = relayed >= delivered * u64::from(ends.trailing_zeros().saturating_sub(1));
            pool.can_end = pool
                .can_end
                .checked_sub(1)
                .filter(|_| enough)
                .ok_or(Failure::Impossible(link, Cause::TooShort))?;
        } else {
            relayed += 1;
            let room = relayed <= entered * u64::from(longest.saturating_sub(1));
            pool.can_go_on = pool
                .can_go_on
                .checked_sub(1)
                .filter(|_| room)
                .ok_or(Failure::Impossible(link, Cause::TooLong))?;
            hops[link as usize] = (pool.hops & goes_on) << 1;
        }
    }
    Ok(())
}

impl Failure {
    /// The error for the user, in the names of `trace`.
    pub(crate) fn explain(self, trace: &Trace) -> Error {
        let (link, cause) = match self {
            Self::Impossible(link, cause) => (link, cause),
            Self::TooLarge => {
                return Error::setting(
                    "focus.targets",
                    "this trace has too many possible links to count them all: name the messages to analyse, \
                     or give their number, as in targets = 1000",
                );
            }
            Self::GaveUp { steps } => {
                return Error::GaveUp(format!(
                    "{steps} steps found no hidden state that fits the trace, and no proof that there is none. \
                     Check the route lengths, known mixes and profiles, or find the one at fault with \
                     [adversary] ignores"
                ));
            }
        };
        let Some(row) = trace.links.get(link as usize).map(|link| link.row) else {
            return Error::Malformed("a failure names a link that the trace lacks".into());
        };
        let round = trace.rounds.iter().position(|round| round.departures.binary_search(&link).is_ok());
        let place =
            round.map(|round| format!(", which leaves {}", trace.describe_round(round))).unwrap_or_default();
        let cause = match cause {
            Cause::UnknownMix => {
                "its sender has no route that begins at this mix. Check the mixes that she knows"
            }
            Cause::UnknownReceiver => "no sender's profile has this receiver. Check the profiles",
            Cause::TooShort => {
                "no message held there has a route of a length that can end. Check routing.length"
            }
            Cause::TooLong => {
                "every message held there has had the longest route allowed. Check routing.length"
            }
            Cause::NoAssignment => {
                "no assignment of messages to links up to here fits the route lengths, distinct mixes, known \
                 mixes and profiles. Check [routing] and what is known of senders"
            }
        };
        Error::Impossible(format!("row {row}{place}: {cause}"))
    }
}
