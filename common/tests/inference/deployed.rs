//! Gateways and slots against brute force that knows only the links, their times and how clients behave.

use std::collections::BTreeMap;

use mixtrace_common::experiment::Sampler;
use mixtrace_common::inference::{Accuracy, Algorithm, Posterior};
use mixtrace_common::trace::{LinkId, Node, Trace};

use crate::support::{experiment, matchings, observe};
use crate::{Links, largest_gap, links, posterior};

/// The users, who are named S0, S1 and S2.
const USERS: usize = 3;

fn user(name: &str) -> usize {
    name[1..].parse().unwrap()
}

/// One packet in one hidden state.
#[derive(Clone, Copy)]
struct Packet {
    input: LinkId,
    /// The last link of its path so far.
    latest: LinkId,
}

/// The probability that a sender's packets, at these times, went to these receivers.
type Chance<'a> = &'a dyn Fn(usize, &[(f64, Option<usize>)]) -> f64;

/// How the trace came about.
struct World<'a> {
    trace: &'a Trace,
    /// By mix, the mean of its exponential delay, or 0 for none.
    delays: Vec<f64>,
    client: Chance<'a>,
}

impl World<'_> {
    fn posterior(&self) -> Links<f64> {
        let mut sums = Links::new();
        let total = self.extend(0, &mut Vec::new(), 1.0, &mut sums);
        sums.values_mut().for_each(|sum| *sum /= total);
        sums
    }

    /// Tries every packet for each link from `link` on, and gives the weight of all those states.
    fn extend(&self, link: LinkId, packets: &mut Vec<Packet>, weight: f64, sums: &mut Links<f64>) -> f64 {
        let Trace { links, sent, .. } = self.trace;
        let Some(Node::Mix(mix)) = links.get(link as usize).map(|own| own.from) else {
            if link as usize == links.len() {
                return self.count(packets, weight, sums);
            }
            packets.push(Packet { input: link, latest: link });
            let total = self.extend(link + 1, packets, weight, sums);
            packets.pop();
            return total;
        };
        let mut total = 0.0;
        for at in 0..packets.len() {
            let arrival = packets[at].latest;
            let (wait, mean) = (sent[link as usize] - sent[arrival as usize], self.delays[mix as usize]);
            let density = if mean > 0.0 { libm::exp(-wait / mean) / mean } else { f64::from(wait == 0.0) };
            if links[arrival as usize].to == Node::Mix(mix) && density > 0.0 {
                packets[at].latest = link;
                total += self.extend(link + 1, packets, weight * density, sums);
                packets[at].latest = arrival;
            }
        }
        total
    }

    /// Mixes are drawn uniformly and gateways are fixed, so routes weigh the same in all states.
    fn count(&self, packets: &[Packet], mut weight: f64, sums: &mut Links<f64>) -> f64 {
        let Trace { links, sent, .. } = self.trace;
        let mut by_sender = BTreeMap::<_, Vec<_>>::new();
        for &Packet { input, latest } in packets {
            let mix = links[latest as usize].to.mix();
            let waited = sent[sent.len() - 1] - sent[latest as usize];
            weight *= mix.map_or(1.0, |mix| libm::exp(-waited / self.delays[mix as usize]));
            let receiver = mix.is_none().then(|| user(self.trace.ends(latest).1));
            by_sender
                .entry(user(self.trace.ends(input).0))
                .or_default()
                .push((sent[input as usize], receiver));
        }
        weight *= by_sender.iter().map(|(&sender, own)| (self.client)(sender, own)).product::<f64>();
        for &Packet { input, latest } in packets {
            *sums.entry((input, links[latest as usize].to.user().map(|_| latest))).or_default() += weight;
        }
        weight
    }
}

/// Whom each user writes to.
const PROFILES: [[f64; USERS]; USERS] = [[0.0, 0.8, 0.2], [0.25, 0.0, 0.75], [0.5, 0.5, 0.0]];

/// The traces of `keys` that are small enough for brute force, each with the default posterior, which has this `accuracy`.
fn cases(keys: &str, accuracy: Accuracy) -> Vec<(Trace, Posterior)> {
    let case = |seed| {
        let text = format!(
            "kind = 'infer'\nseed = {seed}\n{keys}\ntraffic.senders = {USERS}\n\
             senders.S0.profile = {{ S1 = 4, S2 = 1 }}\nsenders.S1.profile = {{ S0 = 1, S2 = 3 }}\n\
             senders.S2.profile = {{ S0 = 1, S1 = 1 }}"
        );
        let observation = observe(&experiment(&text)).unwrap();
        let is_small = observation.trace.inputs().count() <= 9;
        let found = (is_small && (8.0..=3_000.0).contains(&matchings(&observation.trace)))
            .then(|| posterior(&observation, &Sampler::default(), 1))?;
        assert_eq!((found.algorithm.accuracy(), found.accuracy), (Accuracy::Exact, accuracy), "{text}");
        Some((observation.trace, found))
    };
    let cases: Vec<_> = (0..1_000).filter_map(case).take(40).collect();
    assert_eq!(cases.len(), 40, "{keys}");
    cases
}

#[test]
fn gateways_agree_with_brute_force_unless_the_loops_are_mistaken() {
    // One loop for two messages.
    let client = |loops: f64| {
        move |sender: usize, packets: &[(f64, Option<usize>)]| {
            let chance = |to: usize| (PROFILES[sender][to] + loops * f64::from(to == sender)) / (1.0 + loops);
            packets.iter().filter_map(|packet| packet.1).map(chance).product()
        }
    };
    for (gateways, delay) in [
        ("entry = 2, exit = 2", 0.0),
        ("entry = 1", 0.0),
        ("entry = 2, exit = 3, mix = { kind = 'poisson', mean_delay = 0.4 }", 0.4),
        ("exit = 1, mix = { kind = 'poisson', mean_delay = 0.4 }", 0.4),
    ] {
        let keys = format!(
            "network = {{ layers = [2, 1], gateways = {{ {gateways} }}, mix = {{ kind = 'poisson', mean_delay = 1 }} }}\n\
             traffic.messages = 3\ntraffic.rate = 1.5\ntraffic.cover.loop = 0.5"
        );
        let mut caught = 0;
        for (trace, found) in cases(&keys, Accuracy::Exact) {
            let gap = |loops: f64| {
                let delays = trace.mixes.iter().map(|name| if name.starts_with('M') { 1.0 } else { delay });
                let world = World { trace: &trace, delays: delays.collect(), client: &client(loops) };
                largest_gap(&links(&found), &world.posterior())
            };
            assert!(gap(0.5) < 1e-9, "{gateways}");
            caught += u32::from(gap(1.0) > 1e-3);
        }
        assert!(caught >= 10, "{caught} for {gateways}");
    }
}

/// A client who writes `rate` messages a second, and sends them in `slots` among `loops` and `drops`.
#[derive(Clone, Copy)]
struct Client {
    rate: f64,
    slots: f64,
    idles_with_loops: bool,
    loops: f64,
    drops: f64,
    /// The time of a packet that is known to be real.
    real_at: Option<f64>,
}

impl Client {
    /// The probability of the receivers of `packets`, summed over all courses of a queue of this `length` at `time`.
    fn weigh(self, sender: usize, packets: &[(f64, Option<usize>)], time: f64, length: u32) -> f64 {
        let Some((&(now, receiver), rest)) = packets.split_first() else { return 1.0 };
        let [real, looped, dropped] = receiver
            .map_or([1.0; 3], |to| [PROFILES[sender][to], f64::from(to == sender), 1.0 / USERS as f64]);
        let idle = if self.idles_with_loops { looped } else { dropped };
        let (mean, others) = (self.rate * (now - time), self.loops * looped + self.drops * dropped);
        let given = |length: u32| {
            let (idle, others) = if self.real_at == Some(now) { (0.0, 0.0) } else { (idle, others) };
            let (slot, left) = if length > 0 { (real, length - 1) } else { (idle, 0) };
            let after = |chance: f64, left| {
                if chance > 0.0 { chance * self.weigh(sender, rest, now, left) } else { 0.0 }
            };
            (after(self.slots * slot, left) + after(others, length)) / (self.slots + self.loops + self.drops)
        };
        // A queue that is as long as her packets are many fills every slot.
        let (mut total, mut chance, mut more) = (0.0, libm::exp(-mean), 1.0);
        for written in 0..(packets.len() as u32).saturating_sub(length) {
            total += chance * given(length + written);
            (more, chance) = (more - chance, chance * mean / f64::from(written + 1));
        }
        total + more * given(packets.len() as u32)
    }
}

/// How the rows of some cases compare with brute force.
#[derive(Debug, Default)]
struct Record {
    /// The means over rows of the total variation, of its bound, and of whether that covers it.
    distance: f64,
    bound: f64,
    covered: f64,
}

fn record(cases: &[(Trace, Posterior)], client: Chance<'_>) -> Record {
    let (mut record, rows) =
        (Record::default(), cases.iter().map(|case| case.0.inputs().count() as f64).sum::<f64>());
    for (trace, found) in cases {
        let (exact, links) =
            (World { trace, delays: vec![1.0; trace.mixes.len()], client }.posterior(), links(found));
        for (input, _) in trace.inputs() {
            let own = (input, None)..(input + 1, None);
            let pairs = crate::paired(
                &links.range(own.clone()).map(|(&k, &p)| (k, p)).collect(),
                &exact.range(own).map(|(&k, &p)| (k, p)).collect(),
            );
            let distance = pairs.iter().map(|(p, q)| (p.value - q).abs()).sum::<f64>() / 2.0;
            let bound = found.bound(found.inputs().of(input));
            record.distance += distance / rows;
            record.bound += bound / rows;
            record.covered += f64::from(distance <= bound) / rows;
        }
    }
    record
}

/// The share of `cases` in which the interval of the second input's entropy has that of brute force.
fn share_of_intervals(cases: &[(Trace, Posterior)], client: Client) -> f64 {
    let covers = |(trace, found): &&(Trace, Posterior)| {
        let input = trace.inputs().nth(1).unwrap().0;
        let client = Client { real_at: Some(trace.sent[input as usize]), ..client };
        let client: Chance<'_> = &|sender, packets| client.weigh(sender, packets, 0.0, 0);
        let exact = World { trace, delays: vec![1.0; trace.mixes.len()], client }.posterior();
        let bits = crate::entropy(exact.range((input, Some(0))..(input + 1, None)).map(|link| *link.1));
        let [low, high] = found.anonymity(found.inputs().of(input)).link.interval();
        (low..=high).contains(&bits)
    };
    cases.iter().filter(covers).count() as f64 / cases.len() as f64
}

#[test]
fn slots_are_within_their_bounds_of_brute_force_over_queues_unless_the_gaps_are_left_out() {
    // The model takes each packet on its own and rounds its odds, which costs more the busier the client is.
    let client =
        Client { rate: 0.0, slots: 1.0, idles_with_loops: true, loops: 0.0, drops: 0.0, real_at: None };
    for client in [
        Client { rate: 0.03, loops: 0.1, ..client },
        Client { rate: 0.1, loops: 0.1, ..client },
        Client { rate: 0.4, drops: 0.1, ..client },
        Client { rate: 0.8, loops: 0.1, ..client },
        Client { rate: 0.3, slots: 0.8, idles_with_loops: false, loops: 0.2, drops: 0.1, ..client },
    ] {
        let Client { rate, slots, loops, drops, .. } = client;
        let idle = if client.idles_with_loops { "loop" } else { "drop" };
        let keys = format!(
            "network = {{ layers = [2], mix = {{ kind = 'poisson', mean_delay = 1 }} }}\n\
             traffic.duration = 3\ntraffic.warm_up = 0\ntraffic.rate = {}\n\
             traffic.clients = {{ slots = {slots:?}, idle = '{idle}', loop = {loops:?}, drop = {drops:?} }}",
            rate * USERS as f64
        );
        let cases = cases(&keys, Accuracy::Approximate);
        let right = record(&cases, &|sender, packets| client.weigh(sender, packets, 0.0, 0));
        let wrong = record(&cases, &|sender, packets| {
            let even: Vec<_> = (1..).zip(packets).map(|(n, own)| (f64::from(n) / slots, own.1)).collect();
            client.weigh(sender, &even, 0.0, 0)
        });
        let intervals = share_of_intervals(&cases, client);
        println!("{rate}: {right:?} {wrong:?} {intervals}");
        assert!(
            right.distance < 0.05 * rate / slots && wrong.distance > 3.0 * right.distance,
            "{right:?} and {wrong:?} at {rate}"
        );
        assert!(
            right.covered >= 0.95 && wrong.covered < 0.95 && intervals >= 0.95,
            "{right:?}, {wrong:?} and {intervals} at {rate}"
        );
        // Bounds of 1 would cover too.
        assert!(right.bound < 0.09, "{right:?} at {rate}");
    }
}

#[test]
fn slots_leave_links_exact_where_it_does_not_matter_which_packets_are_real() {
    let text = "kind = 'infer'\nnetwork = { layers = [2], mix = { kind = 'poisson', mean_delay = 1 } }
        traffic = { senders = 3, rate = 1, duration = 8, warm_up = 0, clients = { slots = 1, idle = 'drop' } }";
    let found = posterior(&observe(&experiment(text)).unwrap(), &Sampler::default(), 1);
    assert_eq!((found.algorithm, found.accuracy, found.bound(0)), (Algorithm::Forward, Accuracy::Exact, 0.0));
    // That she wrote to someone at all does depend on which of her packets are real together.
    assert_eq!(found.contact_accuracy(0), Accuracy::Approximate);
}
