//! Proving a wide trace impossible: every link needs a message that can take it, and every output one of its own.
//!
//! Messages are followed 64 at a time by their known mixes, lengths and receivers, as if none were in another's way.

use std::collections::VecDeque;

use super::Problem;
use super::feasibility::{Cause, Failure};
use super::graph::NONE;
use super::weights::{Label, lookup};
use crate::network::Lengths;
use crate::trace::LinkId;

/// The most words that are worked on, which take a few seconds, and the most that are kept.
const MOST_WORK: usize = 1_000_000_000;
const MOST_WORDS: usize = 20_000_000;

/// For a closed trace. Passing proves nothing, and one that is too large passes.
pub(crate) fn check(problem: &Problem) -> Result<(), Failure> {
    let (graph, weights) = (&problem.graph, &problem.weights);
    let tables = weights.routes.iter().flat_map(|own| [&own.lengths, &own.noncompliant_lengths]);
    let hops = tables.filter(|_| weights.free).map(|own| own.exactly.len()).fold(1, usize::max);
    let (words, cells) = (graph.inputs.len().div_ceil(64), graph.inside() as usize * hops);
    if words * cells > MOST_WORK || cells.max(words * graph.outputs.len()) > MOST_WORDS {
        return Ok(());
    }
    let mut is_taken = vec![false; graph.inside() as usize];
    let mut sources = vec![vec![0; words]; graph.outputs.len()];
    for (word, inputs) in graph.inputs.chunks(64).enumerate() {
        for label in
            [Label::Compliant, Label::Noncompliant].into_iter().filter(|&own| weights.prior(own) > 0.0)
        {
            let takers = takers(problem, inputs, label, hops);
            is_taken.iter_mut().zip(&takers).for_each(|(any, &own)| *any |= own != 0);
            sources.iter_mut().zip(&graph.outputs).for_each(|(all, &own)| all[word] |= takers[own as usize]);
        }
    }
    let untaken = graph.departures.iter().map(|own| own.link).find(|&link| !is_taken[link as usize]);
    let unmatched = first_unmatched(&sources, words).map(|output| graph.outputs[output]);
    let first = untaken.into_iter().chain(unmatched).min();
    first.map_or(Ok(()), |link| Err(Failure::Impossible(link, Cause::NoAssignment)))
}

/// By departure, a bit for each of the `inputs` that can take it under `label`. Lengths are below `hops`.
fn takers(problem: &Problem, inputs: &[LinkId], label: Label, hops: usize) -> Vec<u64> {
    let (graph, weights) = (&problem.graph, &problem.weights);
    let choices: Vec<_> = inputs.iter().map(|&input| problem.choices(input)).collect();
    let those = |rule: &dyn Fn(usize) -> bool| (0..inputs.len()).map(|bit| u64::from(rule(bit)) << bit).sum();
    let routes = |bit: usize| weights.routes.get(choices[bit].routes as usize);
    let by_hop = |table: fn(&Lengths) -> &[f64]| -> Vec<u64> {
        let lengths = |bit| {
            let own = routes(bit).filter(|_| weights.free)?;
            Some(table(if label == Label::Compliant { &own.lengths } else { &own.noncompliant_lengths }))
        };
        let allows = |bit, hop: usize| lengths(bit).is_none_or(|own| own.get(hop).is_some_and(|&p| p > 0.0));
        (0..hops).map(|hop| those(&|bit| allows(bit, hop))).collect()
    };
    let (ends, lasts) = (by_hop(|own| &own.exactly), by_hop(|own| &own.at_least));
    let mixes = graph.mix.iter().filter(|&&mix| mix != NONE).max().map_or(0, |last| last + 1);
    let knows = |mix| those(&|bit| routes(bit).is_none_or(|own| lookup(&own.mixes, mix) > 0.0));
    let knows: Vec<u64> = (0..mixes).map(knows).collect();
    // Without lengths, hops are not counted.
    let step = usize::from(hops > 1);

    // By link and by round, and then by the mixes entered so far.
    let mut carried = vec![0_u64; graph.inside() as usize * hops];
    let (mut pools, mut joined) = (vec![0_u64; graph.rounds.len() * hops], vec![0; graph.rounds.len()]);
    (0..)
        .zip(inputs)
        .for_each(|(bit, &input)| carried[input as usize * hops + step] = lasts[step] & 1 << bit);
    let mut takers = vec![0; graph.inside() as usize];
    for departure in &graph.departures {
        let (link, round) = (departure.link as usize, graph.round[departure.slot as usize] as usize);
        let (pool, end) = (&mut pools[round * hops..][..hops], departure.slot + departure.held);
        let start = std::mem::replace(&mut joined[round], end).max(graph.rounds[round].start);
        for &arrival in &graph.arrivals[start as usize..end as usize] {
            pool.iter_mut().zip(&carried[arrival as usize * hops..]).for_each(|(all, own)| *all |= own);
        }
        let (from, to) = (graph.mix[graph.arrivals[departure.slot as usize] as usize], graph.mix[link]);
        if to == NONE {
            let ending = pool.iter().zip(&ends).fold(0, |all, (held, ends)| all | held & ends);
            let writes = |bit: usize| weights.receiver(choices[bit].profile, graph.user[link]).faults == 0;
            takers[link] = those(&|bit| ending >> bit & 1 == 1 && writes(bit));
        } else if from != to || step == 0 || label == Label::Noncompliant {
            for hop in step..hops {
                carried[link * hops + hop] = pool[hop - step] & lasts[hop] & knows[to as usize];
                takers[link] |= carried[link * hops + hop];
            }
        }
    }
    takers
}

/// The first output that cannot have an input of its own along with all before it. Each has the bits of its
/// `sources`, in so many `words`.
fn first_unmatched(sources: &[Vec<u64>], words: usize) -> Option<usize> {
    let (mut owners, mut matches) = (vec![None; 64 * words], vec![None; sources.len()]);
    let (mut asked_by, mut work) = (vec![0; 64 * words], 0);
    for output in 0..sources.len() {
        let (mut seen, mut asking) = (vec![0; words], VecDeque::from([output]));
        let mut free = None;
        while free.is_none() {
            let Some(asker) = asking.pop_front() else { return Some(output) };
            for (word, (seen, own)) in seen.iter_mut().zip(&sources[asker]).enumerate() {
                let mut new = own & !*seen;
                *seen |= own;
                while new != 0 && free.is_none() {
                    let input = 64 * word + new.trailing_zeros() as usize;
                    (asked_by[input], new, work) = (asker, new & (new - 1), work + 1);
                    match owners[input] {
                        Some(owner) => asking.push_back(owner),
                        None => free = Some(input),
                    }
                }
            }
            work += words;
        }
        while let Some(input) = free {
            owners[input] = Some(asked_by[input]);
            free = matches[asked_by[input]].replace(input);
        }
        if work > MOST_WORK {
            break;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Seed;
    use crate::simulate::observe;

    #[test]
    fn an_output_is_unmatched_exactly_where_halls_condition_first_fails() {
        let (mut rng, mut unmatched) = (Seed::new(1).rng(), 0);
        for _ in 0..300 {
            let sources: Vec<_> =
                (0..8).map(|_| vec![rng.random_range(0..256_u64) & rng.random_range(0..256_u64)]).collect();
            let is_short = |set: &u32| {
                let members = (0..8).filter(|output| set >> output & 1 == 1);
                members.fold(0, |all, output| all | sources[output][0]).count_ones() < set.count_ones()
            };
            let expected = (1..256).find(is_short).map(|set| set.ilog2() as usize);
            assert_eq!(first_unmatched(&sources, 1), expected);
            unmatched += usize::from(expected.is_some());
        }
        assert!((100..290).contains(&unmatched), "{unmatched}");
    }

    #[test]
    fn simulated_traces_pass_and_fail_once_senders_swap_what_is_known_of_them() {
        for seed in 0..24 {
            let mix = ["'threshold', threshold = 6", "'poisson', mean_delay = 3"][seed % 2];
            let shape = [
                "layers = [4, 4] }",
                "mixes = 6 }\nrouting.length = { min = 3, max = 3 }",
                "mixes = 6 }\nrouting.noncompliant = { probability = 0.3, length.max = 5 }",
            ][seed % 3];
            let known = ["contacts = 1", "contacts = 2, known_mixes = 3"][seed / 6 % 2];
            let text = format!(
                "kind = 'infer'\nseed = {seed}\ntraffic = {{ messages = 200, senders = 40, {known} }}\n\
                 network = {{ mix = {{ kind = {mix} }}, {shape}"
            );
            let mut observation = observe(&toml::from_str(&text).unwrap()).unwrap();
            assert!(check(&Problem::new(&observation.trace, &observation.model, true)).is_ok(), "{text}");
            let senders = &mut observation.model.senders;
            let profiles: Vec<_> = senders.iter().map(|own| own.profile).collect();
            senders.iter_mut().zip(profiles.iter().rev()).for_each(|(own, &other)| own.profile = other);
            assert!(check(&Problem::new(&observation.trace, &observation.model, true)).is_err(), "{text}");
        }
    }
}
