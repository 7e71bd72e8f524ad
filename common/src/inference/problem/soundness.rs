//! Checks on a trace that a program made or changed itself. Those of files and of the simulator are sound.

use crate::trace::{LinkId, Node, Relations, Round, Trace};
use crate::{Error, Result};

/// Refuses a trace whose parts do not fit together.
pub(crate) fn check(trace: &Trace) -> Result<()> {
    let fault = |field: &str| {
        Err(Error::setting(
            format!("trace.{field}"),
            "this does not fit the rest of the trace. Make it with trace::Builder",
        ))
    };
    let is_listed = |node: Node, users: &[String]| match node {
        Node::User(user) => (user as usize) < users.len(),
        Node::Mix(mix) => (mix as usize) < trace.mixes.len(),
    };
    let links = trace.links.len();
    let is_sound = |link: &crate::trace::Link| {
        is_listed(link.from, &trace.senders)
            && is_listed(link.to, &trace.receivers)
            && link.from.mix().or(link.to.mix()).is_some()
    };
    if !trace.links.iter().all(is_sound) {
        return fault("links");
    }
    if trace.sent.len() != links || ![0, links].contains(&trace.arrived.len()) {
        return fault("sent");
    }
    if ![0, links].contains(&trace.ids.len()) {
        return fault("ids");
    }
    if !are_related(trace) {
        return fault("relations");
    }
    // By link, the rounds that it enters and those that it leaves.
    let mut uses = vec![[0_u32; 2]; links];
    for round in &trace.rounds {
        for (end, own) in [&round.arrivals, &round.departures].into_iter().enumerate() {
            if own.iter().any(|&link| link as usize >= links) {
                return fault("rounds");
            }
            own.iter().for_each(|&link| uses[link as usize][end] += 1);
        }
    }
    let is_used_once = trace
        .links
        .iter()
        .zip(uses)
        .all(|(link, uses)| uses == [link.to, link.from].map(|node| u32::from(node.mix().is_some())));
    if is_used_once && trace.rounds.iter().all(|round| is_causal(round, trace)) {
        Ok(())
    } else {
        fault("rounds")
    }
}

/// Whether the relations name inputs, outputs and senders of the trace where they should.
fn are_related(trace: &Trace) -> bool {
    let Relations { replies, answered, returns, messages } = &trace.relations;
    let is_input =
        |link: &LinkId| trace.links.get(*link as usize).is_some_and(|own| own.from.user().is_some());
    let is_output =
        |link: &LinkId| trace.links.get(*link as usize).is_some_and(|own| own.to.user().is_some());
    replies.iter().chain(messages).all(is_input)
        && answered.iter().all(is_output)
        && returns
            .iter()
            .all(|(output, sender)| is_output(output) && (*sender as usize) < trace.senders.len())
        && (replies.is_sorted() && returns.is_sorted())
        && [0, replies.len()].contains(&answered.len())
        && [0, trace.inputs().count()].contains(&messages.len())
}

/// Whether departures follow the arrivals that they count, of which a closed trace has enough.
fn is_causal(round: &Round, trace: &Trace) -> bool {
    let mut counted = 0;
    let mut follows = |(left, (&departure, &arrived)): (usize, (&LinkId, &u32))| {
        let arrived = arrived as usize;
        let joining = round.arrivals.get(std::mem::replace(&mut counted, arrived)..arrived);
        joining.is_some_and(|joining| joining.iter().all(|&arrival| arrival < departure))
            && (arrived > left || trace.weights.is_some())
    };
    (round.mix as usize) < trace.mixes.len()
        && round.departures.len() == round.arrived.len()
        && round.departures.is_sorted()
        && round.departures.iter().zip(&round.arrived).enumerate().all(&mut follows)
}
